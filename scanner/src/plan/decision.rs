//! What the planner has decided, and why.

use super::load::Planned;
use crate::range::{Bucket, Span};

/// Why a table that has a lake is read without it, wholly or in part.
pub(super) struct Degraded {
    /// Such as `tail-too-large`.
    pub(super) label: &'static str,
    pub(super) reason: crate::Error,
}

#[derive(Default)]
pub(super) struct Decision {
    pub(super) ranges: Vec<Planned>,
    /// Primary-key buckets that come from Fluss alone. They get ranges once their KV snapshots are known.
    pub(super) whole_buckets: Vec<Bucket>,
    /// Untiered changes in the historical partition. The plan holds only if none of them matches the filter.
    pub(super) late_changes: Vec<Span>,
    /// For a union, each live bucket's log as it was at planning.
    pub(super) logs: Vec<Span>,
    pub(super) lake_snapshot: Option<i64>,
    pub(super) is_union: bool,
    pub(super) degraded: Option<Degraded>,
    /// Why there is no union, if it is not for a fallback.
    pub(super) note: Option<&'static str>,
}

impl Decision {
    pub(super) fn without_union(ranges: Vec<Planned>, why: &'static str) -> Self {
        Self { ranges, note: Some(why), ..Self::default() }
    }
}
