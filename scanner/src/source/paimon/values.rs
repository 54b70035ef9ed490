//! The values in Paimon's manifests, as ours.

use paimon::spec::{BinaryRow, Datum};

use super::table::PaimonTable;
use crate::error::{Result, bail};
use crate::source::lake::PartitionValue;

/// The values of a row that holds the columns `names`.
pub(super) fn row_values(
    table: &PaimonTable,
    row: &BinaryRow,
    names: &[String],
) -> Result<Vec<Option<Datum>>> {
    if row.arity() as usize != names.len() {
        bail!(Corrupt, "the split has {} values for the columns {}", row.arity(), names.join(", "));
    }
    let value = |(position, name): (usize, &String)| {
        Ok(row.get_datum(position, table.paimon_field(name)?.data_type())?)
    };
    names.iter().enumerate().map(value).collect()
}

/// `None` for a type that Fluss does not have.
pub(super) fn partition_value(datum: &Datum) -> Option<PartitionValue> {
    Some(match *datum {
        Datum::String(ref text) => PartitionValue::Bytes(text.clone().into_bytes()),
        Datum::Bytes(ref bytes) => PartitionValue::Bytes(bytes.clone()),
        Datum::Bool(value) => PartitionValue::Number(value.into()),
        Datum::TinyInt(value) => PartitionValue::Number(value.into()),
        Datum::SmallInt(value) => PartitionValue::Number(value.into()),
        Datum::Int(value) | Datum::Date(value) => PartitionValue::Number(value.into()),
        Datum::Long(value) => PartitionValue::Number(value.into()),
        Datum::Decimal { unscaled, .. } => PartitionValue::Number(unscaled),
        Datum::Float(value) => PartitionValue::FloatBits(f64::from(value).to_bits()),
        Datum::Double(value) => PartitionValue::FloatBits(value.to_bits()),
        Datum::Time(millis) => PartitionValue::TimeMillis(millis),
        Datum::Timestamp { millis, nanos } | Datum::LocalZonedTimestamp { millis, nanos } => {
            PartitionValue::TimestampNanos(i128::from(millis) * 1_000_000 + i128::from(nanos))
        }
        _ => return None,
    })
}
