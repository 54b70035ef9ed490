//! Brings a column into another type, at every depth. Bytes are never reinterpreted, and a value that
//! does not fit is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, GenericListArray, ListArray, MapArray};
use arrow::array::{OffsetSizeTrait, RecordBatch, StructArray, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{BinaryType, ByteArrayType, DataType, FieldRef, Fields, SchemaRef, Utf8Type};

use super::convert::{convert, strict_cast};
use crate::error::{Result, bail, error};

/// A batch of `schema` from one stored column for each field. `None` stands for a column that was
/// added after these rows were written.
pub(crate) fn assemble<'a>(
    schema: &SchemaRef,
    stored: impl Iterator<Item = Option<&'a ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch> {
    let columns = schema.fields().iter().zip(stored).map(|(field, array)| match array {
        Some(array) => conform(array, field.data_type())
            .map_err(|error| error.during(format_args!("column `{}`", field.name()))),
        None => Ok(new_null_array(field.data_type(), rows)),
    });
    super::batch(schema.clone(), columns.collect::<Result<_>>()?, rows)
}

/// Fails with `LimitExceeded` if the result would be too large for 32-bit offsets.
pub(crate) fn conform(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let source = array.data_type();
    if source == target {
        return Ok(array.clone());
    }
    // Drivers that infer types from values give a column of nulls any type at all.
    if array.logical_null_count() == array.len() {
        return Ok(new_null_array(target, array.len()));
    }
    let by_way_of = |step: DataType| conform(&strict_cast(array, &step)?, target);
    match (source, target) {
        (Dictionary(..), _) => {
            let dictionary = array.as_any_dictionary();
            conform(&arrow::compute::take(dictionary.values(), dictionary.keys(), None)?, target)
        }
        (RunEndEncoded(_, values), _) => by_way_of(values.data_type().clone()),
        (Utf8View, _) => by_way_of(LargeUtf8),
        (BinaryView, _) => by_way_of(LargeBinary),
        (LargeUtf8, Utf8) => narrow::<_, Utf8Type>(array.as_string::<i64>()),
        (LargeBinary, Binary) => narrow::<_, BinaryType>(array.as_binary::<i64>()),
        (ListView(element) | LargeListView(element) | FixedSizeList(element, _), _) => {
            by_way_of(LargeList(element.clone()))
        }
        (List(_), List(element)) => list(array.as_list::<i32>(), element),
        (LargeList(_), List(element)) => list(array.as_list::<i64>(), element),
        (List(_) | LargeList(_), LargeList(element)) => {
            strict_cast(&conform(array, &List(element.clone()))?, target)
        }
        (Map(..), Map(entry, is_sorted)) => map(array.as_map(), entry, *is_sorted),
        (Struct(_), Struct(fields)) => row(array.as_struct(), fields),
        _ => convert(array, target),
    }
}

/// Offsets that start at 0, with the start and length of what they cover.
fn rebase<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>) -> Result<(OffsetBuffer<i32>, usize, usize)> {
    let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    if i32::try_from(end - start).is_err() {
        bail!(LimitExceeded, "it is over the 2 GiB that 32-bit offsets can address");
    }
    Ok((
        OffsetBuffer::new(offsets.iter().map(|offset| (offset.as_usize() - start) as i32).collect()),
        start,
        end - start,
    ))
}

fn narrow<Large, Small>(array: &GenericByteArray<Large>) -> Result<ArrayRef>
where
    Large: ByteArrayType<Offset = i64>,
    Small: ByteArrayType<Offset = i32>,
{
    let (offsets, start, length) = rebase(array.offsets())?;
    let bytes = array.values().slice_with_length(start, length);
    Ok(Arc::new(GenericByteArray::<Small>::try_new(offsets, bytes, array.nulls().cloned())?))
}

fn list<O: OffsetSizeTrait>(array: &GenericListArray<O>, element: &FieldRef) -> Result<ArrayRef> {
    let (offsets, start, length) = rebase(array.offsets())?;
    let elements = conform(&array.values().slice(start, length), element.data_type())?;
    Ok(Arc::new(ListArray::try_new(element.clone(), offsets, elements, array.nulls().cloned())?))
}

/// Keys and values go by position, since producers name them as they like.
fn map(array: &MapArray, entry: &FieldRef, is_sorted: bool) -> Result<ArrayRef> {
    let DataType::Struct(fields) = entry.data_type() else {
        bail!(InvalidInput, "a map's entries must be structs")
    };
    let (offsets, start, length) = rebase(array.offsets())?;
    let halves = array.entries().columns().iter().zip(fields);
    let halves = halves.map(|(half, field)| conform(&half.slice(start, length), field.data_type()));
    let entries = StructArray::try_new(fields.clone(), halves.collect::<Result<_>>()?, None)?;
    Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, array.nulls().cloned(), is_sorted)?))
}

/// Fields go by name, and the target may have fewer. Doris puts their names in lower case.
fn row(array: &StructArray, fields: &Fields) -> Result<ArrayRef> {
    let has_same_names =
        array.fields().iter().map(|field| field.name()).eq(fields.iter().map(|field| field.name()));
    let child = |(position, field): (usize, &FieldRef)| {
        let name = field.name();
        let child = if has_same_names {
            array.column(position)
        } else {
            let child = array.column_by_name(super::spelled_as_in(array.fields(), name));
            child.ok_or_else(|| error!(NotFound, "it has no field `{name}`"))?
        };
        conform(child, field.data_type()).map_err(|error| error.during(format_args!("field `{name}`")))
    };
    let children = fields.iter().enumerate().map(child).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(
        fields.clone(),
        children,
        array.nulls().cloned(),
        array.len(),
    )?))
}
