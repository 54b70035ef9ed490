//! What a plan reads and why, in the words of Doris's EXPLAIN where it has some.

use std::fmt;

use super::decision::{Decision, Degraded};
use super::options::{Mode, Options};
use crate::range::Wanted;
use crate::source::fluss::FlussTable;
use crate::sql::View;

pub(super) struct Explanation<'a> {
    pub(super) table: &'a FlussTable,
    pub(super) decision: &'a Decision,
    pub(super) view: View,
    pub(super) options: &'a Options,
    pub(super) wanted: &'a Wanted,
}

impl Explanation<'_> {
    /// How a read with the lake and one without it can differ for this table.
    fn caveats(&self) -> Vec<&'static str> {
        let table = self.table;
        let mut caveats = Vec::new();
        if !table.has_lake() || self.view != View::Table {
            return caveats;
        }
        let is_disabled = self.options.mode == Mode::Disabled;
        if is_disabled && table.key.is_empty() {
            caveats.push(
                "`disabled` leaves out rows that have expired from Fluss's log, which the lake still has",
            );
        }
        if !table.partition_keys.is_empty() {
            caveats.push(match is_disabled {
                true => "`disabled` leaves out the rows of dropped partitions, which the lake still has",
                false => {
                    "a dropped partition is read as it was last tiered; changes not yet tiered went with it"
                }
            });
        }
        if table.property("table.kv.ttl").is_some() {
            caveats.push("the row TTL (`table.kv.ttl`) expires rows in Fluss but not in the lake, so a union read can have more rows than `disabled`");
        }
        caveats
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Decision { ranges, lake_snapshot, is_union, degraded, note, .. } = self.decision;
        let count = |names: &[&str]| ranges.iter().filter(|(range, _)| names.contains(&range.name())).count();
        let read_mode = match self.view {
            View::Table => "default",
            View::Lake => "lake",
            View::Log => "log",
        };
        let mode = match self.options.mode {
            Mode::Auto => "auto",
            Mode::Required => "required",
            Mode::Disabled => "disabled",
        };
        writeln!(f, "readMode: {read_mode}")?;
        writeln!(f, "mode: {mode}{}", if self.options.is_session_mode { " (session)" } else { "" })?;
        writeln!(f, "unionRead: {}", if *is_union { "yes" } else { "no" })?;
        if let Some(Degraded { label, reason }) = degraded {
            writeln!(f, "degraded: {label}\nreason: {reason}")?;
        } else if let Some(note) = note {
            writeln!(f, "reason: {note}")?;
        }
        for caveat in self.caveats() {
            writeln!(f, "note: {caveat}")?;
        }
        if let Some(condition) = &self.wanted.condition {
            writeln!(f, "filter: {condition}")?;
        }
        if let Some(id) = lake_snapshot {
            writeln!(f, "lakeSnapshot: {id}")?;
        }
        writeln!(f, "lakeSplits: {}", count(&["LAKE", "LAKE_SUPPRESS"]))?;
        writeln!(f, "suppressedLakeSplits: {}", count(&["LAKE_SUPPRESS"]))?;
        writeln!(f, "logRanges: {}", count(&["LOG"]))?;
        writeln!(f, "pkRanges: {}", count(&["PK_FULL"]))?;
        writeln!(f, "pkTailRanges: {}", count(&["PK_TAIL"]))?;
        ranges.iter().try_for_each(|(range, _)| writeln!(f, "  {range}"))
    }
}
