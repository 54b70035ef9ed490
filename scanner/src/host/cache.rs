//! The one cache. A value is made once, however many want it at a time, and goes by one rule: when its
//! lifetime is over or memory is short, but never while it is in use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::sync::Mutex;

const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    /// For what cannot go out of date.
    SinceLastUse(Duration),
    /// For what can. After this it is not given out again, though its users keep it.
    SinceMade(Duration),
    Process,
}

pub(crate) struct Cache<K, V> {
    lifetime: Lifetime,
    /// Whether dropping a value gives memory back to the budget.
    frees_memory: fn(&V) -> bool,
    entries: Mutex<Entries<K, V>>,
}

struct Entries<K, V> {
    by_key: HashMap<K, Entry<V>>,
    /// Expired entries are dropped at this size, so that a cache that no one sweeps stays bounded too.
    sweep_at: usize,
}

struct Entry<V> {
    slot: Arc<Slot<V>>,
    made: Instant,
    last_used: Instant,
}

/// The place of one key's value.
pub(crate) struct Slot<V> {
    value: Mutex<Option<Arc<V>>>,
    /// Held by whoever makes the value. If that fails, the next in line finds the slot empty.
    pub(crate) making: tokio::sync::Mutex<()>,
}

impl<V> Default for Slot<V> {
    fn default() -> Self {
        Self { value: Mutex::new(None), making: tokio::sync::Mutex::new(()) }
    }
}

impl<V> Slot<V> {
    pub(crate) fn get(&self) -> Option<Arc<V>> {
        self.value.lock().clone()
    }

    pub(crate) fn set(&self, value: V) -> Arc<V> {
        let value = Arc::new(value);
        let replaced = self.value.lock().replace(value.clone());
        drop(replaced);
        value
    }

    pub(crate) fn clear(&self) {
        let value = self.value.lock().take();
        drop(value);
    }

    /// The caller holds `making`, unless making the value twice does no harm.
    pub(crate) fn get_or_make(&self, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        match self.get() {
            Some(value) => Ok(value),
            None => Ok(self.set(make()?)),
        }
    }
}

impl<V> Entry<V> {
    fn is_in_use(&self) -> bool {
        let is_read = |value: &Arc<V>| Arc::strong_count(value) > 1;
        Arc::strong_count(&self.slot) > 1 || self.slot.value.lock().as_ref().is_some_and(is_read)
    }

    fn is_out_of_date(&self, lifetime: Lifetime, now: Instant) -> bool {
        matches!(lifetime, Lifetime::SinceMade(time) if now.saturating_duration_since(self.made) >= time)
    }

    fn has_expired(&self, lifetime: Lifetime, now: Instant) -> bool {
        match lifetime {
            _ if self.is_in_use() => false,
            _ if self.slot.get().is_none() => true,
            Lifetime::SinceLastUse(time) => now.saturating_duration_since(self.last_used) >= time,
            Lifetime::SinceMade(_) | Lifetime::Process => self.is_out_of_date(lifetime, now),
        }
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self::new(Lifetime::Process)
    }
}

impl<K, V> Cache<K, V> {
    pub(crate) fn new(lifetime: Lifetime) -> Self {
        Self::within_budget(lifetime, |_| false)
    }

    /// For values that may hold reservations.
    pub(crate) fn within_budget(lifetime: Lifetime, frees_memory: fn(&V) -> bool) -> Self {
        Self { lifetime, frees_memory, entries: Mutex::new(Entries { by_key: HashMap::new(), sweep_at: 0 }) }
    }
}

impl<K: Eq + Hash, V> Cache<K, V> {
    pub(crate) fn slot(&self, key: K) -> Arc<Slot<V>> {
        let now = Instant::now();
        let new_entry = || Entry { slot: Arc::default(), made: now, last_used: now };
        let mut entries = self.entries.lock();
        let entry = entries.by_key.entry(key).or_insert_with(new_entry);
        let mut replaced = None;
        if entry.is_out_of_date(self.lifetime, now) {
            replaced = Some(std::mem::replace(entry, new_entry()));
        }
        entry.last_used = now;
        let slot = entry.slot.clone();
        let needs_sweep = entries.by_key.len() > entries.sweep_at;
        drop(entries);
        drop(replaced);
        if needs_sweep {
            self.drop_expired(now);
        }
        slot
    }

    pub(crate) fn remove_if(&self, is_unwanted: impl Fn(&K, &Slot<V>) -> bool) {
        self.remove_entries(|key, entry| is_unwanted(key, &entry.slot));
    }

    /// They are dropped outside the lock, since the host is told of their memory. Says how many there were.
    fn remove_entries(&self, is_unwanted: impl FnMut(&K, &mut Entry<V>) -> bool) -> usize {
        let mut entries = self.entries.lock();
        let removed = Vec::from_iter(entries.by_key.extract_if(is_unwanted));
        entries.sweep_at = 2 * entries.by_key.len() + 16;
        drop(entries);
        removed.len()
    }

    fn drop_expired(&self, now: Instant) {
        self.remove_entries(|_, entry| {
            if entry.is_in_use() {
                entry.last_used = now;
            }
            entry.has_expired(self.lifetime, now)
        });
    }
}

trait Swept: Send + Sync {
    fn sweep(&self);

    /// Drops the value that frees memory and has been unused for longest. False if there is none.
    fn evict_one(&self) -> bool;
}

impl<K: Eq + Hash + Send, V: Send + Sync> Swept for Cache<K, V> {
    fn sweep(&self) {
        self.drop_expired(Instant::now());
    }

    fn evict_one(&self) -> bool {
        let can_go = |entry: &Entry<V>| {
            !entry.is_in_use() && entry.slot.value.lock().as_deref().is_some_and(self.frees_memory)
        };
        let oldest = self
            .entries
            .lock()
            .by_key
            .values()
            .filter(|entry| can_go(entry))
            .map(|entry| entry.last_used)
            .min();
        oldest
            .is_some_and(|time| self.remove_entries(|_, entry| entry.last_used == time && can_go(entry)) > 0)
    }
}

/// All of a host's caches.
#[derive(Default)]
pub(crate) struct Caches(Mutex<Vec<Weak<dyn Swept>>>);

impl Caches {
    pub(crate) fn add<K, V>(&self, cache: Cache<K, V>) -> Arc<Cache<K, V>>
    where
        K: Eq + Hash + Send + 'static,
        V: Send + Sync + 'static,
    {
        let cache = Arc::new(cache);
        self.0.lock().push(Arc::<Cache<K, V>>::downgrade(&cache));
        cache
    }

    fn all(&self) -> Vec<Arc<dyn Swept>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// False if no cache holds memory that is not in use.
    pub(super) fn evict_one(&self) -> bool {
        self.all().iter().any(|cache| cache.evict_one())
    }

    pub(super) async fn keep_sweeping(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            for cache in self.all() {
                cache.sweep();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::error;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn only_a_value_that_was_made_is_shared_and_it_stays_while_it_is_in_use() {
        let cache = Cache::within_budget(Lifetime::SinceLastUse(HOUR), |_: &u32| true);
        let failing = || cache.slot("key").get_or_make(|| Err(error!(Cancelled, "cancelled")));
        assert!(failing().is_err());

        let held = cache.slot("key").get_or_make(|| Ok(7)).unwrap();
        cache.drop_expired(Instant::now() + 2 * HOUR);
        assert!(!cache.evict_one());
        assert!(Arc::ptr_eq(&held, &failing().unwrap()));

        drop(held);
        cache.drop_expired(Instant::now() + 4 * HOUR);
        assert!(failing().is_err());
    }

    #[test]
    fn a_value_that_is_out_of_date_is_made_again_even_while_it_is_in_use() {
        let cache = Cache::new(Lifetime::SinceMade(Duration::ZERO));
        let old = cache.slot("key").set(1);
        assert_eq!((*old, *cache.slot("key").get_or_make(|| Ok(2)).unwrap()), (1, 2));
    }
}
