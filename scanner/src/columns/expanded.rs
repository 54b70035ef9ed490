//! What a column takes once each row has its own copy of its value.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::DataType::*;

/// An upper bound. It is 0 for a column whose rows share no values, since that needs no copy.
pub(crate) fn expanded_bytes(column: &ArrayRef) -> usize {
    let rows = column.len();
    let views =
        |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum::<usize>() + size_of_val(views);
    match column.data_type() {
        Utf8View => views(column.as_string_view().views()),
        BinaryView => views(column.as_binary_view().views()),
        Dictionary(..) => rows.saturating_mul(widest(column.as_any_dictionary().values())),
        RunEndEncoded(..) => {
            rows.saturating_mul(widest(&make_array(column.to_data().child_data()[1].clone())))
        }
        Struct(_) => column.as_struct().columns().iter().map(expanded_bytes).fold(0, usize::saturating_add),
        FixedSizeList(..) => expanded_bytes(column.as_fixed_size_list().values()),
        List(_) => within(column.as_list::<i32>().values(), column.as_list::<i32>().value_offsets()),
        LargeList(_) => within(column.as_list::<i64>().values(), column.as_list::<i64>().value_offsets()),
        Map(..) => {
            let map = column.as_map();
            within(map.keys(), map.value_offsets()).saturating_add(within(map.values(), map.value_offsets()))
        }
        _ => 0,
    }
}

fn within<Offset: Copy + Into<i64>>(items: &ArrayRef, offsets: &[Offset]) -> usize {
    let [start, end] = [offsets[0], offsets[offsets.len() - 1]].map(|offset| offset.into() as usize);
    expanded_bytes(&items.slice(start, end - start))
}

fn widest(values: &ArrayRef) -> usize {
    let longest = match values.data_type() {
        Utf8 => values.as_string::<i32>().offsets().lengths().max(),
        Binary => values.as_binary::<i32>().offsets().lengths().max(),
        LargeUtf8 => values.as_string::<i64>().offsets().lengths().max(),
        LargeBinary => values.as_binary::<i64>().offsets().lengths().max(),
        other => other.primitive_width().or(Some(values.get_array_memory_size())),
    };
    longest.unwrap_or(0)
}
