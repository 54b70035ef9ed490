//! The part of each bucket's log that is not in the lake.

use std::collections::HashMap;

use super::facts::Rules;
use crate::error::{Result, bail};
use crate::plan::decision::Decision;
use crate::plan::load::{Load, Planned};
use crate::range::{Bucket, RangeKind, Span};

const MAX_RANGES_PER_LOG: u64 = 256;

pub(super) struct Untiered {
    pub(super) span: Span,
    earliest: i64,
    /// Whether the lake has what lies before it.
    pub(super) follows_lake: bool,
}

/// One for each bucket that was written after the lake's end, or at all if the lake has none.
pub(super) fn untiered(retained: &[Span], lake_ends: &HashMap<Bucket, i64>) -> Vec<Untiered> {
    let rest = |retained: &Span| {
        let lake_end = lake_ends.get(&retained.bucket).copied();
        let span = Span { start: lake_end.unwrap_or(retained.start), ..*retained };
        (lake_end.unwrap_or(0) < span.stop).then_some(Untiered {
            span,
            earliest: retained.start,
            follows_lake: lake_end.is_some(),
        })
    };
    retained.iter().filter_map(rest).collect()
}

impl Untiered {
    pub(super) fn records(&self) -> u64 {
        (self.span.stop - self.span.start).max(0) as u64
    }

    pub(super) fn check_retained(&self) -> Result<()> {
        let Span { bucket, start, .. } = self.span;
        if start < self.earliest {
            bail!(
                Stale,
                "the log of {bucket} is needed from offset {start}, but now starts at {}",
                self.earliest
            );
        }
        Ok(())
    }
}

/// The ranges of what `retained` logs hold after `lake_ends`. A long one is cut, so that scanners can share it.
pub(in crate::plan) fn log_ranges(
    rules: Rules<'_>,
    retained: &[Span],
    lake_ends: &HashMap<Bucket, i64>,
) -> Result<Vec<Planned>> {
    let mut ranges = Vec::new();
    for rest in untiered(retained, lake_ends).iter().filter(|rest| rest.records() > 0) {
        rest.check_retained()?;
        let Span { bucket, start, stop } = rest.span;
        let count = rest.records().div_ceil(rules.options.log_range_rows).min(MAX_RANGES_PER_LOG);
        let step = rest.records().div_ceil(count);
        for start in (start..stop).step_by(step as usize) {
            let span = Span { bucket, start, stop: stop.min(start + step as i64) };
            ranges.push((RangeKind::Log { table: rules.table.clone(), span }, Load::of(span)));
        }
    }
    Ok(ranges)
}

/// Adds what the historical partition, whose logs are `late`, has after `lake_ends`.
pub(super) fn add_late_rows(
    rules: Rules<'_>,
    decision: &mut Decision,
    late: &[Span],
    lake_ends: &HashMap<Bucket, i64>,
) -> Result<()> {
    if rules.key.is_empty() {
        decision.ranges.extend(log_ranges(rules, late, lake_ends)?);
    } else {
        decision.late_changes.extend(untiered(late, lake_ends).iter().map(|rest| rest.span));
    }
    Ok(())
}
