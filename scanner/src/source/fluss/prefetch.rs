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
    chunk_bytes: usize,
    /// For each allowance that has not come back as a chunk.
    allowed: VecDeque<Reservation>,
    /// For the chunk that was given out last.
    current: Reservation,
}

impl Prefetch {
    pub(super) fn start(context: &Context, mut cursor: Cursor) -> Self {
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
        let (context, current, allowed) = (context.clone(), context.memory.reservation(), VecDeque::new());
        let mut prefetch = Self {
            context,
            allowances,
            chunks,
            task,
            fetch_bytes,
            chunk_bytes: fetch_bytes,
            allowed,
            current,
        };
        prefetch.run_ahead();
        prefetch
    }

    fn allow(&mut self, memory: Reservation) {
        let _ended_already = self.allowances.send(self.fetch_bytes);
        self.allowed.push_back(memory);
    }

    fn run_ahead(&mut self) {
        while self.allowed.len() < CHUNKS_AHEAD
            && let Some(memory) = self.context.spare(self.chunk_bytes)
        {
            self.allow(memory);
        }
    }

    /// The chunk before it must have been dropped.
    pub(super) fn next(&mut self) -> Result<Option<Chunk>> {
        self.current.shrink_to(0);
        if self.allowed.is_empty() {
            self.allow(self.context.reserve(self.chunk_bytes)?);
        }
        // The end is always announced, so that a task that died cannot pass for a shorter log.
        let received =
            async { self.chunks.recv().await.ok_or_else(|| error!(Internal, "the log fetcher stopped"))? };
        let chunk = self.context.run(received)?;
        let bytes = chunk.iter().flat_map(|chunk| &chunk.batches).map(LogBatch::size).sum();
        self.chunk_bytes = self.fetch_bytes.max(bytes);
        if let Some(memory) = self.allowed.pop_front() {
            self.current = memory;
        }
        self.current.need(bytes)?;
        self.run_ahead();
        Ok(chunk)
    }
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
