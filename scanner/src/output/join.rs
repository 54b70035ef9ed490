//! Joins small batches, such as a log's, which are as small as their writer made them.

use std::collections::VecDeque;
use std::iter::Fuse;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use super::SmallBatches;
use crate::columns::RowStream;
use crate::error::Result;

/// Joining stops here, far below what 32-bit offsets can address.
const MAX_JOINED_BYTES: usize = 16 << 20;
/// A batch this long costs its consumer less than a copy would.
const LONG_ENOUGH_ROWS: usize = 1024;

/// The rows of a source that have not been given out yet.
pub(super) struct Pending {
    source: Fuse<RowStream>,
    small_batches: SmallBatches,
    held: VecDeque<RecordBatch>,
}

impl Pending {
    pub(super) fn new(source: RowStream, small_batches: SmallBatches) -> Self {
        Self { source: source.fuse(), small_batches, held: VecDeque::new() }
    }

    /// The next rows, at least one. They may be more than `wanted_rows`.
    pub(super) fn take(&mut self, wanted_rows: usize) -> Result<Option<RecordBatch>> {
        let long_enough = LONG_ENOUGH_ROWS.min(wanted_rows.div_ceil(2));
        let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(part) = self.next_part()? {
            let is_small = self.small_batches == SmallBatches::Join && part.num_rows() < long_enough;
            rows += part.num_rows();
            bytes += if is_small { part.get_array_memory_size() } else { MAX_JOINED_BYTES };
            if !parts.is_empty() && (rows > wanted_rows || bytes >= MAX_JOINED_BYTES) {
                self.put_back(part);
                break;
            }
            parts.push(part);
            if rows >= wanted_rows || bytes >= MAX_JOINED_BYTES {
                break;
            }
        }
        Ok(match &parts[..] {
            [first, _, ..] => Some(concat_batches(first.schema_ref(), &parts)?),
            _ => parts.pop(),
        })
    }

    pub(super) fn put_back(&mut self, batch: RecordBatch) {
        if batch.num_rows() > 0 {
            self.held.push_front(batch);
        }
    }

    fn next_part(&mut self) -> Result<Option<RecordBatch>> {
        let has_rows = |batch: &Result<RecordBatch>| !matches!(batch, Ok(batch) if batch.num_rows() == 0);
        self.held.pop_front().map(Ok).or_else(|| self.source.find(has_rows)).transpose()
    }
}
