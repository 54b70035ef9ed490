//! Converts between types that are not nested. Arrow's `cast` also truncates, rounds and relabels;
//! only the conversions that keep a value's meaning are let through.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;

use crate::error::{Error, Result, bail, error};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    /// With booleans, as 0 and 1.
    Integer,
    Float,
    Decimal,
    Text,
    Bytes,
    Date,
    Time,
    WallClock,
    Instant,
    Other,
}

fn family(data_type: &DataType) -> Family {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View => Family::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Family::Bytes,
        Date32 | Date64 => Family::Date,
        Time32(_) | Time64(_) => Family::Time,
        Timestamp(_, Some(zone)) if !zone.is_empty() => Family::Instant,
        Timestamp(..) => Family::WallClock,
        Boolean => Family::Integer,
        _ if data_type.is_integer() => Family::Integer,
        _ if data_type.is_floating() => Family::Float,
        _ if data_type.is_numeric() => Family::Decimal,
        _ => Family::Other,
    }
}

pub(super) fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    use Family::*;
    let source = array.data_type();
    match (family(source), family(target), source, target) {
        (from, to, DataType::Timestamp(unit, _), DataType::Timestamp(wanted, _)) if from == to => {
            retime(array, *unit, *wanted, target)
        }
        (
            Text,
            Decimal,
            _,
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale),
        ) => {
            // Parsing rounds, so it gets all the digits that there is room for.
            let fine = (DECIMAL256_MAX_PRECISION.saturating_sub(*precision) as i8).saturating_add(*scale);
            exact(&strict_cast(array, &DataType::Decimal256(DECIMAL256_MAX_PRECISION, fine))?, target)
        }
        (Float | Decimal, Float, ..) => {
            let converted = strict_cast(array, target)?;
            check_floats(array, &converted, target, |before, after| before.is_finite() == after.is_finite())?;
            Ok(converted)
        }
        (Integer | Float | Decimal, Integer | Float | Decimal, ..)
        | (Date | WallClock, Date | WallClock, ..)
        | (Time, Time, ..) => exact(array, target),
        (Text | Bytes, Text | Bytes, ..)
        | (Text, Integer | Float | Date | Time | WallClock | Instant, ..)
        | (Integer | Float | Decimal | Date | Time | WallClock | Instant, Text, ..)
        | (Other, Text, DataType::Duration(_) | DataType::Interval(_), _) => strict_cast(array, target),
        _ => bail!(InvalidInput, "its type is {source}, which cannot be read as {target}"),
    }
}

/// A cast in which a value that is out of range is an error, not a null.
pub(super) fn strict_cast(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() }).map_err(
        |cause| match cause {
            ArrowError::OffsetOverflowError(_) => cause.into(),
            _ => error!(InvalidInput, "a value does not fit {target}: {cause}"),
        },
    )
}

/// A cast that must be undone by the cast back.
fn exact(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let converted = strict_cast(array, target)?;
    let back = strict_cast(&converted, array.data_type())?;
    if array.data_type().is_floating() {
        // Arrow's comparison tells -0 from 0.
        check_floats(array, &back, target, |before, after| before == after)?;
    } else if let Some(row) = distinct(array, &back)?.values().set_indices().next() {
        return Err(misfit(array, row, target));
    }
    Ok(converted)
}

fn check_floats(
    before: &ArrayRef,
    after: &ArrayRef,
    target: &DataType,
    fits: fn(f64, f64) -> bool,
) -> Result<()> {
    let wide = [strict_cast(before, &DataType::Float64)?, strict_cast(after, &DataType::Float64)?];
    let mut pairs = wide[0].as_primitive::<Float64Type>().iter().zip(wide[1].as_primitive::<Float64Type>());
    match pairs.position(|pair| matches!(pair, (Some(before), Some(after)) if !fits(before, after))) {
        Some(row) => Err(misfit(before, row, target)),
        None => Ok(()),
    }
}

fn misfit(array: &ArrayRef, row: usize, target: &DataType) -> Error {
    error!(
        InvalidInput,
        "the value {} does not fit {target}",
        array_value_to_string(array, row).unwrap_or_default()
    )
}

/// A finer unit is cut towards the past, so that the digits that stay are the value's own.
fn retime(array: &ArrayRef, unit: TimeUnit, wanted: TimeUnit, target: &DataType) -> Result<ArrayRef> {
    let (from, to) = (ticks_per_second(unit), ticks_per_second(wanted));
    if from == to {
        return relabel(array, target);
    }
    let ticks = relabel(array, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    let scaled = if from > to {
        ticks.unary::<_, Int64Type>(|value| value.div_euclid(from / to))
    } else {
        let overflow = || error!(InvalidInput, "a value does not fit {target}");
        ticks.try_unary(|value| value.checked_mul(to / from).ok_or_else(overflow))?
    };
    relabel(&scaled, target)
}

pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The same buffers under another type of the same layout.
pub(crate) fn relabel(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(data_type.clone()).build()?))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::StringArray;
    use arrow::datatypes::DataType::*;
    use arrow::datatypes::TimeUnit::*;

    use super::*;

    fn converted(text: &str, source: DataType, target: DataType) -> Option<String> {
        let array =
            strict_cast(&(Arc::new(StringArray::from(vec![Some(text), None])) as ArrayRef), &source).unwrap();
        let converted = convert(&array, &target).ok()?;
        assert_eq!((converted.data_type(), converted.is_null(1)), (&target, true));
        array_value_to_string(&converted, 0).ok()
    }

    #[test]
    fn values_that_fit_are_converted() {
        for (text, source, target, expected) in [
            ("127", Int64, Int8, "127"),
            ("-0.0", Float64, Int32, "0"),
            ("0.1", Float64, Float32, "0.1"),
            ("NaN", Float64, Float32, "NaN"),
            ("20.5", Float64, Decimal128(9, 2), "20.50"),
            ("1.50", Decimal128(9, 2), Decimal128(4, 1), "1.5"),
            ("12.3400", Utf8, Decimal128(9, 2), "12.34"),
            ("1", Int64, Boolean, "true"),
            ("18446744073709551615", UInt64, Decimal128(20, 0), "18446744073709551615"),
            ("2024-01-31", Utf8, Date32, "2024-01-31"),
            ("2024-01-31", Date64, Timestamp(Millisecond, None), "2024-01-31T00:00:00"),
            ("01:02:03", Time64(Microsecond), Utf8, "01:02:03"),
            (
                "1969-12-31 23:59:59.123456789",
                Timestamp(Nanosecond, None),
                Timestamp(Microsecond, None),
                "1969-12-31T23:59:59.123456",
            ),
        ] {
            assert_eq!(converted(text, source, target).as_deref(), Some(expected));
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        let instant = Timestamp(Second, Some("+00:00".into()));
        for (text, source, target) in [
            ("128", Int64, Int8),
            ("1.5", Float64, Int64),
            ("NaN", Float64, Int64),
            ("1e300", Float64, Float32),
            ("9007199254740993", Int64, Float64),
            ("2", Int64, Boolean),
            ("1.55", Decimal128(9, 2), Decimal128(9, 1)),
            ("1000", Decimal128(9, 2), Decimal128(4, 2)),
            ("12.345", Utf8, Decimal128(9, 2)),
            ("twelve", Utf8, Int32),
            ("5", Int64, Timestamp(Second, None)),
            ("5", Int32, Date32),
            ("5", Int64, Binary),
            ("2024-01-31 00:00:01", Timestamp(Second, None), Date32),
            ("9999-01-01 00:00:00", Timestamp(Second, None), Timestamp(Nanosecond, None)),
            ("2024-01-31 00:00:00", instant, Timestamp(Second, None)),
        ] {
            assert_eq!(converted(text, source.clone(), target.clone()), None, "{text}: {source} as {target}");
        }
    }
}
