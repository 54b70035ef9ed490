//! Cuts a batch down to its live rows.
//!
//! Updates scatter, so live rows come in stretches of a few. Arrow's `filter` copies stretch by
//! stretch and mispredicts a branch for each, in every column; here the work per row is uniform.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, GenericByteArray, RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{FilterBuilder, FilterPredicate, take};
use arrow::datatypes::{ByteArrayType, DataType};

use crate::columns::batch;
use crate::error::Result;

/// With fewer than one dead row in this many, stretches are long enough to be copied as such.
const LONG_STRETCH: usize = 32;
/// Values up to this long are copied as one fixed-size block.
const BLOCK: usize = 32;

enum Kept {
    Rows(UInt32Array),
    /// From each start up to its stop.
    Stretches(Vec<(usize, usize)>, FilterPredicate),
}

impl Kept {
    fn of(&self, values: &dyn Array) -> Result<ArrayRef> {
        Ok(match self {
            Self::Rows(indices) => take(values, indices, None)?,
            Self::Stretches(_, filter) => filter.filter(values)?,
        })
    }
}

pub(super) fn keep(rows: &RecordBatch, live: &[bool]) -> Result<RecordBatch> {
    let count = count_live(live);
    if count == live.len() {
        return Ok(rows.clone());
    }
    if rows.num_columns() == 0 {
        return batch(rows.schema(), Vec::new(), count);
    }
    let kept = if (live.len() - count) * LONG_STRETCH < live.len() {
        let mask = BooleanBuffer::collect_bool(live.len(), |row| live[row]);
        let filter = FilterBuilder::new(&BooleanArray::new(mask.clone(), None)).optimize().build();
        Kept::Stretches(mask.set_slices().collect(), filter)
    } else {
        Kept::Rows(live_indices(live, count))
    };
    let column = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8 => keep_bytes(column.as_string::<i32>(), &kept),
        DataType::Binary => keep_bytes(column.as_binary::<i32>(), &kept),
        _ => kept.of(column),
    };
    batch(rows.schema(), rows.columns().iter().map(column).collect::<Result<_>>()?, count)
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

fn keep_bytes<T: ByteArrayType<Offset = i32>>(array: &GenericByteArray<T>, kept: &Kept) -> Result<ArrayRef> {
    let (offsets, source) = (array.value_offsets(), array.value_data());
    let (ends, bytes) = match kept {
        Kept::Rows(indices) => copy_rows(offsets, source, indices.values()),
        Kept::Stretches(stretches, _) => copy_stretches(offsets, source, stretches),
    };
    let valid =
        array.nulls().map(|nulls| kept.of(&BooleanArray::new(nulls.inner().clone(), None))).transpose()?;
    let nulls = valid.map(|valid| NullBuffer::new(valid.as_boolean().values().clone()));
    // SAFETY: `ends` starts at 0, never decreases and ends at `bytes.len()`. Between two of them
    // lies a copy of one whole value of a valid array, and `nulls` has a bit for each value.
    Ok(Arc::new(unsafe {
        GenericByteArray::<T>::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls)
    }))
}

/// `indices` must ascend strictly, so that the result is no longer than the input.
fn copy_rows(offsets: &[i32], source: &[u8], indices: &[u32]) -> (Vec<i32>, Vec<u8>) {
    let mut bytes = vec![0; (offsets[offsets.len() - 1] - offsets[0]) as usize + BLOCK];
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
    (ends, bytes)
}

/// Shifts a stretch's offsets all at once, where Arrow's `filter` adds up each value's length.
fn copy_stretches(offsets: &[i32], source: &[u8], stretches: &[(usize, usize)]) -> (Vec<i32>, Vec<u8>) {
    let mut bytes = Vec::with_capacity((offsets[offsets.len() - 1] - offsets[0]) as usize);
    let mut ends = Vec::with_capacity(offsets.len());
    ends.push(0);
    for &(start, stop) in stretches {
        let shift = offsets[start] - bytes.len() as i32;
        ends.extend(offsets[start + 1..=stop].iter().map(|end| end - shift));
        bytes.extend_from_slice(&source[offsets[start] as usize..offsets[stop] as usize]);
    }
    (ends, bytes)
}

#[cfg(test)]
mod tests {
    use arrow::array::{BinaryArray, Int32Array, StringArray};
    use arrow::compute::filter_record_batch;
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
