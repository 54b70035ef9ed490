//! Reads from Fluss alone.

use std::collections::HashMap;

use super::facts::{Live, Rules};
use super::untiered::{add_late_rows, log_ranges};
use crate::error::Result;
use crate::plan::decision::{Decision, Degraded};
use crate::plan::options::{MODE, Mode};
use crate::range::Span;

pub(super) fn allow_fallback(rules: Rules<'_>, degraded: &Degraded) -> Result<()> {
    match rules.options.mode {
        Mode::Required => Err(degraded.reason.clone().during(format_args!("`{MODE}` is required"))),
        Mode::Auto | Mode::Disabled => Ok(()),
    }
}

/// All that Fluss has, whatever a lake has too.
pub(in crate::plan) fn fluss_alone(rules: Rules<'_>, live: &Live) -> Result<Decision> {
    let mut decision = Decision::default();
    add_late_rows(rules, &mut decision, &live.late, &HashMap::new())?;
    if rules.key.is_empty() {
        decision.ranges.extend(log_ranges(rules, &live.logs, &HashMap::new())?);
    } else {
        decision.whole_buckets = live.logs.iter().map(|log| log.bucket).collect();
    }
    Ok(decision)
}

/// Fluss alone, if it has every row that the lake should have given.
pub(in crate::plan) fn without_lake(rules: Rules<'_>, unusable: Degraded, live: &Live) -> Result<Decision> {
    allow_fallback(rules, &unusable)?;
    if !live.dropped.is_empty() {
        return Err(unusable.reason.during("only the lake has the rows of dropped partitions"));
    }
    let needed_whole = if rules.key.is_empty() { &live.logs[..] } else { &[] };
    let is_trimmed = |log: &&Span| log.start > 0 && live.ends.contains_key(&log.bucket);
    if let Some(Span { bucket, start, .. }) = needed_whole.iter().chain(&live.late).find(is_trimmed) {
        return Err(unusable.reason.during(format_args!("only the lake has {bucket} before offset {start}")));
    }
    Ok(Decision { degraded: Some(unusable), ..fluss_alone(rules, live)? })
}
