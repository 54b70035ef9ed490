//! The schema that a range's batches are given.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, FieldRef, Schema, SchemaRef, TimeUnit};

use super::offsets::without_offsets;
use crate::columns::{TimeStyle, assemble, batch, positions};
use crate::error::Result;

pub(crate) struct Shape {
    pub(super) schema: SchemaRef,
    /// The source's position of each column of `schema`.
    sources: Vec<usize>,
}

impl Shape {
    /// The columns of `wanted` are matched by name.
    pub(crate) fn requested(source: &Schema, wanted: &SchemaRef) -> Result<Self> {
        Ok(Self { schema: wanted.clone(), sources: positions(source, &crate::columns::names(wanted))? })
    }

    pub(crate) fn safe(source: &Schema, times: TimeStyle) -> Self {
        Self { schema: safe_schema(source, times), sources: (0..source.fields().len()).collect() }
    }

    pub(super) fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let sources = self.sources.iter().map(|&source| Some(rows.column(source)));
        let (schema, columns, count) = assemble(&self.schema, sources, rows.num_rows())?.into_parts();
        batch(schema, columns.iter().map(without_offsets).collect(), count)
    }
}

pub(crate) fn safe_schema(source: &Schema, times: TimeStyle) -> SchemaRef {
    Arc::new(Schema::new(source.fields().iter().map(|field| safe(field, times)).collect::<Vec<_>>()))
}

/// Doris converts most types with unchecked casts, so any but these few can crash a BE. A type with no
/// safe equal stays as it is; Doris refuses those by name.
fn safe(field: &FieldRef, times: TimeStyle) -> FieldRef {
    use DataType::*;
    let safe = |field: &FieldRef| safe(field, times);
    let with_type = |data_type: &DataType| field.as_ref().clone().with_data_type(data_type.clone());
    let data_type = match field.data_type() {
        Dictionary(_, values) => return safe(&Arc::new(with_type(values))),
        RunEndEncoded(_, values) => {
            return safe(&Arc::new(with_type(values.data_type()).with_nullable(true)));
        }
        LargeUtf8 | Utf8View => Utf8,
        Time32(_) | Time64(_) | Duration(_) | Interval(_) | Null if times == TimeStyle::Text => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Decimal256(precision @ ..=DECIMAL128_MAX_PRECISION, scale) => Decimal128(*precision, *scale),
        Date64 => Timestamp(TimeUnit::Millisecond, None),
        List(element)
        | LargeList(element)
        | ListView(element)
        | LargeListView(element)
        | FixedSizeList(element, _) => List(safe(element)),
        Map(entry, is_sorted) => Map(safe(entry), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(safe).collect()),
        _ => return field.clone(),
    };
    if &data_type == field.data_type() {
        return field.clone();
    }
    // Metadata may name an extension type, which holds only for the storage type that it came with.
    Arc::new(with_type(&data_type).with_metadata(Default::default()))
}
