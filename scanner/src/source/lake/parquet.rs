//! Reads a Parquet file a page at a time.
//!
//! Paimon's Java writer puts a whole file in one row group, and the `paimon` crate holds a row group
//! in memory. Pages keep memory small and the decoder's input in the CPU's cache.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups, RowSelection,
};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::ChunkReader;

use super::local_pages::LocalPages;
use super::pages::{Failure, Groups};
use super::prune::Pruning;
use super::remote_pages::{End, RemotePages};
use super::statistics::passing_rows;
use super::types::with_leaves;
use super::{MAX_BATCH_ROWS, Slice, WantedColumns, thrift};
use crate::error::{Error, Result, error};
use crate::host::Context;
use crate::source::storage::StoredFile;

pub(super) struct ParquetFile {
    bytes: Bytes,
    failure: Failure,
    metadata: ArrowReaderMetadata,
}

enum Bytes {
    Local(LocalPages),
    Remote(RemotePages),
}

fn options() -> ArrowReaderOptions {
    ArrowReaderOptions::new().with_skip_arrow_metadata(true)
}

fn metadata(file: &impl ChunkReader, needs_page_index: bool) -> Result<ArrowReaderMetadata> {
    thrift::check_footer(file)?;
    let mut metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    if needs_page_index {
        thrift::check_page_index(file, &metadata)?;
        let mut reader = ParquetMetaDataReader::new_with_metadata(metadata)
            .with_page_index_policy(PageIndexPolicy::Optional);
        reader.read_page_indexes(file)?;
        metadata = reader.finish()?;
    }
    Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), options())?)
}

fn place(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// A dictionary can make long strings take next to no room in the file.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0)).max(0) as u64
}

fn rows_in(groups: &[RowGroupMetaData]) -> u64 {
    groups.iter().map(|group| group.num_rows().max(0) as u64).fold(0, u64::saturating_add)
}

fn miscounted() -> Error {
    error!(Corrupt, "its pages hold another number of rows than its footer says")
}

impl ParquetFile {
    pub(super) fn open(
        context: &Context,
        file: &StoredFile,
        end: End,
        needs_page_index: bool,
    ) -> Result<Self> {
        let failure = Failure::default();
        if let Some(file) = file.open_local()?.map(LocalPages) {
            return Ok(Self {
                metadata: metadata(&file, needs_page_index)?,
                bytes: Bytes::Local(file),
                failure,
            });
        }
        let pages = RemotePages::new(context, file, end, failure.clone())?;
        let metadata = metadata(&pages, needs_page_index).map_err(|error| failure.or(error))?;
        Ok(Self { metadata, bytes: Bytes::Remote(pages), failure })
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

    /// The rows that belong to `bytes`, less some that cannot pass the filter. It comes with the name
    /// in the file of each of its columns.
    pub(super) fn read(
        self,
        context: &Context,
        bytes: &Range<u64>,
        columns: &WantedColumns<'_>,
        pruning: Option<(&Pruning, &HashMap<&str, &str>)>,
    ) -> Result<Slice> {
        let (stored, all_groups) = (self.metadata.schema(), self.metadata.metadata().row_groups());
        let file_rows = rows_in(all_groups);
        // Paimon writes both kinds of fine timestamp as INT96.
        let fields = with_leaves(stored, columns, |stored, canonical| match (stored, canonical) {
            (DataType::Timestamp(unit, None), DataType::Timestamp(_, zone)) => {
                Some(DataType::Timestamp(*unit, zone.clone()))
            }
            (DataType::Utf8, DataType::Utf8View) | (DataType::Binary, DataType::BinaryView) => {
                Some(canonical.clone())
            }
            _ => None,
        });
        let metadata = &self.metadata;

        let root =
            |name: &&str| stored.index_of(name).map_err(|_| error!(Corrupt, "it has no column `{name}`"));
        let mask = ProjectionMask::roots(
            metadata.parquet_schema(),
            columns.keys().map(root).collect::<Result<Vec<_>>>()?,
        );
        let with_rows = |index: usize| {
            let rows = match pruning {
                Some((pruning, names)) => passing_rows(metadata, index, pruning, names),
                None => Vec::from_iter(Some(0..rows_in(&all_groups[index..=index]))),
            };
            (!rows.is_empty()).then(|| Group { index, first_row: rows_in(&all_groups[..index]), rows })
        };
        let groups: Vec<Group> = self.groups_of_slice(bytes).filter_map(with_rows).collect();
        let positions: VecDeque<_> = groups.iter().flat_map(Group::positions).collect();
        let mut left: u64 = positions.iter().map(|rows| rows.end - rows.start).sum();

        let leaves = (0..metadata.parquet_schema().num_columns()).filter(|&leaf| mask.leaf_included(leaf));
        let chunks = groups.iter().flat_map(|group| leaves.clone().map(move |leaf| (group, leaf)));
        let row_bytes = |group: &Group| {
            let group = &all_groups[group.index];
            let sizes = leaves.clone().map(|leaf| decoded_bytes(group.column(leaf)));
            sizes.fold(0, u64::saturating_add) / group.num_rows().max(1) as u64
        };
        let widest = groups.iter().map(row_bytes).max().unwrap_or(0).max(1);
        let batch_rows =
            (context.host.budget().batch_bytes() as u64 / widest).clamp(1, MAX_BATCH_ROWS as u64) as usize;
        let levels =
            parquet_to_arrow_field_levels(metadata.parquet_schema(), mask.clone(), Some(&fields.into()))?;
        let (failure, metadata) = (self.failure, metadata.metadata().clone());
        let decoder =
            Decoder { context, metadata, groups: &groups, levels, batch_rows, failure: failure.clone() };
        let mut open = Some(match self.bytes {
            Bytes::Local(file) => decoder.of(file),
            Bytes::Remote(pages) => {
                pages.expect(
                    chunks.map(|(group, leaf)| (group.index, group.needed_bytes(&self.metadata, leaf))),
                );
                decoder.of(pages)
            }
        }?);
        let batches = Box::new(std::iter::from_fn(move || match open.as_mut()?.next() {
            Some(Ok(batch)) => {
                left = left.wrapping_sub(batch.num_rows() as u64);
                // A merge may hold the last batch for long, and small files have no other.
                if left == 0 && open.take().is_some_and(|mut reader| reader.next().is_some()) {
                    return Some(Err(miscounted()));
                }
                Some(Ok(batch))
            }
            Some(Err(cause)) => Some(Err(failure.or(cause))),
            None => (left != 0).then(|| Err(miscounted())),
        }));
        Ok(Slice { batches, positions, file_rows })
    }
}

/// A row group, and the rows of it to read.
struct Group {
    index: usize,
    /// Its position in the file.
    first_row: u64,
    rows: Vec<Range<u64>>,
}

impl Group {
    fn positions(&self) -> impl Iterator<Item = Range<u64>> {
        self.rows.iter().map(|rows| self.first_row + rows.start..self.first_row + rows.end)
    }

    /// From the first page of a column that is read to the last.
    fn needed_bytes(&self, file: &ArrowReaderMetadata, leaf: usize) -> Range<u64> {
        let whole = place(file.metadata().row_group(self.index).column(leaf));
        let by_index = || {
            let pages = file.metadata().offset_index()?.get(self.index)?.get(leaf)?.page_locations();
            let holding = |row: u64| pages.iter().rposition(|page| page.first_row_index as u64 <= row);
            let (first, last) = (holding(self.rows.first()?.start)?, holding(self.rows.last()?.end - 1)?);
            let start = if first == 0 { whole.start } else { pages[first].offset as u64 };
            Some(start..pages.get(last + 1).map_or(whole.end, |next| next.offset as u64))
        };
        by_index().unwrap_or(whole.clone())
    }
}

struct Decoder<'a> {
    context: &'a Context,
    metadata: Arc<ParquetMetaData>,
    groups: &'a [Group],
    levels: FieldLevels,
    batch_rows: usize,
    failure: Failure,
}

impl Decoder<'_> {
    fn of(self, bytes: impl ChunkReader + 'static) -> Result<ParquetRecordBatchReader> {
        let Self { context, metadata, groups, levels, batch_rows, failure } = self;
        let selectors = groups.iter().flat_map(|group| {
            let rows = group.rows.iter().map(|rows| rows.start as usize..rows.end as usize);
            Vec::from(RowSelection::from_consecutive_ranges(
                rows,
                metadata.row_group(group.index).num_rows() as usize,
            ))
        });
        let selection = Some(RowSelection::from_iter(selectors)).filter(|rows| rows.skipped_row_count() > 0);
        let indices = groups.iter().map(|group| group.index).collect();
        let groups = Groups { context: context.clone(), bytes: Arc::new(bytes), metadata, indices, failure };
        let batch_rows = batch_rows.min(groups.num_rows()).max(1);
        Ok(ParquetRecordBatchReader::try_new_with_row_groups(&levels, &groups, batch_rows, selection)?)
    }
}

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(Corrupt, "{cause}")
    }
}
