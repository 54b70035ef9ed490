//! The canonical Arrow form of each type that has more than one.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};

/// Paimon forgets a TIME's precision, and neither side holds more than milliseconds.
pub(crate) const TIME: DataType = DataType::Time32(TimeUnit::Millisecond);

pub(crate) fn time_unit(precision: u32) -> TimeUnit {
    match precision {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// What a timestamp is read on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clock {
    /// A date and a time of day, in no zone.
    Wall,
    /// An instant.
    Utc,
}

pub(crate) fn timestamp(unit: TimeUnit, clock: Clock) -> DataType {
    DataType::Timestamp(unit, (clock == Clock::Utc).then(|| "UTC".into()))
}

pub(crate) fn list(element: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", element, true)))
}

pub(crate) fn map(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
}

pub(crate) fn row<'a>(fields: impl IntoIterator<Item = (&'a str, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect())
}

/// The schema of `SELECT 1`.
pub(crate) fn one() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("1", DataType::Int32, false)]))
}

/// The type in which a lake file may give a string or binary column to the merge.
pub(crate) fn view_of(canonical: &DataType) -> Option<&'static DataType> {
    match canonical {
        DataType::Utf8 => Some(&DataType::Utf8View),
        DataType::Binary => Some(&DataType::BinaryView),
        _ => None,
    }
}
