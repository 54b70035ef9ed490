//! `PK_TAIL`, and the replay that it shares with `LAKE_SUPPRESS` and `PK_FULL`.

use std::sync::Arc;

use super::Reader;
use super::selection::Selection;
use super::shared_tails::{HeldTail, SharedTails, TailId};
use crate::columns::{ChangeStream, RowStream, deferred, holding};
use crate::error::{Result, bail};
use crate::host::{Context, Counter};
use crate::merge::{Marked, MarkedStream, Run, RunMerge, only_writes};
use crate::range::{Bucket, TailRef, Wanted};
use crate::source::fluss::{LogReader, Table};
use crate::spill::{Sorted, Sorter, layers};

/// What lies under a tail. Each method gives its rows in another form, and only one is called.
pub(super) trait Below {
    fn selection(&self) -> &Selection;

    /// In any order.
    fn marked(&mut self) -> Result<MarkedStream>;

    /// Newest first, for a tail that is on disk and so cannot be searched.
    fn runs(&mut self) -> Result<Vec<Run>>;
}

/// Sorts rows that hold no key twice, on disk.
pub(super) fn sorted_on_disk(
    context: &Context,
    selection: &Selection,
    rows: ChangeStream,
) -> Result<Vec<Run>> {
    let mut sorter = Sorter::new(context, &selection.read, &selection.key)?;
    for changes in rows {
        sorter.push(only_writes(changes?)?)?;
    }
    layers(context, &sorter.into_runs()?, true)
}

/// A tail whose table and columns have been checked, and which has not been read yet.
pub(super) struct PendingTail {
    context: Context,
    range: TailRef,
    pub(super) table: Arc<Table>,
    pub(super) selection: Selection,
}

pub(super) fn open(context: &Context, range: &TailRef, wanted: &Wanted) -> Result<Reader> {
    let pending = PendingTail::new(context, range, wanted)?;
    let schema = pending.selection.output_schema()?;
    let rows = deferred(move || pending.read(None, true));
    Ok(Reader { schema, rows })
}

impl PendingTail {
    pub(super) fn new(context: &Context, range: &TailRef, wanted: &Wanted) -> Result<Self> {
        let table = Table::open_once(context, &range.table)?;
        if table.key.is_empty() {
            bail!(InvalidInput, "{} has no primary key, so it has no tail to replay", table.name);
        }
        let selection = Selection::new(context, &table.schema, wanted, &table.key)?;
        Ok(Self { context: context.clone(), range: range.clone(), table, selection })
    }

    pub(super) fn bucket(&self) -> Bucket {
        self.range.span.bucket
    }

    pub(super) fn read_keys_only(&mut self) -> Result<()> {
        let nothing = Wanted { columns: Some(Vec::new()), ..Wanted::default() };
        self.selection = Selection::new(&self.context, &self.table.schema, &nothing, &self.table.key)?;
        Ok(())
    }

    pub(super) fn start_at(&mut self, offset: i64) {
        self.range.span.start = offset;
    }

    /// The rows of `below` whose keys the tail does not touch, and with `gives_rows` the tail's own.
    pub(super) fn read(&self, below: Option<&mut dyn Below>, gives_rows: bool) -> Result<RowStream> {
        let (held, context) = (self.replay()?, self.context.clone());
        let selection = below.as_ref().map_or(&self.selection, |below| below.selection()).clone();
        let tail = match &held.sorted {
            Sorted::InMemory { tail, .. } => tail,
            Sorted::Spilled(runs) => {
                let mut runs = layers(&context, runs, gives_rows)?;
                runs.extend(below.map(Below::runs).transpose()?.into_iter().flatten());
                let merged =
                    RunMerge::new(runs).filter(|batch| batch.as_ref().map_or(true, Marked::has_live_rows));
                return Ok(Box::new(holding(merged.map(move |batch| selection.of_marked(batch?)), held)));
            }
        };
        let mut own_rows = if gives_rows { tail.rows().to_vec() } else { Vec::new() }.into_iter();
        let mut below = below.map(Below::marked).transpose()?.into_iter().flatten();
        Ok(Box::new(std::iter::from_fn(move || match (below.next(), &held.sorted) {
            (Some(batch), Sorted::InMemory { tail, .. }) => Some(batch.and_then(|mut batch| {
                context
                    .counters
                    .add(Counter::SuppressedRows, tail.suppress(&mut batch, &context.cancellation)?);
                selection.of_marked(batch)
            })),
            _ => own_rows.next().map(|rows| context.check_cancelled().and_then(|()| selection.of_rows(rows))),
        })))
    }

    /// The host's replay of this tail, made now if there is none.
    fn replay(&self) -> Result<Arc<HeldTail>> {
        let id = TailId {
            cluster: self.range.table.cluster.clone(),
            table_id: self.table.id,
            created_ms: self.table.created_ms,
            span: self.range.span,
            columns: self.selection.read.clone(),
            key_filter: self.selection.key_filter().map(|filter| filter.identity.clone()),
        };
        let tails = self.context.host.shared::<SharedTails>();
        let held = tails.get_or_replay(&self.context, id, || self.fetch())?;
        // The range that made the replay may have had a higher cap.
        self.check_cap(held.records)?;
        Ok(held)
    }

    fn fetch(&self) -> Result<HeldTail> {
        let Self { context, range, table, selection } = self;
        let _turn = context.queue(context.host.budget().replays.acquire())?;
        let (mut sorter, mut records) = (Sorter::new(context, &selection.read, &selection.key)?, 0);
        for changes in LogReader::open(context, table.clone(), range.span, selection.read.clone())? {
            let mut changes = changes?;
            records += changes.rows.num_rows();
            self.check_cap(records)?;
            if let Some(filter) = selection.key_filter() {
                changes = filter.apply(changes, &context.cancellation)?;
            }
            if changes.rows.num_rows() > 0 {
                sorter.push(changes)?;
            }
        }
        let sorted = sorter.finish()?;
        context.counters.add(Counter::TailRecords, records);
        if let Sorted::InMemory { tail, .. } = &sorted {
            context.counters.add(Counter::TailKeys, tail.key_count());
        }
        Ok(HeldTail { sorted, records })
    }

    fn check_cap(&self, records: usize) -> Result<()> {
        match self.range.max_records {
            Some(cap) if records as u64 > cap => bail!(
                LimitExceeded,
                "the tail of {} has more than {cap} records, the cap set by `fluss.union_read.max_tail_rows`; \
                 disable union read, wait for tiering, or raise the cap",
                self.bucket()
            ),
            _ => Ok(()),
        }
    }
}
