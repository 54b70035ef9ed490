//! What the rules are given.

use std::collections::{BTreeSet, HashMap};

use crate::plan::options::Options;
use crate::range::{Bucket, Span, TableRef};

#[derive(Clone, Copy)]
pub(in crate::plan) struct Rules<'a> {
    pub(in crate::plan) options: &'a Options,
    pub(in crate::plan) table: &'a TableRef,
    /// Without the partition columns. Empty for a log table.
    pub(in crate::plan) key: &'a [String],
}

/// What Fluss has, beside a lake snapshot.
#[derive(Default)]
pub(in crate::plan) struct Live {
    /// What the log of each bucket that is to be read holds. Those of a partition are neighbours.
    pub(in crate::plan) logs: Vec<Span>,
    /// The same for the historical partition.
    pub(in crate::plan) late: Vec<Span>,
    /// The first offset of each bucket that the snapshot does not hold.
    pub(in crate::plan) ends: HashMap<Bucket, i64>,
    /// The partitions that were tiered and that Fluss has since dropped.
    pub(in crate::plan) dropped: BTreeSet<i64>,
}
