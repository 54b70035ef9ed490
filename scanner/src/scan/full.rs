//! `PK_FULL`: a KV snapshot with the log after it on top.

use std::sync::Arc;

use super::environment::Environment;
use super::overlay::{BaseLayer, sorted_on_disk};
use super::reader::Reader;
use super::selection::Selection;
use super::tail::PendingTail;
use crate::columns::{ChangeStream, deferred};
use crate::error::{Result, bail};
use crate::merge::{Marked, MarkedStream, Run};
use crate::range::{EARLIEST, TailRef, Wanted};
use crate::source::fluss::SnapshotReader;
use crate::spill::Contribution;

pub(super) fn open(
    scan: &Arc<Environment>,
    range: &TailRef,
    snapshot_id: Option<i64>,
    wanted: &Wanted,
) -> Result<Reader> {
    let mut tail = PendingTail::new(scan, range, wanted)?;
    let (schema, read) = (tail.selection.output_schema()?, tail.selection.read.clone());
    let snapshot = snapshot_id
        .map(|id| SnapshotReader::open(&scan.context, &tail.table, range.span.bucket, id, read))
        .transpose()?;

    // Whatever the range says, the log must join on to what lies below it, or rows would be missing.
    let needed = snapshot.as_ref().map_or(0, |snapshot| snapshot.log_offset);
    if range.span.stop < needed {
        bail!(
            InvalidInput,
            "`fluss.log_stop_offset` is {}, but the snapshot holds the changes up to offset {needed}",
            range.span.stop
        );
    }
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

    let mut base = Snapshot { scan: scan.clone(), selection: tail.selection.clone(), rows: snapshot };
    Ok(Reader {
        schema,
        rows: deferred(move || tail.read(Contribution::Rows, Some(&mut base), tail.selection.clone())),
    })
}

struct Snapshot {
    scan: Arc<Environment>,
    selection: Selection,
    rows: Option<SnapshotReader>,
}

impl Snapshot {
    fn take_rows(&mut self) -> ChangeStream {
        Box::new(self.rows.take().into_iter().flatten())
    }
}

impl BaseLayer for Snapshot {
    fn marked(&mut self) -> Result<MarkedStream> {
        Ok(Marked::each(self.take_rows(), &self.selection.key_layout()?))
    }

    fn runs(&mut self) -> Result<Vec<Run>> {
        let rows = self.take_rows();
        sorted_on_disk(&self.scan, &self.selection, rows)
    }
}
