//! Rules out partitions and buckets, in the same way for Fluss and for the lake.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::sync::Mutex;

use super::load::{Home, Load};
use super::partition::typed_values;
use crate::error::Result;
use crate::filter::{Extent, Filter};
use crate::host::Context;
use crate::source::fluss::{self, FlussTable, Partition};
use crate::source::lake::PartitionValue;

pub(super) struct Pruner<'a> {
    table: &'a FlussTable,
    pub(super) filter: Option<Arc<Filter>>,
    key_hashes: Option<Vec<u32>>,
    /// The buckets that hold those keys, by the number of buckets.
    kept_buckets: Mutex<HashMap<i32, HashSet<u32>>>,
    /// Of the partitions that it has seen, by id.
    bucket_counts: Mutex<HashMap<Option<i64>, i32>>,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(table: &'a FlussTable, filter: Option<Filter>) -> Self {
        let key_hashes = filter.as_ref().and_then(|filter| fluss::key_hashes(table, filter));
        Self {
            table,
            filter: filter.map(Arc::new),
            key_hashes,
            kept_buckets: Mutex::default(),
            bucket_counts: Mutex::default(),
        }
    }

    /// `values` are in the order of the partition keys.
    pub(super) fn keeps_partition(&self, values: &[Option<PartitionValue>]) -> bool {
        self.filter.as_ref().is_none_or(|filter| {
            filter.may_match(|field| {
                let position = self.table.partition_keys.iter().position(|name| name == field.name())?;
                values.get(position)?.as_ref()?.in_column(field.data_type()).map(Extent::only)
            })
        })
    }

    /// A lake without fixed buckets has a count below 1.
    pub(super) fn keeps_bucket(&self, bucket: i32, count: i32) -> bool {
        let Some(hashes) = self.key_hashes.as_ref().filter(|_| count >= 1) else { return true };
        let mut by_count = self.kept_buckets.lock();
        let kept =
            by_count.entry(count).or_insert_with(|| hashes.iter().map(|hash| hash % count as u32).collect());
        kept.contains(&(bucket as u32))
    }

    /// The bucket that the keys of a range's rows hash to, and out of how many, if that is known.
    pub(super) fn bucket_of(&self, load: &Load) -> Option<(i32, i32)> {
        let in_fluss = || match load.home {
            Home::Fluss(partition, bucket) => Some((bucket, *self.bucket_counts.lock().get(&partition)?)),
            Home::Lake(_) => None,
        };
        load.lake_bucket.or_else(in_fluss).filter(|&(bucket, count)| (0..count).contains(&bucket))
    }

    /// Leaves the partitions that have a bucket to read.
    pub(super) fn narrow(&self, context: &Context, partitions: &mut Vec<Partition>) -> Result<()> {
        for partition in partitions.iter_mut() {
            context.check_cancelled()?;
            let count = partition.bucket_count;
            self.bucket_counts.lock().insert(partition.id, count);
            let is_kept = self.keeps_partition(&typed_values(self.table, partition).unwrap_or_default());
            partition.buckets.retain(|&bucket| is_kept && self.keeps_bucket(bucket, count));
        }
        partitions.retain(|partition| !partition.buckets.is_empty());
        Ok(())
    }
}
