//! Feeds the Parquet decoder its pages, each counted against the budget.
//!
//! Zstandard pages are decompressed here. The `parquet` crate would make two contexts for each
//! column of each file, and copy every page once more.

use std::sync::Arc;

use super::failure::Failure;
use crate::sync::Mutex;
use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Decompressor;

use super::int96;
use super::page_sizes::{Announced, Metered};
use super::widths::{ChunkWidth, Widths};
use crate::error::{Result, error};
use crate::host::{Context, Reservation};

const MAX_PAGE_BYTES: usize = 1 << 30;

/// Some row groups of a file.
pub(super) struct Groups<R> {
    pub(super) context: Context,
    pub(super) bytes: Arc<R>,
    pub(super) metadata: Arc<ParquetMetaData>,
    pub(super) indices: Vec<usize>,
    pub(super) failure: Failure,
    pub(super) widths: Arc<Mutex<Widths>>,
}

impl<R: ChunkReader + 'static> RowGroups for Groups<R> {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|group| group.num_rows() as usize).sum()
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let Self { context, bytes, metadata, indices, failure, widths } = self;
        let (context, bytes, metadata, failure, widths) =
            (context.clone(), bytes.clone(), metadata.clone(), failure.clone(), widths.clone());
        Ok(Box::new(Chunks(indices.clone().into_iter().map(move |index| {
            let (group, offsets) = (metadata.row_group(index), metadata.offset_index());
            let places =
                offsets.and_then(|offsets| Some(offsets.get(index)?.get(leaf)?.page_locations.clone()));
            let mut chunk = group.column(leaf).clone();
            let mut zstd = None;
            if matches!(chunk.compression(), Compression::ZSTD(_)) {
                zstd = Some(context.zstd.clone());
                chunk = chunk.into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
            }
            let most_bytes = (chunk.uncompressed_size().max(1) as usize).min(MAX_PAGE_BYTES);
            let metered = Arc::new(Metered::new(&context, bytes.clone(), most_bytes, failure.clone()));
            Ok(Box::new(Pages {
                stored: SerializedPageReader::new(
                    metered.clone(),
                    &chunk,
                    group.num_rows() as usize,
                    places,
                )?,
                metered,
                leaf,
                column: chunk.column_descr_ptr(),
                zstd,
                width: ChunkWidth::new(&chunk, group.num_rows()),
                widths: widths.clone(),
                dictionary_memory: context.memory.reservation(),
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
    stored: SerializedPageReader<Metered<R>>,
    metered: Arc<Metered<R>>,
    leaf: usize,
    column: ColumnDescPtr,
    zstd: Option<Arc<Mutex<Decompressor<'static>>>>,
    width: ChunkWidth,
    widths: Arc<Mutex<Widths>>,
    /// The decoder keeps a copy of the dictionary.
    dictionary_memory: Reservation,
    failure: Failure,
}

impl<R: ChunkReader> Pages<R> {
    fn prepare(&mut self, page: &mut Page) -> Result<()> {
        let Announced { bytes: size, mut memory } = self.metered.take_announced()?;
        if page.is_dictionary_page() {
            self.dictionary_memory.grow_to(size)?;
        }
        let (bytes, plain_prefix) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { buf, is_compressed: false, .. } => (buf, usize::MAX),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        if let Some(zstd) = self.zstd.as_ref().filter(|_| plain_prefix < bytes.len()) {
            *bytes = decompress(&mut zstd.lock(), bytes.split_at(plain_prefix), size)?;
        }
        memory.shrink_to(bytes.len());
        *bytes = memory.holding(std::mem::take(bytes));
        if self.column.physical_type() == Type::INT96 {
            int96::check_range(page, &self.column)?;
        }
        self.width.of_page(page).map_or(Ok(()), |width| self.widths.lock().set(self.leaf, width))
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

/// Both parts together come to `size`.
fn decompress(
    zstd: &mut Decompressor<'_>,
    (plain, compressed): (&[u8], &[u8]),
    size: usize,
) -> Result<Bytes> {
    let mut page = Vec::with_capacity(size);
    page.extend_from_slice(plain);
    let mut rest = std::io::Cursor::new(&mut page);
    rest.set_position(plain.len() as u64);
    let outcome = zstd.decompress_to_buffer(compressed, &mut rest);
    outcome.map_err(|cause| error!(Corrupt, "a page cannot be decompressed: {cause}"))?;
    Ok(page.into())
}
