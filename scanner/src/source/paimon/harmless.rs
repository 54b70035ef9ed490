//! The options of a Paimon table that leave its rows as Fluss wrote them.
//!
//! The lists follow `CoreOptions` of Paimon 1.3 and 2.0, with its aliases. An option that is on none
//! of them may change rows, for all we know.

/// Each of these, and every option under it: `commit` also stands for `commit.timeout`.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // What Fluss and people note on a table.
    "fluss", "lakestream", "comment", "owner", "path", "primary-key", "auto-create",
    // How files are named, encoded and indexed.
    "avro", "orc", "parquet", "file", "file-index", "file-operation", "data-file", "delete-file", "manifest",
    "manifest-sort", "metadata", "metastore", "target-file-size", "target-file-row-num", "global-index",
    "index-file-in-data-file-dir", "scalar-index", "full-text-index", "vector-index", "btree-index",
    "bitmap-index", "sorted-index", "pk-bitmap", "pk-btree", "pk-full-text", "pk-vector", "deletion-vector",
    "deletion-vectors", "row-tracking",
    // Where rows go. Partition expiry is checked for apart, and so is the number of buckets.
    "bucket", "bucket-key", "bucket-append-ordered", "bucket-function", "dynamic-bucket", "postpone",
    "cross-partition-upsert", "partition", "end-input", "dynamic-partition-overwrite", "overwrite-upgrade",
    // How writers buffer, sort, compact and commit.
    "async-file-write", "cache-page-size", "clustering", "commit", "compaction", "force-lookup",
    "full-compaction", "local-kv-db", "local-merge-buffer-size", "local-sort", "lookup", "lookup-compact",
    "lookup-wait", "num-levels", "num-sorted-run", "page-size", "pk-clustering-override", "sink",
    "sort-compaction", "sort-engine", "sort-spill-buffer-size", "sort-spill-threshold", "spill-compression",
    "write", "write-buffer-for-append", "write-buffer-size", "write-buffer-spill", "write-buffer-spillable",
    "write-max-writers-to-spill", "write-only", "zorder", "visibility-callback",
    // History, and change logs for streaming readers.
    "snapshot", "tag", "changelog", "changelog-file", "changelog-producer", "consumer", "consumer-id",
    "delete.force-produce-changelog", "log",
    // How other engines read. We read the snapshot that Fluss names.
    "scan", "source", "read", "batch-scan-mode", "continuous", "file-reader-async-threshold", "stream-scan-mode",
    "streaming", "streaming-read-append-overwrite", "streaming-read-mode", "streaming-read-overwrite",
    "incremental-between", "incremental-between-scan-mode", "incremental-between-tag-to-snapshot",
    "incremental-between-timestamp", "incremental-to-auto-tag", "key-value.sequence_number", "table-read",
    // Which changes of the schema are allowed.
    "add-column-before-partition", "alter-column-null-to-not-null", "disable-explicit-type-casting",
    // For types and kinds of table that Fluss does not have.
    "blob", "blob-as-descriptor", "blob-compaction", "blob-descriptor", "blob-view",
    "blob-write-null-on-fetch-failure", "blob-write-null-on-missing-file", "variant", "vector", "vector-search",
    "format-table", "materialized-table",
    // Without effect unless an option that is not harmless is set too.
    "aggregation.remove-record-on-delete", "fields", "partial-update.remove-record-on-delete",
    "partial-update.remove-record-on-sequence-group", "record-level.time-field", "sequence.field.sort-order",
    // Fluss follows each such record with the update itself.
    "ignore-update-before",
];

/// Harmless with this value alone.
const DEFAULTS: [(&str, &str); 3] = [("merge-engine", "deduplicate"), ("branch", "main"), ("type", "table")];

/// Whether an option is set, and not turned off.
pub(super) fn is_on(value: &str) -> bool {
    !value.trim().is_empty() && !value.trim().eq_ignore_ascii_case("false")
}

pub(super) fn is_harmless(name: &str, value: &str) -> bool {
    let is_under = |family: &&str| {
        name.strip_prefix(*family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_default =
        |&(option, default): &(&str, &str)| option == name && value.trim().eq_ignore_ascii_case(default);
    // A column's default value takes the place of its nulls.
    if name.starts_with("fields.") && name.ends_with(".default-value") {
        return false;
    }
    !is_on(value) || HARMLESS.iter().any(is_under) || DEFAULTS.iter().any(is_default)
}
