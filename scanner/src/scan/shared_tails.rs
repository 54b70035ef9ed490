//! One replay of a tail for all the ranges of a host that name it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::sync::Mutex;
use arrow::datatypes::SchemaRef;

use crate::error::Result;
use crate::host::{Context, Counter};
use crate::range::{Cluster, Span};
use crate::spill::Sorted;

/// Long enough for the next range of a query to start, and no longer.
const KEEP_UNUSED: Duration = Duration::from_secs(10);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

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

/// Locked by the range that replays. If that one fails, the next in line finds it empty.
type Slot = tokio::sync::Mutex<Option<Arc<HeldTail>>>;

struct Entry {
    slot: Arc<Slot>,
    last_used: Instant,
}

#[derive(Default)]
pub(super) struct SharedTails {
    entries: Mutex<HashMap<TailId, Entry>>,
    has_sweeper: AtomicBool,
}

impl Entry {
    fn is_spilled(&self) -> bool {
        let is_spilled = |held: &Arc<HeldTail>| matches!(held.sorted, Sorted::Spilled(_));
        self.slot.try_lock().is_ok_and(|held| held.as_ref().is_some_and(is_spilled))
    }

    fn is_in_use(&self) -> bool {
        let is_read = |held: &Arc<HeldTail>| Arc::strong_count(held) > 1;
        Arc::strong_count(&self.slot) > 1
            || self.slot.try_lock().is_ok_and(|held| held.as_ref().is_some_and(is_read))
    }
}

impl SharedTails {
    pub(super) fn get_or_replay(
        self: &Arc<Self>,
        context: &Context,
        id: TailId,
        replay: impl FnOnce() -> Result<HeldTail>,
    ) -> Result<Arc<HeldTail>> {
        if !self.has_sweeper.swap(true, Relaxed) {
            context.host.runtime().spawn(sweep(Arc::downgrade(self)));
            let tails = Arc::downgrade(self);
            context
                .host
                .budget()
                .evict_with(move || tails.upgrade().is_some_and(|tails| tails.drop_one_unused()));
        }
        let slot = {
            let (mut entries, now) = (self.entries.lock(), Instant::now());
            let entry = entries.entry(id).or_insert_with(|| Entry { slot: Arc::default(), last_used: now });
            entry.last_used = now;
            entry.slot.clone()
        };
        let mut slot = context.queue(slot.lock())?;
        if let Some(held) = &*slot {
            context.counters.add(Counter::TailsShared, 1);
            return Ok(held.clone());
        }
        Ok(slot.insert(Arc::new(replay()?)).clone())
    }

    /// Drops the tail in memory that has been unused for longest. False if there is none.
    fn drop_one_unused(&self) -> bool {
        let mut entries = self.entries.lock();
        let unused = entries.iter().filter(|(_, entry)| !entry.is_in_use() && !entry.is_spilled());
        let oldest = unused.min_by_key(|(_, entry)| entry.last_used).map(|(id, _)| id.clone());
        let dropped = oldest.and_then(|id| entries.remove(&id));
        // The host is told of the tail's memory, which must not happen under the lock.
        drop(entries);
        dropped.is_some()
    }

    fn drop_expired(&self, now: Instant) {
        let mut entries = self.entries.lock();
        for entry in entries.values_mut().filter(|entry| entry.is_in_use()) {
            entry.last_used = now;
        }
        let is_expired =
            |_: &TailId, entry: &mut Entry| now.saturating_duration_since(entry.last_used) >= KEEP_UNUSED;
        let expired = Vec::from_iter(entries.extract_if(is_expired));
        drop(entries);
        drop(expired);
    }
}

async fn sweep(tails: Weak<SharedTails>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(tails) = tails.upgrade() else { return };
        tails.drop_expired(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field, Schema};

    use super::*;
    use crate::error::error;
    use crate::range::Bucket;
    use crate::spill::Sorter;
    use crate::{Host, Settings};

    #[test]
    fn only_a_finished_replay_is_shared_and_only_while_it_is_wanted() {
        let context = Context::new(&Host::new(Settings::default()).unwrap()).unwrap();
        let columns = Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, false)]));
        let id = TailId {
            cluster: Cluster { servers: vec![], login: None, storage: Default::default() },
            table_id: 1,
            created_ms: 1,
            span: Span { bucket: Bucket { partition: None, id: 0 }, start: 0, stop: 1 },
            key_filter: None,
            columns: columns.clone(),
        };
        let tails = Arc::new(SharedTails::default());
        let failing = || tails.get_or_replay(&context, id.clone(), || Err(error!(Cancelled, "cancelled")));
        assert!(failing().is_err());

        let replay = || Ok(HeldTail { sorted: Sorter::new(&context, &columns, &[0])?.finish()?, records: 0 });
        let held = tails.get_or_replay(&context, id.clone(), replay).unwrap();
        tails.drop_expired(Instant::now() + 2 * KEEP_UNUSED);
        assert!(!tails.drop_one_unused());
        assert!(Arc::ptr_eq(&held, &failing().unwrap()));

        drop(held);
        tails.drop_expired(Instant::now() + 2 * KEEP_UNUSED);
        assert!(failing().is_err());
    }
}
