//! The part of each bucket's log that is not in the lake.

use std::collections::HashMap;

use crate::error::{Result, bail};
use crate::range::{Bucket, Span};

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
