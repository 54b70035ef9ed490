//! Shares a plan's ranges out among partitions.

use std::collections::BTreeMap;

use crate::plan::{Home, Load};

/// The ranges of a bucket share a replay of its tail, so they are parted only at this many times the
/// size that small buckets are packed to.
const LARGE_BUCKET: u64 = 4;

/// The positions in `loads` of each partition's ranges. There are from 1 to `most` partitions.
pub(super) fn pack(loads: &[Load], mut target_rows: u64, most: usize) -> Vec<Vec<usize>> {
    let mut buckets = BTreeMap::<&Home, Vec<usize>>::new();
    for (range, load) in loads.iter().enumerate() {
        buckets.entry(&load.home).or_default().push(range);
    }
    let rows =
        |ranges: &[usize]| ranges.iter().fold(0u64, |sum, &range| sum.saturating_add(loads[range].rows));
    loop {
        let large = target_rows.saturating_mul(LARGE_BUCKET);
        let pieces = buckets.values().flat_map(|ranges| fill(ranges.chunks(1).map(Vec::from), large, rows));
        let partitions = fill(pieces, target_rows, rows);
        if partitions.len() <= most {
            return partitions;
        }
        target_rows = target_rows.saturating_add(target_rows.div_ceil(4));
    }
}

/// Joins neighbours while they stay within `room`. Gives at least one group.
fn fill(
    parts: impl Iterator<Item = Vec<usize>>,
    room: u64,
    rows: impl Fn(&[usize]) -> u64,
) -> Vec<Vec<usize>> {
    let (mut full, mut open, mut used) = (Vec::new(), Vec::new(), 0u64);
    for part in parts {
        used = used.saturating_add(rows(&part));
        if used > room && !open.is_empty() {
            full.push(std::mem::take(&mut open));
            used = rows(&part);
        }
        open.extend(part);
    }
    full.push(open);
    full
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_range_is_in_one_partition_and_a_small_bucket_stays_whole(
            ranges in prop::collection::vec((0..12, 0..300u64), 0..40),
            most in 1..20usize,
        ) {
            let loads: Vec<_> = ranges.iter().map(|&(id, rows)| Load { home: Home::Fluss(None, id), rows, lake_bucket: None }).collect();
            let partitions = pack(&loads, 100, most);
            prop_assert!((1..=most).contains(&partitions.len()));
            let mut all = partitions.concat();
            all.sort_unstable();
            prop_assert_eq!(all, Vec::from_iter(0..ranges.len()));
            for bucket in 0..12 {
                let rows: u64 = ranges.iter().filter(|range| range.0 == bucket).map(|range| range.1).sum();
                let holders = partitions.iter().filter(|held| held.iter().any(|&range| ranges[range].0 == bucket));
                prop_assert!(rows > 400 || holders.count() <= 1);
            }
        }
    }
}
