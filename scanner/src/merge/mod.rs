//! Arrow to Arrow: the newest version of each key wins. Nothing here does I/O.
//!
//! A bucket is a stack of layers, with the log tail on top. Rows are never interleaved. Each batch
//! of each layer is [`Marked`] with the rows that no newer layer replaces, and then cut down to them.

mod bytes;
mod interleave;
mod intersect;
mod keep;
mod keys;
mod runs;
mod tail;
#[cfg(test)]
mod tests;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;

pub(crate) use self::interleave::interleaved;
pub use self::keys::KeyLayout;
pub(crate) use self::keys::Keys;
pub use self::runs::{Run, RunMerge};
pub(crate) use self::runs::{hides_no_row, rank_newest_first};
pub use self::tail::Replay;
pub(crate) use self::tail::Tail;
use crate::columns::{ChangeStream, Changes};
use crate::error::Result;

/// A source of [`Marked`] batches.
pub type MarkedStream = Box<dyn Iterator<Item = Result<Marked>> + Send>;

/// A batch of one layer, and which of its rows still stand.
pub struct Marked {
    rows: RecordBatch,
    keys: Keys,
    is_sorted: bool,
    live: Vec<bool>,
}

impl Marked {
    /// Marks every row that does not remove its key.
    pub fn new(changes: Changes, layout: &KeyLayout) -> Result<Self> {
        let keys = layout.keys(&changes.rows)?;
        let live = writes(&changes);
        Ok(Self { is_sorted: keys.is_strictly_ascending(), rows: changes.rows, keys, live })
    }

    /// Marks each batch of `changes`.
    pub fn each(changes: ChangeStream, layout: &KeyLayout) -> MarkedStream {
        let layout = layout.clone();
        Box::new(changes.map(move |changes| Self::new(changes?, &layout)))
    }

    pub(crate) fn has_live_rows(&self) -> bool {
        self.live.contains(&true)
    }

    /// Unmarks the rows for which `passes` gives no bit.
    pub(crate) fn retain(
        &mut self,
        passes: impl FnOnce(&RecordBatch) -> Result<BooleanBuffer>,
    ) -> Result<()> {
        for (is_live, passes) in self.live.iter_mut().zip(&passes(&self.rows)?) {
            *is_live &= passes;
        }
        Ok(())
    }

    /// The rows that stand, with the columns at the positions `columns`.
    pub fn finish(self, columns: &[usize]) -> Result<RecordBatch> {
        keep::keep(&self.rows.project(columns)?, &self.live)
    }
}

/// The columns at the positions `columns`, for rows that no other layer can replace.
pub(crate) fn without_retractions(changes: Changes, columns: &[usize]) -> Result<RecordBatch> {
    let rows = changes.rows.project(columns)?;
    if changes.retractions.is_some() { keep::keep(&rows, &writes(&changes)) } else { without_views(rows) }
}

/// The same rows less those that remove their key.
pub(crate) fn only_writes(changes: Changes) -> Result<Changes> {
    let all = Vec::from_iter(0..changes.rows.num_columns());
    Ok(Changes { rows: without_retractions(changes, &all)?, retractions: None })
}

pub(crate) fn without_views(rows: RecordBatch) -> Result<RecordBatch> {
    if keep::has_views(&rows) { keep::keep(&rows, &vec![true; rows.num_rows()]) } else { Ok(rows) }
}

fn writes(changes: &Changes) -> Vec<bool> {
    let mut writes = vec![true; changes.rows.num_rows()];
    for row in changes.retractions.iter().flat_map(|rows| rows.set_indices()) {
        writes[row] = false;
    }
    writes
}
