//! Matches a Fluss partition with its lake partition by value. The two spell values differently.

use arrow::datatypes::DataType;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use crate::error::{Result, error};
use crate::source::fluss::{Partition, Table};
use crate::source::lake::Datum;

/// Equal for two partitions exactly if their values are.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PartitionKey(String);

impl PartitionKey {
    pub(super) fn new(values: &[Option<Datum>]) -> Self {
        // A datum cannot be hashed, but its debug form spells out its type and exact value.
        Self(format!("{values:?}"))
    }
}

pub(super) fn typed_values(table: &Table, partition: &Partition) -> Result<Vec<Option<Datum>>> {
    let value = |(name, text): (&String, &String)| {
        let data_type = table.schema.field_with_name(name)?.data_type();
        parse(text, data_type).map(Some).ok_or_else(|| {
            error!(
                Unsupported,
                "the partition value `{text}` of column `{name}` cannot be read as {data_type}"
            )
        })
    };
    table.partition_keys.iter().zip(&partition.values).map(value).collect()
}

/// A value as Fluss spells it in a partition name.
fn parse(text: &str, data_type: &DataType) -> Option<Datum> {
    Some(match data_type {
        DataType::Utf8 => Datum::String(text.to_owned()),
        DataType::Binary => Datum::Bytes(hex::decode(text).ok()?),
        DataType::Boolean => Datum::Bool(text.parse().ok()?),
        DataType::Int8 => Datum::TinyInt(text.parse().ok()?),
        DataType::Int16 => Datum::SmallInt(text.parse().ok()?),
        DataType::Int32 => Datum::Int(text.parse().ok()?),
        DataType::Int64 => Datum::Long(text.parse().ok()?),
        DataType::Date32 => Datum::Date(text.parse::<NaiveDate>().ok()?.to_epoch_days()),
        DataType::Time32(_) => {
            let time = NaiveTime::parse_from_str(text, "%H-%M-%S_%3f").ok()?;
            Datum::Time((time.num_seconds_from_midnight() * 1000 + time.nanosecond() / 1_000_000) as i32)
        }
        DataType::Timestamp(_, zone) => {
            let dotted = text.trim_end_matches('_').replace('_', ".");
            let time = NaiveDateTime::parse_from_str(&dotted, "%Y-%m-%d-%H-%M-%S%.f").ok()?.and_utc();
            let (millis, nanos) = (time.timestamp_millis(), (time.nanosecond() % 1_000_000) as i32);
            if zone.is_some() {
                Datum::LocalZonedTimestamp { millis, nanos }
            } else {
                Datum::Timestamp { millis, nanos }
            }
        }
        _ => return None,
    })
}
