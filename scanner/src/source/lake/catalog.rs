//! Finds a lake table and lists its splits, for the planner.

use paimon::catalog::Identifier;
use paimon::spec::{BinaryRow, Datum};
use paimon::{CatalogFactory, DataSplit, Options};

use super::LakeTable;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::range::{StorageOptions, TableName};
use crate::source::storage::paimon_options;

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
        let table = context.wait(format_args!("finding the lake table {name}"), async {
            let catalog = CatalogFactory::create(options).await?;
            Ok(catalog.get_table(&Identifier::new(&name.database, &name.table)).await?)
        })?;
        Self::new(table, storage)
    }

    /// Of the snapshot `id`, or else of the latest.
    pub(crate) fn splits(&self, context: &Context, id: Option<i64>) -> Result<Vec<DataSplit>> {
        context.wait(format_args!("listing the files of {}", self.path()), async {
            let snapshots = self.paimon.snapshot_manager();
            let snapshot = match id {
                Some(id) => Some(snapshots.get_snapshot(id).await?),
                None => snapshots.get_latest_snapshot().await?,
            };
            let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
            let pinned = self.paimon.copy_with_pinned_snapshot(&snapshot);
            Ok(pinned.new_read_builder().new_scan().plan().await?.into_splits())
        })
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
