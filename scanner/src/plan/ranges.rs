//! Decides what comes from the lake and what from the log.

use std::collections::HashMap;

use arrow::datatypes::Schema;

use super::buckets::retained_spans;
use super::lake::{Lake, LakeSplit};
use super::options::{MAX_TAIL_ROWS, MAX_TOTAL_TAIL_ROWS, MODE, Mode, Options};
use crate::error::{Error, Result, bail, error};
use crate::host::{Context, LogLevel};
use crate::range::{Bucket, RangeKind, Span, TableRef, TailRef};
use crate::source::fluss::Table;

/// Fluss 1.0 writes late rows of all expired partitions to this one.
const HISTORICAL_PARTITION: &str = "__historical__";

struct Planner<'a> {
    options: &'a Options,
    table: &'a Table,
    pinned: &'a TableRef,
    /// What each live bucket holds.
    retained: Vec<Span>,
}

pub(super) fn plan(
    context: &Context,
    options: &Options,
    table: &Table,
    pinned: &TableRef,
    columns: &Schema,
) -> Result<Vec<RangeKind>> {
    let has_lake =
        table.property("table.datalake.enabled").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let wants_lake = has_lake && options.mode != Mode::Disabled;
    // The snapshot comes before the offsets, so that it cannot reach past them.
    let (snapshot, mut partitions, retained) = context.run(async {
        let snapshot = if wants_lake { table.lake_snapshot().await? } else { None };
        let partitions = table.partitions().await?;
        table.check_read_permission(&partitions).await?;
        let retained = retained_spans(table, &partitions).await?;
        Ok((snapshot, partitions, retained))
    })?;
    if wants_lake && snapshot.is_none() && options.mode == Mode::Required {
        bail!(Unavailable, "`{MODE}` is required, but the table has no readable lake snapshot yet");
    }
    let historical = partitions.extract_if(.., |partition| partition.values == [HISTORICAL_PARTITION]).next();
    let lake = snapshot
        .map(|snapshot| Lake::open(context, options, table, snapshot, &partitions, columns))
        .transpose()?;

    let planner = Planner { options, table, pinned, retained };
    if let Some(historical) = historical
        && planner.untiered(lake.as_ref())?.iter().any(|span| span.bucket.partition == historical.id)
    {
        bail!(
            Unsupported,
            "the partition {HISTORICAL_PARTITION} has rows that are not in the lake; wait for tiering"
        );
    }
    match lake {
        _ if table.key.is_empty() => planner.log_table(lake),
        None => planner.without_lake(),
        Some(lake) => match planner.tails(&lake) {
            Ok(tails) => planner.union(lake, tails),
            Err(reason) if options.mode == Mode::Required => {
                Err(reason.during(format_args!("`{MODE}` is required")))
            }
            Err(reason) => {
                context
                    .host
                    .logger()
                    .log(LogLevel::Info, format_args!("reading {} from Fluss: {reason}", table.name));
                planner
                    .fall_back(lake)
                    .map_err(|error| Error::new(reason.kind(), format!("{reason}; {error}")))
            }
        },
    }
}

impl Planner<'_> {
    /// The part of each bucket's log that is not in the lake, where that is not empty.
    fn untiered(&self, lake: Option<&Lake>) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        for &Span { bucket, start: earliest, stop } in &self.retained {
            // A log table is what it retains, but a key's last change may be any record at all.
            let first_needed = if self.table.key.is_empty() { earliest } else { 0 };
            let start = lake.and_then(|lake| lake.ends.get(&bucket)).copied().unwrap_or(first_needed);
            if start < stop && start < earliest {
                bail!(
                    Stale,
                    "the log of {bucket} is needed from offset {start}, but now starts at {earliest}"
                );
            }
            spans.extend((start < stop).then_some(Span { bucket, start, stop }));
        }
        Ok(spans)
    }

    fn log_table(&self, lake: Option<Lake>) -> Result<Vec<RangeKind>> {
        let logs = self
            .untiered(lake.as_ref())?
            .into_iter()
            .map(|span| RangeKind::Log { table: self.pinned.clone(), span });
        Ok(lake
            .into_iter()
            .flat_map(|lake| lake.splits)
            .map(|split| RangeKind::Lake(split.range))
            .chain(logs)
            .collect())
    }

    /// The tails that complete `lake`, or the reason why it cannot be completed.
    fn tails(&self, lake: &Lake) -> Result<Vec<TailRef>> {
        if let Some(reason) = &lake.disagreement {
            bail!(Unsupported, "{reason}, so its rows may differ from Fluss's");
        }
        self.within_caps(self.untiered(Some(lake))?)
    }

    fn within_caps(&self, spans: Vec<Span>) -> Result<Vec<TailRef>> {
        let Options { max_tail_rows, max_total_tail_rows, .. } = *self.options;
        let records = |span: &Span| span.start.abs_diff(span.stop);
        if let Some(span) = spans.iter().find(|span| records(span) > max_tail_rows) {
            bail!(LimitExceeded, "{span} hold more than `{MAX_TAIL_ROWS}` ({max_tail_rows}) records");
        }
        if spans.iter().map(records).sum::<u64>() > max_total_tail_rows {
            bail!(
                LimitExceeded,
                "the tails hold more than `{MAX_TOTAL_TAIL_ROWS}` ({max_total_tail_rows}) records"
            );
        }
        Ok(spans
            .into_iter()
            .map(|span| TailRef { table: self.pinned.clone(), span, max_records: Some(max_tail_rows) })
            .collect())
    }

    fn union(&self, lake: Lake, tails: Vec<TailRef>) -> Result<Vec<RangeKind>> {
        let tail_of: HashMap<Bucket, &TailRef> = tails.iter().map(|tail| (tail.span.bucket, tail)).collect();
        let range = |LakeSplit { range: split, bucket }| match bucket {
            Some(bucket) if !lake.ends.contains_key(&bucket) => Err(error!(
                Stale,
                "the lake has rows of {bucket}, but no offset for it; the partition may have been dropped and re-created"
            )),
            _ => Ok(match bucket.and_then(|bucket| tail_of.get(&bucket)) {
                Some(&tail) => {
                    RangeKind::LakeSuppress { split, tail: tail.clone(), key: self.table.key.clone() }
                }
                None => RangeKind::Lake(split),
            }),
        };
        let mut ranges = lake.splits.into_iter().map(range).collect::<Result<Vec<_>>>()?;
        ranges.extend(tails.into_iter().map(RangeKind::PkTail));
        Ok(ranges)
    }

    /// Live partitions come from Fluss alone. The lake still serves those that only it has.
    fn fall_back(&self, lake: Lake) -> Result<Vec<RangeKind>> {
        let lake_only = lake.splits.into_iter().filter(|split| split.bucket.is_none());
        let mut ranges: Vec<_> = lake_only.map(|split| RangeKind::Lake(split.range)).collect();
        ranges.extend(self.without_lake()?);
        Ok(ranges)
    }

    /// A primary-key table from its change log, which is exact as long as the log is whole.
    fn without_lake(&self) -> Result<Vec<RangeKind>> {
        let tails = match self.table.property("table.kv.ttl") {
            Some(_) => {
                Err(error!(Unsupported, "rows expire by `table.kv.ttl`, which leaves no trace in the log"))
            }
            None => self.untiered(None).and_then(|spans| self.within_caps(spans)),
        };
        let tails = tails.map_err(|reason| {
            error!(
                Unsupported,
                "without its lake the table needs PK_FULL ranges, which are not supported: {reason}"
            )
        })?;
        Ok(tails.into_iter().map(RangeKind::PkTail).collect())
    }
}
