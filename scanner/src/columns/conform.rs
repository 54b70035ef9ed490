//! Brings stored columns into the canonical schema.

use arrow::array::{Array, ArrayRef, RecordBatch, make_array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, SchemaRef};

use crate::error::{Error, Result};

/// `array` as `target`. A value that does not fit is an error, never a null.
pub(crate) fn conform(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    match (array.data_type(), target) {
        (stored, _) if stored == target => Ok(array.clone()),
        // The values are already UTC; a cast would look up the zone for each of them.
        (DataType::Timestamp(stored, _), DataType::Timestamp(unit, _)) if stored == unit => {
            Ok(make_array(array.to_data().into_builder().data_type(target.clone()).build()?))
        }
        _ => Ok(cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })?),
    }
}

/// A batch of `schema` from one stored column for each field. `None` stands for a column that was
/// added after these rows were written.
pub(crate) fn assemble<'a>(
    schema: &SchemaRef,
    stored: impl Iterator<Item = Option<&'a ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch> {
    let columns = schema.fields().iter().zip(stored).map(|(field, array)| match array {
        Some(array) => conform(array, field.data_type())
            .map_err(|error: Error| error.during(format_args!("column `{}`", field.name()))),
        None => Ok(new_null_array(field.data_type(), rows)),
    });
    super::batch(schema.clone(), columns.collect::<Result<_>>()?, rows)
}
