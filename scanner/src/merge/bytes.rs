//! Copies the live values of a string or binary column.

use std::mem::MaybeUninit;

use arrow::array::{Array, ByteView, GenericByteArray, GenericByteViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ByteArrayType, ByteViewType};

use crate::error::{Result, bail};

/// Values up to this long are copied as one fixed-size block, which needs no call and no branch on their length.
const BLOCK: usize = 32;
/// A view holds a value up to this long in itself, after its length.
const INLINE_BYTES: usize = 12;

/// By `stretches` if they are given, and else by `rows`. `nulls` are those of the result.
pub(super) fn of_array<'a, T: ByteArrayType<Offset = i32>>(
    array: &GenericByteArray<T>,
    stretches: Option<&BooleanBuffer>,
    rows: impl FnOnce() -> &'a ScalarBuffer<u32>,
    nulls: Option<NullBuffer>,
) -> GenericByteArray<T> {
    let (offsets, source) = (array.value_offsets(), array.value_data());
    let most = (offsets[offsets.len() - 1] - offsets[0]) as usize;
    let value = |&row: &u32| {
        (
            &source[offsets[row as usize] as usize..],
            (offsets[row as usize + 1] - offsets[row as usize]) as usize,
        )
    };
    let parts = match stretches {
        Some(live) => copy_stretches(offsets, source, live, most),
        None => copy_values(rows().iter().map(value), most),
    };
    // SAFETY: each value is a whole one of a valid array of the same type.
    unsafe { assemble(parts, nulls) }
}

pub(super) fn of_views<V: ByteViewType, T: ByteArrayType<Offset = i32, Native = V::Native>>(
    array: &GenericByteViewArray<V>,
    rows: &[u32],
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>> {
    let (views, raw) = (&array.views()[..], array.views().inner().as_slice());
    let buffers: Vec<&[u8]> = array.data_buffers().iter().map(|buffer| buffer.as_slice()).collect();
    let most: usize = views.iter().map(|&view| view as u32 as usize).sum();
    if most > i32::MAX as usize - BLOCK {
        bail!(LimitExceeded, "the strings of one batch are over the 2 GiB that 32-bit offsets can address");
    }
    let value = |&row: &u32| match ByteView::from(views[row as usize]) {
        view if view.length as usize <= INLINE_BYTES => (&raw[16 * row as usize + 4..], view.length as usize),
        view => (&buffers[view.buffer_index as usize][view.offset as usize..], view.length as usize),
    };
    let parts = match array.nulls() {
        None => copy_values(rows.iter().map(value), most),
        // Under a null lies some other row's view.
        Some(nulls) => {
            let or_empty =
                |row: &u32| (value(row).0, value(row).1 * usize::from(nulls.is_valid(*row as usize)));
            copy_values(rows.iter().map(or_empty), most)
        }
    };
    // SAFETY: each value is empty, or a whole one of a valid array with the same kind of values.
    Ok(unsafe { assemble(parts, nulls) })
}

/// # Safety
/// The ends start at 0, never decrease and end at the bytes' length, and between two lies a valid value.
unsafe fn assemble<T: ByteArrayType<Offset = i32>>(
    (ends, bytes): (Vec<i32>, Vec<u8>),
    nulls: Option<NullBuffer>,
) -> GenericByteArray<T> {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() + 1 == ends.len()));
    // SAFETY: by the caller's promise.
    unsafe { GenericByteArray::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls) }
}

/// Each value is the start of a slice, with its length. Together they have at most `most` bytes.
#[inline(always)]
fn copy_values<'a>(
    values: impl ExactSizeIterator<Item = (&'a [u8], usize)>,
    most: usize,
) -> (Vec<i32>, Vec<u8>) {
    let (mut bytes, mut ends) = (Vec::with_capacity(most + BLOCK), Vec::with_capacity(values.len() + 1));
    let (room, mut end): (&mut [MaybeUninit<u8>], _) = (bytes.spare_capacity_mut(), 0);
    ends.push(0);
    ends.extend(values.map(|(source, length)| {
        match source.first_chunk::<BLOCK>() {
            // What is copied past the value is overwritten by the next one, or cut off.
            Some(block) if length <= BLOCK => room[end..end + BLOCK].write_copy_of_slice(block),
            _ => room[end..end + length].write_copy_of_slice(&source[..length]),
        };
        end += length;
        end as i32
    }));
    // SAFETY: every byte up to `end` was written above.
    unsafe { bytes.set_len(end) };
    // A selective filter would otherwise leave a few values holding the room for all.
    if end < most / 2 {
        bytes.shrink_to_fit();
    }
    (ends, bytes)
}

/// Shifts a stretch's offsets all at once, where Arrow's `filter` adds up each value's length.
fn copy_stretches(offsets: &[i32], source: &[u8], live: &BooleanBuffer, most: usize) -> (Vec<i32>, Vec<u8>) {
    let (mut bytes, mut ends) = (Vec::with_capacity(most), Vec::with_capacity(offsets.len()));
    ends.push(0);
    for (start, stop) in live.set_slices() {
        let shift = offsets[start] - bytes.len() as i32;
        ends.extend(offsets[start + 1..=stop].iter().map(|end| end - shift));
        bytes.extend_from_slice(&source[offsets[start] as usize..offsets[stop] as usize]);
    }
    (ends, bytes)
}
