//! Reserves a Parquet page's memory before it is read and decompressed.
//!
//! Its size stands at the start of its header, which the `parquet` crate does not show.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::Result as ParquetResult;
use parquet::file::reader::{ChunkReader, Length};

use super::failure::Failure;
use crate::error::{Result, error};
use crate::host::{Context, Reservation};
use crate::sync::Mutex;

/// The page's type and its decompressed size, each after a byte that names the field.
const HEAD_BYTES: usize = 8;
const NEXT_I32_FIELD: u8 = 0x15;

/// The bytes of one column chunk.
pub(super) struct Metered<R> {
    context: Context,
    bytes: Arc<R>,
    /// No page is larger.
    most_bytes: usize,
    failure: Failure,
    /// The start of the last header that was read apart from its page.
    head: Arc<Mutex<Vec<u8>>>,
    last_page: Mutex<Option<Announced>>,
}

pub(super) struct Announced {
    /// Decompressed.
    pub(super) bytes: usize,
    pub(super) memory: Reservation,
}

fn decompressed_size(header: &[u8]) -> Option<usize> {
    let [NEXT_I32_FIELD, _page_type, NEXT_I32_FIELD, size @ ..] = header else { return None };
    let zigzag = prost::encoding::decode_varint(&mut &*size).ok()?;
    zigzag.is_multiple_of(2).then_some(zigzag as usize / 2)
}

impl<R> Metered<R> {
    pub(super) fn new(context: &Context, bytes: Arc<R>, most_bytes: usize, failure: Failure) -> Self {
        Self {
            context: context.clone(),
            bytes,
            most_bytes,
            failure,
            head: Arc::default(),
            last_page: Mutex::default(),
        }
    }

    /// Of the page that was read last.
    pub(super) fn take_announced(&self) -> Result<Announced> {
        self.last_page.lock().take().ok_or_else(|| error!(Internal, "a page was read without its header"))
    }

    fn announce(&self, stored: &[u8], mut memory: Reservation) -> Result<()> {
        let head = std::mem::take(&mut *self.head.lock());
        // With a page index, the header is read together with its page.
        let size = decompressed_size(if head.is_empty() { stored } else { &head });
        let bytes = size
            .filter(|&bytes| bytes <= self.most_bytes)
            .ok_or_else(|| error!(Corrupt, "a page's header is damaged"))?;
        memory.grow_to(stored.len() + bytes)?;
        *self.last_page.lock() = Some(Announced { bytes, memory });
        Ok(())
    }
}

impl<R: Length> Length for Metered<R> {
    fn len(&self) -> u64 {
        self.bytes.len()
    }
}

impl<R: ChunkReader> ChunkReader for Metered<R> {
    type T = Header<R::T>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(Header { bytes: self.bytes.get_read(start)?, head: self.head.clone(), position: 0 })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let keep = |error| self.failure.keep(error);
        let memory = self.context.reserve(length.min(self.len() as usize)).map_err(keep)?;
        let stored = self.bytes.get_bytes(start, length)?;
        self.announce(&stored, memory).map_err(keep)?;
        Ok(stored)
    }
}

/// Keeps the first bytes that are read through it.
pub(super) struct Header<T> {
    bytes: T,
    head: Arc<Mutex<Vec<u8>>>,
    position: usize,
}

impl<T: Read> Read for Header<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        if self.position < HEAD_BYTES {
            let mut head = self.head.lock();
            head.truncate(self.position);
            head.extend(&buffer[..length.min(HEAD_BYTES - self.position)]);
        }
        self.position += length;
        Ok(length)
    }
}
