//! Serves the ORC decoder its streams, each counted against the budget.

use std::io;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use orc_rust::reader::ChunkReader;

use crate::error::error;
use crate::host::Context;
use crate::storage::{LocalFile, StoredFile, wait_for_storage};

#[derive(Clone)]
pub(super) struct Pieces {
    pub(super) context: Context,
    pub(super) file: StoredFile,
    pub(super) local: Option<LocalFile>,
    pub(super) size: u64,
}

impl ChunkReader for Pieces {
    type T = Reader<Bytes>;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        self.get_bytes(start, self.size.saturating_sub(start)).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let range = start.checked_add(length).filter(|&end| end <= self.size).map(|end| start..end);
        let bytes = range.ok_or_else(|| error!(Corrupt, "it points past its own end"));
        let read = |range| {
            let memory = self.context.reserve(length as usize)?;
            let bytes = match &self.local {
                Some(local) => local.read(start, length as usize)?,
                None => wait_for_storage(&self.context, self.file.read(range))?,
            };
            Ok(memory.holding(bytes))
        };
        bytes.and_then(read).map_err(io::Error::other)
    }
}
