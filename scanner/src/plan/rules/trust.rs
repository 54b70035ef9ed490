//! Whether the lake holds what Fluss says it does, and whether Fluss can stand in for it.
//!
//! The two can drift apart both ways. Paimon expires partitions that Fluss still has, and keeps the
//! rows of those that Fluss has dropped, even if Fluss makes a new one of the same name.

use std::collections::{BTreeSet, HashMap};

use crate::error::{Result, bail};
use crate::range::{Bucket, Span};
use crate::source::lake::{Fidelity, Split};

/// What the lake has of one partition.
#[derive(Default)]
pub(super) struct Contents {
    /// In the buckets that are read.
    pub(super) rows: u64,
    /// For each bucket with files, how many records were written to it since it was last empty.
    records: HashMap<i32, i64>,
}

impl Contents {
    pub(super) fn add(&mut self, split: &Split) {
        let records = self.records.entry(split.bucket).or_default();
        *records = split.records.max(*records);
    }
}

/// The partitions that were tiered and that Fluss has since dropped. Its lake offsets keep their ids.
pub(in crate::plan) fn dropped_partitions(
    ends: &HashMap<Bucket, i64>,
    live: impl Iterator<Item = i64>,
) -> BTreeSet<i64> {
    let mut dropped: BTreeSet<i64> = ends.keys().filter_map(|bucket| bucket.partition).collect();
    for id in live {
        dropped.remove(&id);
    }
    dropped
}

/// Lake and Fluss side by side.
pub(super) struct Comparison<'a> {
    pub(super) ends: &'a HashMap<Bucket, i64>,
    pub(super) contents: &'a HashMap<Option<i64>, Contents>,
    pub(super) dropped: &'a BTreeSet<i64>,
    pub(super) lake_only_partitions: usize,
    pub(super) fidelity: &'a Fidelity,
}

impl Comparison<'_> {
    fn end(&self, bucket: Bucket) -> i64 {
        self.ends.get(&bucket).copied().unwrap_or(0)
    }

    /// `None` if the lake has no file of the bucket.
    fn records(&self, bucket: Bucket) -> Option<i64> {
        self.contents.get(&bucket.partition)?.records.get(&bucket.id).copied()
    }

    fn lake_rows(&self, logs: &[Span]) -> u64 {
        self.contents.get(&logs[0].bucket.partition).map_or(0, |contents| contents.rows)
    }

    /// How many tiered records Fluss still has. `logs` are one partition's.
    pub(super) fn retained_and_tiered(&self, logs: &[Span]) -> u64 {
        logs.iter().map(|log| (self.end(log.bucket) - log.start).max(0) as u64).sum()
    }

    /// Whether Fluss has every row of this partition of a log table, in which each offset is a row.
    pub(super) fn fluss_has_all_of_log(&self, logs: &[Span]) -> bool {
        logs.iter().all(|log| log.start == 0) && self.lake_rows(logs) <= self.retained_and_tiered(logs)
    }

    /// Whether the lake lacks rows of this partition of a log table that Fluss has. Fails if Fluss may
    /// then lack some that the lake has.
    pub(super) fn lake_lost_log_rows(&self, logs: &[Span]) -> Result<bool> {
        let (in_lake, in_fluss) = (self.lake_rows(logs), self.retained_and_tiered(logs));
        if in_lake >= in_fluss {
            return Ok(false);
        }
        // After an expiry both hold the newest rows of each bucket, so the longer holds the shorter.
        let is_one_suffix = self.fidelity.expires_partitions && logs.len() == 1;
        if in_lake == 0 || is_one_suffix || self.fluss_has_all_of_log(logs) {
            return Ok(true);
        }
        bail!(
            Stale,
            "the lake has {in_lake} rows where Fluss has {in_fluss} tiered ones, and the log of {} and its \
             neighbours is not whole either; Paimon may have expired the partition",
            logs[0].bucket
        )
    }

    /// The buckets, among those of one partition of a primary-key table, that the lake may not hold whole.
    pub(super) fn incomplete_buckets(&self, logs: &[Span]) -> Vec<Bucket> {
        let buckets = logs.iter().map(|log| log.bucket);
        // A write that changes nothing takes an offset but no sequence number, so this errs on the safe side.
        let is_short = |bucket: Bucket| {
            !self.fidelity.counts_records || self.records(bucket).unwrap_or(0) < self.end(bucket)
        };
        let may_have_expired = self.fidelity.expires_partitions
            && !self.surely_has_older_rows(logs[0].bucket.partition)
            && buckets.clone().any(is_short);
        buckets
            .filter(|&bucket| may_have_expired || (self.end(bucket) > 0 && self.records(bucket).is_none()))
            .collect()
    }

    /// Whether the lake has more of this primary-key partition than was ever tiered from it.
    fn surely_has_older_rows(&self, partition: Option<i64>) -> bool {
        let Some(contents) = self.contents.get(&partition).filter(|_| self.follows_a_dropped(partition))
        else {
            return false;
        };
        contents.records.iter().any(|(&id, &records)| match self.ends.get(&Bucket { partition, id }) {
            Some(&end) => self.fidelity.counts_records && records > end,
            None => true,
        })
    }

    /// Ids only grow, so an older partition of the same name had a smaller one.
    fn follows_a_dropped(&self, partition: Option<i64>) -> bool {
        self.dropped.first().zip(partition).is_some_and(|(dropped, id)| *dropped < id)
    }

    /// The live primary-key partitions in which the lake may have rows of a dropped one of the same name.
    pub(super) fn may_have_older_rows(&self) -> BTreeSet<Option<i64>> {
        let in_lake = self.contents.keys().copied();
        let sure: BTreeSet<_> = in_lake.clone().filter(|&id| self.surely_has_older_rows(id)).collect();
        // Each dropped partition is now only in the lake, or expired from it, or under a live one.
        let is_explained =
            self.fidelity.expires_partitions || self.dropped.len() <= self.lake_only_partitions + sure.len();
        if is_explained { sure } else { in_lake.filter(|&id| self.follows_a_dropped(id)).collect() }
    }
}
