//! Decides what comes from the lake, what from KV snapshots, and what from the log.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::Schema;

use super::buckets::{SnapshotAndLog, retained_spans, snapshots_and_logs};
use super::explain::{Decision, Degraded};
use super::lake::{Lake, LakeSplit};
use super::load::{Load, Planned};
use super::options::{MAX_TAIL_ROWS, MAX_TOTAL_TAIL_ROWS, MODE, Mode, Options};
use super::prune::Pruner;
use crate::error::{Result, bail, error};
use crate::host::{Context, LogLevel};
use crate::range::{Bucket, RangeKind, Span, TableRef, TailRef};
use crate::source::fluss::{Partition, Table};
use crate::sql::View;

/// Fluss 1.0 writes late rows of all expired partitions to this one.
const HISTORICAL_PARTITION: &str = "__historical__";
const MAX_RANGES_PER_LOG: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub(super) context: &'a Context,
    pub(super) options: &'a Options,
    pub(super) table: &'a Table,
    pub(super) pinned: &'a TableRef,
    /// Those that are returned or filtered on.
    pub(super) columns: &'a Schema,
    pub(super) pruner: &'a Pruner<'a>,
}

impl Planner<'_> {
    pub(super) fn decide(&self, view: View) -> Result<Decision> {
        let Self { context, options, table, .. } = *self;
        let has_lake = table.has_lake();
        match view {
            View::Lake | View::Log if !has_lake => {
                bail!(InvalidInput, "the table has no lake, so it has no `$lake` or `$log`")
            }
            View::Log if !table.key.is_empty() => {
                bail!(Unsupported, "`$log` is only for tables without a primary key")
            }
            _ => {}
        }
        let wants_lake = has_lake && (view != View::Table || options.mode != Mode::Disabled);
        // The snapshot comes before the offsets, so that it cannot reach past them.
        let (snapshot, partitions, historical) = context.run(async {
            let snapshot = if wants_lake { table.lake_snapshot().await? } else { None };
            let mut partitions = table.partitions().await?;
            let historical: Vec<_> =
                partitions.extract_if(.., |partition| partition.values == [HISTORICAL_PARTITION]).collect();
            self.pruner.narrow(&mut partitions);
            table.learn_routes(&partitions).await;
            let to_read =
                partitions.first().map(|first| Bucket { partition: first.id, id: first.buckets[0] });
            let only = table.partition_keys.is_empty().then_some(Bucket { partition: None, id: 0 });
            table.check_read_permission(to_read.or(only)).await?;
            Ok((snapshot, partitions, historical))
        })?;
        let lake_snapshot = snapshot.as_ref().map(|snapshot| snapshot.id);
        let decided = |ranges, note| Decision {
            ranges,
            logs: Vec::new(),
            lake_snapshot,
            is_union: false,
            degraded: None,
            note: Some(note),
        };
        if view == View::Lake {
            let splits = Lake::open(self, snapshot, &[])?.splits;
            return Ok(decided(
                splits.into_iter().map(LakeSplit::alone).collect(),
                "`$lake` is the lake alone",
            ));
        }
        let Some(snapshot) = snapshot else {
            let note = match (wants_lake, has_lake) {
                (true, _) if view == View::Log => {
                    bail!(Unavailable, "the table has no readable lake snapshot yet, so it has no `$log`")
                }
                (true, _) if options.mode == Mode::Required => {
                    bail!(
                        Unavailable,
                        "`{MODE}` is required, but the table has no readable lake snapshot yet"
                    )
                }
                (true, _) => "the table has no readable lake snapshot yet",
                (false, true) => "union read is disabled",
                (false, false) => "the table has no lake",
            };
            return Ok(decided(self.fluss_alone(&partitions)?, note));
        };

        if !untiered(&context.run(retained_spans(table, &historical))?, &snapshot.ends).is_empty() {
            bail!(
                Unsupported,
                "the partition {HISTORICAL_PARTITION} has rows that are not in the lake; wait for tiering"
            );
        }
        let retained = context.run(retained_spans(table, &partitions))?;
        let rests = untiered(&retained, &snapshot.ends);
        if view == View::Log {
            return Ok(decided(self.logs(&rests)?, "`$log` is what the lake does not hold yet"));
        }
        let lake = Lake::open(self, Some(snapshot), &partitions)?;
        let (ranges, degraded) = if table.key.is_empty() {
            (lake.splits.into_iter().map(LakeSplit::alone).chain(self.logs(&rests)?).collect(), None)
        } else {
            self.keyed_table(lake, &rests, &partitions)?
        };
        Ok(Decision {
            ranges,
            logs: retained,
            lake_snapshot,
            is_union: degraded.is_none(),
            degraded,
            note: None,
        })
    }

    fn fluss_alone(&self, partitions: &[Partition]) -> Result<Vec<Planned>> {
        if !self.table.key.is_empty() {
            return self.full_buckets(partitions, None);
        }
        self.logs(&untiered(&self.context.run(retained_spans(self.table, partitions))?, &HashMap::new()))
    }

    /// A long span is cut, so that several scanners can share it.
    fn logs(&self, rests: &[Untiered]) -> Result<Vec<Planned>> {
        let mut ranges = Vec::new();
        for rest in rests.iter().filter(|rest| rest.records() > 0) {
            rest.check_retained()?;
            let (Span { bucket, start, stop }, records) = (rest.span, rest.records());
            let step =
                records.div_ceil(records.div_ceil(self.options.log_range_rows).min(MAX_RANGES_PER_LOG));
            let spans = (start..stop).step_by(step as usize).map(|start| Span {
                bucket,
                start,
                stop: stop.min(start + step as i64),
            });
            ranges.extend(
                spans.map(|span| (RangeKind::Log { table: self.pinned.clone(), span }, Load::of(span))),
            );
        }
        Ok(ranges)
    }

    fn full_buckets(&self, partitions: &[Partition], only: Option<&HashSet<Bucket>>) -> Result<Vec<Planned>> {
        let states = self.context.run(snapshots_and_logs(
            self.table,
            partitions,
            only,
            self.options.snapshot_lease,
        ))?;
        let ranges = states.into_iter().map(|SnapshotAndLog { snapshot_id, log: span }| {
            let log = TailRef { table: self.pinned.clone(), span, max_records: None };
            // A snapshot holds at most one row for each record before it.
            (RangeKind::PkFull { log, snapshot_id }, Load::of(Span { start: 0, ..span }))
        });
        Ok(ranges.collect())
    }

    fn keyed_table(
        &self,
        lake: Lake,
        rests: &[Untiered],
        partitions: &[Partition],
    ) -> Result<(Vec<Planned>, Option<Degraded>)> {
        let (tails, not_in_lake): (Vec<&Untiered>, Vec<&Untiered>) =
            rests.iter().partition(|rest| rest.follows_lake);
        if let Err(degraded) = self.check_union(&lake, &tails) {
            if self.options.mode == Mode::Required {
                return Err(degraded.reason.during(format_args!("`{MODE}` is required")));
            }
            let (name, reason) = (&self.table.name, &degraded.reason);
            self.context
                .host
                .logger()
                .log(LogLevel::Info, format_args!("reading {name} from Fluss alone: {reason}"));
            // The lake still serves the partitions that only it has.
            let lake_only =
                lake.splits.into_iter().filter(|split| split.bucket.is_none()).map(LakeSplit::alone);
            return Ok((lake_only.chain(self.full_buckets(partitions, None)?).collect(), Some(degraded)));
        }

        let tail =
            |span| TailRef { table: self.pinned.clone(), span, max_records: self.options.max_tail_rows };
        let tail_of: HashMap<Bucket, Span> = tails.iter().map(|rest| (rest.span.bucket, rest.span)).collect();
        let range = |LakeSplit { range: split, bucket, load }| match bucket {
            Some(bucket) if !lake.ends.contains_key(&bucket) => Err(error!(
                Stale,
                "the lake has rows of {bucket}, but no offset for it; the partition may have been dropped and re-created"
            )),
            _ => Ok(match bucket.and_then(|bucket| tail_of.get(&bucket)) {
                Some(&span) => {
                    (RangeKind::LakeSuppress { split, tail: tail(span), key: self.table.key.clone() }, load)
                }
                None => (RangeKind::Lake(split), load),
            }),
        };
        let mut ranges = lake.splits.into_iter().map(range).collect::<Result<Vec<_>>>()?;
        ranges.extend(tails.iter().map(|rest| (RangeKind::PkTail(tail(rest.span)), Load::of(rest.span))));
        ranges.extend(
            self.full_buckets(partitions, Some(&not_in_lake.iter().map(|rest| rest.span.bucket).collect()))?,
        );
        Ok((ranges, None))
    }

    fn check_union(&self, lake: &Lake, tails: &[&Untiered]) -> Result<(), Degraded> {
        let caps = [self.options.max_tail_rows, self.options.max_total_tail_rows];
        let [max_tail_rows, max_total_tail_rows] = caps.map(|cap| cap.unwrap_or(u64::MAX));
        if let Some((label, reason)) = &lake.disagreement {
            return Err(Degraded {
                label,
                reason: error!(Unsupported, "{reason}, so its rows may differ from Fluss's"),
            });
        }
        tails
            .iter()
            .try_for_each(|tail| tail.check_retained())
            .map_err(|reason| Degraded { label: "tail-truncated", reason })?;
        let reason = match tails.iter().find(|tail| tail.records() > max_tail_rows) {
            Some(tail) => error!(
                LimitExceeded,
                "{} hold more than `{MAX_TAIL_ROWS}` ({max_tail_rows}) records", tail.span
            ),
            None if tails.iter().map(|tail| tail.records()).sum::<u64>() > max_total_tail_rows => {
                error!(
                    LimitExceeded,
                    "the tails hold more than `{MAX_TOTAL_TAIL_ROWS}` ({max_total_tail_rows}) records"
                )
            }
            None => return Ok(()),
        };
        Err(Degraded { label: "tail-too-large", reason })
    }
}

/// The part of a bucket's log that is not in the lake.
struct Untiered {
    span: Span,
    earliest: i64,
    /// Whether the lake has what lies before it.
    follows_lake: bool,
}

/// One for each bucket that was written after the lake's end, or at all if the lake has none.
fn untiered(retained: &[Span], lake_ends: &HashMap<Bucket, i64>) -> Vec<Untiered> {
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
    fn records(&self) -> u64 {
        (self.span.stop - self.span.start).max(0) as u64
    }

    fn check_retained(&self) -> Result<()> {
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
