//! What a literal means beside a value of some type.

use arrow::compute::kernels::cast_utils::{string_to_datetime, string_to_time_nanoseconds};
use arrow::datatypes::{DataType, TimeUnit};
use chrono::{FixedOffset, NaiveDate, Utc};

use super::values::{Place, Value, rank};
use crate::columns::{ticks_per_second, types};
use crate::sql::Literal;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Above every decimal, and with room for a successor.
const HUGE: i128 = i128::MAX - 1;

/// `None` unless the type is a date, a time or a timestamp.
pub(super) fn nanos_per_tick(data_type: &DataType) -> Option<i128> {
    match data_type {
        DataType::Date32 => Some(86_400 * NANOS_PER_SECOND),
        DataType::Time32(unit) | DataType::Timestamp(unit, _) => {
            Some(NANOS_PER_SECOND / i128::from(ticks_per_second(*unit)))
        }
        _ => None,
    }
}

/// `None` if the two cannot be compared.
pub(super) fn place(literal: &Literal, data_type: &DataType) -> Option<Place> {
    use DataType::{Binary, Boolean, Date32, Decimal128, Float32, Float64, Time32, Timestamp, Utf8};
    let in_ticks = |nanos: i128| {
        nanos_per_tick(data_type).map(|tick| Place::near(nanos.div_euclid(tick), nanos % tick == 0))
    };
    match (literal, data_type) {
        (Literal::Boolean(truth), Boolean) => Some(Place::near((*truth).into(), true)),
        (Literal::Number(text), _) if data_type.is_signed_integer() => {
            Number::parse(text).map(|n| n.place(0))
        }
        (Literal::Number(text), Decimal128(_, scale)) => {
            Number::parse(text).map(|n| n.place((*scale).into()))
        }
        (Literal::Number(text), Float32 | Float64) => {
            // `f = 0.1` is meant to find the FLOAT that prints as 0.1.
            let narrow = text.parse::<f32>().ok().filter(|float| *data_type == Float32 && float.is_normal());
            let float = narrow.map(f64::from).or(text.parse().ok())?;
            Some(Place::near(
                rank(float.clamp(f64::MIN, f64::MAX)) - i128::from(float == f64::NEG_INFINITY),
                float.is_finite(),
            ))
        }
        (Literal::Text(text), Float32 | Float64) if !text.contains(|c: char| c.is_ascii_digit()) => {
            text.parse().ok().map(|nan_or_infinity| Place::near(rank(nan_or_infinity), true))
        }
        (Literal::Text(text), Utf8 | Binary) => Some(Place::of(Value::Bytes(text.clone().into_bytes()))),
        (Literal::Bytes(bytes), Binary) => Some(Place::of(Value::Bytes(bytes.clone()))),
        (Literal::Time(text) | Literal::Text(text), Time32(_)) => {
            in_ticks(string_to_time_nanoseconds(text.trim()).ok()?.into())
        }
        (Literal::Date(text), Date32 | Timestamp(..)) => in_ticks(
            i128::from(text.trim().parse::<NaiveDate>().ok()?.to_epoch_days()) * nanos_per_tick(&Date32)?,
        ),
        (Literal::Timestamp(text) | Literal::Text(text), Date32 | Timestamp(..)) => {
            let (nanos, has_offset) = moment(text)?;
            in_ticks(nanos).filter(|_| !has_offset || matches!(data_type, Timestamp(_, Some(_))))
        }
        _ => None,
    }
}

/// A type that holds the literal exactly, for comparing it with another.
pub(super) fn own_type(literal: &Literal) -> Option<DataType> {
    Some(match literal {
        Literal::Null | Literal::Boolean(_) => DataType::Boolean,
        Literal::Number(text) => match Number::parse(text)? {
            number if number.digits.len() <= 38 => DataType::Decimal128(38, number.scale.try_into().ok()?),
            _ => DataType::Float64,
        },
        Literal::Text(_) => DataType::Utf8,
        Literal::Bytes(_) => DataType::Binary,
        Literal::Time(_) => DataType::Time32(TimeUnit::Nanosecond),
        Literal::Date(_) | Literal::Timestamp(_) => types::timestamp(TimeUnit::Nanosecond, types::Clock::Utc),
    })
}

/// Whether Doris would write the literal so for a column of this type. If not, it has stripped a cast
/// from the column, and means something other than what it sent.
pub(super) fn is_of_type(literal: &Literal, data_type: &DataType) -> bool {
    let scale = |text: &str| Number::parse(text).map_or(0, |number| number.scale);
    match (literal, data_type) {
        (Literal::Number(text), DataType::Decimal128(_, own)) => scale(text) >= (*own).into(),
        // Any number may as well have been meant for a cast of the column to DECIMAL or DOUBLE.
        (_, DataType::Float32 | DataType::Float64) => false,
        (Literal::Number(text), _) => text.parse::<i64>().is_ok(),
        (Literal::Text(_), _) => matches!(data_type, DataType::Utf8 | DataType::Binary),
        (Literal::Date(_), _) => *data_type == DataType::Date32,
        (Literal::Timestamp(_), _) => matches!(data_type, DataType::Timestamp(_, None)),
        _ => true,
    }
}

/// Nanoseconds since 1970, in UTC unless the text has an offset, and whether it has.
fn moment(text: &str) -> Option<(i128, bool)> {
    let mut text = text.trim().to_owned();
    if text.len() == "2024-01-31 12:30".len() {
        text.push_str(":00");
    }
    let in_utc = string_to_datetime(&Utc, &text).ok()?;
    let elsewhere = string_to_datetime(&FixedOffset::east_opt(3600)?, &text).ok()?;
    let nanos =
        i128::from(in_utc.timestamp()) * NANOS_PER_SECOND + i128::from(in_utc.timestamp_subsec_nanos());
    Some((nanos, in_utc == elsewhere))
}

/// `digits` divided by ten to the power of `scale`, with no rounding however many there are.
struct Number {
    is_negative: bool,
    /// Without leading zeros.
    digits: String,
    scale: i64,
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole.trim_start_matches('-'), fraction].concat().trim_start_matches('0').to_owned();
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
        let is_number = digits.bytes().all(|digit| digit.is_ascii_digit());
        is_number.then_some(Self { is_negative: text.starts_with('-'), digits, scale })
    }

    /// Among the integers that stand for decimals of `scale`.
    fn place(&self, scale: i64) -> Place {
        let whole_digits = self.digits.len() as i64 + scale - self.scale;
        let (whole, fraction) =
            self.digits.split_at(whole_digits.clamp(0, self.digits.len() as i64) as usize);
        let zeros = "0".repeat((scale - self.scale).clamp(0, 40) as usize);
        let magnitude = format!("0{whole}{zeros}").parse().unwrap_or(HUGE).min(HUGE);
        let is_exact = fraction.bytes().all(|digit| digit == b'0');
        Place::near(if self.is_negative { -magnitude - i128::from(!is_exact) } else { magnitude }, is_exact)
    }
}
