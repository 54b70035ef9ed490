//! Reads a stretch of a file from front to back, on the caller's thread.

use std::ops::Range;

use bytes::Bytes;

use super::errors::cut_short;
use super::file::{StoredFile, wait_for_storage};
use crate::error::{Result, bail};
use crate::host::{Context, Cost, ReadAhead, Reservation, Shelved};

/// Small enough to still be in the CPU's cache when it is decoded. The kernel reads a local
/// file ahead by itself. Remote pieces are this small only when memory is short.
const SMALL_PIECE_BYTES: u64 = 128 << 10;
const REMOTE_PIECE_BYTES: u64 = 2 << 20;

pub(crate) struct SequentialReader {
    context: Context,
    file: StoredFile,
    held: Bytes,
    held_start: u64,
    held_memory: Reservation,
    /// What has not been asked of the storage yet.
    unrequested: Range<u64>,
    requests: Shelved<ReadAhead<Bytes>>,
}

impl SequentialReader {
    /// Asks for nothing until it is read or [`start`](Self::start)ed.
    pub(crate) fn new(context: &Context, file: StoredFile, stretch: Range<u64>) -> Self {
        let (context, held_start) = (context.clone(), stretch.start);
        Self {
            held_memory: context.memory.reservation(),
            requests: context.shelved(Cost::ReadAhead),
            context,
            file,
            held: Bytes::new(),
            held_start,
            unrequested: stretch,
        }
    }

    pub(crate) fn start(&mut self) {
        if self.file.local_path().is_none() {
            let mut requests = self.take_requests();
            self.request_more(&mut requests);
            self.requests.put(requests);
        }
    }

    /// If they were taken back, reading goes on from the end of what is held.
    fn take_requests(&mut self) -> Box<ReadAhead<Bytes>> {
        let requests = self.requests.take().unwrap_or_default();
        if requests.is_empty() {
            self.unrequested.start = self.held_end();
        }
        requests
    }

    fn request_more(&mut self, requests: &mut ReadAhead<Bytes>) {
        while !self.unrequested.is_empty() && !self.requests.is_wary() {
            let Some(memory) = requests.room_for(&self.context, self.piece_bytes(REMOTE_PIECE_BYTES)) else {
                break;
            };
            let file = self.file.clone();
            let piece = self.take_unrequested(REMOTE_PIECE_BYTES);
            let turns = self.context.storage_requests.clone();
            requests.push(&self.context, memory, async move {
                let _turn = turns.acquire().await;
                file.read(piece).await
            });
        }
    }

    fn held_end(&self) -> u64 {
        self.held_start + self.held.len() as u64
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
            let held_end = self.held_end();
            if range.end <= held_end && across_pieces.is_empty() {
                return Ok(part);
            }
            across_pieces.reserve_exact((range.end - range.start) as usize - across_pieces.len());
            across_pieces.extend_from_slice(&part);
            if range.end <= held_end {
                return Ok(across_pieces.into());
            }
            // What is passed over, such as the pages before a resumed row, is not read unless it was asked for.
            let is_skipping = range.start > held_end && self.unrequested.start == held_end;
            self.held_start = if is_skipping { range.start.min(self.unrequested.end) } else { held_end };
            self.unrequested.start = self.unrequested.start.max(self.held_start);
            self.held = Bytes::new();
            self.held = self.next_piece(range.end - self.held_start)?;
        }
    }

    /// `wanted` is how many bytes the caller still needs.
    fn next_piece(&mut self, wanted: u64) -> Result<Bytes> {
        if self.file.local_path().is_none() {
            let mut requests = self.take_requests();
            self.request_more(&mut requests);
            if let Some(request) = requests.pop() {
                self.held_memory.shrink_to(0);
                self.request_more(&mut requests);
                self.requests.put(requests);
                let piece;
                (piece, self.held_memory) = wait_for_storage(&self.context, request.answer())?;
                return Ok(piece);
            }
        }
        let most = wanted.clamp(SMALL_PIECE_BYTES, REMOTE_PIECE_BYTES);
        let bytes = self.piece_bytes(most);
        self.held_memory.resize(bytes)?;
        let piece = self.take_unrequested(most);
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
