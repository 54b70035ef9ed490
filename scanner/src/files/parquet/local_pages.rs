//! Serves the Parquet decoder from a local file.

use std::io::{self, BufReader, Read};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::storage::LocalFile;

/// Enough for a page's header, unless it has long statistics.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub(super) struct LocalPages(pub(super) LocalFile);

pub(super) struct Onwards {
    file: LocalFile,
    position: u64,
}

impl Length for LocalPages {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for LocalPages {
    type T = BufReader<Onwards>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Onwards { file: self.0.clone(), position: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.0.read(start, length)?)
    }
}

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.size.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if length > 0 {
            buffer[..length].copy_from_slice(&self.file.read(self.position, length)?);
            self.position += length as u64;
        }
        Ok(length)
    }
}
