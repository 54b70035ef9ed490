//! Reads an ORC file a stripe at a time. The `paimon` crate would fail on timestamps after 2262.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, RecordBatch, StringArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::schema::DataType as OrcType;

use super::local_pages::LocalPages;
use super::types::with_leaves;
use super::{MAX_BATCH_ROWS, Slice, WantedColumns};
use crate::columns::{batch, names};
use crate::error::{Error, Result, error};
use crate::host::{Context, Reservation};
use crate::source::storage::{StoredFile, own_error_in};

struct Pieces {
    context: Context,
    file: StoredFile,
    local: Option<LocalPages>,
    size: u64,
}

/// Counted for as long as the decoder holds it.
struct Piece {
    bytes: Bytes,
    _memory: Reservation,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The rows of the stripes that start within `bytes`.
pub(super) fn read(
    context: &Context,
    file: &StoredFile,
    size: u64,
    bytes: &Range<u64>,
    columns: &WantedColumns<'_>,
) -> Result<Slice> {
    let local = file.local_path().map(LocalPages::open).transpose()?;
    let builder =
        ArrowReaderBuilder::try_new(Pieces { context: context.clone(), file: file.clone(), local, size })
            .map_err(failure)?;
    let metadata = builder.file_metadata();
    let earlier = metadata.stripe_metadatas().iter().filter(|stripe| stripe.offset() < bytes.start);
    let (first_row, file_rows) =
        (earlier.map(|stripe| stripe.number_of_rows()).sum(), metadata.number_of_rows());
    let mask = ProjectionMask::named_roots(metadata.root_data_type(), &Vec::from_iter(columns.keys()));
    let stored_types = metadata.root_data_type().project(&mask);
    let builder = builder.with_projection(mask);

    let retype = |schema: SchemaRef, leaf: fn(&DataType, &DataType) -> Option<DataType>| {
        Arc::new(Schema::new(with_leaves(&schema, columns, leaf)))
    };
    let decoded = retype(builder.schema(), |stored, canonical| match (stored, canonical) {
        (DataType::Timestamp(_, zone), DataType::Timestamp(unit, _)) => {
            Some(DataType::Timestamp(*unit.max(&TimeUnit::Microsecond), zone.clone()))
        }
        _ => None,
    });
    // ORC has no type for a time of day, so Paimon stores its milliseconds as an integer.
    let labelled = retype(decoded.clone(), |_, canonical| {
        matches!(canonical, DataType::Time32(_)).then(|| canonical.clone())
    });
    if let Some(name) = columns.keys().find(|name| !names(&decoded).iter().any(|stored| stored == *name)) {
        return Err(error!(Corrupt, "it has no column `{name}`"));
    }

    let within = bytes.start as usize..bytes.end as usize;
    let reader =
        builder.with_schema(decoded).with_file_byte_range(within).with_batch_size(MAX_BATCH_ROWS).build();
    let label = move |rows: RecordBatch| {
        let columns = rows.columns().iter().zip(stored_types.children()).zip(labelled.fields()).map(
            |((column, stored), field)| {
                let column = make_array(unpadded(&column.to_data(), stored.data_type())?);
                Ok(cast(&column, field.data_type())?)
            },
        );
        batch(labelled.clone(), columns.collect::<Result<Vec<ArrayRef>>>()?, rows.num_rows())
    };
    Ok(Slice {
        batches: Box::new(reader.map(move |rows| label(rows.map_err(failure)?))),
        positions: VecDeque::from_iter(Some(first_row..u64::MAX)),
        file_rows,
    })
}

fn has_char(stored: &OrcType) -> bool {
    match stored {
        OrcType::List { child, .. } => has_char(child),
        OrcType::Struct { children, .. } => children.iter().any(|child| has_char(child.data_type())),
        OrcType::Map { key, value, .. } => has_char(key) || has_char(value),
        leaf => matches!(leaf, OrcType::Char { .. }),
    }
}

/// ORC fills a CHAR with spaces up to its length, and Fluss does not.
fn unpadded(data: &ArrayData, stored: &OrcType) -> Result<ArrayData> {
    let with_children = |parent: &ArrayData, types: &[&OrcType]| -> Result<ArrayData> {
        let children = parent.child_data().iter().zip(types).map(|(child, kind)| unpadded(child, kind));
        let children = children.collect::<Result<Vec<_>>>()?;
        Ok(parent.clone().into_builder().child_data(children).build()?)
    };
    match stored {
        _ if !has_char(stored) => Ok(data.clone()),
        OrcType::Char { .. } => {
            let padded = StringArray::from(data.clone());
            Ok(StringArray::from_iter(padded.iter().map(|text| Some(text?.trim_end_matches(' ')))).into())
        }
        OrcType::List { child, .. } => with_children(data, &[child]),
        OrcType::Struct { children, .. } => {
            with_children(data, &Vec::from_iter(children.iter().map(|child| child.data_type())))
        }
        OrcType::Map { key, value, .. } => {
            let entries = with_children(&data.child_data()[0], &[key, value])?;
            Ok(data.clone().into_builder().child_data(vec![entries]).build()?)
        }
        _ => Ok(data.clone()),
    }
}

fn failure(cause: impl std::error::Error + 'static) -> Error {
    own_error_in(&cause).unwrap_or_else(|| error!(Corrupt, "{cause}"))
}

impl ChunkReader for Pieces {
    type T = Reader<Bytes>;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        self.get_bytes(start, self.size.saturating_sub(start)).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let range = start.checked_add(length).filter(|&end| end <= self.size).map(|end| start..end);
        let bytes = range.ok_or_else(|| error!(Corrupt, "it points past its own end"));
        let read = |range| {
            let memory = self.context.reserve(length as usize)?;
            let bytes = match &self.local {
                Some(local) => local.read(start, length as usize)?,
                None => self.context.run(self.file.read(range))?,
            };
            Ok(Bytes::from_owner(Piece { bytes, _memory: memory }))
        };
        bytes.and_then(read).map_err(io::Error::other)
    }
}
