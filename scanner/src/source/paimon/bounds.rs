//! The key bounds in a file's metadata, as Arrow.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Int32Array, Int64Array, StringArray,
};
use arrow::datatypes::{DataType, TimeUnit};
use paimon::spec::{BinaryRow, Datum};

use super::table::PaimonTable;
use super::values::row_values;
use crate::columns::{conform, relabel, ticks_per_second};
use crate::error::{Result, error};

/// Serialized keys as one array for each key column, in canonical types.
pub(super) fn key_columns<'a>(
    table: &PaimonTable,
    keys: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<ArrayRef>> {
    let keys = keys.map(|key| row_values(table, &BinaryRow::from_serialized_bytes(key)?, &table.shape.key));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let column = |(position, name): (usize, &String)| {
        let data_type = table.shape.schema.field_with_name(name)?.data_type();
        let values = keys.iter().map(|key| key[position].as_ref()).collect::<Option<Vec<_>>>();
        let array = values.and_then(|values| array(&values, data_type));
        let array =
            array.ok_or_else(|| error!(Corrupt, "a file's bound for the key `{name}` is not valid"))?;
        if data_type.is_temporal() { relabel(&array, data_type) } else { conform(&array, data_type) }
    };
    table.shape.key.iter().enumerate().map(column).collect()
}

/// The values as `data_type`, or as the integers that it stores.
fn array(values: &[&Datum], data_type: &DataType) -> Option<ArrayRef> {
    macro_rules! collect {
        ($array:ty, $($pattern:pat => $value:expr),+) => {{
            let values = values.iter().map(|datum| match datum { $($pattern => Some($value),)+ _ => None });
            <$array>::from(values.collect::<Option<Vec<_>>>()?)
        }};
    }
    Some(match data_type {
        DataType::Boolean => Arc::new(collect!(BooleanArray, Datum::Bool(value) => *value)),
        DataType::Utf8 => Arc::new(collect!(StringArray, Datum::String(text) => text.as_str())),
        DataType::Binary => Arc::new(collect!(BinaryArray, Datum::Bytes(bytes) => bytes.as_slice())),
        DataType::Decimal128(..) => Arc::new(
            collect!(Decimal128Array, Datum::Decimal { unscaled, .. } => *unscaled)
                .with_data_type(data_type.clone()),
        ),
        DataType::Int64 => Arc::new(collect!(Int64Array, Datum::Long(value) => *value)),
        DataType::Timestamp(unit, _) => Arc::new(collect!(
            Int64Array,
            Datum::Timestamp { millis, nanos } | Datum::LocalZonedTimestamp { millis, nanos } => ticks(*millis, *nanos, *unit)?
        )),
        _ => Arc::new(collect!(
            Int32Array,
            Datum::TinyInt(value) => i32::from(*value),
            Datum::SmallInt(value) => i32::from(*value),
            Datum::Int(value) | Datum::Date(value) | Datum::Time(value) => *value
        )),
    })
}

fn ticks(millis: i64, nanos: i32, unit: TimeUnit) -> Option<i64> {
    let nanos_per_tick = (1_000_000_000 / ticks_per_second(unit)).into();
    (i128::from(millis) * 1_000_000 + i128::from(nanos)).div_euclid(nanos_per_tick).try_into().ok()
}
