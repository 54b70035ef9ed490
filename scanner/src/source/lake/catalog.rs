//! Finds a lake table and lists its splits, for the planner.

use std::collections::HashMap;

use paimon::DataSplit;
use paimon::spec::{BinaryRow, DataFileMeta, DataType, Datum};

use super::snapshots::Origin;
use super::table::read_schema;
use super::{LakeTable, rest};
use crate::error::{ErrorKind, Result, bail, error};
use crate::host::Context;
use crate::range::{StorageOptions, TableName};
use crate::source::storage::Storage;

/// The files of one snapshot.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) splits: Vec<DataSplit>,
    /// `None` if Fluss's tiering never wrote to the lake.
    pub(crate) origin: Option<Origin>,
}

impl LakeTable {
    /// The table at its current schema.
    pub(crate) fn find(context: &Context, options: &StorageOptions, name: &TableName) -> Result<Self> {
        let what = format!("finding the lake table {name}");
        match options.get("metastore").unwrap_or("filesystem").to_ascii_lowercase().as_str() {
            "filesystem" => {
                let Some(warehouse) = options.get("warehouse") else {
                    bail!(
                        InvalidInput,
                        "the lake has no `warehouse`; give it as `fluss.lake.paimon.warehouse`"
                    );
                };
                let path = format!("{}/{}.db/{}", warehouse.trim_end_matches('/'), name.database, name.table);
                let storage = Storage::with_options(context, options);
                let schema = context.retry(what, || read_schema(&storage, &path, None));
                // No plan has named the table yet, so nothing is stale.
                let schema = schema.map_err(|error| match error.kind() {
                    ErrorKind::Stale => error!(NotFound, "{error}"),
                    _ => error,
                })?;
                Self::new(storage, &path, schema, options, None)
            }
            "rest" => {
                let table = context.retry(what, || rest::find(options, name))?;
                let token_name = table.has_token.then(|| name.clone());
                let storage = Self::storage_for(context, options, token_name.as_ref());
                Self::new(storage, &table.path, table.schema, options, token_name)
            }
            other => {
                bail!(Unsupported, "the Paimon metastore `{other}` is not supported; filesystem and rest are")
            }
        }
    }

    /// Of the snapshot `id`, or else of the latest.
    pub(crate) fn list(&self, context: &Context, id: Option<i64>) -> Result<Listing> {
        context.retry(format_args!("listing the files of {}", self.path()), || async {
            let snapshot = match id {
                Some(id) => Some(self.snapshot(id).await?),
                None => self.paimon.snapshot_manager().get_latest_snapshot().await?,
            };
            let Some(snapshot) = snapshot else { return Ok(Listing::default()) };
            let pinned = self.paimon.copy_with_pinned_snapshot(&snapshot);
            let mut splits = pinned.new_read_builder().new_scan().plan().await?.into_splits();
            let is_instant = |name: &String| {
                self.paimon_field(name)
                    .is_ok_and(|field| matches!(field.data_type(), DataType::LocalZonedTimestamp(_)))
            };
            if self.partition_keys().iter().any(is_instant) {
                splits = self.with_listed_paths(&splits).await?;
            }
            Ok(Listing { splits, origin: self.origin(&snapshot).await? })
        })
    }

    /// A partition's folder spells an instant in the writer's zone, and the crate would spell it in ours.
    /// File names are unique in a table, so the files are looked for instead.
    async fn with_listed_paths(&self, splits: &[DataSplit]) -> Result<Vec<DataSplit>> {
        let listed = self.paimon.file_io().list_status_recursive(self.path()).await?;
        let paths: HashMap<&str, &String> =
            listed.iter().filter_map(|file| Some((file.path.rsplit_once('/')?.1, &file.path))).collect();
        let located = |file: &DataFileMeta| DataFileMeta {
            external_path: file.external_path.as_ref().or(paths.get(&*file.file_name).copied()).cloned(),
            ..file.clone()
        };
        let rebuilt = |split: &DataSplit| {
            let mut builder = DataSplit::builder()
                .with_snapshot(split.snapshot_id())
                .with_partition(split.partition().clone())
                .with_bucket(split.bucket())
                .with_total_buckets(split.total_buckets())
                .with_bucket_path(split.bucket_path().to_owned())
                .with_raw_convertible(split.raw_convertible())
                .with_data_files(split.data_files().iter().map(located).collect());
            if let Some(deletions) = split.data_deletion_files() {
                builder = builder.with_data_deletion_files(deletions.to_vec());
            }
            Ok(builder.build()?)
        };
        splits.iter().map(rebuilt).collect()
    }

    /// The values of a split's partition, in the order of the partition keys.
    pub(crate) fn partition_values(&self, split: &DataSplit) -> Result<Vec<Option<Datum>>> {
        self.values(split.partition(), self.partition_keys())
    }

    /// The values of a row that holds the columns `names`.
    pub(super) fn values(&self, row: &BinaryRow, names: &[String]) -> Result<Vec<Option<Datum>>> {
        if row.arity() as usize != names.len() {
            bail!(Corrupt, "the split has {} values for the columns {}", row.arity(), names.join(", "));
        }
        let value = |(position, name): (usize, &String)| {
            Ok(row.get_datum(position, self.paimon_field(name)?.data_type())?)
        };
        names.iter().enumerate().map(value).collect()
    }
}
