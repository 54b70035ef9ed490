//! Gives rows the shape that the caller asked for, or else one that Doris can take.

mod join;
mod offsets;
mod shape;
#[cfg(test)]
mod tests;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use self::join::Pending;
pub(crate) use self::shape::{Shape, safe_schema};
use crate::columns::{RowStream, expanded_bytes};
use crate::error::{ErrorKind, Result};
use crate::host::{Context, Reservation};

/// Batches of one schema that are never empty and never over the size asked for.
pub(crate) struct Output {
    pending: Pending,
    shape: Shape,
    rows_left: u64,
    batch_bytes: usize,
    /// For what shaping makes of dictionaries and views.
    memory: Reservation,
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
            batch_bytes: context.grants.budget.batch_bytes(),
            memory: context.memory.reservation(),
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
        rows = self.reserve_for(&batch.slice(0, rows.min(batch.num_rows())))?;
        loop {
            match self.shape.apply(&batch.slice(0, rows)) {
                // Fewer rows may fit in 32-bit offsets.
                Err(error) if error.kind() == ErrorKind::LimitExceeded && rows > 1 => rows /= 2,
                shaped => {
                    self.pending.put_back(batch.slice(rows, batch.num_rows() - rows));
                    self.pending.release_given();
                    self.memory.shrink_to(0);
                    self.rows_left -= rows as u64;
                    return shaped.map(Some);
                }
            }
        }
    }

    /// Says how many rows of `batch` can be shaped at once.
    fn reserve_for(&mut self, batch: &RecordBatch) -> Result<usize> {
        let size =
            |batch: &RecordBatch| batch.columns().iter().map(expanded_bytes).fold(0, usize::saturating_add);
        let (mut rows, mut bytes) = (batch.num_rows(), size(batch));
        while bytes > self.batch_bytes && rows > 1 {
            rows = (rows / bytes.div_ceil(self.batch_bytes)).max(1);
            bytes = size(&batch.slice(0, rows));
        }
        self.memory.grow_to(bytes).map(|()| rows)
    }
}
