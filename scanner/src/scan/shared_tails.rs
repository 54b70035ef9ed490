//! One replay of a tail for all the ranges of a host that name it.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;

use crate::error::Result;
use crate::host::{Cache, Caches, Context, Counter, Lifetime};
use crate::range::{Cluster, Span};
use crate::spill::Sorted;

/// Long enough for the next range of a query to start, and no longer.
const KEEP_UNUSED: Duration = Duration::from_secs(10);

/// Everything that decides a replay's rows, and who may see them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TailId {
    pub(super) cluster: Cluster,
    pub(super) table_id: i64,
    pub(super) created_ms: i64,
    pub(super) span: Span,
    pub(super) columns: SchemaRef,
    pub(super) key_filter: Option<Arc<str>>,
}

pub(super) struct HeldTail {
    pub(super) sorted: Sorted,
    pub(super) records: usize,
}

pub(super) struct SharedTails(Arc<Cache<TailId, HeldTail>>);

impl SharedTails {
    pub(super) fn new(caches: &Caches) -> Self {
        let is_in_memory = |held: &HeldTail| matches!(held.sorted, Sorted::InMemory { .. });
        Self(caches.add(Cache::within_budget(Lifetime::SinceLastUse(KEEP_UNUSED), is_in_memory)))
    }

    pub(super) fn get_or_replay(
        &self,
        context: &Context,
        id: TailId,
        replay: impl FnOnce() -> Result<HeldTail>,
    ) -> Result<Arc<HeldTail>> {
        let slot = self.0.slot(id);
        let _replaying = context.queue(slot.making.lock())?;
        if slot.get().is_some() {
            context.counters.add(Counter::TailsShared, 1);
        }
        slot.get_or_make(replay)
    }
}
