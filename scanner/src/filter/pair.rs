//! Compares two columns, whose types may differ.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Decimal128Array};
use arrow::compute::cast;
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;

use super::literal::nanos_per_tick;
use super::values::scaled_numbers;
use crate::error::Result;
use crate::sql::Comparison;

/// The form in which Arrow's comparison gives SQL's answer.
pub(super) enum Common {
    Cast(DataType),
    FloatRank,
    Nanoseconds,
}

impl Common {
    pub(super) fn of(left: &DataType, right: &DataType) -> Option<Self> {
        use DataType::{Binary, Date32, Decimal128, Decimal256, Timestamp, Utf8};
        let scale = |data_type: &DataType| if let Decimal128(_, scale) = data_type { *scale } else { 0 };
        let are_numbers = left.is_numeric() && right.is_numeric();
        Some(match (left, right) {
            _ if are_numbers && (left.is_floating() || right.is_floating()) => Self::FloatRank,
            _ if left == right && !left.is_nested() => Self::Cast(left.clone()),
            _ if left.is_integer() && right.is_integer() => Self::Cast(DataType::Int64),
            _ if are_numbers => Self::Cast(Decimal256(76, scale(left).max(scale(right)))),
            (Utf8 | Binary, Utf8 | Binary) => Self::Cast(Binary),
            (Date32 | Timestamp(_, None), Date32 | Timestamp(_, None))
            | (Timestamp(_, Some(_)), Timestamp(_, Some(_))) => Self::Nanoseconds,
            _ => return None,
        })
    }

    fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let numbers = match self {
            Self::Cast(data_type) => return Ok(cast(array, data_type)?),
            Self::FloatRank => scaled_numbers(&cast(array, &DataType::Float64)?, 1),
            Self::Nanoseconds => scaled_numbers(array, nanos_per_tick(array.data_type()).unwrap_or(1)),
        };
        Ok(Arc::new(Decimal128Array::new(numbers.into(), array.nulls().cloned())))
    }

    pub(super) fn compare(&self, left: &ArrayRef, how: Comparison, right: &ArrayRef) -> Result<BooleanArray> {
        let kernel = match how {
            Comparison::Equal => cmp::eq,
            Comparison::NotEqual => cmp::neq,
            Comparison::Less => cmp::lt,
            Comparison::AtMost => cmp::lt_eq,
            Comparison::Greater => cmp::gt,
            Comparison::AtLeast => cmp::gt_eq,
        };
        Ok(kernel(&self.convert(left)?, &self.convert(right)?)?)
    }
}
