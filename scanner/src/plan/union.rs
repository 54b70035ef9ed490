//! Joins a lake to the logs after it, and leaves to Fluss what the lake cannot be trusted with.

use std::collections::{HashMap, HashSet};

use super::explain::{Decision, Degraded};
use super::lake::{Lake, LakeSplit};
use super::load::{Load, Planned};
use super::options::{MAX_TAIL_ROWS, MAX_TOTAL_TAIL_ROWS, Mode};
use super::ranges::{Live, Planner};
use super::trust::Comparison;
use super::untiered::{Untiered, untiered};
use crate::error::{Result, error};
use crate::range::{Bucket, RangeKind, Span, TailRef};
use crate::source::lake::Reason;

fn compare<'a>(lake: &'a Lake, live: &'a Live<'_>) -> Comparison<'a> {
    Comparison {
        ends: live.ends,
        contents: &lake.contents,
        dropped: &live.dropped,
        lake_only_partitions: lake.lake_only_partitions,
        fidelity: &lake.fidelity,
    }
}

fn by_partition(logs: &[Span]) -> impl Iterator<Item = &[Span]> {
    logs.chunk_by(|a, b| a.bucket.partition == b.bucket.partition)
}

fn may_differ(Reason { label, text }: &Reason) -> Degraded {
    Degraded { label, reason: error!(Unsupported, "{text}, so its rows may differ from Fluss's") }
}

fn incomplete(bucket: Bucket) -> Degraded {
    let reason =
        error!(Stale, "the lake may not have all that was tiered of {bucket}, as after a partition's expiry");
    Degraded { label: "lake-incomplete", reason }
}

impl Planner<'_> {
    pub(super) fn log_union(&self, lake: Lake, live: &Live<'_>) -> Result<Decision> {
        let comparison = compare(&lake, live);
        let doubt = lake.fidelity.doubt.as_ref().filter(|_| self.options.mode == Mode::Auto);
        let mut from_fluss = HashSet::new();
        let mut in_both = HashSet::new();
        let mut degraded = None;
        let mut rests = Vec::new();
        for logs in by_partition(live.logs) {
            let partition = logs[0].bucket.partition;
            let why_fluss = if comparison.lake_lost_log_rows(logs)? {
                Some(incomplete(logs[0].bucket))
            } else {
                doubt.filter(|_| comparison.fluss_has_all_of_log(logs)).map(may_differ)
            };
            if why_fluss.is_some() {
                degraded = why_fluss;
                from_fluss.insert(partition);
                rests.extend(untiered(logs, &HashMap::new()));
                continue;
            }
            if comparison.retained_and_tiered(logs) > 0 {
                in_both.insert(partition);
            }
            rests.extend(untiered(logs, live.ends));
        }

        let mut ranges = Vec::new();
        for mut split in lake.splits {
            let is_among = |partitions: &HashSet<_>| {
                split.bucket.is_some_and(|bucket| partitions.contains(&bucket.partition))
            };
            if !is_among(&from_fluss) {
                split.range.has_strict_times = split.has_orc_files && is_among(&in_both);
                ranges.push(split.alone());
            }
        }
        ranges.extend(self.logs(&rests)?);
        let is_union = degraded.is_none() || from_fluss.len() < live.selected.len();
        Ok(Decision { ranges, is_union, degraded, ..Decision::default() })
    }

    pub(super) fn keyed_union(&self, lake: Lake, live: &Live<'_>) -> Result<Decision> {
        let comparison = compare(&lake, live);
        let mut lost: Vec<Bucket> =
            by_partition(live.logs).flat_map(|logs| comparison.incomplete_buckets(logs)).collect();
        if self.options.takes_lake_as_is {
            lost.clear();
        }
        let degraded = lost.first().copied().map(incomplete);
        let mut from_fluss: HashSet<Bucket> = lost.into_iter().collect();

        // A bucket with lake rows but no offset is in a partition that was dropped and made again. Its
        // whole log lies over those rows, as it will once it is tiered.
        let mut ends = live.ends.clone();
        for bucket in lake.splits.iter().filter_map(|split| split.bucket) {
            ends.entry(bucket).or_insert(0);
        }
        let mut tails = untiered(live.logs, &ends);
        from_fluss.extend(tails.iter().filter(|rest| !rest.follows_lake).map(|rest| rest.span.bucket));
        tails.retain(|rest| !from_fluss.contains(&rest.span.bucket));

        let older = comparison.may_have_older_rows();
        let mut live_buckets = lake.splits.iter().filter_map(|split| split.bucket);
        let remade = live_buckets.find(|bucket| older.contains(&bucket.partition));
        if let Some(fallback) = self.why_no_union(&lake, &tails) {
            self.allow_fallback(&fallback)?;
            if let Some(bucket) = remade {
                return Err(fallback.reason.during(format_args!(
                    "Fluss cannot stand in for the lake, which may have rows of {bucket} from before that partition was re-created"
                )));
            }
            return self.keyed_fallback(lake, live, fallback);
        }
        if let Some(doubt) = lake.fidelity.doubt.as_ref().map(may_differ)
            && self.options.mode == Mode::Auto
            && remade.is_none()
        {
            return self.keyed_fallback(lake, live, doubt);
        }

        let mut splits = lake.splits;
        splits.retain(|split| split.bucket.is_none_or(|bucket| !from_fluss.contains(&bucket)));
        let mut ranges = self.merged_ranges(splits, &tails);
        let mut partitions = live.selected.to_vec();
        for partition in &mut partitions {
            partition.buckets.retain(|&id| from_fluss.contains(&Bucket { partition: partition.id, id }));
        }
        partitions.retain(|partition| !partition.buckets.is_empty());
        ranges.extend(self.full_buckets(&partitions)?);
        Ok(Decision { ranges, is_union: true, degraded, ..Decision::default() })
    }

    /// The lake still serves the partitions that only it has.
    fn keyed_fallback(&self, lake: Lake, live: &Live<'_>, degraded: Degraded) -> Result<Decision> {
        let lake_only = lake.splits.into_iter().filter(|split| split.bucket.is_none()).map(LakeSplit::alone);
        let ranges = lake_only.chain(self.full_buckets(live.selected)?).collect();
        Ok(Decision { ranges, degraded: Some(degraded), ..Decision::default() })
    }

    fn merged_ranges(&self, splits: Vec<LakeSplit>, tails: &[Untiered]) -> Vec<Planned> {
        let tail =
            |span| TailRef { table: self.pinned.clone(), span, max_records: self.options.max_tail_rows };
        let tail_of: HashMap<Bucket, Span> = tails.iter().map(|rest| (rest.span.bucket, rest.span)).collect();
        let mut ranges = Vec::new();
        for LakeSplit { range: mut split, bucket, load, has_orc_files } in splits {
            split.has_strict_times = has_orc_files && bucket.is_some() && !self.options.takes_lake_as_is;
            let kind = match bucket.and_then(|bucket| tail_of.get(&bucket)) {
                Some(&span) => {
                    RangeKind::LakeSuppress { split, tail: tail(span), key: self.table.key.clone() }
                }
                None => RangeKind::Lake(split),
            };
            ranges.push((kind, load));
        }
        ranges.extend(tails.iter().map(|rest| (RangeKind::PkTail(tail(rest.span)), Load::of(rest.span))));
        ranges
    }

    fn why_no_union(&self, lake: &Lake, tails: &[Untiered]) -> Option<Degraded> {
        if let Some(disagreement) = &lake.fidelity.disagreement {
            return Some(may_differ(disagreement));
        }
        if let Err(reason) = tails.iter().try_for_each(Untiered::check_retained) {
            return Some(Degraded { label: "tail-truncated", reason });
        }
        let max_tail_rows = self.options.max_tail_rows.unwrap_or(u64::MAX);
        let max_total_tail_rows = self.options.max_total_tail_rows.unwrap_or(u64::MAX);
        let reason = if let Some(tail) = tails.iter().find(|tail| tail.records() > max_tail_rows) {
            error!(LimitExceeded, "{} hold more than `{MAX_TAIL_ROWS}` ({max_tail_rows}) records", tail.span)
        } else if tails.iter().map(Untiered::records).sum::<u64>() > max_total_tail_rows {
            error!(
                LimitExceeded,
                "the tails hold more than `{MAX_TOTAL_TAIL_ROWS}` ({max_total_tail_rows}) records"
            )
        } else {
            return None;
        };
        Some(Degraded { label: "tail-too-large", reason })
    }
}
