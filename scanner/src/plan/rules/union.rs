//! Joins a lake to the logs after it, and leaves to Fluss what the lake cannot be trusted with.

use std::collections::{HashMap, HashSet};

use super::facts::{Live, Rules};
use super::fallback::allow_fallback;
use super::lake::{LakeSplit, MatchedLake};
use super::trust::Comparison;
use super::untiered::{Untiered, add_late_rows, log_ranges, untiered};
use crate::error::{Result, error};
use crate::plan::decision::{Decision, Degraded};
use crate::plan::load::{Load, Planned};
use crate::plan::options::{MAX_TAIL_ROWS, MAX_TOTAL_TAIL_ROWS, Mode};
use crate::range::{Bucket, RangeKind, Span, TailRef};
use crate::source::lake::Reason;

pub(in crate::plan) fn with_lake(rules: Rules<'_>, lake: MatchedLake, live: &Live) -> Result<Decision> {
    let mut decision =
        if rules.key.is_empty() { log_union(rules, lake, live)? } else { keyed_union(rules, lake, live)? };
    add_late_rows(rules, &mut decision, &live.late, &live.ends)?;
    Ok(decision)
}

fn compare<'a>(lake: &'a MatchedLake, live: &'a Live) -> Comparison<'a> {
    Comparison {
        ends: &live.ends,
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

fn log_union(rules: Rules<'_>, lake: MatchedLake, live: &Live) -> Result<Decision> {
    let comparison = compare(&lake, live);
    let doubt = lake.fidelity.doubt.as_ref().filter(|_| rules.options.mode == Mode::Auto);
    let mut from_fluss = HashSet::new();
    let mut in_both = HashSet::new();
    let mut degraded = None;
    let mut log_rows = Vec::new();
    for logs in by_partition(&live.logs) {
        let partition = logs[0].bucket.partition;
        let why_fluss = if comparison.lake_lost_log_rows(logs)? {
            Some(incomplete(logs[0].bucket))
        } else {
            doubt.filter(|_| comparison.fluss_has_all_of_log(logs)).map(may_differ)
        };
        if why_fluss.is_some() {
            degraded = why_fluss;
            from_fluss.insert(partition);
            log_rows.extend(log_ranges(rules, logs, &HashMap::new())?);
            continue;
        }
        if comparison.retained_and_tiered(logs) > 0 {
            in_both.insert(partition);
        }
        log_rows.extend(log_ranges(rules, logs, &live.ends)?);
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
    ranges.extend(log_rows);
    let is_union = degraded.is_none() || from_fluss.len() < by_partition(&live.logs).count();
    Ok(Decision { ranges, is_union, degraded, ..Decision::default() })
}

fn keyed_union(rules: Rules<'_>, lake: MatchedLake, live: &Live) -> Result<Decision> {
    let comparison = compare(&lake, live);
    let mut lost: Vec<Bucket> =
        by_partition(&live.logs).flat_map(|logs| comparison.incomplete_buckets(logs)).collect();
    if rules.options.takes_lake_as_is {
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
    let mut tails = untiered(&live.logs, &ends);
    from_fluss.extend(tails.iter().filter(|rest| !rest.follows_lake).map(|rest| rest.span.bucket));
    tails.retain(|rest| !from_fluss.contains(&rest.span.bucket));

    let older = comparison.may_have_older_rows();
    let mut live_buckets = lake.splits.iter().filter_map(|split| split.bucket);
    let remade = live_buckets.find(|bucket| older.contains(&bucket.partition));
    if let Some(fallback) = why_no_union(rules, &lake, &tails) {
        allow_fallback(rules, &fallback)?;
        if let Some(bucket) = remade {
            return Err(fallback.reason.during(format_args!(
                    "Fluss cannot stand in for the lake, which may have rows of {bucket} from before that partition was re-created"
                )));
        }
        return Ok(keyed_fallback(lake, live, fallback));
    }
    if let Some(doubt) = lake.fidelity.doubt.as_ref().map(may_differ)
        && rules.options.mode == Mode::Auto
        && remade.is_none()
    {
        return Ok(keyed_fallback(lake, live, doubt));
    }

    let mut splits = lake.splits;
    splits.retain(|split| split.bucket.is_none_or(|bucket| !from_fluss.contains(&bucket)));
    let ranges = merged_ranges(rules, splits, &tails);
    let whole_buckets =
        live.logs.iter().map(|log| log.bucket).filter(|bucket| from_fluss.contains(bucket)).collect();
    Ok(Decision { ranges, whole_buckets, is_union: true, degraded, ..Decision::default() })
}

/// The lake still serves the partitions that only it has.
fn keyed_fallback(lake: MatchedLake, live: &Live, degraded: Degraded) -> Decision {
    let lake_only = lake.splits.into_iter().filter(|split| split.bucket.is_none()).map(LakeSplit::alone);
    let whole_buckets = live.logs.iter().map(|log| log.bucket).collect();
    Decision { ranges: lake_only.collect(), whole_buckets, degraded: Some(degraded), ..Decision::default() }
}

fn merged_ranges(rules: Rules<'_>, splits: Vec<LakeSplit>, tails: &[Untiered]) -> Vec<Planned> {
    let tail = |span| TailRef { table: rules.table.clone(), span, max_records: rules.options.max_tail_rows };
    let tail_of: HashMap<Bucket, Span> = tails.iter().map(|rest| (rest.span.bucket, rest.span)).collect();
    let mut ranges = Vec::new();
    for LakeSplit { range: mut split, bucket, load, has_orc_files } in splits {
        split.has_strict_times = has_orc_files && bucket.is_some() && !rules.options.takes_lake_as_is;
        let kind = match bucket.and_then(|bucket| tail_of.get(&bucket)) {
            Some(&span) => RangeKind::LakeSuppress { split, tail: tail(span), key: rules.key.to_vec() },
            None => RangeKind::Lake(split),
        };
        ranges.push((kind, load));
    }
    ranges.extend(tails.iter().map(|rest| (RangeKind::PkTail(tail(rest.span)), Load::of(rest.span))));
    ranges
}

fn why_no_union(rules: Rules<'_>, lake: &MatchedLake, tails: &[Untiered]) -> Option<Degraded> {
    if let Some(disagreement) = &lake.fidelity.disagreement {
        return Some(may_differ(disagreement));
    }
    if let Err(reason) = tails.iter().try_for_each(Untiered::check_retained) {
        return Some(Degraded { label: "tail-truncated", reason });
    }
    let max_tail_rows = rules.options.max_tail_rows.unwrap_or(u64::MAX);
    let max_total_tail_rows = rules.options.max_total_tail_rows.unwrap_or(u64::MAX);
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
