//! Gives rows the shape that the caller asked for, or else one that Doris can take.

pub(crate) mod doris;
mod join;
mod offsets;
mod shape;
#[cfg(test)]
mod tests;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use self::join::Pending;
pub(crate) use self::shape::{Shape, safe_schema};
use crate::columns::RowStream;
use crate::error::{ErrorKind, Result};
use crate::host::Context;

/// Batches of one schema that are never empty and never over the size asked for.
pub(crate) struct Output {
    pending: Pending,
    shape: Shape,
    rows_left: u64,
}

/// What to do with batches that are much smaller than the size asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SmallBatches {
    Join,
    /// For a source that may block at any time, and whose batches must not be copied.
    Pass,
}

impl Output {
    pub(crate) fn new(
        context: &Context,
        rows: RowStream,
        small_batches: SmallBatches,
        shape: Shape,
        limit: Option<u64>,
    ) -> Self {
        Self {
            pending: Pending::new(context, rows, small_batches),
            shape,
            rows_left: limit.unwrap_or(u64::MAX),
        }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.shape.schema.clone()
    }

    pub(crate) fn next(&mut self, max_rows: usize) -> Result<Option<RecordBatch>> {
        let mut rows = self.rows_left.min(max_rows as u64) as usize;
        if rows == 0 {
            return Ok(None);
        }
        let Some(batch) = self.pending.take(rows)? else { return Ok(None) };
        rows = rows.min(batch.num_rows());
        loop {
            match self.shape.apply(&batch.slice(0, rows)) {
                // Fewer rows may fit in 32-bit offsets.
                Err(error) if error.kind() == ErrorKind::LimitExceeded && rows > 1 => rows /= 2,
                shaped => {
                    self.pending.put_back(batch.slice(rows, batch.num_rows() - rows));
                    self.rows_left -= rows as u64;
                    return shaped.map(Some);
                }
            }
        }
    }
}
