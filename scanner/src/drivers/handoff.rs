//! Passes a read's batches from its driver thread to the caller, and spent ones back.
//!
//! Waking a thread for every batch adds a sixth to SQLite's time, so batches change hands in
//! bunches. A caller that has waited for a moment gets the next one at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sync::{Condvar, Mutex};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::threads;
use crate::error::{Result, bail};
use crate::host::{Context, stalled};

const BUNCH_BATCHES: usize = 32;
/// Small enough that the driver builds its next batches in memory that is still in the CPU's cache.
const BUNCH_BYTES: usize = 512 << 10;
const MOMENT: Duration = Duration::from_millis(5);

pub(super) enum Message {
    Schema(SchemaRef),
    Batch(RecordBatch),
    Values(Vec<Vec<u8>>),
    End,
}

#[derive(Default)]
pub(super) struct Handoff {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with its size.
    messages: VecDeque<(Message, usize)>,
    bytes: usize,
    /// How the read ended, once it has.
    outcome: Option<Result<()>>,
    is_closed: bool,
    is_awaited: bool,
    spent: Vec<Box<dyn Send>>,
}

impl State {
    /// Whether `parts` times as much as is queued would be a whole bunch.
    fn holds_a_bunch_in(&self, parts: usize) -> bool {
        self.messages.len() * parts >= BUNCH_BATCHES || self.bytes * parts >= BUNCH_BYTES
    }
}

impl Handoff {
    /// For the driver thread. Waits while a whole bunch is queued, and fails once the caller has left.
    pub(super) fn send(&self, message: Message) -> Result<()> {
        let bytes = if let Message::Batch(batch) = &message { batch.get_array_memory_size() } else { 0 };
        let mut state = self.state.lock();
        state.messages.push_back((message, bytes));
        state.bytes += bytes;
        if state.is_awaited || state.holds_a_bunch_in(1) {
            self.changed.notify_all();
        }
        state = self.changed.wait_while(state, |state| state.holds_a_bunch_in(1) && !state.is_closed);
        let (spent, is_closed) = (std::mem::take(&mut state.spent), state.is_closed);
        drop(state);
        drop(spent);
        if is_closed { bail!(Cancelled, "the range was closed") } else { Ok(()) }
    }

    /// For the driver thread, last of all.
    pub(super) fn finish(&self, outcome: Result<()>) {
        let mut state = self.state.lock();
        state.outcome = Some(outcome);
        let spent = std::mem::take(&mut state.spent);
        drop(state);
        self.changed.notify_all();
        drop(spent);
    }

    /// For the caller. The outer error is that the wait was cancelled or stalled.
    pub(super) fn receive(&self, context: &Context) -> Result<Result<Message>> {
        let (mut state, began) = (self.state.lock(), Instant::now());
        loop {
            if let Some((message, bytes)) = state.messages.pop_front() {
                (state.bytes, state.is_awaited) = (state.bytes - bytes, false);
                if !state.holds_a_bunch_in(2) {
                    self.changed.notify_all();
                }
                return Ok(Ok(message));
            }
            if let Some(outcome) = state.outcome.clone() {
                return Ok(outcome.map(|()| Message::End));
            }
            context.check_cancelled()?;
            let limit = context.grants.settings.stall_timeout;
            if began.elapsed() >= limit {
                return Err(stalled(limit).during("waiting for the driver"));
            }
            let has_timed_out;
            (state, has_timed_out) = self.changed.wait_for(state, MOMENT);
            state.is_awaited |= has_timed_out;
        }
    }

    /// For the caller, last of all.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let unread = std::mem::take(&mut state.messages);
        drop(state);
        self.changed.notify_all();
        drop(unread);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    /// Has a driver thread drop `batch`: the read's own while it runs, which needs no waking.
    pub(super) fn release(handoff: Option<Arc<Self>>, batch: Box<dyn Send>) {
        match handoff.as_ref().map(|handoff| handoff.state.lock()) {
            Some(mut state) if state.outcome.is_none() => state.spent.push(batch),
            _ => threads::release_later(batch),
        }
    }
}
