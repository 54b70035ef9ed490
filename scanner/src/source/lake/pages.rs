//! Feeds the Parquet decoder its pages, each counted against the budget.
//!
//! Zstandard pages are decompressed here. The `parquet` crate would make two contexts for each
//! column of each file, and copy every page once more.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::int96;
use crate::error::{Error, Result, error};
use crate::host::{Context, Reservation};

/// A little over the size at which Paimon's writer ends a page.
const USUAL_PAGE_BYTES: usize = 9 << 17;
const MAX_PAGE_BYTES: usize = 1 << 30;

/// The decoder turns errors into text, so the real one is kept here.
#[derive(Clone, Default)]
pub(super) struct Failure(Arc<Mutex<Option<Error>>>);

impl Failure {
    pub(super) fn keep(&self, error: Error) -> ParquetError {
        ParquetError::General(self.0.lock().insert(error).to_string())
    }

    pub(super) fn or(&self, error: impl Into<Error>) -> Error {
        self.0.lock().take().unwrap_or_else(|| error.into())
    }
}

/// One for each scanner.
#[derive(Default)]
struct Zstd(Mutex<zstd::bulk::Decompressor<'static>>);

/// Some row groups of a file.
pub(super) struct Groups<R> {
    pub(super) context: Context,
    pub(super) bytes: Arc<R>,
    pub(super) metadata: Arc<ParquetMetaData>,
    pub(super) indices: Vec<usize>,
    pub(super) failure: Failure,
}

impl<R: ChunkReader + 'static> RowGroups for Groups<R> {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|group| group.num_rows() as usize).sum()
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let Self { context, bytes, metadata, indices, failure } = self;
        let (context, bytes, metadata, failure) =
            (context.clone(), bytes.clone(), metadata.clone(), failure.clone());
        Ok(Box::new(Chunks(indices.clone().into_iter().map(move |index| {
            let (group, offsets) = (metadata.row_group(index), metadata.offset_index());
            let places =
                offsets.and_then(|offsets| Some(offsets.get(index)?.get(leaf)?.page_locations.clone()));
            let mut chunk = group.column(leaf).clone();
            let zstd = matches!(chunk.compression(), Compression::ZSTD(_)).then(|| context.kept.get());
            if zstd.is_some() {
                chunk = chunk.into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
            }
            Ok(Box::new(Pages {
                stored: SerializedPageReader::new(bytes.clone(), &chunk, group.num_rows() as usize, places)?,
                column: chunk.column_descr_ptr(),
                zstd,
                most_bytes: (chunk.uncompressed_size().max(1) as usize).min(MAX_PAGE_BYTES),
                largest_data_page: 0,
                dictionary_bytes: 0,
                memory: context.memory.reservation(),
                failure: failure.clone(),
            }) as Box<dyn PageReader>)
        }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.indices.iter().map(|&index| self.metadata.row_group(index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}

struct Chunks<I>(I);

impl<I: Iterator<Item = ParquetResult<Box<dyn PageReader>>> + Send> PageIterator for Chunks<I> {}

impl<I: Iterator> Iterator for Chunks<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

/// The pages of one column in one row group.
struct Pages<R: ChunkReader> {
    /// It verifies their checksums.
    stored: SerializedPageReader<R>,
    column: ColumnDescPtr,
    zstd: Option<Arc<Zstd>>,
    /// No page is larger.
    most_bytes: usize,
    largest_data_page: usize,
    dictionary_bytes: usize,
    memory: Reservation,
    failure: Failure,
}

impl<R: ChunkReader> Pages<R> {
    fn prepare(&mut self, page: &mut Page) -> Result<()> {
        let is_dictionary = page.is_dictionary_page();
        let (bytes, plain_prefix) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { buf, is_compressed: false, .. } => (buf, usize::MAX),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        if let Some(zstd) = self.zstd.clone().filter(|_| plain_prefix < bytes.len()) {
            *bytes = self.decompress(&zstd, bytes.split_at(plain_prefix))?;
        }
        if is_dictionary {
            self.dictionary_bytes = bytes.len();
        } else {
            self.largest_data_page = self.largest_data_page.max(bytes.len());
        }
        if self.column.physical_type() == Type::INT96 {
            int96::check_range(page, &self.column)?;
        }
        // The dictionary is decoded into a copy, and a batch may span two pages.
        self.memory.need(2 * (self.dictionary_bytes + self.largest_data_page))
    }

    /// Neither the page nor Java's frame says how long the result is, so the room is doubled until it fits.
    fn decompress(&mut self, zstd: &Zstd, (plain, compressed): (&[u8], &[u8])) -> Result<Bytes> {
        let mut room =
            Some(self.largest_data_page * 5 / 4).filter(|&room| room > 0).unwrap_or(USUAL_PAGE_BYTES);
        loop {
            let mut page = Vec::with_capacity(plain.len() + room.min(self.most_bytes));
            page.extend_from_slice(plain);
            let mut rest = std::io::Cursor::new(&mut page);
            rest.set_position(plain.len() as u64);
            let outcome = zstd.0.lock().decompress_to_buffer(compressed, &mut rest);
            match outcome {
                Ok(_) => return Ok(page.into()),
                Err(cause) if room >= self.most_bytes || !cause.to_string().contains("too small") => {
                    return Err(error!(Corrupt, "a page cannot be decompressed: {cause}"));
                }
                Err(_) => room = USUAL_PAGE_BYTES.max(2 * room),
            }
            if room > USUAL_PAGE_BYTES {
                self.memory.need(room.min(self.most_bytes))?;
            }
        }
    }
}

impl<R: ChunkReader> PageReader for Pages<R> {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(mut page) = self.stored.get_next_page()? else { return Ok(None) };
        self.prepare(&mut page).map_err(|error| self.failure.keep(error))?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.stored.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.stored.at_record_boundary()
    }
}

impl<R: ChunkReader> Iterator for Pages<R> {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
