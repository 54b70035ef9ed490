//! Serves the Parquet decoder from object storage: each column is read front to back, ahead of need.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use crate::sync::Mutex;
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};
use tokio::sync::OwnedSemaphorePermit;

use super::failure::Failure;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::storage::{SequentialReader, StoredFile, wait_for_storage};

/// One request for this much of the end gets most footers.
const END_BYTES: u64 = 256 << 10;
/// Up to this size, a second request would cost more than the columns that are not wanted.
const WHOLE_FILE_BYTES: u64 = 1 << 20;

/// A file's last bytes. They can be asked for long before the file is opened.
pub(crate) struct End {
    place: Range<u64>,
    bytes: SequentialReader,
    _turn: Option<OwnedSemaphorePermit>,
}

impl End {
    pub(crate) fn request(context: &Context, file: StoredFile, size: u64) -> Self {
        let place = if size <= WHOLE_FILE_BYTES { 0 } else { size - END_BYTES }..size;
        let mut bytes = SequentialReader::new(context, file, place.clone());
        let turn = context.footers_ahead.clone().try_acquire_owned().ok();
        if turn.is_some() {
            bytes.start();
        }
        Self { place, bytes, _turn: turn }
    }
}

#[derive(Clone)]
pub(super) struct RemotePages(Arc<Shared>);

struct Shared {
    context: Context,
    file: StoredFile,
    size: u64,
    end: Bytes,
    /// By where each starts. One is dropped once it has been read to its end.
    columns: Mutex<BTreeMap<u64, ColumnChunk>>,
    failure: Failure,
}

struct ColumnChunk {
    row_group: usize,
    end: u64,
    bytes: SequentialReader,
    is_started: bool,
}

impl RemotePages {
    pub(super) fn new(context: &Context, file: &StoredFile, mut end: End, failure: Failure) -> Result<Self> {
        let size = end.place.end;
        let memory = context.reserve((size - end.place.start) as usize)?;
        let end = memory.holding(end.bytes.read(end.place)?);
        let (context, file) = (context.clone(), file.clone());
        Ok(Self(Arc::new(Shared { context, file, size, end, columns: Mutex::default(), failure })))
    }

    /// The same file, for a decoder that reads these column chunks, each given with its row group.
    pub(super) fn expecting(&self, chunks: impl Iterator<Item = (usize, Range<u64>)>) -> Self {
        let Shared { context, file, size, end, failure, .. } = &*self.0;
        let columns = chunks.filter(|(_, place)| place.start < self.end_start()).map(|(row_group, place)| {
            let bytes = SequentialReader::new(context, file.clone(), place.clone());
            (place.start, ColumnChunk { row_group, end: place.end, bytes, is_started: false })
        });
        Self(Arc::new(Shared {
            context: context.clone(),
            file: file.clone(),
            size: *size,
            end: end.clone(),
            columns: Mutex::new(columns.collect()),
            failure: failure.clone(),
        }))
    }

    fn end_start(&self) -> u64 {
        self.0.size - self.0.end.len() as u64
    }

    fn read(&self, start: u64, length: usize) -> Result<Bytes> {
        let Some(range) =
            start.checked_add(length as u64).filter(|&end| end <= self.0.size).map(|end| start..end)
        else {
            bail!(Corrupt, "it points past its own end");
        };
        let mut columns = self.0.columns.lock();
        let column = columns.range_mut(..=start).next_back().filter(|(_, column)| range.end <= column.end);
        let Some((&column_start, column)) = column else {
            return match start.checked_sub(self.end_start()) {
                Some(from) => Ok(self.0.end.slice(from as usize..from as usize + length)),
                None => wait_for_storage(&self.0.context, self.0.file.read(range)),
            };
        };
        if !column.is_started {
            // The row group's other columns are needed next, so they are all asked for now.
            let row_group = column.row_group;
            for column in columns.values_mut().filter(|column| column.row_group == row_group) {
                column.bytes.start();
                column.is_started = true;
            }
            drop(columns);
            return self.read(start, length);
        }
        let (bytes, is_done) = (column.bytes.read(range.clone()), range.end == column.end);
        if is_done {
            columns.remove(&column_start);
        }
        bytes
    }
}

impl Length for RemotePages {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for RemotePages {
    type T = Onwards;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Onwards> {
        Ok(Onwards { pages: self.clone(), position: start })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.read(start, length).map_err(|error| self.0.failure.keep(error))
    }
}

/// For headers, whose length is not known beforehand.
pub(super) struct Onwards {
    pages: RemotePages,
    position: u64,
}

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.pages.len().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        buffer[..length].copy_from_slice(&self.pages.get_bytes(self.position, length)?);
        self.position += length as u64;
        Ok(length)
    }
}
