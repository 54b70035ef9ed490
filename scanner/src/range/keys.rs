//! The names in a range's string map. Those under `laketail.` and `lake.` are not Doris's.

use super::Properties;
use crate::error::{Result, bail};
use crate::suggest::did_you_mean;

pub(crate) const RANGE_TYPE: &str = "fluss.range_type";
pub(crate) const DATABASE: &str = "fluss.db_name";
pub(crate) const TABLE: &str = "fluss.table_name";
pub(crate) const TABLE_ID: &str = "fluss.table_id";
pub(crate) const LIVE_SCHEMA_ID: &str = "fluss.schema_id";
pub(crate) const PARTITION_ID: &str = "fluss.partition_id";
pub(crate) const BUCKET_ID: &str = "fluss.bucket_id";
pub(crate) const START_OFFSET: &str = "fluss.log_start_offset";
pub(crate) const STOP_OFFSET: &str = "fluss.log_stop_offset";
pub(crate) const KV_SNAPSHOT_ID: &str = "fluss.kv_snapshot_id";
pub(crate) const TAIL: &str = "fluss.union.tail";
pub(crate) const MAX_TAIL_ROWS: &str = "fluss.union.max_tail_rows";
pub(crate) const KEY_NAMES: &str = "fluss.union.pk_names";
pub(crate) const KEY_NAMES_BASE64: &str = "fluss.union.pk_names_base64";
pub(crate) const COLUMNS: &str = "required_fields";
pub(crate) const COLUMNS_BASE64: &str = "required_fields_base64";

pub(crate) const BOOTSTRAP_SERVERS: &str = "fluss.client.bootstrap.servers";
// Doris puts `fluss.client.` before the Fluss option's name, which itself starts with `client.`.
pub(crate) const SECURITY_PROTOCOL: &str = "fluss.client.client.security.protocol";
pub(crate) const SASL_MECHANISM: &str = "fluss.client.client.security.sasl.mechanism";
pub(crate) const SASL_USERNAME: &str = "fluss.client.client.security.sasl.username";
pub(crate) const SASL_PASSWORD: &str = "fluss.client.client.security.sasl.password";
pub(crate) const SASL_JAAS_CONFIG: &str = "fluss.client.client.security.sasl.jaas.config";
pub(crate) const CLIENT_STORAGE_PREFIX: &str = "fluss.client.client.fs.";

pub(crate) const LAKE_PATH: &str = "lake.table_path";
pub(crate) const LAKE_SCHEMA_ID: &str = "lake.schema_id";
pub(crate) const LAKE_SPLIT: &str = "lake.split";
pub(crate) const FILE_PATH: &str = "lake.file.path";
pub(crate) const FILE_START: &str = "lake.file.start_offset";
pub(crate) const FILE_LENGTH: &str = "lake.file.size";
pub(crate) const FILE_SCHEMA_ID: &str = "lake.file.schema_id";
pub(crate) const DELETIONS_PATH: &str = "lake.deletion_file.path";
pub(crate) const DELETIONS_OFFSET: &str = "lake.deletion_file.offset";
pub(crate) const DELETIONS_LENGTH: &str = "lake.deletion_file.length";
pub(crate) const STRICT_TIMES: &str = "lake.strict_times";
pub(crate) const CATALOG_TOKEN: &str = "lake.catalog_token";
pub(crate) const LAKE_OPTION_PREFIX: &str = "fluss.lake.paimon.";

pub(crate) const DRIVER_PATH: &str = "driver_path";
pub(crate) const DRIVER_URL: &str = "driver_url";
pub(crate) const DRIVER_CHECKSUM: &str = "driver_checksum";
pub(crate) const DRIVER_ENTRY_POINT: &str = "driver_entrypoint";
pub(crate) const URI: &str = "uri";
pub(crate) const USERNAME: &str = "username";
pub(crate) const PASSWORD: &str = "password";
pub(crate) const ADBC_OPTION_PREFIX: &str = "adbc.";
pub(crate) const QUERY_SQL: &str = "query_sql";
pub(crate) const PARTITION_DESCRIPTOR: &str = "partition_descriptor";

pub(crate) const TABLE_CREATED: &str = "laketail.table_created_ms";
pub(crate) const PINNED_SCHEMA_ID: &str = "laketail.schema_id";
pub(crate) const LIMIT: &str = "laketail.limit";
pub(crate) const FORCE_PANIC: &str = "laketail.force_panic";
pub(crate) const CONDITION: &str = "laketail.where";
pub(crate) const TIMES_AS_TEXT: &str = "laketail.times_as_text";
pub(crate) const SELECTS_ONE: &str = "laketail.select_one";

pub(crate) const LOG_RANGE_ROWS: &str = "laketail.log_range_rows";
pub(crate) const SNAPSHOT_LEASE: &str = "laketail.kv_snapshot_lease";
pub(crate) const FILTER_MODE: &str = "laketail.filter_mode";
pub(crate) const PARTITION_ROWS: &str = "laketail.partition_rows";
pub(crate) const MAX_PARTITIONS: &str = "laketail.max_partitions";

/// Our own keys that the planner writes into a range.
pub(crate) const PLANNED: [&str; 11] = [
    LAKE_PATH,
    LAKE_SCHEMA_ID,
    LAKE_SPLIT,
    STRICT_TIMES,
    CATALOG_TOKEN,
    TABLE_CREATED,
    PINNED_SCHEMA_ID,
    LIMIT,
    CONDITION,
    TIMES_AS_TEXT,
    SELECTS_ONE,
];
/// Our own keys that only a host writes.
const FROM_HOSTS: [&str; 11] = [
    FILE_PATH,
    FILE_START,
    FILE_LENGTH,
    FILE_SCHEMA_ID,
    DELETIONS_PATH,
    DELETIONS_OFFSET,
    DELETIONS_LENGTH,
    DRIVER_PATH,
    DRIVER_URL,
    DRIVER_CHECKSUM,
    DRIVER_ENTRY_POINT,
];
/// Our own options. A scanner is given the planner's options too, for their secrets.
pub(crate) const OPTIONS: [&str; 7] =
    [LOG_RANGE_ROWS, SNAPSHOT_LEASE, FILTER_MODE, TIMES_AS_TEXT, PARTITION_ROWS, MAX_PARTITIONS, FORCE_PANIC];
const OWN_PREFIXES: [&str; 3] = ["laketail.", "lake.", "driver_"];

/// Users type a client option with one `client.`, and Doris sends it with two.
pub(crate) fn as_typed(key: &str) -> String {
    key.replacen("client.", "", 1)
}

/// A misspelt key of ours would drop a filter or a check. Doris's own keys are open-ended.
pub(crate) fn refuse_unknown(properties: &Properties) -> Result<()> {
    let known = || PLANNED.into_iter().chain(FROM_HOSTS).chain(OPTIONS);
    for (key, value) in properties {
        let spelled = key.trim().to_ascii_lowercase();
        let is_ours = OWN_PREFIXES.iter().any(|prefix| spelled.starts_with(prefix));
        if is_ours && !value.trim().is_empty() && !known().any(|name| name == key) {
            bail!(InvalidInput, "unknown key `{key}`{}", did_you_mean(key, known()));
        }
    }
    Ok(())
}
