//! Values in SQL's order, and sets of them.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::columns::fixed_values;
use crate::sql::Comparison;

/// A value of a column. Only values of one type may be compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    /// What a fixed-width type stores, or a float's [`rank`].
    Number(i128),
    Bytes(Vec<u8>),
}

/// Orders floats as SQL does: both zeros are equal, and NaN is above all else and equals itself.
pub(super) fn rank(float: f64) -> i128 {
    let magnitude = i128::from(float.abs().to_bits());
    match float {
        _ if float.is_nan() => i64::MAX.into(),
        _ if float < 0.0 => -magnitude,
        _ => magnitude,
    }
}

/// Evaluates `$body` with `$read` bound to a function from a row of `$array` to its [`Value::Number`].
macro_rules! with_numbers {
    ($array:expr, $read:ident => $body:expr) => {{
        macro_rules! of {
            ($native:ty, $convert:expr) => {{
                let $read = numbers::<$native>($array, $convert);
                $body
            }};
        }
        match ($array.data_type(), $array.data_type().primitive_width()) {
            (DataType::Boolean, _) => {
                let $read = |row| i128::from($array.as_boolean().value(row));
                $body
            }
            (DataType::Float32, _) => of!(f32, |float| rank(float.into())),
            (DataType::Float64, _) => of!(f64, rank),
            (_, Some(1)) => of!(i8, i128::from),
            (_, Some(2)) => of!(i16, i128::from),
            (_, Some(4)) => of!(i32, i128::from),
            (_, Some(8)) => of!(i64, i128::from),
            _ => of!(i128, i128::from),
        }
    }};
}

fn numbers<T: ArrowNativeType>(array: &ArrayRef, convert: impl Fn(T) -> i128) -> impl Fn(usize) -> i128 {
    let values = fixed_values::<T>(array);
    move |row| convert(values[row])
}

fn bytes<'a>(array: &'a ArrayRef) -> Option<impl Fn(usize) -> &'a [u8]> {
    let (offsets, data) = match array.data_type() {
        DataType::Utf8 => (array.as_string::<i32>().value_offsets(), array.as_string::<i32>().value_data()),
        DataType::Binary => (array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().value_data()),
        _ => return None,
    };
    Some(|row: usize| &data[offsets[row] as usize..offsets[row + 1] as usize])
}

/// The [`Value::Number`] of each row of a fixed-width array, times `factor`.
pub(super) fn scaled_numbers(array: &ArrayRef, factor: i128) -> Vec<i128> {
    with_numbers!(array, read => (0..array.len()).map(|row| read(row) * factor).collect())
}

impl Value {
    /// `array` has a canonical type that is not nested.
    pub(crate) fn at(array: &ArrayRef, row: usize) -> Option<Self> {
        array.is_valid(row).then(|| match bytes(array) {
            Some(read) => Self::Bytes(read(row).to_vec()),
            None => Self::Number(with_numbers!(array, read => read(row))),
        })
    }

    pub(super) fn successor(&self) -> Self {
        match self {
            Self::Number(number) => Self::Number(number + 1),
            Self::Bytes(bytes) => Self::Bytes([bytes, &[0][..]].concat()),
        }
    }
}

/// Where a literal lies among a type's values. The two are equal if it is none of them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) first_at_least: Value,
    pub(super) first_above: Value,
}

impl Place {
    pub(super) fn of(value: Value) -> Self {
        Self { first_above: value.successor(), first_at_least: value }
    }

    /// A number that is `floor`, or else lies between it and the next.
    pub(super) fn near(floor: i128, is_exact: bool) -> Self {
        let first_at_least = Value::Number(floor + i128::from(!is_exact));
        Self { first_at_least, first_above: Value::Number(floor + 1) }
    }
}

/// Intervals of a type's values. Every comparison with literals is one, whatever their own type.
pub(super) struct ValueSet {
    holds_lowest: bool,
    /// Ascending. At each, membership flips.
    cuts: Vec<Value>,
}

impl ValueSet {
    pub(super) fn comparing(comparison: Comparison, place: Place) -> Self {
        let (holds_lowest, cuts) = match comparison {
            Comparison::Equal => return Self::of(vec![place]),
            Comparison::NotEqual => (true, Self::of(vec![place]).cuts),
            Comparison::Less => (true, vec![place.first_at_least]),
            Comparison::AtMost => (true, vec![place.first_above]),
            Comparison::Greater => (false, vec![place.first_above]),
            Comparison::AtLeast => (false, vec![place.first_at_least]),
        };
        Self { holds_lowest, cuts }
    }

    pub(super) fn of(mut places: Vec<Place>) -> Self {
        places.retain(|place| place.first_at_least != place.first_above);
        places.sort_unstable();
        places.dedup();
        let cuts = places.into_iter().flat_map(|place| [place.first_at_least, place.first_above]);
        Self { holds_lowest: false, cuts: cuts.collect() }
    }

    pub(super) fn starting_with(prefix: &str) -> Self {
        // No UTF-8 holds the byte 0xff.
        let cuts = [prefix.as_bytes().to_vec(), [prefix.as_bytes(), &[0xff]].concat()];
        Self { holds_lowest: false, cuts: cuts.map(Value::Bytes).into() }
    }

    fn holds_after(&self, cuts_passed: usize) -> bool {
        self.holds_lowest ^ (cuts_passed % 2 == 1)
    }

    /// Whether some value from `min` to `max` may be a member, or may be none if `is_member` is false.
    pub(super) fn may_hold(&self, min: &Value, max: &Value, is_member: bool) -> bool {
        let [low, high] = [min, max].map(|value| self.cuts.partition_point(|cut| cut <= value));
        low != high || self.holds_after(low) == is_member
    }

    /// The members, if each interval is one value.
    pub(super) fn members(&self) -> Option<Vec<&Value>> {
        let (intervals, open_ended) = self.cuts.as_chunks();
        let members = intervals.iter().map(|[first, next]| (*next == first.successor()).then_some(first));
        members.collect::<Option<_>>().filter(|_| !self.holds_lowest && open_ended.is_empty())
    }

    pub(super) fn contains_each(&self, array: &ArrayRef) -> BooleanArray {
        let rows = array.len();
        let members = if let Some(read) = bytes(array) {
            let cuts = self.cuts.iter().map(|cut| if let Value::Bytes(cut) = cut { &cut[..] } else { &[] });
            self.test(&Vec::from_iter(cuts), rows, read)
        } else {
            let cuts = self.cuts.iter().map(|cut| if let Value::Number(cut) = cut { *cut } else { 0 });
            with_numbers!(array, read => self.test(&Vec::from_iter(cuts), rows, read))
        };
        BooleanArray::new(members, array.nulls().cloned())
    }

    fn test<T: Ord>(&self, cuts: &[T], rows: usize, read: impl Fn(usize) -> T) -> BooleanBuffer {
        BooleanBuffer::collect_bool(rows, |row| {
            let value = read(row);
            self.holds_after(match cuts {
                [cut] => usize::from(*cut <= value),
                [low, high] => usize::from(*low <= value) + usize::from(*high <= value),
                _ => cuts.partition_point(|cut| *cut <= value),
            })
        })
    }
}
