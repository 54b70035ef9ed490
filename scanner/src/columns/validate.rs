//! Checks an array that came from outside, before anything reads it.

use arrow::array::{ArrayData, ArrayDataBuilder};
use arrow::datatypes::DataType;

use crate::error::Result;

/// As Arrow's `validate_full`, which checks strings one by one even if all are ASCII.
pub(crate) fn validate(data: &ArrayData) -> Result<()> {
    data.child_data().iter().try_for_each(validate)?;
    validate_own_buffers(data)
}

/// Its children are valid already, as every `ArrayData` outside this function is.
pub(crate) fn build_checked(builder: ArrayDataBuilder) -> Result<ArrayData> {
    // SAFETY: nothing reads it but the validation, and it is given out only if that passes.
    let data = unsafe { builder.align_buffers(true).build_unchecked() };
    validate_own_buffers(&data)?;
    Ok(data)
}

fn validate_own_buffers(data: &ArrayData) -> Result<()> {
    data.validate()?;
    data.validate_nulls()?;
    if !has_plain_values(data) {
        data.validate_values()?;
    }
    Ok(())
}

/// `validate` has checked the buffers' lengths and the first and last offset.
fn has_plain_values(data: &ArrayData) -> bool {
    if data.is_empty() || !matches!(data.data_type(), DataType::Utf8 | DataType::Binary) {
        return false;
    }
    let offsets = &data.buffer::<i32>(0)[..=data.len()];
    let ascends = offsets.iter().zip(&offsets[1..]).fold(true, |ascends, (a, b)| ascends & (a <= b));
    let bytes = || &data.buffers()[1][offsets[0] as usize..offsets[data.len()] as usize];
    ascends && (data.data_type() == &DataType::Binary || bytes().is_ascii())
}

#[cfg(test)]
mod tests {
    use arrow::buffer::Buffer;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_arrow(
            offsets in prop::collection::vec(-1..8i32, 2..5),
            bytes in prop::collection::vec(prop::sample::select(vec![b'a', b'b', b'c', 0xc3, 0xa9]), 6),
            data_type in prop::sample::select(vec![DataType::Utf8, DataType::Binary]),
        ) {
            let builder = ArrayData::builder(data_type).len(offsets.len() - 1);
            // SAFETY: the array is only validated.
            let data = unsafe { builder.buffers(vec![Buffer::from_vec(offsets), Buffer::from_vec(bytes)]).build_unchecked() };
            prop_assert_eq!(validate(&data).is_ok(), data.validate_full().is_ok());
        }
    }
}
