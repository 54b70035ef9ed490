//! Reads a stretch of a file from front to back, on the caller's thread.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::{StoredFile, cut_short, wait_for_storage};
use crate::error::{Result, bail, error};
use crate::host::{Context, Reservation};

/// Small enough to still be in the CPU's cache when it is decoded. The kernel reads a local
/// file ahead by itself. Remote pieces are this small only when memory is short.
const SMALL_PIECE_BYTES: u64 = 128 << 10;
const REMOTE_PIECE_BYTES: u64 = 2 << 20;
const REMOTE_PIECES_AHEAD: usize = 3;

/// Keeps one scanner from opening hundreds of connections for a wide table or many files.
struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(32))
    }
}

pub(crate) struct ReadAhead {
    context: Context,
    file: StoredFile,
    held: Bytes,
    held_start: u64,
    held_memory: Reservation,
    /// What has not been asked of the storage yet.
    unrequested: Range<u64>,
    requests: VecDeque<(JoinHandle<Result<Bytes>>, Reservation)>,
}

impl ReadAhead {
    /// Asks for nothing until it is read or [`start`](Self::start)ed.
    pub(crate) fn new(context: &Context, file: StoredFile, stretch: Range<u64>) -> Self {
        let (context, held_start) = (context.clone(), stretch.start);
        Self {
            held_memory: context.memory.reservation(),
            context,
            file,
            held: Bytes::new(),
            held_start,
            unrequested: stretch,
            requests: VecDeque::new(),
        }
    }

    pub(crate) fn start(&mut self) {
        while self.file.local_path().is_none()
            && self.requests.len() < REMOTE_PIECES_AHEAD
            && !self.unrequested.is_empty()
            && let Some(memory) = self.context.spare(self.piece_bytes(REMOTE_PIECE_BYTES))
        {
            let (file, piece) = (self.file.clone(), self.take_unrequested(REMOTE_PIECE_BYTES));
            let turns = self.context.kept.get::<Turns>();
            let request = self.context.host.runtime().spawn(async move {
                let _turn = turns.0.acquire().await;
                file.read(piece).await
            });
            self.requests.push_back((request, memory));
        }
    }

    fn piece_bytes(&self, most: u64) -> usize {
        self.unrequested.end.saturating_sub(self.unrequested.start).min(most) as usize
    }

    /// The bytes `range`, which must not start before those of the last call.
    pub(crate) fn read(&mut self, range: Range<u64>) -> Result<Bytes> {
        if range.start < self.held_start {
            bail!(Corrupt, "its parts are not in order");
        }
        let mut across_pieces = Vec::new();
        loop {
            let within_held =
                |offset: u64| offset.saturating_sub(self.held_start).min(self.held.len() as u64) as usize;
            let part = self.held.slice(within_held(range.start)..within_held(range.end));
            let held_end = self.held_start + self.held.len() as u64;
            if range.end <= held_end && across_pieces.is_empty() {
                return Ok(part);
            }
            across_pieces.extend_from_slice(&part);
            if range.end <= held_end {
                return Ok(across_pieces.into());
            }
            (self.held, self.held_start) = (self.next_piece()?, held_end);
        }
    }

    fn next_piece(&mut self) -> Result<Bytes> {
        self.start();
        if let Some((request, memory)) = self.requests.front_mut() {
            let piece = wait_for_storage(&self.context, async {
                request.await.map_err(|cause| error!(Internal, "{cause}"))?
            });
            std::mem::swap(&mut self.held_memory, memory);
            self.requests.pop_front();
            self.start();
            return piece;
        }
        let bytes = self.piece_bytes(SMALL_PIECE_BYTES);
        self.held_memory.shrink_to(bytes);
        self.held_memory.need(bytes)?;
        let piece = self.take_unrequested(SMALL_PIECE_BYTES);
        match self.file.open_local()? {
            _ if piece.is_empty() => Err(cut_short()),
            Some(file) => Ok(file.read(piece.start, bytes)?),
            None => wait_for_storage(&self.context, self.file.read(piece)),
        }
    }

    fn take_unrequested(&mut self, most: u64) -> Range<u64> {
        let piece =
            self.unrequested.start..self.unrequested.end.min(self.unrequested.start.saturating_add(most));
        self.unrequested.start = piece.end;
        piece
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.requests.iter().for_each(|(request, _)| request.abort());
    }
}
