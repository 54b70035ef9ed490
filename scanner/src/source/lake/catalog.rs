//! Finds a lake table and lists its splits, for the planner.

use std::collections::HashMap;

use paimon::catalog::Identifier;
use paimon::spec::{BinaryRow, DataFileMeta, DataType, Datum};
use paimon::{CatalogFactory, DataSplit, Options};

use super::LakeTable;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::range::{StorageOptions, TableName};
use crate::source::storage::{check_certificate_store, paimon_options};

impl LakeTable {
    /// The table at its current schema.
    pub(crate) fn find(context: &Context, options: &StorageOptions, name: &TableName) -> Result<Self> {
        let (storage, warehouse) = (options, options.0.get("warehouse").map_or("", String::as_str));
        let mut options = Options::from_map(paimon_options(warehouse, storage)?);
        let metastore = options.get_or_default("metastore", "filesystem").to_ascii_lowercase();
        if !["filesystem", "rest"].contains(&metastore.as_str()) {
            bail!(
                Unsupported,
                "the Paimon metastore `{metastore}` is not supported; filesystem and rest are"
            );
        }
        options.set("metastore", metastore);
        check_certificate_store(warehouse)?;
        let table = context.retry(format_args!("finding the lake table {name}"), || async {
            let catalog = CatalogFactory::create(options.clone()).await?;
            Ok(catalog.get_table(&Identifier::new(&name.database, &name.table)).await?)
        })?;
        check_certificate_store(table.location())?;
        Self::new(table, storage)
    }

    /// Of the snapshot `id`, or else of the latest.
    pub(crate) fn splits(&self, context: &Context, id: Option<i64>) -> Result<Vec<DataSplit>> {
        context.retry(format_args!("listing the files of {}", self.path()), || async {
            let snapshots = self.paimon.snapshot_manager();
            let snapshot = match id {
                Some(id) => Some(snapshots.get_snapshot(id).await?),
                None => snapshots.get_latest_snapshot().await?,
            };
            let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
            let pinned = self.paimon.copy_with_pinned_snapshot(&snapshot);
            let splits = pinned.new_read_builder().new_scan().plan().await?.into_splits();
            let is_instant = |name: &String| {
                self.paimon_field(name)
                    .is_ok_and(|field| matches!(field.data_type(), DataType::LocalZonedTimestamp(_)))
            };
            if self.partition_keys().iter().any(is_instant) {
                self.with_listed_paths(&splits).await
            } else {
                Ok(splits)
            }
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
