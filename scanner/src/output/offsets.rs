//! Doris ignores or refuses an array offset. In Rust's Arrow only booleans keep one when sliced.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;

/// `array` with an offset of 0 at every depth.
pub(super) fn without_offsets(array: &ArrayRef) -> ArrayRef {
    let nulls = || array.nulls().cloned();
    match array.data_type() {
        DataType::Boolean if array.offset() > 0 => {
            let bits = BooleanBuffer::new(array.as_boolean().values().sliced(), 0, array.len());
            Arc::new(BooleanArray::new(bits, nulls()))
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            Arc::new(children_without_offsets(array.as_struct()))
        }
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::new(
                element.clone(),
                list.offsets().clone(),
                without_offsets(list.values()),
                nulls(),
            ))
        }
        DataType::Map(entry, is_sorted) => {
            let (offsets, entries) =
                (array.as_map().offsets().clone(), children_without_offsets(array.as_map().entries()));
            Arc::new(MapArray::new(entry.clone(), offsets, entries, nulls(), *is_sorted))
        }
        _ => array.clone(),
    }
}

fn children_without_offsets(array: &StructArray) -> StructArray {
    StructArray::new(
        array.fields().clone(),
        array.columns().iter().map(without_offsets).collect(),
        array.nulls().cloned(),
    )
}
