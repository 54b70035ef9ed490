//! Ties each split of a lake to the Fluss bucket that it came from.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::Schema;

use super::facts::Rules;
use super::trust::Contents;
use crate::error::{Error, Result, bail, error};
use crate::plan::load::{Home, Load, Planned};
use crate::range::{Bucket, LakeRef, RangeKind};
use crate::source::lake::{Fidelity, LakeShape, Listing, PartitionValue, Split};

/// How far the clocks of Fluss and of its tiering service may differ.
const CLOCK_SKEW_MS: i64 = 5 * 60 * 1000;

pub(in crate::plan) struct MatchedLake {
    /// Those that the filter does not rule out.
    pub(in crate::plan) splits: Vec<LakeSplit>,
    /// By the id of each partition that both Fluss and the lake have, whatever the filter.
    pub(super) contents: HashMap<Option<i64>, Contents>,
    pub(super) lake_only_partitions: usize,
    pub(super) fidelity: Fidelity,
}

pub(in crate::plan) struct LakeSplit {
    pub(super) range: LakeRef,
    /// `None` for a partition that Fluss no longer has.
    pub(super) bucket: Option<Bucket>,
    pub(super) load: Load,
    pub(super) has_orc_files: bool,
}

/// A partition that Fluss has.
pub(in crate::plan) struct LivePartition {
    pub(in crate::plan) id: Option<i64>,
    pub(in crate::plan) bucket_count: i32,
    /// Those that the filter does not rule out, in order.
    pub(in crate::plan) buckets: Vec<i32>,
}

impl LakeSplit {
    pub(in crate::plan) fn alone(self) -> Planned {
        (RangeKind::Lake(self.range), self.load)
    }
}

impl MatchedLake {
    /// `live` has all of Fluss's partitions, by their values.
    pub(in crate::plan) fn new(
        rules: Rules<'_>,
        splits: Vec<Split>,
        fidelity: Fidelity,
        live: &HashMap<Vec<Option<PartitionValue>>, LivePartition>,
    ) -> Result<Self> {
        let mut lake =
            Self { splits: Vec::new(), contents: HashMap::new(), lake_only_partitions: 0, fidelity };
        let mut lake_only = HashSet::new();
        for split in splits {
            let partition = live.get(&split.partition);
            if let Some(partition) = partition {
                let has_same_buckets = partition.bucket_count == split.bucket_count;
                let is_read = !partition.buckets.is_empty() || split.range.is_some();
                if is_read && !has_same_buckets && !rules.key.is_empty() {
                    bail!(
                        Unsupported,
                        "Fluss has {} buckets where the lake has {}",
                        partition.bucket_count,
                        split.bucket_count
                    );
                }
                let contents = lake.contents.entry(partition.id).or_default();
                contents.add(&split);
                if !has_same_buckets || partition.buckets.binary_search(&split.bucket).is_ok() {
                    contents.rows += split.rows;
                }
            } else {
                lake_only.insert(split.partition);
            }
            let Some(range) = split.range else { continue };
            let bucket = partition.map(|partition| Bucket { partition: partition.id, id: split.bucket });
            let home = bucket.map_or(Home::Lake(split.folder), Home::from);
            let load = Load { home, rows: split.rows, lake_bucket: Some((split.bucket, split.bucket_count)) };
            lake.splits.push(LakeSplit { range, bucket, load, has_orc_files: split.has_orc_files });
        }
        lake.lake_only_partitions = lake_only.len();
        Ok(lake)
    }
}

/// A warehouse may hold the lake of an earlier table of the same name, as after a restore from a backup.
pub(in crate::plan) fn why_foreign(
    table_id: i64,
    created_ms: i64,
    lake: &LakeShape,
    listing: &Listing,
) -> Option<Error> {
    let how = match &listing.origin {
        None => "Fluss's tiering never wrote to it".to_owned(),
        Some(origin) => match origin.table_id {
            Some(id) if id != table_id => {
                format!("it was tiered from table id {id}, and this one's is {}", table_id)
            }
            // Another cluster counts its table ids from the start again.
            _ if origin.committed_ms < created_ms - CLOCK_SKEW_MS => {
                "its snapshot is older than the table".to_owned()
            }
            _ => return None,
        },
    };
    Some(error!(Stale, "the lake at {} belongs to another table: {how}", lake.path))
}

pub(in crate::plan) fn check_shape(
    key: &[String],
    partition_keys: &[String],
    lake: &LakeShape,
    columns: &Schema,
) -> Result<()> {
    if key != lake.key || partition_keys != lake.partition_keys {
        bail!(Stale, "the lake table {} has other primary or partition keys than the Fluss table", lake.path);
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
