//! Finds the last change of each key: in memory while there is room, and else as runs on disk.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::{Spill, SpilledRun};
use crate::columns::Changes;
use crate::error::Result;
use crate::host::{Context, Reservation};
use crate::merge::{KeyLayout, Replay, Tail};

/// A run is copied into key order in this many pieces, so that the copy is never whole in memory.
const PIECES_PER_RUN: usize = 8;
/// However short memory is, a run is this many full batches long, or else there would be too many.
const BATCHES_PER_RUN: usize = 8;
const LONGEST_NEEDED_RUN: usize = 16 << 20;
/// Once all goes to disk, longer runs would only take memory from tails that fit.
const LONGEST_LATER_RUN: usize = 64 << 20;

pub(crate) struct Sorter {
    context: Context,
    schema: SchemaRef,
    key: Vec<usize>,
    replay: Replay,
    memory: Reservation,
    spill: Option<Arc<Spill>>,
    runs: Vec<Arc<SpilledRun>>,
}

pub(crate) enum Sorted {
    InMemory {
        tail: Tail,
        _memory: Reservation,
    },
    /// Oldest first.
    Spilled(Vec<Arc<SpilledRun>>),
}

impl Sorter {
    /// `key` holds positions in `schema`.
    pub(crate) fn new(context: &Context, schema: &SchemaRef, key: &[usize]) -> Result<Self> {
        Ok(Self {
            replay: Replay::new(KeyLayout::new(schema, key)?),
            memory: context.memory.reservation(),
            context: context.clone(),
            schema: schema.clone(),
            key: key.to_vec(),
            spill: None,
            runs: Vec::new(),
        })
    }

    /// Changes come oldest first.
    pub(crate) fn push(&mut self, changes: Changes) -> Result<()> {
        self.replay.push(changes)?;
        let (budget, bytes) = (self.context.host.budget(), self.replay.bytes());
        let shortest_run = LONGEST_NEEDED_RUN.min(BATCHES_PER_RUN * budget.batch_bytes()).min(budget.share());
        let longest_run =
            budget.share().min(if self.runs.is_empty() { usize::MAX } else { LONGEST_LATER_RUN });
        if bytes <= longest_run && self.memory.ask(bytes) {
            Ok(())
        } else if bytes <= shortest_run {
            self.memory.need(bytes)
        } else {
            self.spill_run()
        }
    }

    fn spill_run(&mut self) -> Result<()> {
        let spill = match &self.spill {
            Some(spill) => spill,
            None => self.spill.insert(Spill::new(&self.context, &self.schema, &self.key)?),
        };
        let sorted = self.replay.drain_sorted(PIECES_PER_RUN, &self.context.cancellation)?;
        self.runs.push(spill.write(&self.context, sorted)?);
        self.memory.shrink_to(0);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        // Other ranges may go on using a tail, so it must not be memory that this one needs.
        if !self.runs.is_empty() || !self.memory.is_spare() {
            return self.into_runs().map(Sorted::Spilled);
        }
        let tail = self.replay.finish(&self.context.cancellation)?;
        self.memory.shrink_to(tail.bytes());
        Ok(Sorted::InMemory { tail, _memory: self.memory })
    }

    /// Oldest first.
    pub(crate) fn into_runs(mut self) -> Result<Vec<Arc<SpilledRun>>> {
        self.spill_run().map(|()| self.runs)
    }
}
