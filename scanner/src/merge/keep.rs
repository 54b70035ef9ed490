//! Cuts a batch down to its live rows.
//!
//! Updates scatter, so live rows come in stretches of a few. Arrow's `filter` copies stretch by
//! stretch and mispredicts a branch for each, in every column; here the work per row is uniform.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, GenericByteArray, RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{filter_record_batch, take};
use arrow::datatypes::{ByteArrayType, DataType};

use crate::columns::batch;
use crate::error::Result;

/// With fewer than one dead row in this many, stretches are long enough for Arrow's `filter`.
const LONG_STRETCH: usize = 32;
/// Values up to this long are copied as one fixed-size block.
const BLOCK: usize = 32;

pub(super) fn keep(rows: &RecordBatch, live: &[bool]) -> Result<RecordBatch> {
    let count = count_live(live);
    if count == live.len() {
        return Ok(rows.clone());
    }
    if rows.num_columns() == 0 {
        return batch(rows.schema(), Vec::new(), count);
    }
    if (live.len() - count) * LONG_STRETCH < live.len() {
        let mask = BooleanBuffer::collect_bool(live.len(), |row| live[row]);
        return Ok(filter_record_batch(rows, &BooleanArray::new(mask, None))?);
    }
    let indices = live_indices(live, count);
    let column = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8 => Ok(keep_bytes(column.as_string::<i32>(), indices.values())),
        DataType::Binary => Ok(keep_bytes(column.as_binary::<i32>(), indices.values())),
        _ => take(column, &indices, None),
    };
    batch(rows.schema(), rows.columns().iter().map(column).collect::<Result<_, _>>()?, count)
}

pub(super) fn count_live(live: &[bool]) -> usize {
    // Summed in bytes, which vectorises far better than counting in words.
    let chunk_count = |chunk: &[bool]| chunk.iter().map(|&is_live| u8::from(is_live)).sum::<u8>();
    live.chunks(128).map(|chunk| usize::from(chunk_count(chunk))).sum()
}

fn live_indices(live: &[bool], count: usize) -> UInt32Array {
    let mut indices = vec![0; count + 1];
    let mut next = 0;
    for (row, &is_live) in live.iter().enumerate() {
        indices[next] = row as u32;
        next += usize::from(is_live);
    }
    indices.truncate(count);
    indices.into()
}

/// `indices` must ascend strictly, so that the result is no longer than the input.
fn keep_bytes<T: ByteArrayType<Offset = i32>>(array: &GenericByteArray<T>, indices: &[u32]) -> ArrayRef {
    let (offsets, source) = (array.value_offsets(), array.value_data());
    let mut bytes = vec![0; (offsets[array.len()] - offsets[0]) as usize + BLOCK];
    let mut ends = Vec::with_capacity(indices.len() + 1);
    let mut end = 0;
    ends.push(0);
    ends.extend(indices.iter().map(|&row| {
        let start = offsets[row as usize] as usize;
        let length = offsets[row as usize + 1] as usize - start;
        match source[start..].first_chunk::<BLOCK>() {
            // What is copied past the value is overwritten by the next one, or cut off.
            Some(block) if length <= BLOCK => bytes[end..end + BLOCK].copy_from_slice(block),
            _ => bytes[end..end + length].copy_from_slice(&source[start..start + length]),
        }
        end += length;
        end as i32
    }));
    bytes.truncate(end);
    let nulls = array.nulls().map(|nulls| {
        NullBuffer::new(BooleanBuffer::collect_bool(indices.len(), |row| {
            nulls.is_valid(indices[row] as usize)
        }))
    });
    // SAFETY: `ends` starts at 0, never decreases and ends at `bytes.len()`. Between two of them
    // lies a copy of one whole value of a valid array, and `nulls` has a bit for each value.
    Arc::new(unsafe {
        GenericByteArray::<T>::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls)
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{BinaryArray, Int32Array, StringArray};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_arrow(
            rows in prop::collection::vec((prop::option::of("[aé€]{0,20}"), 0..100u8), 1..200),
            dead_percent in prop::sample::select(vec![0, 2, 20, 100]),
        ) {
            let texts = || rows.iter().map(|(text, _)| text.as_deref());
            let batch = RecordBatch::try_from_iter([
                ("text", Arc::new(StringArray::from_iter(texts())) as ArrayRef),
                ("bytes", Arc::new(BinaryArray::from_iter(texts()))),
                ("length", Arc::new(Int32Array::from_iter(texts().map(|text| Some(text?.len() as i32))))),
            ])
            .unwrap()
            .slice(1, rows.len() - 1);
            let live: Vec<bool> = rows[1..].iter().map(|(_, draw)| *draw >= dead_percent).collect();
            let kept = keep(&batch, &live).unwrap();
            kept.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            prop_assert_eq!(kept, filter_record_batch(&batch, &live.into()).unwrap());
        }
    }
}
