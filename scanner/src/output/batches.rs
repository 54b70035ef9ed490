//! Cuts large batches and joins small ones.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use std::sync::Arc;

use crate::columns::{RowStream, batch};
use crate::error::Result;

/// Joining stops here, far below what 32-bit offsets can address.
const MAX_JOINED_BYTES: usize = 16 << 20;
/// A batch this long costs its consumer less than a copy would.
const LONG_ENOUGH_ROWS: usize = 1024;

/// Batches that are never empty, never over the size asked for, and have an array offset of 0.
pub(crate) struct Batches {
    source: std::iter::Fuse<RowStream>,
    held: Option<RecordBatch>,
    rows_left: u64,
}

impl Batches {
    pub(crate) fn new(source: RowStream, limit: Option<u64>) -> Self {
        Self { source: source.fuse(), held: None, rows_left: limit.unwrap_or(u64::MAX) }
    }

    pub(crate) fn next(&mut self, max_rows: usize) -> Result<Option<RecordBatch>> {
        let max_rows = self.rows_left.min(max_rows as u64) as usize;
        let long_enough = LONG_ENOUGH_ROWS.min(max_rows.div_ceil(2));
        let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < max_rows && bytes < MAX_JOINED_BYTES {
            let Some(part) = self.held.take().map(Ok).or_else(|| self.source.next()).transpose()? else {
                break;
            };
            let count = part.num_rows().min(max_rows - rows);
            if count == 0 {
                continue;
            }
            let size =
                if part.num_rows() >= long_enough { MAX_JOINED_BYTES } else { part.get_array_memory_size() };
            if rows > 0 && size >= MAX_JOINED_BYTES {
                self.held = Some(part);
                break;
            }
            if count < part.num_rows() {
                self.held = Some(part.slice(count, part.num_rows() - count));
                parts.push(part.slice(0, count));
            } else {
                parts.push(part);
            }
            (rows, bytes) = (rows + count, bytes + size);
        }
        self.rows_left -= rows as u64;
        Ok(match &parts[..] {
            [] => None,
            [part] => Some(batch(part.schema(), part.columns().iter().map(without_offset).collect(), rows)?),
            [first, ..] => Some(concat_batches(first.schema_ref(), &parts)?),
        })
    }
}

/// Doris ignores or refuses an array offset. A slice leaves one only in booleans.
fn without_offset(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Boolean if array.offset() > 0 => {
            let bits = BooleanBuffer::new(array.as_boolean().values().sliced(), 0, array.len());
            Arc::new(BooleanArray::new(bits, array.nulls().cloned()))
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let children = array.as_struct().columns().iter().map(without_offset).collect();
            Arc::new(StructArray::new(fields.clone(), children, array.nulls().cloned()))
        }
        _ => array.clone(),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int32Array;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rows_pass_in_order_within_each_size(
            lengths in prop::collection::vec(0..60usize, 0..12),
            sizes in prop::collection::vec(1..50usize, 1..5),
            limit in prop::option::of(0..300u64),
        ) {
            let total = lengths.iter().sum::<usize>();
            let flags: ArrayRef = Arc::new(BooleanArray::from_iter((0..total).map(|n| Some(n % 3 == 0))));
            let all = RecordBatch::try_from_iter([
                ("number", Arc::new(Int32Array::from_iter_values(0..total as i32)) as ArrayRef),
                ("row", Arc::new(StructArray::try_from(vec![("flag", flags)]).unwrap())),
            ])
            .unwrap();
            let parts = lengths.iter().scan(0, |end, &length| {
                *end += length;
                Some(Ok(all.slice(*end - length, length)))
            });
            let mut batches = Batches::new(Box::new(Vec::from_iter(parts).into_iter()), limit);
            let mut seen = 0;
            for &size in sizes.iter().cycle() {
                let Some(batch) = batches.next(size).unwrap() else { break };
                prop_assert!((1..=size).contains(&batch.num_rows()));
                prop_assert_eq!(batch.column(1).as_struct().column(0).offset(), 0);
                prop_assert_eq!(&batch, &all.slice(seen, batch.num_rows()));
                seen += batch.num_rows();
            }
            prop_assert_eq!(seen as u64, limit.unwrap_or(u64::MAX).min(total as u64));
        }
    }
}
