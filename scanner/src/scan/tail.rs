//! `PK_TAIL`, and the replay that it shares with `LAKE_SUPPRESS` and `PK_FULL`.

use std::sync::Arc;

use super::Reader;
use super::selection::Selection;
use super::shared_tails::{HeldTail, SharedTails, TailId};
use crate::columns::{RowStream, deferred};
use crate::error::{Result, bail};
use crate::host::{Context, Counter};
use crate::merge::{KeyLayout, Marked, Replay};
use crate::range::{Bucket, TailRef, Wanted};
use crate::source::fluss::{LogReader, Table};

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
    let rows = deferred(move || Ok(pending.rows(pending.replay()?)));
    Ok(Reader { schema, rows })
}

impl PendingTail {
    pub(super) fn new(context: &Context, range: &TailRef, wanted: &Wanted) -> Result<Self> {
        let table = Table::open(context, &range.table)?;
        if table.key.is_empty() {
            bail!(InvalidInput, "{} has no primary key, so it has no tail to replay", table.name);
        }
        let selection = Selection::new(&table.schema, wanted, &table.key)?;
        Ok(Self { context: context.clone(), range: range.clone(), table, selection })
    }

    pub(super) fn bucket(&self) -> Bucket {
        self.range.span.bucket
    }

    pub(super) fn start_at(&mut self, offset: i64) {
        self.range.span.start = offset;
    }

    /// The requested columns of the rows that the tail leaves alive.
    pub(super) fn rows(&self, held: Arc<HeldTail>) -> RowStream {
        let selection = self.selection.clone();
        Box::new(
            (0..held.tail.rows().len()).map(move |batch| selection.of_rows(held.tail.rows()[batch].clone())),
        )
    }

    /// The `selection` of the rows of `below` whose keys the tail does not touch.
    pub(super) fn suppress(
        &self,
        held: Arc<HeldTail>,
        below: impl Iterator<Item = Result<Marked>> + Send + 'static,
        selection: Selection,
    ) -> RowStream {
        let counters = self.context.counters.clone();
        Box::new(below.map(move |batch| {
            let mut batch = batch?;
            counters.add(Counter::SuppressedRows, held.tail.suppress(&mut batch));
            selection.of_marked(batch)
        }))
    }

    /// The host's replay of this tail, made now if there is none.
    pub(super) fn replay(&self) -> Result<Arc<HeldTail>> {
        let id = TailId {
            cluster: self.range.table.cluster.clone(),
            table_id: self.table.id,
            created_ms: self.table.created_ms,
            span: self.range.span,
            columns: self.selection.read.clone(),
        };
        let tails = self.context.host.shared::<SharedTails>();
        let held = tails.get_or_replay(&self.context, id, || self.read(&tails))?;
        // The range that made the replay may have had a higher cap.
        self.check_cap(held.tail.records())?;
        Ok(held)
    }

    fn read(&self, tails: &SharedTails) -> Result<HeldTail> {
        let Self { context, range, table, selection } = self;
        let mut reservation = context.host.budget().reservation();
        let mut reserve = |bytes: usize| {
            while !reservation.resize(bytes) {
                if !tails.drop_one_unused() {
                    bail!(
                        LimitExceeded,
                        "the tail does not fit in memory_limit ({}); wait for tiering or raise the limit",
                        bytesize::ByteSize(context.host.budget().limit())
                    );
                }
            }
            Result::<()>::Ok(())
        };
        let mut replay = Replay::new(KeyLayout::new(&selection.read, &selection.key)?);
        for changes in LogReader::open(context, table.clone(), range.span, selection.read.clone())? {
            replay.push(changes?)?;
            self.check_cap(replay.records())?;
            reserve(replay.bytes())?;
        }
        let tail = replay.finish()?;
        reserve(tail.bytes())?;
        context.counters.add(Counter::TailRecords, tail.records());
        context.counters.add(Counter::TailKeys, tail.key_count());
        Ok(HeldTail { tail, _reservation: reservation })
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
