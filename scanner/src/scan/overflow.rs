//! Keeps a merge of many overlapping lake files within the budget.
//!
//! An open file holds a page of every column. When too many are open, the next is copied to disk in
//! small blocks and closed, and the merge holds one block of it.

use std::sync::Arc;

use parking_lot::Mutex;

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
    selection: Selection,
    spill: Mutex<Option<Arc<Spill>>>,
    /// Each file that is open in place holds one strong reference.
    open_files: Arc<()>,
}

impl Overflow {
    pub(super) fn new(context: &Context, selection: &Selection) -> Arc<Self> {
        let (spill, open_files) = Default::default();
        Arc::new(Self { context: context.clone(), selection: selection.clone(), spill, open_files })
    }

    /// The same changes. Where they come from is decided when the first is asked for.
    pub(super) fn relieve(self: &Arc<Self>, file: ChangeStream) -> ChangeStream {
        let overflow = self.clone();
        deferred(move || overflow.open(file))
    }

    fn open(&self, file: ChangeStream) -> Result<ChangeStream> {
        let Self { context, selection, spill, open_files } = self;
        if Arc::strong_count(open_files) <= FEW_FILES || !context.memory.is_crowded() {
            let open = open_files.clone();
            return Ok(Box::new(holding(file, open)));
        }
        let mut spill = spill.lock();
        let spill = match &*spill {
            Some(spill) => spill,
            None => spill.insert(Spill::new(context, &selection.read, &selection.key)?),
        };
        let whole = file.map(|changes| {
            changes.and_then(|Changes { rows, retractions }| {
                Ok(Changes { rows: without_views(rows)?, retractions })
            })
        });
        spill.write(context, whole)?.changes(context)
    }
}
