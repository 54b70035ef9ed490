//! Reads a local Parquet file a page at a time.
//!
//! Paimon's Java writer puts a whole file in one row group, and the `paimon` crate holds a row group
//! in memory. Pages keep memory small and the decoder's input in the CPU's cache.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;

use crate::columns::RowStream;
use crate::error::{Error, Result, bail, error};

pub(super) const MAX_BATCH_ROWS: usize = 8192;
const MAX_BATCH_BYTES: i64 = 16 << 20;

/// The path of a file that this reader can take.
pub(super) fn local_path(location: &str) -> Option<&Path> {
    let path = location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location);
    (path.starts_with('/') && path.ends_with(".parquet")).then(|| Path::new(path))
}

/// The `columns`, by their names in the file and with their canonical types. They come in the file's
/// order and much as it stores them. The file must have `rows` rows.
pub(super) fn read(path: &Path, columns: &[(&str, &DataType)], rows: i64) -> Result<RowStream> {
    let file = File::open(path).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => {
            error!(Stale, "it is gone; its snapshot may have expired, so plan the query again")
        }
        ErrorKind::PermissionDenied => error!(PermissionDenied, "{cause}"),
        _ => error!(Unavailable, "{cause}"),
    })?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let stored = ArrowReaderMetadata::load(&file, options.clone())?;
    let canonical: HashMap<&str, &DataType> = columns.iter().copied().collect();
    let fields = stored.schema().fields().iter().map(|field| match canonical.get(field.name().as_str()) {
        Some(canonical) => with_zones(field, canonical),
        None => field.clone(),
    });
    let options = options.with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    let metadata = ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let groups = builder.metadata().row_groups();
    let stored_rows: i64 = groups.iter().map(|group| group.num_rows()).sum();
    if stored_rows != rows {
        bail!(Corrupt, "it has {stored_rows} rows, but its manifest says {rows}");
    }

    let root = |(name, _): &(&str, _)| {
        builder.schema().index_of(name).map_err(|_| error!(Corrupt, "it has no column `{name}`"))
    };
    let mask = ProjectionMask::roots(
        builder.parquet_schema(),
        columns.iter().map(root).collect::<Result<Vec<_>>>()?,
    );
    let row_bytes = groups.iter().map(|group| {
        let chunks = group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
        chunks.map(|(_, chunk)| chunk.uncompressed_size()).sum::<i64>() / group.num_rows().max(1)
    });
    let batch_rows = (MAX_BATCH_BYTES / row_bytes.max().unwrap_or(0).max(1)).clamp(1, MAX_BATCH_ROWS as i64);
    let mut reader = builder.with_projection(mask).with_batch_size(batch_rows as usize).build()?;

    let mut left = rows;
    Ok(Box::new(std::iter::from_fn(move || match reader.next() {
        Some(batch) => {
            Some(batch.inspect(|batch: &RecordBatch| left -= batch.num_rows() as i64).map_err(Error::from))
        }
        None if left != 0 => Some(Err(error!(Corrupt, "its pages do not hold its {rows} rows"))),
        None => None,
    })))
}

/// Paimon writes both kinds of fine timestamp as INT96, so only the table knows which have a zone.
fn with_zones(stored: &FieldRef, canonical: &DataType) -> FieldRef {
    use DataType::{List, Map, Struct, Timestamp};
    let data_type = match (stored.data_type(), canonical) {
        (Timestamp(unit, None), Timestamp(_, zone)) => Timestamp(*unit, zone.clone()),
        (List(element), List(wanted)) => List(with_zones(element, wanted.data_type())),
        (Map(entry, is_sorted), Map(wanted, _)) => Map(with_zones(entry, wanted.data_type()), *is_sorted),
        (Struct(fields), Struct(wanted)) if fields.len() == wanted.len() => Struct(
            fields.iter().zip(wanted).map(|(field, wanted)| with_zones(field, wanted.data_type())).collect(),
        ),
        _ => return stored.clone(),
    };
    Arc::new(stored.as_ref().clone().with_data_type(data_type))
}

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(Corrupt, "{cause}")
    }
}
