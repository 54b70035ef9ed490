//! Keeps a merge of many overlapping lake files within the budget.
//!
//! An open file holds a page of every column. When too many are open, the next is copied to disk in
//! small blocks and closed, and the merge holds one block of it.

use std::sync::Arc;

use super::environment::Environment;
use super::selection::Selection;
use crate::columns::{ChangeStream, Changes, deferred, holding};
use crate::error::Result;
use crate::host::Context;
use crate::merge::without_views;
use crate::spill::Spill;

/// So few are always read in place, however short memory is.
const FEW_FILES: usize = 3;

pub(super) struct Overflow {
    context: Context,
    spill: Arc<Spill>,
    /// Each file that is open in place holds one strong reference.
    open_files: Arc<()>,
}

impl Overflow {
    pub(super) fn new(scan: &Environment, selection: &Selection) -> Arc<Self> {
        let spill = Spill::new(&scan.host.spill, &selection.read, &selection.key);
        Arc::new(Self { context: scan.context.clone(), spill, open_files: Arc::default() })
    }

    /// The same changes. Where they come from is decided when the first is asked for.
    pub(super) fn spill_if_needed(self: &Arc<Self>, file: ChangeStream) -> ChangeStream {
        let overflow = self.clone();
        deferred(move || overflow.open(file))
    }

    fn open(&self, file: ChangeStream) -> Result<ChangeStream> {
        let Self { context, spill, open_files } = self;
        if Arc::strong_count(open_files) <= FEW_FILES || !context.memory.is_under_pressure() {
            let open = open_files.clone();
            return Ok(Box::new(holding(file, open)));
        }
        let whole = file.map(|changes| {
            changes.and_then(|Changes { rows, retractions }| {
                Ok(Changes { rows: without_views(rows)?, retractions })
            })
        });
        spill.write(context, whole)?.changes(context)
    }
}
