//! Serves the Parquet and ORC decoders from a local file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::source::storage::read_local;

/// Enough for a page's header, unless it has long statistics.
const HEADER_BYTES: usize = 256;

pub(super) struct LocalPages {
    file: Arc<File>,
    size: u64,
}

pub(super) struct Onwards {
    file: Arc<File>,
    position: u64,
}

impl LocalPages {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub(super) fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        if start.checked_add(length as u64).is_none_or(|end| end > self.size) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        read_local(&self.file, start, length)
    }
}

impl Length for LocalPages {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for LocalPages {
    type T = BufReader<Onwards>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Onwards { file: self.file.clone(), position: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.read(start, length)?)
    }
}

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}
