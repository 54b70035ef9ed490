//! Rules out partitions and buckets, in the same way for Fluss and for the lake.

use std::sync::Arc;

use super::partition::typed_values;
use crate::filter::{Extent, Filter};
use crate::source::fluss::{Partition, Table};
use crate::source::lake::{Datum, datum_value};

pub(super) struct Pruner<'a> {
    table: &'a Table,
    pub(super) filter: Option<Arc<Filter>>,
    key_hashes: Option<Vec<u32>>,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(table: &'a Table, filter: Option<Filter>) -> Self {
        let key_hashes = filter.as_ref().and_then(|filter| table.key_hashes(filter));
        Self { table, filter: filter.map(Arc::new), key_hashes }
    }

    /// `values` are in the order of the partition keys.
    pub(super) fn keeps_partition(&self, values: &[Option<Datum>]) -> bool {
        self.filter.as_ref().is_none_or(|filter| {
            filter.may_pass(|field| {
                let position = self.table.partition_keys.iter().position(|name| name == field.name())?;
                datum_value(values.get(position)?.as_ref()?, field.data_type()).map(Extent::only)
            })
        })
    }

    /// A lake without fixed buckets has a count below 1.
    pub(super) fn keeps_bucket(&self, bucket: i32, count: i32) -> bool {
        let holds_a_key = |hashes: &Vec<u32>| hashes.iter().any(|hash| hash % count as u32 == bucket as u32);
        count < 1 || self.key_hashes.as_ref().is_none_or(holds_a_key)
    }

    /// Leaves the partitions that have a bucket to read.
    pub(super) fn narrow(&self, partitions: &mut Vec<Partition>) {
        partitions.retain_mut(|partition| {
            let count = partition.bucket_count;
            partition.buckets.retain(|&bucket| self.keeps_bucket(bucket, count));
            let values = typed_values(self.table, partition).unwrap_or_default();
            !partition.buckets.is_empty() && self.keeps_partition(&values)
        });
    }
}
