//! Runs a span's fetches ahead of its reader, as far as the host has memory to spare.

use tokio::sync::oneshot;

use super::batch::LogBatch;
use super::fetch::{Chunk, Cursor};
use crate::error::{Result, error};
use crate::host::{Context, ReadAhead, Reservation};

const MIN_FETCH_BYTES: usize = 64 << 10;
/// The most that is fetched with memory that is not spare, unless batches are larger.
const NEEDED_FETCH_BYTES: usize = 256 << 10;
const MAX_FETCH_BYTES: usize = 4 << 20;

/// Dropping it stops the fetching.
pub(super) struct Prefetch {
    context: Context,
    fetches: ReadAhead<Option<Chunk>>,
    /// Each fetch starts where the one before ended, and so gets the cursor from it.
    cursor: oneshot::Receiver<Cursor>,
    fetch_bytes: usize,
    /// A server sends a whole batch, however little was asked for.
    pub(super) largest_batch: usize,
}

impl Prefetch {
    pub(super) fn new(context: &Context, cursor: Cursor, largest_batch: usize) -> Self {
        let most = (4 * context.grants.budget.batch_bytes()).min(MAX_FETCH_BYTES);
        let fetch_bytes = cursor.bytes_left().clamp(MIN_FETCH_BYTES, most);
        let (sender, receiver) = oneshot::channel();
        let _cannot_fail = sender.send(cursor);
        Self {
            context: context.clone(),
            fetches: ReadAhead::default(),
            cursor: receiver,
            fetch_bytes,
            largest_batch,
        }
    }

    fn start_fetch(&mut self, bytes: usize, memory: Reservation) {
        let (to_next, for_next) = oneshot::channel();
        let from_previous = std::mem::replace(&mut self.cursor, for_next);
        self.fetches.push(&self.context, memory, async move {
            let mut cursor =
                from_previous.await.map_err(|_| error!(Internal, "the fetch before this one failed"))?;
            let chunk = cursor.next_chunk(bytes).await?;
            let _reader_has_left = to_next.send(cursor);
            Ok(chunk)
        });
    }

    pub(super) fn run_ahead(&mut self) {
        while let Some(memory) =
            self.fetches.room_for(&self.context, self.fetch_bytes.max(self.largest_batch))
        {
            self.start_fetch(self.fetch_bytes, memory);
        }
    }

    /// The next chunk, and the memory that it takes.
    pub(super) fn next(&mut self) -> Result<Option<(Chunk, Reservation)>> {
        if self.fetches.is_empty() {
            // A projected batch is not sent at all if it is larger than what was asked for.
            let bytes = self.fetch_bytes.min(NEEDED_FETCH_BYTES.max(self.largest_batch * 3 / 2));
            self.start_fetch(bytes, self.context.reserve(bytes.max(self.largest_batch))?);
        }
        let fetch = self.fetches.pop().expect("one was started");
        let (Some(chunk), mut memory) = self.context.run(fetch.answer())? else { return Ok(None) };
        let sizes = chunk.batches.iter().map(LogBatch::size);
        self.largest_batch = sizes.clone().max().unwrap_or(0);
        memory.grow_to(sizes.sum())?;
        Ok(Some((chunk, memory)))
    }
}
