//! Decides what comes from the lake, what from KV snapshots, and what from the log.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::Schema;

use super::buckets::{SnapshotAndLog, retained_spans, snapshots_and_logs};
use super::explain::{Decision, Degraded};
use super::lake::{Lake, LakeSplit};
use super::late::HISTORICAL_PARTITION;
use super::load::{Load, Planned};
use super::options::{MODE, Mode, Options};
use super::prune::Pruner;
use super::trust::dropped_partitions;
use super::untiered::{Untiered, untiered};
use crate::error::{Result, bail};
use crate::host::{Context, LogLevel};
use crate::range::{Bucket, RangeKind, Span, TableRef, TailRef};
use crate::source::fluss::{LakeSnapshot, Partition, Table};
use crate::sql::View;

const MAX_RANGES_PER_LOG: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub(super) context: &'a Context,
    pub(super) options: &'a Options,
    pub(super) table: &'a Arc<Table>,
    pub(super) pinned: &'a TableRef,
    /// Those that are returned or filtered on.
    pub(super) columns: &'a Schema,
    pub(super) pruner: &'a Pruner<'a>,
}

/// The partitions that Fluss has.
struct Partitions {
    all: Vec<Partition>,
    /// With only the buckets that the filter does not rule out.
    selected: Vec<Partition>,
    historical: Vec<Partition>,
}

/// What Fluss has, beside a lake snapshot.
pub(super) struct Live<'a> {
    pub(super) selected: &'a [Partition],
    /// Of each selected bucket.
    pub(super) logs: &'a [Span],
    /// The first offset of each bucket that the snapshot does not hold.
    pub(super) ends: &'a HashMap<Bucket, i64>,
    pub(super) dropped: BTreeSet<i64>,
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
        let snapshot = if wants_lake { context.run(table.lake_snapshot())? } else { None };
        let partitions = context.run(self.partitions())?;
        let lake_snapshot = snapshot.as_ref().map(|snapshot| snapshot.id);
        let decision = match (view, snapshot) {
            (View::Lake, _) => {
                let lake = Lake::open(self, lake_snapshot, &[])?.map_err(|unusable| unusable.reason)?;
                Decision::without_union(
                    lake.splits.into_iter().map(LakeSplit::alone).collect(),
                    "`$lake` is the lake alone",
                )
            }
            (View::Log, None) => {
                bail!(Unavailable, "the table has no readable lake snapshot yet, so it has no `$log`")
            }
            (View::Log, Some(snapshot)) => {
                let logs =
                    retained_spans(context, table, &[partitions.selected, partitions.historical].concat())?;
                Decision::without_union(
                    self.logs(&untiered(&logs, &snapshot.ends))?,
                    "`$log` is what the lake does not hold yet",
                )
            }
            (View::Table, Some(snapshot)) => self.with_lake(&snapshot, &partitions)?,
            (View::Table, None) if !wants_lake => {
                let why = if has_lake { "union read is disabled" } else { "the table has no lake" };
                Decision::without_union(self.fluss_alone(&partitions.selected)?, why)
            }
            (View::Table, None) if options.mode == Mode::Required => {
                bail!(Unavailable, "`{MODE}` is required, but the table has no readable lake snapshot yet")
            }
            (View::Table, None) => {
                let late = retained_spans(context, table, &partitions.historical)?;
                let mut ranges = self.late_rows(&late, &HashMap::new())?;
                ranges.extend(self.fluss_alone(&partitions.selected)?);
                Decision::without_union(ranges, "the table has no readable lake snapshot yet")
            }
        };
        if let Some(Degraded { reason, .. }) = &decision.degraded {
            let name = &table.name;
            context.host.logger().log(
                LogLevel::Info,
                format_args!("reading {name} from Fluss in place of the lake: {reason}"),
            );
        }
        Ok(Decision { lake_snapshot, ..decision })
    }

    /// Also confirms that the user may read the table.
    async fn partitions(&self) -> Result<Partitions> {
        let mut all = self.table.partitions().await?;
        let historical = all.extract_if(.., |partition| partition.values == [HISTORICAL_PARTITION]).collect();
        let mut selected = all.clone();
        self.pruner.narrow(self.context, &mut selected)?;
        let to_read = selected.first().and_then(|first| first.buckets().next());
        let only = self.table.partition_keys.is_empty().then_some(Bucket { partition: None, id: 0 });
        self.table.check_read_permission(to_read.or(only)).await?;
        Ok(Partitions { all, selected, historical })
    }

    fn with_lake(&self, snapshot: &LakeSnapshot, partitions: &Partitions) -> Result<Decision> {
        let Partitions { all, selected, historical } = partitions;
        let late = retained_spans(self.context, self.table, historical)?;
        let logs = retained_spans(self.context, self.table, selected)?;
        let ids = all.iter().chain(historical).filter_map(|partition| partition.id);
        let live = Live {
            selected,
            logs: &logs,
            ends: &snapshot.ends,
            dropped: dropped_partitions(&snapshot.ends, ids),
        };
        let mut decision = match Lake::open(self, Some(snapshot.id), all)? {
            Ok(lake) if self.table.key.is_empty() => self.log_union(lake, &live)?,
            Ok(lake) => self.keyed_union(lake, &live)?,
            Err(unusable) => return self.without_lake(unusable, &live, &late),
        };
        decision.ranges.extend(self.late_rows(&late, &snapshot.ends)?);
        Ok(Decision { logs, ..decision })
    }

    /// Fluss alone, if it has every row that the lake should have given.
    fn without_lake(&self, unusable: Degraded, live: &Live<'_>, late: &[Span]) -> Result<Decision> {
        self.allow_fallback(&unusable)?;
        if !live.dropped.is_empty() {
            return Err(unusable.reason.during("only the lake has the rows of dropped partitions"));
        }
        let needed_whole = if self.table.key.is_empty() { live.logs } else { &[] };
        let is_trimmed = |log: &&Span| log.start > 0 && live.ends.contains_key(&log.bucket);
        if let Some(Span { bucket, start, .. }) = needed_whole.iter().chain(late).find(is_trimmed) {
            return Err(unusable
                .reason
                .during(format_args!("only the lake has {bucket} before offset {start}")));
        }
        let mut ranges = self.late_rows(late, &HashMap::new())?;
        ranges.extend(match self.table.key.is_empty() {
            true => self.logs(&untiered(live.logs, &HashMap::new()))?,
            false => self.full_buckets(live.selected)?,
        });
        Ok(Decision { ranges, degraded: Some(unusable), ..Decision::default() })
    }

    pub(super) fn allow_fallback(&self, degraded: &Degraded) -> Result<()> {
        match self.options.mode {
            Mode::Required => Err(degraded.reason.clone().during(format_args!("`{MODE}` is required"))),
            Mode::Auto | Mode::Disabled => Ok(()),
        }
    }

    /// The ranges of what the historical partition, whose logs are `late`, has after `ends`.
    fn late_rows(&self, late: &[Span], ends: &HashMap<Bucket, i64>) -> Result<Vec<Planned>> {
        let rests = untiered(late, ends);
        if self.table.key.is_empty() {
            return self.logs(&rests);
        }
        for rest in &rests {
            self.refuse_late_changes(rest.span)?;
        }
        Ok(Vec::new())
    }

    fn fluss_alone(&self, partitions: &[Partition]) -> Result<Vec<Planned>> {
        if !self.table.key.is_empty() {
            return self.full_buckets(partitions);
        }
        self.logs(&untiered(&retained_spans(self.context, self.table, partitions)?, &HashMap::new()))
    }

    /// A long span is cut, so that several scanners can share it.
    pub(super) fn logs(&self, rests: &[Untiered]) -> Result<Vec<Planned>> {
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

    pub(super) fn full_buckets(&self, partitions: &[Partition]) -> Result<Vec<Planned>> {
        let states = snapshots_and_logs(self.context, self.table, partitions, self.options.snapshot_lease)?;
        let ranges = states.into_iter().map(|SnapshotAndLog { snapshot_id, log: span }| {
            let log = TailRef { table: self.pinned.clone(), span, max_records: None };
            // A snapshot holds at most one row for each record before it.
            (RangeKind::PkFull { log, snapshot_id }, Load::of(Span { start: 0, ..span }))
        });
        Ok(ranges.collect())
    }
}
