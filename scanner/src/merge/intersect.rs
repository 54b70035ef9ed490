//! Finds the keys that two sorted sequences share.

use std::ops::Range;

/// Past this ratio of lengths, searching the longer sequence beats walking it.
const SEARCH_RATIO: usize = 64;

/// The first position in `range` for which `is_before` is false. It must be false for all later ones.
pub(super) fn partition_point(range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// Calls `shared` with the position in `older` of each key that `newer` has too.
/// Both must ascend strictly.
pub(super) fn for_each_shared<K: Ord + Copy>(
    (older, older_rows): (impl Fn(usize) -> K, Range<usize>),
    (newer, newer_rows): (impl Fn(usize) -> K, Range<usize>),
    mut shared: impl FnMut(usize),
) {
    if older_rows.is_empty() {
        return;
    }
    let (first, last) = (older(older_rows.start), older(older_rows.end - 1));
    let start = partition_point(newer_rows.clone(), |row| newer(row) < first);
    let newer_rows = start..partition_point(start..newer_rows.end, |row| newer(row) <= last);
    if newer_rows.len() <= older_rows.len() {
        seek_each((newer, newer_rows), (older, older_rows), |_, row| shared(row));
    } else {
        seek_each((older, older_rows), (newer, newer_rows), |row, _| shared(row));
    }
}

fn seek_each<K: Ord + Copy>(
    (few, few_rows): (impl Fn(usize) -> K, Range<usize>),
    (many, many_rows): (impl Fn(usize) -> K, Range<usize>),
    mut found: impl FnMut(usize, usize),
) {
    let stride = many_rows.len() / few_rows.len().max(1);
    let (mut at, end) = (many_rows.start, many_rows.end);
    for row in few_rows {
        let key = few(row);
        if stride >= SEARCH_RATIO {
            while at + stride < end && many(at + stride) < key {
                at += stride;
            }
            at = partition_point(at..end.min(at + stride), |row| many(row) < key);
        } else {
            while at < end && many(at) < key {
                at += 1;
            }
        }
        if at < end && many(at) == key {
            found(row, at);
            at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_set_intersection(few in btree_set(0..2000, 0..40), many in btree_set(0..2000, 0..1500), swap: bool) {
            let expected: Vec<i32> = few.intersection(&many).copied().collect();
            let (older, newer) = if swap { (few, many) } else { (many, few) };
            let (older, newer) = (Vec::from_iter(older), Vec::from_iter(newer));
            let mut shared = Vec::new();
            for_each_shared((|n| older[n], 0..older.len()), (|n| newer[n], 0..newer.len()), |n| shared.push(older[n]));
            prop_assert_eq!(shared, expected);
        }
    }
}
