//! From what ORC stores to what Paimon was given.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray};
use arrow::datatypes::{DataType, Decimal128Type, FieldRef, Int64Type};
use orc_rust::schema::DataType as OrcType;

use super::times::Clock;
use crate::columns::{conform, relabel, ticks_per_second};
use crate::error::{Result, bail, error};

/// Timestamps are decoded as 128 bits of nanoseconds, in which none overflows.
pub(super) fn decoded_type(stored: &DataType) -> DataType {
    let child =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(decoded_type(field.data_type())));
    match stored {
        DataType::Timestamp(..) => DataType::Decimal128(38, 9),
        DataType::List(element) => DataType::List(child(element)),
        DataType::Map(entry, is_sorted) => DataType::Map(child(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        other => other.clone(),
    }
}

/// `decoded` in the canonical type `wanted`.
pub(super) fn restore(
    decoded: &ArrayRef,
    stored: &OrcType,
    wanted: &DataType,
    clock: &Clock,
) -> Result<ArrayRef> {
    let nulls = decoded.nulls().cloned();
    Ok(match (stored, wanted) {
        // ORC fills a CHAR with spaces up to its length, and Fluss does not.
        (OrcType::Char { .. }, _) => {
            let padded = decoded.as_string::<i32>().iter();
            Arc::new(StringArray::from_iter(padded.map(|text| Some(text?.trim_end_matches(' ')))))
        }
        // ORC has no type for a time of day, so Paimon stores its milliseconds as an integer.
        (OrcType::Int { .. }, DataType::Time32(_)) => relabel(decoded, wanted)?,
        (OrcType::Timestamp { .. }, _) => timestamps(decoded, wanted, |nanos| clock.check_wall_clock(nanos))?,
        (OrcType::TimestampWithLocalTimezone { .. }, _) => {
            timestamps(decoded, wanted, |nanos| clock.check_instant(nanos))?
        }
        (OrcType::List { child, .. }, DataType::List(element)) => {
            let lists = decoded.as_list::<i32>();
            let items = restore(lists.values(), child, element.data_type(), clock)?;
            Arc::new(ListArray::try_new(element.clone(), lists.offsets().clone(), items, nulls)?)
        }
        (OrcType::Map { key, value, .. }, DataType::Map(entry, _)) => {
            let maps = decoded.as_map();
            let entries = rows(maps.entries(), &[key, value], entry.data_type(), clock)?;
            Arc::new(MapArray::try_new(entry.clone(), maps.offsets().clone(), entries, nulls, false)?)
        }
        (OrcType::Struct { children, .. }, _) => {
            let stored: Vec<_> = children.iter().map(|child| child.data_type()).collect();
            Arc::new(rows(decoded.as_struct(), &stored, wanted, clock)?)
        }
        _ => conform(decoded, wanted)?,
    })
}

fn rows(decoded: &StructArray, stored: &[&OrcType], wanted: &DataType, clock: &Clock) -> Result<StructArray> {
    let DataType::Struct(fields) = wanted else { bail!(Corrupt, "it is not stored as {wanted}") };
    let children = decoded.columns().iter().zip(stored).zip(fields);
    let children = children.map(|((child, stored), field)| restore(child, stored, field.data_type(), clock));
    Ok(StructArray::try_new(fields.clone(), children.collect::<Result<_>>()?, decoded.nulls().cloned())?)
}

fn timestamps(decoded: &ArrayRef, wanted: &DataType, check: impl Fn(i128) -> Result<()>) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, _) = wanted else { bail!(Corrupt, "it is not stored as {wanted}") };
    let nanos_per_tick = i128::from(1_000_000_000 / ticks_per_second(*unit));
    let ticks = decoded.as_primitive::<Decimal128Type>().try_unary::<_, Int64Type, _>(|nanos| {
        check(nanos)?;
        i64::try_from(nanos.div_euclid(nanos_per_tick))
            .map_err(|_| error!(Unsupported, "it has a timestamp outside the years that {wanted} can hold"))
    })?;
    relabel(&ticks, wanted)
}
