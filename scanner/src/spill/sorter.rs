//! Finds the last change of each key: in memory while there is room, and else as runs on disk.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::{Spill, SpillSpace, SpilledRun};
use crate::columns::Changes;
use crate::error::Result;
use crate::host::{Context, Reservation};
use crate::merge::{KeyLayout, Replay, Tail, interleaved};

/// A run is copied into key order in this many pieces, so that the copy is never whole in memory.
const PIECES_PER_RUN: usize = 8;
/// However short memory is, a run is this many full batches long, or else there would be too many.
const BATCHES_PER_RUN: usize = 8;
const LONGEST_NEEDED_RUN: usize = 16 << 20;
/// Once all goes to disk, longer runs would only take memory from tails that fit.
const LONGEST_LATER_RUN: usize = 64 << 20;
const MOST_HEADROOM: usize = 16 << 20;

pub(crate) struct Sorter {
    context: Context,
    layout: KeyLayout,
    replay: Replay,
    memory: Reservation,
    spill: Arc<Spill>,
    runs: Vec<Arc<SpilledRun>>,
}

pub(crate) enum Sorted {
    InMemory {
        tail: Arc<Tail>,
        _memory: Reservation,
    },
    /// Oldest first.
    Spilled(Vec<Arc<SpilledRun>>),
}

impl Sorter {
    /// `key` holds positions in `schema`.
    pub(crate) fn new(
        context: &Context,
        space: &Arc<SpillSpace>,
        schema: &SchemaRef,
        key: &[usize],
    ) -> Result<Self> {
        let layout = KeyLayout::new(schema, key)?;
        Ok(Self {
            replay: Replay::new(layout.clone()),
            memory: context.memory.reservation(),
            context: context.clone(),
            layout,
            spill: Spill::new(space, schema, key),
            runs: Vec::new(),
        })
    }

    /// Changes come oldest first.
    pub(crate) fn push(&mut self, changes: Changes) -> Result<()> {
        self.replay.push(changes)?;
        let (budget, bytes) = (&self.context.grants.budget, self.replay.bytes());
        let shortest_run = LONGEST_NEEDED_RUN.min(BATCHES_PER_RUN * budget.batch_bytes()).min(budget.share());
        let longest_run =
            budget.share().min(if self.runs.is_empty() { usize::MAX } else { LONGEST_LATER_RUN });
        // A tail that took the last bytes that the host allows would leave none to read its next batch with.
        let headroom = (bytes / 2).min(MOST_HEADROOM);
        if bytes <= longest_run && self.memory.try_grow_to(bytes + headroom) {
            self.memory.shrink_to(bytes);
            Ok(())
        } else if bytes <= shortest_run {
            self.memory.grow_to(bytes)
        } else {
            self.spill_run()
        }
    }

    fn spill_run(&mut self) -> Result<()> {
        let sorted = self.replay.drain_sorted(PIECES_PER_RUN, &self.context.cancellation)?;
        self.runs.push(self.spill.write(&self.context, sorted)?);
        self.memory.shrink_to(0);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        // A tail on disk has everything under it sorted there too, which is far worse than keeping a short one.
        let is_short = self.replay.bytes() <= self.context.grants.budget.batch_bytes();
        if !self.runs.is_empty() || !(self.memory.is_spare() || is_short) {
            return self.into_runs().map(Sorted::Spilled);
        }
        let tail = self.replay.finish(&self.context.cancellation)?;
        self.memory.shrink_to(tail.bytes());
        Ok(Sorted::InMemory { tail: Arc::new(tail), _memory: self.memory.into_shared() })
    }

    /// Oldest first, and few enough to be read side by side.
    pub(crate) fn into_runs(mut self) -> Result<Vec<Arc<SpilledRun>>> {
        self.spill_run()?;
        let room = self.context.grants.budget.share() / 2;
        let mut runs = std::mem::take(&mut self.runs);
        while runs.len() > 2 && runs.iter().map(|run| run.largest_block()).sum::<usize>() > room {
            let widest = runs.iter().map(|run| run.largest_block()).max().unwrap_or(1);
            let mut unmerged = runs.into_iter().peekable();
            runs = Vec::new();
            while unmerged.peek().is_some() {
                runs.push(self.merge(unmerged.by_ref().take((room / widest).max(2)).collect())?);
            }
        }
        Ok(runs)
    }

    /// `runs` are neighbours, oldest first.
    fn merge(&self, runs: Vec<Arc<SpilledRun>>) -> Result<Arc<SpilledRun>> {
        let _copies = self.context.reserve(runs.iter().map(|run| run.largest_block()).sum())?;
        let changes = runs.iter().map(|run| run.changes(&self.context)).collect::<Result<_>>()?;
        self.spill.write(
            &self.context,
            interleaved(changes, self.layout.clone(), self.context.cancellation.clone())?,
        )
    }
}
