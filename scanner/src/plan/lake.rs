//! A table's lake at its readable snapshot, with each split tied to the bucket that it came from.

use std::collections::HashMap;

use arrow::datatypes::Schema;

use super::options::Options;
use super::partition::PartitionKey;
use crate::error::{Result, bail, error};
use crate::host::Context;
use crate::range::{Bucket, LakePart, LakeRef, StorageOptions, TableName};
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
    /// `None` for a log table, and for a partition that Fluss no longer has.
    pub(super) bucket: Option<Bucket>,
}

impl Lake {
    /// Without a readable `snapshot`, at the latest one.
    pub(super) fn open(
        context: &Context,
        options: &Options,
        table: &Table,
        snapshot: Option<LakeSnapshot>,
        partitions: &[Partition],
        columns: &Schema,
    ) -> Result<Self> {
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

        // Only rows with keys need to meet their tail.
        let live = partitions.iter().filter(|_| !table.key.is_empty());
        let live = live.map(|partition| Ok((PartitionKey::of_fluss(table, partition)?, partition)));
        let live = live.collect::<Result<HashMap<_, _>>>()?;
        let mut splits = Vec::new();
        for split in lake.splits(context, snapshot.as_ref().map(|snapshot| snapshot.id))? {
            let partition = live.get(&PartitionKey::of_lake(&lake.partition_values(&split)?));
            if let Some(Partition { bucket_count, .. }) =
                partition.filter(|live| live.bucket_count != split.total_buckets())
            {
                bail!(
                    Unsupported,
                    "Fluss has {bucket_count} buckets where the lake has {}",
                    split.total_buckets()
                );
            }
            let bucket = partition.map(|partition| Bucket { partition: partition.id, id: split.bucket() });
            let range = LakeRef {
                table_path: Some(lake.path().to_owned()),
                schema_id: Some(lake.schema_id()),
                part: LakePart::Split(split.serialize()?),
                options: options.clone(),
            };
            splits.push(LakeSplit { range, bucket });
        }
        Ok(Self {
            ends: snapshot.map(|snapshot| snapshot.ends).unwrap_or_default(),
            splits,
            disagreement: lake.disagreement(columns),
        })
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
