//! Asks Fluss and the lake what the rules need to know, in an order in which the answers fit together.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::Schema;

use super::buckets::{SnapshotAndLog, retained_spans, snapshots_and_logs};
use super::decision::{Decision, Degraded};
use super::late::{HISTORICAL_PARTITION, refuse_late_changes};
use super::load::{Load, Planned};
use super::options::{MODE, Mode, Options};
use super::partition::typed_values;
use super::prune::Pruner;
use super::rules::{self, LakeSplit, Live, LivePartition, MatchedLake, Rules};
use crate::catalog::FlussTarget;
use crate::error::{ErrorKind, Result, bail};
use crate::host::{Context, LogLevel};
use crate::range::{Bucket, RangeKind, Span, TailRef};
use crate::source::fluss::{self, LakeSnapshot, Partition};
use crate::source::lake::Split;
use crate::sql::View;

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub(super) context: &'a Context,
    pub(super) options: &'a Options,
    pub(super) target: &'a FlussTarget,
    /// Those that are returned or filtered on.
    pub(super) columns: &'a Schema,
    pub(super) pruner: &'a Pruner<'a>,
}

/// The partitions that Fluss has.
#[derive(Default)]
struct Partitions {
    all: Vec<Partition>,
    /// With only the buckets that the filter does not rule out.
    selected: Vec<Partition>,
    historical: Vec<Partition>,
}

impl Planner<'_> {
    fn rules(&self) -> Rules<'_> {
        Rules { options: self.options, table: &self.target.pinned, key: &self.target.table.key }
    }

    pub(super) fn decide(&self, view: View) -> Result<Decision> {
        let Self { context, options, .. } = *self;
        let table = &self.target.table;
        if view != View::Table && !table.has_lake() {
            bail!(InvalidInput, "the table has no lake, so it has no `$lake` or `$log`");
        }
        if view == View::Log && !table.key.is_empty() {
            bail!(Unsupported, "`$log` is only for tables without a primary key");
        }
        let wants_lake = table.has_lake() && (view != View::Table || options.mode != Mode::Disabled);
        // The snapshot comes before the offsets, so that it cannot reach past them.
        let snapshot = if wants_lake { context.run(fluss::lake_snapshot(table))? } else { None };
        let mut partitions = context.run(self.partitions())?;
        let lake_snapshot = snapshot.as_ref().map(|snapshot| snapshot.id);
        let mut decision = match (view, snapshot) {
            (View::Lake, _) => {
                let lake = self
                    .open_lake(lake_snapshot, &Partitions::default())?
                    .map_err(|unusable| unusable.reason)?;
                Decision::without_union(
                    lake.splits.into_iter().map(LakeSplit::alone).collect(),
                    "`$lake` is the lake alone",
                )
            }
            (View::Log, None) => {
                bail!(Unavailable, "the table has no readable lake snapshot yet, so it has no `$log`")
            }
            (View::Log, Some(snapshot)) => {
                let logs = retained_spans(
                    context,
                    table,
                    &[&partitions.selected[..], &partitions.historical].concat(),
                )?;
                let ranges = rules::log_ranges(self.rules(), &logs, &snapshot.ends)?;
                Decision::without_union(ranges, "`$log` is what the lake does not hold yet")
            }
            (View::Table, Some(snapshot)) => self.with_lake(snapshot, &partitions)?,
            (View::Table, None) if !wants_lake => {
                partitions.historical.clear();
                self.fluss_alone(
                    &partitions,
                    if table.has_lake() { "union read is disabled" } else { "the table has no lake" },
                )?
            }
            (View::Table, None) if options.mode == Mode::Required => {
                bail!(Unavailable, "`{MODE}` is required, but the table has no readable lake snapshot yet")
            }
            (View::Table, None) => {
                self.fluss_alone(&partitions, "the table has no readable lake snapshot yet")?
            }
        };
        for &span in &decision.late_changes {
            refuse_late_changes(context, table, self.pruner.filter.as_deref(), span)?;
        }
        decision.ranges.extend(self.whole_buckets(partitions.selected, &decision.whole_buckets)?);
        if let Some(Degraded { reason, .. }) = &decision.degraded {
            let name = &table.name;
            context.grants.logger.log(
                LogLevel::Info,
                format_args!("reading {name} from Fluss in place of the lake: {reason}"),
            );
        }
        Ok(Decision { lake_snapshot, ..decision })
    }

    /// Also confirms that the user may read the table.
    async fn partitions(&self) -> Result<Partitions> {
        let table = &self.target.table;
        let mut all = fluss::list_partitions(table).await?;
        let historical = all.extract_if(.., |partition| partition.values == [HISTORICAL_PARTITION]).collect();
        let mut selected = all.clone();
        self.pruner.narrow(self.context, &mut selected)?;
        let to_read = selected.first().and_then(|first| first.buckets().next());
        let only = table.partition_keys.is_empty().then_some(Bucket { partition: None, id: 0 });
        fluss::check_read_permission(table, to_read.or(only)).await?;
        Ok(Partitions { all, selected, historical })
    }

    fn fluss_alone(&self, partitions: &Partitions, why: &'static str) -> Result<Decision> {
        let table = &self.target.table;
        let late = retained_spans(self.context, table, &partitions.historical)?;
        let logs = if table.key.is_empty() {
            retained_spans(self.context, table, &partitions.selected)?
        } else {
            // Their offsets are asked for later, after their KV snapshots.
            partitions
                .selected
                .iter()
                .flat_map(Partition::buckets)
                .map(|bucket| Span { bucket, start: 0, stop: 0 })
                .collect()
        };
        Ok(Decision {
            note: Some(why),
            ..rules::fluss_alone(self.rules(), &Live { logs, late, ..Live::default() })?
        })
    }

    fn with_lake(&self, snapshot: LakeSnapshot, partitions: &Partitions) -> Result<Decision> {
        let table = &self.target.table;
        let ids = partitions.all.iter().chain(&partitions.historical).filter_map(|partition| partition.id);
        let live = Live {
            late: retained_spans(self.context, table, &partitions.historical)?,
            logs: retained_spans(self.context, table, &partitions.selected)?,
            dropped: rules::dropped_partitions(&snapshot.ends, ids),
            ends: snapshot.ends,
        };
        let decision = match self.open_lake(Some(snapshot.id), partitions)? {
            Ok(lake) => rules::with_lake(self.rules(), lake, &live)?,
            Err(unusable) => rules::without_lake(self.rules(), unusable, &live)?,
        };
        Ok(Decision { logs: live.logs, ..decision })
    }

    /// At the snapshot `id`, or else the latest. The inner error is that the lake is there, but is of no use.
    fn open_lake(&self, id: Option<i64>, partitions: &Partitions) -> Result<Result<MatchedLake, Degraded>> {
        let Self { context, target, columns, pruner, .. } = *self;
        let table = &target.table;
        let lake = target.lake(context)?;
        let is_wanted = |split: &Split| {
            pruner.keeps_partition(&split.partition) && pruner.keeps_bucket(split.bucket, split.bucket_count)
        };
        let listing = match lake.list(context, id, pruner.filter.as_ref(), &is_wanted) {
            Ok(listing) => listing,
            Err(reason) => {
                let label = match reason.kind() {
                    ErrorKind::Stale => "lake-expired",
                    ErrorKind::Unsupported | ErrorKind::Corrupt => "lake-unreadable",
                    _ => return Err(reason),
                };
                return Ok(Err(Degraded { label, reason }));
            }
        };
        let is_unwritten = id.is_none() && listing.splits.is_empty();
        if !is_unwritten
            && let Some(reason) = rules::why_foreign(table.id, table.created_ms, lake.shape(), &listing)
        {
            return Ok(Err(Degraded { label: "lake-foreign", reason }));
        }
        rules::check_shape(&table.key, &table.partition_keys, lake.shape(), columns)?;

        let selected: HashMap<_, _> =
            partitions.selected.iter().map(|partition| (partition.id, &partition.buckets)).collect();
        let mut live = HashMap::new();
        for partition in &partitions.all {
            let values = match typed_values(table, partition) {
                Ok(values) => values,
                // Only rows with keys need to meet their tail.
                Err(_) if table.key.is_empty() => continue,
                Err(error) => return Err(error),
            };
            let buckets = selected.get(&partition.id).map_or_else(Vec::new, |buckets| buckets.to_vec());
            live.insert(
                values,
                LivePartition { id: partition.id, bucket_count: partition.bucket_count, buckets },
            );
        }
        let fidelity = lake.fidelity(context, columns, &listing.splits)?;
        MatchedLake::new(self.rules(), listing.splits, fidelity, &live).map(Ok)
    }

    /// Each of `buckets` as its KV snapshot and the log after that.
    fn whole_buckets(&self, mut partitions: Vec<Partition>, buckets: &[Bucket]) -> Result<Vec<Planned>> {
        let buckets: HashSet<_> = buckets.iter().collect();
        for partition in &mut partitions {
            partition.buckets.retain(|&id| buckets.contains(&Bucket { partition: partition.id, id }));
        }
        partitions.retain(|partition| !partition.buckets.is_empty());
        let states =
            snapshots_and_logs(self.context, &self.target.table, &partitions, self.options.snapshot_lease)?;
        let ranges = states.into_iter().map(|SnapshotAndLog { snapshot_id, log: span }| {
            let log = TailRef { table: self.target.pinned.clone(), span, max_records: None };
            // A snapshot holds at most one row for each record before it.
            (RangeKind::PkFull { log, snapshot_id }, Load::of(Span { start: 0, ..span }))
        });
        Ok(ranges.collect())
    }
}
