//! Reads a stretch of a file from front to back, on the caller's thread.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::{StoredFile, cut_short};
use crate::error::{Result, bail, error};
use crate::host::Context;

/// Small enough to still be in the CPU's cache when it is decoded. The kernel reads ahead by itself.
const LOCAL_PIECE_BYTES: u64 = 128 << 10;
const REMOTE_PIECE_BYTES: u64 = 2 << 20;
const REMOTE_PIECES_AHEAD: usize = 3;

pub(crate) struct ReadAhead {
    context: Context,
    file: StoredFile,
    held: Bytes,
    held_start: u64,
    /// What has not been asked of the storage yet.
    unrequested: Range<u64>,
    requests: VecDeque<JoinHandle<Result<Bytes>>>,
}

impl ReadAhead {
    /// Asks for nothing until it is read or [`start`](Self::start)ed.
    pub(crate) fn new(context: &Context, file: StoredFile, stretch: Range<u64>) -> Self {
        let (context, held_start) = (context.clone(), stretch.start);
        Self {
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
        {
            let (file, piece) = (self.file.clone(), self.take_unrequested(REMOTE_PIECE_BYTES));
            self.requests.push_back(self.context.host.runtime().spawn(async move { file.read(piece).await }));
        }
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
        if let Some(request) = self.requests.front_mut() {
            let piece =
                self.context.run(async { request.await.map_err(|cause| error!(Internal, "{cause}"))? });
            self.requests.pop_front();
            self.start();
            return piece;
        }
        let piece = self.take_unrequested(LOCAL_PIECE_BYTES);
        let Some(path) = self.file.local_path().filter(|_| !piece.is_empty()) else {
            return Err(cut_short());
        };
        let (mut file, length) = (File::open(path)?, piece.end - piece.start);
        file.seek(SeekFrom::Start(piece.start))?;
        let mut bytes = Vec::with_capacity(length as usize);
        if file.take(length).read_to_end(&mut bytes)? as u64 == length {
            Ok(bytes.into())
        } else {
            Err(cut_short())
        }
    }

    fn take_unrequested(&mut self, most: u64) -> Range<u64> {
        let piece = self.unrequested.start..self.unrequested.end.min(self.unrequested.start + most);
        self.unrequested.start = piece.end;
        piece
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.requests.iter().for_each(JoinHandle::abort);
    }
}
