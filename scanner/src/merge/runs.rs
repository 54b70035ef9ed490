//! Merges sorted runs, such as the files of an uncompacted lake.
//!
//! A window sweeps the key space. It ends at the lowest last key among the runs' current batches, so
//! every version of each key in it is at hand. A run is opened when the window reaches its first key
//! and closed at its last, and holds one batch at a time.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use super::intersect::{for_each_shared, partition_point};
use super::keys::{AnyKey, Key, Keys, with_key_type};
use super::{Marked, MarkedStream};
use crate::error::{Result, bail};

/// In slices shorter than this, a stable sort finds no order to use.
const SHORT_SLICE: usize = 48;

/// Changes in strictly ascending key order.
pub struct Run {
    /// For errors.
    pub name: String,
    /// One key, which is not above any key of the run.
    pub lower_bound: Keys,
    /// Not touched until the merge reaches `lower_bound`.
    pub batches: MarkedStream,
}

/// Yields every batch of every run, marked with the rows that no newer run replaces.
pub struct RunMerge {
    /// Each with its rank, the lowest bound last.
    waiting: Vec<(AnyKey, usize, Run)>,
    /// Newest first.
    open: Vec<Cursor>,
}

struct Cursor {
    rank: usize,
    run: Run,
    batch: Marked,
    last_key: AnyKey,
    /// The rows before this one have been compared with all other runs.
    settled: usize,
}

impl RunMerge {
    /// `runs` are ordered newest first.
    pub fn new(runs: Vec<Run>) -> Self {
        let ranked = runs.into_iter().enumerate();
        let mut waiting: Vec<_> = ranked.map(|(rank, run)| (run.lower_bound.at(0), rank, run)).collect();
        waiting.sort_by(|a, b| b.0.cmp(&a.0));
        Self { waiting, open: Vec::new() }
    }

    fn advance(&mut self) -> Result<Option<Marked>> {
        loop {
            if let Some(done) = self.open.iter().position(|cursor| cursor.settled == cursor.batch.live.len())
            {
                let Cursor { rank, run, batch, last_key, .. } = self.open.remove(done);
                self.load(rank, run, |first| *first > last_key)?;
                return Ok(Some(batch));
            }
            let leader = (0..self.open.len()).min_by_key(|&index| &self.open[index].last_key);
            let is_reached = |(bound, ..): &mut (AnyKey, usize, Run)| {
                leader.is_none_or(|leader| *bound <= self.open[leader].last_key)
            };
            match (self.waiting.pop_if(is_reached), leader) {
                (Some((bound, rank, run)), _) => self.load(rank, run, |first| *first >= bound)?,
                (None, Some(leader)) => {
                    let keys = self.open[leader].batch.keys.clone();
                    with_key_type!(&keys, K => settle::<K>(&mut self.open, K::reader(&keys)(keys.len() - 1)));
                }
                (None, None) => return Ok(None),
            }
        }
    }

    /// Makes the run's next batch current, if it has one. The order is checked, as all relies on it.
    fn load(&mut self, rank: usize, mut run: Run, may_start_at: impl Fn(&AnyKey) -> bool) -> Result<()> {
        let has_rows = |batch: &Result<Marked>| !matches!(batch, Ok(batch) if batch.live.is_empty());
        let Some(batch) = run.batches.find(has_rows).transpose()? else { return Ok(()) };
        if !batch.is_sorted || !may_start_at(&batch.keys.at(0)) {
            bail!(Corrupt, "{} is not in key order, so it cannot be merged", run.name);
        }
        let last_key = batch.keys.at(batch.keys.len() - 1);
        let place = self.open.partition_point(|cursor| cursor.rank < rank);
        self.open.insert(place, Cursor { rank, run, batch, last_key, settled: 0 });
        Ok(())
    }
}

impl Iterator for RunMerge {
    type Item = Result<Marked>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

/// The rows of one run that lie in the window.
struct Slice<'a, Reader> {
    key: Reader,
    rows: Range<usize>,
    live: &'a mut [bool],
}

/// Unmarks every row up to `last_key` whose key a newer run has too.
fn settle<'a, K: Key<'a>>(open: &'a mut [Cursor], last_key: K) {
    let slice = |cursor: &'a mut Cursor| {
        let Marked { keys, live, .. } = &mut cursor.batch;
        let key = K::reader(keys);
        let rows = cursor.settled..partition_point(cursor.settled..live.len(), |row| key(row) <= last_key);
        cursor.settled = rows.end;
        Some(Slice { key, rows, live }).filter(|slice| !slice.rows.is_empty())
    };
    let mut slices: Vec<_> = open.iter_mut().filter_map(slice).collect();
    let Some((oldest, newer @ [_, ..])) = slices.split_last_mut() else { return };

    // The oldest run holds most rows, so it is only probed. The others are merged by a stable sort,
    // which finds their order and leaves the newest version of each key first.
    let mut versions: Vec<(K, u32, u32)> =
        Vec::with_capacity(newer.iter().map(|slice| slice.rows.len()).sum());
    for (index, slice) in (0..).zip(&*newer) {
        versions.extend(slice.rows.clone().map(|row| ((slice.key)(row), index, row as u32)));
    }
    if versions.len() < SHORT_SLICE * newer.len() {
        versions.sort_unstable_by_key(|&(key, index, _)| (key, index));
    } else {
        versions.sort_by_key(|&(key, ..)| key);
    }
    versions.dedup_by(|&mut (key, index, row), &mut (newest, ..)| {
        let is_replaced = key == newest;
        if is_replaced {
            newer[index as usize].live[row as usize] = false;
        }
        is_replaced
    });
    let newer_keys = (|at: usize| versions[at].0, 0..versions.len());
    for_each_shared((oldest.key, oldest.rows.clone()), newer_keys, |row| oldest.live[row] = false);
}

/// Orders files newest first by their metadata alone, so that no sequence number is decoded.
/// `None` if two files overlap both in keys and in sequence numbers: then neither is the newer one.
pub(crate) fn rank_newest_first(
    sequences: &[RangeInclusive<i64>],
    min_keys: &Keys,
    max_keys: &Keys,
) -> Option<Vec<usize>> {
    let mut files: Vec<usize> = (0..sequences.len()).collect();
    files.sort_by_cached_key(|&file| min_keys.at(file));
    let mut overlapping: Vec<(AnyKey, &RangeInclusive<i64>)> = Vec::new();
    for &file in &files {
        let (min_key, own) = (min_keys.at(file), &sequences[file]);
        overlapping.retain(|(max_key, _)| *max_key >= min_key);
        if overlapping.iter().any(|(_, other)| other.start() <= own.end() && own.start() <= other.end()) {
            return None;
        }
        overlapping.push((max_keys.at(file), own));
    }
    files.sort_by_key(|&file| Reverse(sequences[file].end()));
    Some(files)
}

/// Whether the file `files[0]` has no key in common with the older files after it.
pub(crate) fn hides_no_row(files: &[usize], min_keys: &Keys, max_keys: &Keys) -> bool {
    let (min, max) = (min_keys.at(files[0]), max_keys.at(files[0]));
    files[1..].iter().rev().all(|&older| max_keys.at(older) < min || max < min_keys.at(older))
}
