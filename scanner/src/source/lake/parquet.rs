//! Reads a Parquet file a page at a time.
//!
//! Paimon's Java writer puts a whole file in one row group, and the `paimon` crate holds a row group
//! in memory. Pages keep memory small and the decoder's input in the CPU's cache.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::ChunkReader;

use super::local_pages::LocalPages;
use super::pages::Failure;
use super::parquet_rows::{Group, ParquetRows};
use super::prune::Pruning;
use super::remote_pages::{End, RemotePages};
use super::statistics::passing_rows;
use super::types::with_leaves;
use super::{Slice, WantedColumns, thrift};
use crate::error::{Error, Result, error};
use crate::host::Context;
use crate::source::storage::StoredFile;

pub(super) struct ParquetFile {
    pub(super) bytes: Bytes,
    pub(super) failure: Failure,
    pub(super) metadata: ArrowReaderMetadata,
}

pub(super) enum Bytes {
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

pub(super) fn place(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

fn rows_in(groups: &[RowGroupMetaData]) -> u64 {
    groups.iter().map(|group| group.num_rows().max(0) as u64).fold(0, u64::saturating_add)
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
        let mut groups = VecDeque::new();
        for index in self.groups_of_slice(bytes) {
            let rows = match pruning {
                Some((pruning, names)) => {
                    passing_rows(metadata, index, pruning, names, &context.cancellation)?
                }
                None => Vec::from_iter(Some(0..rows_in(&all_groups[index..=index]))),
            };
            if rows.iter().any(|rows| !rows.is_empty()) {
                groups.push_back(Group {
                    index,
                    first_row: rows_in(&all_groups[..index]),
                    rows: rows.into(),
                });
            }
        }
        let positions = groups.iter().flat_map(Group::positions).collect();
        let leaves =
            (0..metadata.parquet_schema().num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
        let levels = parquet_to_arrow_field_levels(metadata.parquet_schema(), mask, Some(&fields.into()))?;
        let batches = Box::new(ParquetRows::new(context, self, levels, leaves, groups));
        Ok(Slice { batches, positions, file_rows })
    }

    /// So that a decoder can start at any row without going through the pages before it.
    pub(super) fn load_page_index(&mut self) -> Result<()> {
        if self.metadata.metadata().offset_index().is_none() {
            self.metadata = match &self.bytes {
                Bytes::Local(file) => metadata(file, true),
                Bytes::Remote(pages) => metadata(pages, true).map_err(|error| self.failure.or(error)),
            }?;
        }
        Ok(())
    }
}

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(Corrupt, "{cause}")
    }
}
