//! `PK_TAIL`, and the replay that it shares with `LAKE_SUPPRESS` and `PK_FULL`.

use std::sync::Arc;

use super::environment::Environment;
use super::overlay::{BaseLayer, overlay};
use super::reader::Reader;
use super::selection::Selection;
use super::shared_tails::{HeldTail, TailId};
use crate::columns::{RowStream, deferred};
use crate::error::{Result, bail};
use crate::host::Counter;
use crate::range::{Bucket, TailRef, Wanted};
use crate::source::fluss::{FlussTable, LogReader};
use crate::spill::{Contribution, Sorted, Sorter};

/// A tail whose table and columns have been checked, and which has not been read yet.
pub(super) struct PendingTail {
    scan: Arc<Environment>,
    range: TailRef,
    pub(super) table: Arc<FlussTable>,
    pub(super) selection: Selection,
}

pub(super) fn open(scan: &Arc<Environment>, range: &TailRef, wanted: &Wanted) -> Result<Reader> {
    let pending = PendingTail::new(scan, range, wanted)?;
    let schema = pending.selection.output_schema()?;
    let rows = deferred(move || pending.read(Contribution::Rows, None, pending.selection.clone()));
    Ok(Reader { schema, rows })
}

impl PendingTail {
    pub(super) fn new(scan: &Arc<Environment>, range: &TailRef, wanted: &Wanted) -> Result<Self> {
        let table = scan.fluss_tables.get(&scan.context, &range.table)?;
        if table.key.is_empty() {
            bail!(InvalidInput, "{} has no primary key, so it has no tail to replay", table.name);
        }
        let selection = Selection::new(scan, &table.schema, wanted, &table.key)?;
        Ok(Self { scan: scan.clone(), range: range.clone(), table, selection })
    }

    pub(super) fn bucket(&self) -> Bucket {
        self.range.span.bucket
    }

    pub(super) fn read_keys_only(&mut self) -> Result<()> {
        let nothing = Wanted { columns: Some(Vec::new()), ..Wanted::default() };
        self.selection = Selection::new(&self.scan, &self.table.schema, &nothing, &self.table.key)?;
        Ok(())
    }

    pub(super) fn start_at(&mut self, offset: i64) {
        self.range.span.start = offset;
    }

    /// `selection` is that of `base`, if there is one.
    pub(super) fn read(
        &self,
        contribution: Contribution,
        base: Option<&mut dyn BaseLayer>,
        selection: Selection,
    ) -> Result<RowStream> {
        overlay(&self.scan.context, self.replay()?, contribution, base, selection)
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
        let held = self.scan.host.tails.get_or_replay(&self.scan.context, id, || self.fetch())?;
        // The range that made the replay may have had a higher cap.
        self.check_cap(held.records)?;
        Ok(held)
    }

    fn fetch(&self) -> Result<HeldTail> {
        let Self { scan, range, table, selection } = self;
        let context = &scan.context;
        let _turn = context.queue(context.grants.budget.replays.acquire())?;
        let mut sorter = Sorter::new(context, &scan.host.spill, &selection.read, &selection.key)?;
        let mut records = 0;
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
