//! The fuzzer's entries into the readers of files.

use std::io::Write;
use std::sync::LazyLock;

use ::parquet::file::metadata::PageIndexPolicy;
use arrow::datatypes::DataType;

use super::orc::TimeCheck;
pub(crate) use super::parquet::thrift::fuzz as parquet_lengths;
use super::parquet::{End, ParquetFile};
use super::{Slice, WantedColumns, decoding, deletions};
use crate::error::Result;
use crate::host::{Context, Settings};
use crate::storage::{Storage, StorageClients, StoredFile};

/// Reads `input` as a file with the columns of the seeds.
fn read_as_file(input: &[u8], open: impl FnOnce(&Context, &StoredFile, &WantedColumns<'_>) -> Result<Slice>) {
    static CONTEXT: LazyLock<Context> =
        LazyLock::new(|| Context::alone(Settings { memory_limit: 64 << 20, ..Settings::default() }));
    let mut file = tempfile::NamedTempFile::new().expect("there is a folder for temporary files");
    file.write_all(input).expect("it has room");
    let storage =
        Storage::with_options(&CONTEXT, &StorageClients::new(&Default::default()), &Default::default());
    let columns = [("id", &DataType::Int32), ("text", &DataType::Utf8)].into();
    let file = StoredFile::new(&storage, &file.path().to_string_lossy());
    let Ok(mut slice) = decoding(|| open(&CONTEXT, &file, &columns)) else { return };
    // A few bytes can stand for billions of nulls.
    for _ in 0..16 {
        let Ok(Some(batch)) = decoding(|| slice.batches.next().transpose()) else { return };
        for column in batch.columns() {
            column.to_data().validate_full().expect("a decoded column is valid");
        }
    }
}

pub(crate) fn parquet_pages(input: &[u8]) {
    read_as_file(input, |context, file, columns| {
        let end = End::request(context, file.clone(), input.len() as u64);
        super::parquet::read(
            ParquetFile::open(context, file, end, PageIndexPolicy::Skip)?,
            context,
            &(0..u64::MAX),
            columns,
            None,
        )
    });
}

pub(crate) fn orc(input: &[u8]) {
    read_as_file(input, |context, file, columns| {
        super::orc::read(context, file, input.len() as u64, &(0..u64::MAX), columns, TimeCheck::Strict)
    });
}

pub(crate) fn deletion_vectors(input: &[u8]) {
    let Ok(positions) = deletions::parse(input) else { return };
    assert!(positions.iter().take(100_000).is_sorted());
}
