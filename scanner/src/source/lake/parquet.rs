//! Reads a Parquet file a page at a time.
//!
//! Paimon's Java writer puts a whole file in one row group, and the `paimon` crate holds a row group
//! in memory. Pages keep memory small and the decoder's input in the CPU's cache.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;

use super::remote_pages::RemotePages;
use super::types::with_leaves;
use super::{MAX_BATCH_ROWS, Slice, WantedColumns};
use crate::error::{Error, Result, error};
use crate::host::Context;
use crate::source::storage::StoredFile;

const MAX_BATCH_BYTES: u64 = 16 << 20;

pub(super) struct ParquetFile {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

enum Bytes {
    Local(File),
    Remote(RemotePages),
}

fn options() -> ArrowReaderOptions {
    ArrowReaderOptions::new().with_skip_arrow_metadata(true)
}

fn place(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

fn rows_in(groups: &[RowGroupMetaData]) -> u64 {
    groups.iter().map(|group| group.num_rows().max(0) as u64).fold(0, u64::saturating_add)
}

impl ParquetFile {
    pub(super) fn open(context: &Context, file: &StoredFile, size: u64) -> Result<Self> {
        if let Some(path) = file.local_path() {
            let file = File::open(path)?;
            return Ok(Self {
                metadata: ArrowReaderMetadata::load(&file, options())?,
                bytes: Bytes::Local(file),
            });
        }
        let pages = RemotePages::new(context, file, size)?;
        let metadata = ArrowReaderMetadata::load(&pages, options())
            .map_err(|cause| pages.failure().unwrap_or(cause.into()))?;
        Ok(Self { metadata, bytes: Bytes::Remote(pages) })
    }

    /// As in Doris, a row group belongs to the slice that holds its middle.
    fn groups_of_slice(&self, bytes: &Range<u64>) -> Range<usize> {
        let middle = |group: &RowGroupMetaData| match group.columns() {
            [] => 0,
            [first, ..] => place(first).start.midpoint(place(group.column(group.num_columns() - 1)).end),
        };
        let before = |offset: u64| {
            self.metadata.metadata().row_groups().iter().filter(|group| middle(group) < offset).count()
        };
        before(bytes.start)..before(bytes.end)
    }

    /// The rows that belong to `bytes`.
    pub(super) fn read(self, bytes: &Range<u64>, columns: &WantedColumns<'_>) -> Result<Slice> {
        let (stored, owned) = (self.metadata.schema(), self.groups_of_slice(bytes));
        let all_groups = self.metadata.metadata().row_groups();
        let (first_row, file_rows) = (rows_in(&all_groups[..owned.start]), rows_in(all_groups));
        // Paimon writes both kinds of fine timestamp as INT96.
        let fields = with_leaves(stored, columns, |stored, canonical| match (stored, canonical) {
            (DataType::Timestamp(unit, None), DataType::Timestamp(_, zone)) => {
                Some(DataType::Timestamp(*unit, zone.clone()))
            }
            _ => None,
        });
        let options = options().with_schema(Arc::new(Schema::new(fields)));
        let metadata = ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)?;

        let root =
            |name: &&str| stored.index_of(name).map_err(|_| error!(Corrupt, "it has no column `{name}`"));
        let mask = ProjectionMask::roots(
            metadata.parquet_schema(),
            columns.keys().map(root).collect::<Result<Vec<_>>>()?,
        );
        let groups = &all_groups[owned.clone()];
        let chunks = groups.iter().enumerate().flat_map(|(index, group)| {
            let wanted = group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
            wanted.map(move |(_, chunk)| (index, chunk))
        });
        let mut left = rows_in(groups);
        let decoded_bytes = chunks
            .clone()
            .map(|(_, chunk)| chunk.uncompressed_size().max(0) as u64)
            .fold(0, u64::saturating_add);
        let batch_rows =
            (MAX_BATCH_BYTES / (decoded_bytes / left.max(1)).max(1)).clamp(1, MAX_BATCH_ROWS as u64) as usize;

        let (mut reader, remote) = match self.bytes {
            Bytes::Local(file) => (decoder(file, metadata, mask.clone(), owned, batch_rows)?, None),
            Bytes::Remote(pages) => {
                pages.expect(chunks.map(|(index, chunk)| (index, place(chunk))));
                (decoder(pages.clone(), metadata, mask.clone(), owned, batch_rows)?, Some(pages))
            }
        };
        let batches = Box::new(std::iter::from_fn(move || match reader.next() {
            Some(Ok(batch)) => {
                left = left.wrapping_sub(batch.num_rows() as u64);
                Some(Ok(batch))
            }
            Some(Err(cause)) => {
                Some(Err(remote.as_ref().and_then(RemotePages::failure).unwrap_or(cause.into())))
            }
            None => (left != 0)
                .then(|| Err(error!(Corrupt, "its pages hold another number of rows than its footer says"))),
        }));
        Ok(Slice { batches, first_row, file_rows })
    }
}

fn decoder(
    bytes: impl ChunkReader + 'static,
    metadata: ArrowReaderMetadata,
    mask: ProjectionMask,
    groups: Range<usize>,
    batch_rows: usize,
) -> Result<ParquetRecordBatchReader> {
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
    Ok(builder.with_projection(mask).with_row_groups(groups.collect()).with_batch_size(batch_rows).build()?)
}

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(Corrupt, "{cause}")
    }
}
