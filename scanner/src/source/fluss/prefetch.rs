//! Runs a span's fetches ahead of its reader, as far as the host has memory to spare.

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::batch::LogBatch;
use super::fetch::{Chunk, Cursor};
use crate::error::{Result, error};
use crate::host::{Context, Reservation};

/// Enough to keep the server busy while the I/O thread waits for a core.
const CHUNKS_AHEAD: usize = 3;
const MIN_FETCH_BYTES: usize = 64 << 10;
/// The most that is fetched with memory that is not spare, unless batches are larger.
const NEEDED_FETCH_BYTES: usize = 256 << 10;
const MAX_FETCH_BYTES: usize = 4 << 20;

/// Dropping it stops the fetching.
pub(super) struct Prefetch {
    context: Context,
    /// Each number allows one fetch of that size.
    allowances: mpsc::UnboundedSender<usize>,
    chunks: mpsc::UnboundedReceiver<Result<Option<Chunk>>>,
    task: JoinHandle<()>,
    fetch_bytes: usize,
    /// A server sends a whole batch, however little was asked for.
    pub(super) largest_batch: usize,
    /// For each allowance that has not come back as a chunk.
    allowed: VecDeque<Reservation>,
}

impl Prefetch {
    pub(super) fn new(context: &Context, mut cursor: Cursor, largest_batch: usize) -> Self {
        let most = (4 * context.host.budget().batch_bytes()).min(MAX_FETCH_BYTES);
        let fetch_bytes = cursor.bytes_left().clamp(MIN_FETCH_BYTES, most);
        let ((allowances, mut sizes), (sender, chunks)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let task = context.host.runtime().spawn(async move {
            while let Some(bytes) = sizes.recv().await {
                let outcome = cursor.next_chunk(bytes).await;
                if !matches!(outcome, Ok(Some(_))) | sender.send(outcome).is_err() {
                    break;
                }
            }
        });
        Self {
            context: context.clone(),
            allowances,
            chunks,
            task,
            fetch_bytes,
            largest_batch,
            allowed: VecDeque::new(),
        }
    }

    fn allow(&mut self, bytes: usize, memory: Reservation) {
        let _ended_already = self.allowances.send(bytes);
        self.allowed.push_back(memory);
    }

    pub(super) fn run_ahead(&mut self) {
        while self.allowed.len() < CHUNKS_AHEAD
            && let Some(memory) = self.context.spare(self.fetch_bytes.max(self.largest_batch))
        {
            self.allow(self.fetch_bytes, memory);
        }
    }

    /// The next chunk, and the memory that it takes.
    pub(super) fn next(&mut self) -> Result<Option<(Chunk, Reservation)>> {
        if self.allowed.is_empty() {
            // A projected batch is not sent at all if it is larger than what was asked for.
            let bytes = self.fetch_bytes.min(NEEDED_FETCH_BYTES.max(self.largest_batch * 3 / 2));
            self.allow(bytes, self.context.reserve(bytes.max(self.largest_batch))?);
        }
        // The end is always announced, so that a task that died cannot pass for a shorter log.
        let received =
            async { self.chunks.recv().await.ok_or_else(|| error!(Internal, "the log fetcher stopped"))? };
        let Some((chunk, mut memory)) = self.context.run(received)?.zip(self.allowed.pop_front()) else {
            return Ok(None);
        };
        let sizes = chunk.batches.iter().map(LogBatch::size);
        self.largest_batch = sizes.clone().max().unwrap_or(0);
        memory.need(sizes.sum())?;
        Ok(Some((chunk, memory)))
    }
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
