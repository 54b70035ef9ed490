//! The rows of a call.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::descriptor::Descriptor;
use crate::Scanner;
use crate::columns::{RowStream, deferred};
use crate::error::{Result, bail};

/// Batches of one schema. They are read on the thread that asks for them.
pub struct Rows {
    /// Of every batch.
    pub schema: SchemaRef,
    /// Not to be asked again after an error.
    pub batches: RowStream,
}

pub(super) fn count_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("count(*)", DataType::Int64, false)]))
}

impl Rows {
    pub(super) fn of_batch(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: Box::new(std::iter::once(Ok(batch))) }
    }

    /// The ranges one after another. None is opened once the limit is reached.
    pub(super) fn of_ranges(mut scanner: Scanner, work: Descriptor) -> Self {
        let Descriptor { schema, ranges, limit, is_count } = work;
        let mut left = limit.filter(|_| !is_count).unwrap_or(u64::MAX);
        let (mut ranges, mut is_open, planned) = (ranges.into_iter(), false, schema.clone());
        let mut next = move || {
            while left > 0 {
                if is_open && let Some(batch) = scanner.next_batch()? {
                    let rows = left.min(batch.num_rows() as u64);
                    left -= rows;
                    return Ok(Some(batch.slice(0, rows as usize)));
                }
                let Some(range) = ranges.next() else { break };
                // A consumer takes the batches for what the stream's schema says, without a check.
                if scanner.open(&range)? != planned {
                    bail!(Stale, "a range no longer has the planned columns; plan the query again");
                }
                is_open = true;
            }
            scanner.close_range();
            Ok(None)
        };
        let batches = std::iter::from_fn(move || next().transpose());
        if !is_count {
            return Self { schema, batches: Box::new(batches) };
        }
        let count = move || {
            let rows = batches.map(|batch| Ok(batch?.num_rows() as i64)).sum::<Result<i64>>()?;
            let count = RecordBatch::try_new(count_schema(), vec![Arc::new(Int64Array::from(vec![rows]))])?;
            Ok((limit != Some(0)).then_some(Ok(count)).into_iter())
        };
        Self { schema: count_schema(), batches: deferred(count) }
    }
}
