//! Matches a Fluss partition with its lake partition by value. The two spell values differently.

use arrow::datatypes::DataType;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use crate::error::{Result, error};
use crate::source::fluss::{FlussTable, Partition};
use crate::source::lake::PartitionValue;

pub(super) fn typed_values(table: &FlussTable, partition: &Partition) -> Result<Vec<Option<PartitionValue>>> {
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
fn parse(text: &str, data_type: &DataType) -> Option<PartitionValue> {
    Some(match data_type {
        DataType::Utf8 => PartitionValue::Bytes(text.into()),
        DataType::Binary => PartitionValue::Bytes(hex::decode(text).ok()?),
        DataType::Boolean => PartitionValue::Number(text.parse::<bool>().ok()?.into()),
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            PartitionValue::Number(text.parse().ok()?)
        }
        DataType::Date32 => PartitionValue::Number(text.parse::<NaiveDate>().ok()?.to_epoch_days().into()),
        DataType::Time32(_) => {
            let time = NaiveTime::parse_from_str(text, "%H-%M-%S_%3f").ok()?;
            PartitionValue::TimeMillis(
                (time.num_seconds_from_midnight() * 1000 + time.nanosecond() / 1_000_000) as i32,
            )
        }
        DataType::Timestamp(..) => {
            let dotted = text.trim_end_matches('_').replace('_', ".");
            let time = NaiveDateTime::parse_from_str(&dotted, "%Y-%m-%d-%H-%M-%S%.f").ok()?.and_utc();
            PartitionValue::TimestampNanos(
                i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.nanosecond()),
            )
        }
        _ => return None,
    })
}
