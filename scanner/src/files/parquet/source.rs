//! An open Parquet file: its bytes, and its metadata once that has been checked.

use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::{ColumnChunkMetaData, PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;

use super::failure::Failure;
use super::local_pages::LocalPages;
use super::remote_pages::{End, RemotePages};
use super::thrift;
use crate::error::Result;
use crate::host::Context;
use crate::storage::StoredFile;

pub(crate) struct ParquetFile {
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

fn metadata(file: &impl ChunkReader, page_index: PageIndexPolicy) -> Result<ArrowReaderMetadata> {
    thrift::check_footer(file)?;
    let mut metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    if page_index != PageIndexPolicy::Skip {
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

impl ParquetFile {
    pub(crate) fn open(
        context: &Context,
        file: &StoredFile,
        end: End,
        page_index: PageIndexPolicy,
    ) -> Result<Self> {
        let failure = Failure::default();
        if let Some(file) = file.open_local()?.map(LocalPages) {
            return Ok(Self { metadata: metadata(&file, page_index)?, bytes: Bytes::Local(file), failure });
        }
        let pages = RemotePages::new(context, file, end, failure.clone())?;
        let metadata = metadata(&pages, page_index).map_err(|error| failure.or(error))?;
        Ok(Self { metadata, bytes: Bytes::Remote(pages), failure })
    }

    /// So that a decoder can start at any row without going through the pages before it.
    pub(super) fn load_page_index(&mut self) -> Result<()> {
        if self.metadata.metadata().offset_index().is_none() {
            self.metadata = match &self.bytes {
                Bytes::Local(file) => metadata(file, PageIndexPolicy::Optional),
                Bytes::Remote(pages) => {
                    metadata(pages, PageIndexPolicy::Optional).map_err(|error| self.failure.or(error))
                }
            }?;
        }
        Ok(())
    }
}
