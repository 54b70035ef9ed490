//! A table's lake at its readable snapshot, with each split tied to the bucket that it came from.

use std::collections::HashMap;

use arrow::datatypes::Schema;

use super::load::{Home, Load, Planned};
use super::partition::{PartitionKey, typed_values};
use super::ranges::Planner;
use crate::error::{Result, bail, error};
use crate::range::{Bucket, LakePart, LakeRef, RangeKind, StorageOptions, TableName};
use crate::source::fluss::{LakeSnapshot, Partition, Table};
use crate::source::lake::LakeTable;

const CATALOG_PREFIX: &str = "table.datalake.paimon.";

pub(super) struct Lake {
    /// The first offset of each bucket that the splits do not hold.
    pub(super) ends: HashMap<Bucket, i64>,
    pub(super) splits: Vec<LakeSplit>,
    /// Why the lake's rows may differ from Fluss's, if there is a reason.
    pub(super) disagreement: Option<(&'static str, String)>,
}

pub(super) struct LakeSplit {
    pub(super) range: LakeRef,
    /// `None` for a partition that Fluss no longer has.
    pub(super) bucket: Option<Bucket>,
    pub(super) load: Load,
}

impl LakeSplit {
    pub(super) fn alone(self) -> Planned {
        (RangeKind::Lake(self.range), self.load)
    }
}

impl Lake {
    /// Without a readable `snapshot`, at the latest one.
    pub(super) fn open(
        planner: &Planner<'_>,
        snapshot: Option<LakeSnapshot>,
        partitions: &[Partition],
    ) -> Result<Self> {
        let Planner { context, options, table, columns, pruner, .. } = *planner;
        if let Some(format) =
            table.property("table.datalake.format").filter(|name| !name.eq_ignore_ascii_case("paimon"))
        {
            bail!(Unsupported, "the lake format is {format}; only Paimon is supported");
        }
        let (overrides, mut options) = (&options.lake.0, StorageOptions::default());
        options.extend(
            table
                .properties
                .iter()
                .filter_map(|(key, value)| Some((key.strip_prefix(CATALOG_PREFIX)?, value))),
        );
        options.extend(overrides);
        let name = TableName {
            database: table.property("table.datalake.database-name").unwrap_or(&table.name.database).into(),
            table: table.property("table.datalake.table-name").unwrap_or(&table.name.table).into(),
        };
        let lake = LakeTable::find(context, &options, &name)?;
        check_shape(table, &lake, columns)?;

        // Only rows with keys need to meet their tail, so a log table's partition need not be matched.
        let live = partitions
            .iter()
            .map(|partition| Ok((PartitionKey::new(&typed_values(table, partition)?), partition)));
        let live = live
            .filter(|matched| matched.is_ok() || !table.key.is_empty())
            .collect::<Result<HashMap<_, _>>>()?;
        let mut splits = Vec::new();
        let stored = lake.splits(context, snapshot.as_ref().map(|snapshot| snapshot.id))?;
        let disagreement = lake.disagreement(columns, &stored);
        for split in stored {
            let values = lake.partition_values(&split)?;
            let partition = live.get(&PartitionKey::new(&values));
            if let Some(Partition { bucket_count, .. }) =
                partition.filter(|live| !table.key.is_empty() && live.bucket_count != split.total_buckets())
            {
                bail!(
                    Unsupported,
                    "Fluss has {bucket_count} buckets where the lake has {}",
                    split.total_buckets()
                );
            }
            if !pruner.keeps_partition(&values)
                || !pruner.keeps_bucket(split.bucket(), split.total_buckets())
                || pruner.filter.as_ref().is_some_and(|filter| !lake.split_may_pass(&split, filter))
            {
                continue;
            }
            let bucket = partition.map(|partition| Bucket { partition: partition.id, id: split.bucket() });
            let range = LakeRef {
                table_path: Some(lake.path().to_owned()),
                schema_id: Some(lake.schema_id()),
                part: LakePart::Split(split.serialize()?),
                options: options.clone(),
            };
            let home = bucket.map_or_else(|| Home::Lake(split.bucket_path().to_owned()), Home::from);
            splits.push(LakeSplit {
                range,
                bucket,
                load: Load { home, rows: split.row_count().max(0) as u64 },
            });
        }
        Ok(Self { ends: snapshot.map(|snapshot| snapshot.ends).unwrap_or_default(), splits, disagreement })
    }
}

fn check_shape(table: &Table, lake: &LakeTable, columns: &Schema) -> Result<()> {
    if (&table.key, &table.partition_keys[..]) != (&lake.key, lake.partition_keys()) {
        bail!(
            Stale,
            "the lake table {} has other primary or partition keys than the Fluss table",
            lake.path()
        );
    }
    for field in columns.fields() {
        let name = field.name();
        let in_lake = lake
            .schema
            .field_with_name(name)
            .map_err(|_| error!(Stale, "the lake table has no column `{name}`"))?;
        if in_lake != field.as_ref() {
            bail!(Stale, "column `{name}` is {field} in Fluss, but {in_lake} in the lake");
        }
    }
    Ok(())
}
