//! Joins sorted runs into one, for when there are too many to read side by side.

use super::intersect::partition_point;
use super::keys::{AnyKey, KeyLayout, Keys};
use super::tail::Replay;
use crate::columns::{ChangeStream, Changes, deferred};
use crate::error::Result;
use crate::host::Cancellation;

struct Cursor {
    rest: ChangeStream,
    batch: Changes,
    keys: Keys,
    /// The rows before this one have been passed on.
    next_row: usize,
}

impl Cursor {
    /// At the stream's next rows, if it has any.
    fn new(mut rest: ChangeStream, layout: &KeyLayout) -> Result<Option<Self>> {
        let has_rows = |batch: &Result<Changes>| !matches!(batch, Ok(batch) if batch.rows.num_rows() == 0);
        let Some(batch) = rest.find(has_rows).transpose()? else { return Ok(None) };
        Ok(Some(Self { rest, keys: layout.keys(&batch.rows)?, batch, next_row: 0 }))
    }
}

/// The newest change of each key, in key order. `runs` are oldest first, and each is in key order.
pub(crate) fn interleaved(
    runs: Vec<ChangeStream>,
    layout: KeyLayout,
    cancellation: Cancellation,
) -> Result<ChangeStream> {
    let mut cursors = Vec::new();
    for run in runs {
        cursors.extend(Cursor::new(run, &layout)?);
    }
    let windows = std::iter::from_fn(move || {
        let last_key = cursors.iter().map(|cursor| cursor.keys.at(cursor.keys.len() - 1)).min()?;
        let (window, cancellation) = (take_up_to(&last_key, &mut cursors, &layout), cancellation.clone());
        Some(deferred(move || window?.drain_sorted(1, &cancellation)))
    });
    Ok(Box::new(windows.flatten()))
}

/// Every run's rows up to `last_key`, which is the lowest last key among their batches.
fn take_up_to(last_key: &AnyKey, cursors: &mut Vec<Cursor>, layout: &KeyLayout) -> Result<Replay> {
    let mut replay = Replay::new(layout.clone());
    for mut cursor in std::mem::take(cursors) {
        let start = cursor.next_row;
        cursor.next_row = partition_point(start..cursor.keys.len(), |row| cursor.keys.at(row) <= *last_key);
        if let count @ 1.. = cursor.next_row - start {
            let retractions = cursor.batch.retractions.as_ref().map(|bits| bits.slice(start, count));
            replay.push(Changes { rows: cursor.batch.rows.slice(start, count), retractions })?;
        }
        if cursor.next_row < cursor.keys.len() {
            cursors.push(cursor);
        } else {
            cursors.extend(Cursor::new(cursor.rest, layout)?);
        }
    }
    Ok(replay)
}
