//! `PK_FULL`: a KV snapshot with the log after it on top.

use super::Reader;
use super::tail::PendingTail;
use crate::columns::{ChangeStream, deferred};
use crate::error::{Result, bail};
use crate::host::Context;
use crate::merge::{KeyLayout, Marked};
use crate::range::{EARLIEST, TailRef, Wanted};
use crate::source::fluss::SnapshotReader;

pub(super) fn open(
    context: &Context,
    range: &TailRef,
    snapshot_id: Option<i64>,
    wanted: &Wanted,
) -> Result<Reader> {
    let mut tail = PendingTail::new(context, range, wanted)?;
    let (schema, read) = (tail.selection.output_schema()?, tail.selection.read.clone());
    let snapshot = snapshot_id
        .map(|id| SnapshotReader::open(context, &tail.table, range.span.bucket, id, read.clone()))
        .transpose()?;

    // Whatever the range says, the log must join on to what lies below it, or rows would be missing.
    let needed = snapshot.as_ref().map_or(0, |snapshot| snapshot.log_offset);
    match range.span.start {
        EARLIEST => tail.start_at(needed),
        start if start > needed && range.span.stop > needed => {
            bail!(
                InvalidInput,
                "`fluss.log_start_offset` is {start}, but the log is needed from offset {needed}"
            )
        }
        _ => {}
    }

    let layout = KeyLayout::new(&read, &tail.selection.key)?;
    let below: ChangeStream = Box::new(snapshot.into_iter().flatten());
    let rows = deferred(move || {
        let held = tail.replay()?;
        let on_top = tail.rows(held.clone());
        let below = below.map(move |changes| Marked::new(changes?, &layout));
        Ok(tail.suppress(held, below, tail.selection.clone()).chain(on_top))
    });
    Ok(Reader { schema, rows })
}
