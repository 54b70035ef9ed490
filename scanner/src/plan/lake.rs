//! A table's lake at its readable snapshot, with each split tied to the bucket that it came from.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::Schema;

use super::explain::Degraded;
use super::load::{Home, Load, Planned};
use super::partition::{PartitionKey, typed_values};
use super::ranges::Planner;
use super::trust::Contents;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::range::{Bucket, LakePart, LakeRef, RangeKind};
use crate::source::fluss::{Partition, Table};
use crate::source::lake::{DataSplit, Fidelity, LakeTable, Listing, has_orc_files};

/// How far the clocks of Fluss and of its tiering service may differ.
const CLOCK_SKEW_MS: i64 = 5 * 60 * 1000;

pub(super) struct Lake {
    /// Those that the filter does not rule out.
    pub(super) splits: Vec<LakeSplit>,
    /// By the id of each partition that both Fluss and the lake have, whatever the filter.
    pub(super) contents: HashMap<Option<i64>, Contents>,
    pub(super) lake_only_partitions: usize,
    pub(super) fidelity: Fidelity,
}

pub(super) struct LakeSplit {
    pub(super) range: LakeRef,
    /// `None` for a partition that Fluss no longer has.
    pub(super) bucket: Option<Bucket>,
    pub(super) load: Load,
    pub(super) has_orc_files: bool,
}

impl LakeSplit {
    pub(super) fn alone(self) -> Planned {
        (RangeKind::Lake(self.range), self.load)
    }
}

impl Lake {
    /// At the snapshot `id`, or else the latest. `live` are all of Fluss's partitions. The inner error
    /// is that the lake is there, but is of no use.
    pub(super) fn open(
        planner: &Planner<'_>,
        id: Option<i64>,
        live: &[Partition],
    ) -> Result<Result<Self, Degraded>> {
        let Planner { context, options, table, columns, .. } = *planner;
        if let Some(format) =
            table.property("table.datalake.format").filter(|name| !name.eq_ignore_ascii_case("paimon"))
        {
            bail!(Unsupported, "the lake format is {format}; only Paimon is supported");
        }
        let lake = LakeTable::find(context, &table.lake_options(&options.lake), &table.lake_name())?;
        let listing = match lake.list(context, id) {
            Ok(listing) => listing,
            Err(reason) => {
                return match reason.kind() {
                    ErrorKind::Stale => Ok(Err(Degraded { label: "lake-expired", reason })),
                    ErrorKind::Unsupported | ErrorKind::Corrupt => {
                        Ok(Err(Degraded { label: "lake-unreadable", reason }))
                    }
                    _ => Err(reason),
                };
            }
        };
        if let Some(reason) =
            why_foreign(table, &lake, &listing).filter(|_| id.is_some() || !listing.splits.is_empty())
        {
            return Ok(Err(Degraded { label: "lake-foreign", reason }));
        }
        check_shape(table, &lake, columns)?;
        Self::of_splits(planner, &lake, &listing.splits, live).map(Ok)
    }

    fn of_splits(
        planner: &Planner<'_>,
        lake: &LakeTable,
        stored: &[DataSplit],
        live: &[Partition],
    ) -> Result<Self> {
        let Planner { context, options, table, pinned, columns, pruner } = *planner;
        let mut by_values = HashMap::new();
        for partition in live {
            match typed_values(table, partition) {
                Ok(values) => drop(by_values.insert(PartitionKey::new(&values), partition)),
                // Only rows with keys need to meet their tail.
                Err(_) if table.key.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        let storage_options = table.lake_options(&options.lake);
        let mut splits = Vec::new();
        let mut contents = HashMap::<_, Contents>::new();
        let mut lake_only = HashSet::new();
        for split in stored {
            context.check_cancelled()?;
            let values = lake.partition_values(split)?;
            let partition = by_values.get(&PartitionKey::new(&values));
            let is_bucket_kept = pruner.keeps_bucket(split.bucket(), split.total_buckets());
            match partition {
                Some(partition) => {
                    let is_counted = is_bucket_kept || partition.bucket_count != split.total_buckets();
                    contents.entry(partition.id).or_default().add(split, is_counted);
                }
                None => drop(lake_only.insert(PartitionKey::new(&values))),
            }
            if !pruner.keeps_partition(&values) {
                continue;
            }
            if let Some(Partition { bucket_count, .. }) = partition
                && !table.key.is_empty()
                && *bucket_count != split.total_buckets()
            {
                bail!(
                    Unsupported,
                    "Fluss has {bucket_count} buckets where the lake has {}",
                    split.total_buckets()
                );
            }
            if !is_bucket_kept
                || pruner.filter.as_ref().is_some_and(|filter| !lake.split_may_pass(split, filter))
            {
                continue;
            }
            let bucket = partition.map(|partition| Bucket { partition: partition.id, id: split.bucket() });
            let range = LakeRef {
                table_path: Some(lake.path().to_owned()),
                schema_id: Some(lake.schema_id()),
                part: LakePart::Split(split.serialize()?),
                options: storage_options.clone(),
                has_strict_times: false,
                token_for: lake.token_name.is_some().then(|| Box::new(pinned.clone())),
            };
            let home = bucket.map_or_else(|| Home::Lake(split.bucket_path().to_owned()), Home::from);
            let lake_bucket = Some((split.bucket(), split.total_buckets()));
            let load = Load { home, rows: split.row_count().max(0) as u64, lake_bucket };
            splits.push(LakeSplit { range, bucket, load, has_orc_files: has_orc_files(split) });
        }
        let fidelity = lake.fidelity(context, columns, stored)?;
        Ok(Self { splits, contents, lake_only_partitions: lake_only.len(), fidelity })
    }
}

/// A warehouse may hold the lake of an earlier table of the same name, as after a restore from a backup.
fn why_foreign(table: &Table, lake: &LakeTable, listing: &Listing) -> Option<Error> {
    let how = match &listing.origin {
        None => "Fluss's tiering never wrote to it".to_owned(),
        Some(origin) => match origin.table_id {
            Some(id) if id != table.id => {
                format!("it was tiered from table id {id}, and this one's is {}", table.id)
            }
            // Another cluster counts its table ids from the start again.
            _ if origin.committed_ms < table.created_ms - CLOCK_SKEW_MS => {
                "its snapshot is older than the table".to_owned()
            }
            _ => return None,
        },
    };
    Some(error!(Stale, "the lake at {} belongs to another table: {how}", lake.path()))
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
