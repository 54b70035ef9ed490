//! Bytes counted against `memory_limit`.
//!
//! Memory is either *spare*, which a scan can do without (reading ahead, keeping a tail in memory), or
//! *needed*. Spare memory is refused above half the limit. For needed memory a scan waits above three
//! quarters. Scans wait while holding some, so one at a time may go past that, and can always go on.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use bytesize::ByteSize;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Semaphore;

use super::{Cancellation, Counter, Counters, Shortage, stalled};
use crate::error::{Result, bail};

/// How often a waiting scan looks whether it was cancelled.
const MOMENT: Duration = Duration::from_millis(10);

const BYTES_PER_REPLAY: u64 = 16 << 20;

/// Told of each change in bytes. Returning false refuses a growth.
pub(super) type Observer = Box<dyn Fn(i64) -> bool + Send>;

pub(crate) struct Budget {
    limit: usize,
    stall_timeout: Duration,
    state: Mutex<State>,
    released: Condvar,
    /// Replays that all grew at once would leave each other no room, and take turns a batch at a time.
    pub(crate) replays: Semaphore,
    /// Frees something that is only cached. False if there is nothing.
    evict: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

#[derive(Default)]
struct State {
    used: usize,
    /// The address of the one account that may pass the common limit.
    overdrawn: Option<usize>,
    releases: u64,
    shortage: Option<Shortage>,
    observer: Option<Observer>,
}

/// One scanner's needed memory.
pub(crate) struct Account {
    budget: Arc<Budget>,
    cancellation: Cancellation,
    counters: Arc<Counters>,
    needed: AtomicUsize,
}

/// Bytes of the budget, given back on drop.
pub(crate) struct Reservation {
    account: Arc<Account>,
    bytes: usize,
    /// How many of `bytes` are needed rather than spare.
    needed: usize,
}

enum Refusal {
    Full,
    ByObserver,
}

impl Budget {
    pub(super) fn new(limit: u64, stall_timeout: Duration) -> Self {
        let (state, released, evict) = Default::default();
        Self {
            replays: Semaphore::new((limit / BYTES_PER_REPLAY).clamp(2, 1 << 20) as usize),
            limit: limit as usize,
            stall_timeout,
            state,
            released,
            evict,
        }
    }

    /// The most that one tail, or the open files of one merge, should take.
    pub(crate) fn share(&self) -> usize {
        self.limit / 4
    }

    /// The size that a decoded batch should stay under.
    pub(crate) fn batch_bytes(&self) -> usize {
        (self.limit / 128).clamp(64 << 10, 16 << 20)
    }

    pub(crate) fn evict_with(&self, evict: impl Fn() -> bool + Send + Sync + 'static) {
        self.evict.get_or_init(|| Box::new(evict));
    }

    /// The old observer is told that everything is released, and the new one starts from what is in use.
    pub(super) fn observe(&self, observer: Option<Observer>) -> Result<()> {
        let mut state = self.state.lock();
        let used = state.used as i64;
        if used > 0 && observer.as_ref().is_some_and(|observer| !observer(used)) {
            bail!(LimitExceeded, "the host refused the {} that are already in use", ByteSize(used as u64));
        }
        if let Some(old) = std::mem::replace(&mut state.observer, observer).filter(|_| used > 0) {
            old(-used);
        }
        Ok(())
    }

    /// No spare memory is granted above this.
    fn spare_limit(&self) -> usize {
        self.limit / 2
    }

    /// Only one account at a time gets memory above this.
    fn common_limit(&self) -> usize {
        self.limit - self.share()
    }

    fn set_used(&self, state: &mut State, used: usize) {
        state.shortage =
            (used > self.common_limit()).then(|| state.shortage.take().unwrap_or_else(Shortage::begin));
        state.used = used;
    }

    /// `admits` gets the bytes that would be in use. Caches make room before it is asked a last time.
    fn take(&self, bytes: usize, admits: impl Fn(&mut State, usize, bool) -> bool) -> Result<(), Refusal> {
        let mut is_last_try = false;
        loop {
            let mut state = self.state.lock();
            let total = state.used.saturating_add(bytes);
            let refusal = if !admits(&mut state, total, is_last_try) {
                Refusal::Full
            } else if state.observer.as_ref().is_some_and(|observer| !observer(bytes as i64)) {
                Refusal::ByObserver
            } else {
                self.set_used(&mut state, total);
                return Ok(());
            };
            drop(state);
            if is_last_try {
                return Err(refusal);
            }
            is_last_try = !self.evict.get().is_some_and(|evict| evict());
        }
    }
}

impl Account {
    pub(super) fn new(
        budget: &Arc<Budget>,
        cancellation: &Cancellation,
        counters: &Arc<Counters>,
    ) -> Arc<Self> {
        let (budget, cancellation, counters) = (budget.clone(), cancellation.clone(), counters.clone());
        Arc::new(Self { budget, cancellation, counters, needed: AtomicUsize::new(0) })
    }

    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { account: self.clone(), bytes: 0, needed: 0 }
    }

    /// Whether this scanner has taken its share, or the host has no memory to spare.
    pub(crate) fn is_crowded(&self) -> bool {
        let budget = &self.budget;
        self.needed.load(Relaxed) > budget.share() || budget.state.lock().used > budget.spare_limit()
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn take_needed(&self, bytes: usize) -> Result<()> {
        let Budget { limit, stall_timeout, state, released, .. } = &*self.budget;
        let own = self.needed.load(Relaxed).saturating_add(bytes);
        let [own_size, limit_size] = [own, *limit].map(|bytes| ByteSize(bytes as u64));
        if own > *limit {
            bail!(LimitExceeded, "the range needs {own_size} at once, but memory_limit is {limit_size}");
        }
        let admits = |state: &mut State, total: usize, is_last_try: bool| {
            total <= self.budget.common_limit()
                || (is_last_try && *state.overdrawn.get_or_insert(self.id()) == self.id())
        };
        let mut progress = None;
        loop {
            match self.budget.take(bytes, admits) {
                Ok(()) => break,
                Err(Refusal::ByObserver) => {
                    self.give_back(0, 0);
                    bail!(LimitExceeded, "the host refused {}", ByteSize(bytes as u64))
                }
                Err(Refusal::Full) => self.cancellation.check()?,
            }
            let (mut state, began) = (state.lock(), Instant::now());
            let (releases, since) = progress.get_or_insert((state.releases, began));
            if *releases != state.releases {
                (*releases, *since) = (state.releases, began);
            } else if since.elapsed() > *stall_timeout {
                let stalled = stalled(*stall_timeout);
                bail!(LimitExceeded, "other open ranges hold all of memory_limit ({limit_size}): {stalled}");
            }
            released.wait_for(&mut state, MOMENT);
            self.counters.add(Counter::MemoryWaitNanos, began.elapsed().as_nanos() as usize);
        }
        self.needed.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn give_back(&self, bytes: usize, needed: usize) {
        let holds_nothing = self.needed.fetch_sub(needed, Relaxed) == needed;
        let mut state = self.budget.state.lock();
        let used = state.used - bytes;
        self.budget.set_used(&mut state, used);
        state.releases += 1;
        if let Some(observer) = state.observer.as_ref().filter(|_| bytes > 0) {
            observer(-(bytes as i64));
        }
        if state.used <= self.budget.common_limit() || (holds_nothing && state.overdrawn == Some(self.id())) {
            state.overdrawn = None;
            self.budget.released.notify_all();
        }
    }
}

impl Reservation {
    pub(crate) fn is_spare(&self) -> bool {
        self.needed == 0
    }

    /// Grows to at least `bytes`, waiting for them if it must.
    pub(crate) fn need(&mut self, bytes: usize) -> Result<()> {
        if let Some(more @ 1..) = bytes.checked_sub(self.bytes) {
            self.account.take_needed(more)?;
            (self.bytes, self.needed) = (bytes, self.needed + more);
        }
        Ok(())
    }

    /// Grows to at least `bytes` if the host has them to spare.
    #[must_use]
    pub(crate) fn ask(&mut self, bytes: usize) -> bool {
        let budget = &self.account.budget;
        let admits = |_: &mut State, total, _| total <= budget.spare_limit();
        let is_granted = bytes <= self.bytes || budget.take(bytes - self.bytes, admits).is_ok();
        self.bytes = self.bytes.max(if is_granted { bytes } else { 0 });
        is_granted
    }

    /// `bytes`, counted for as long as any part of them is in use.
    pub(crate) fn holding(self, bytes: Bytes) -> Bytes {
        struct Counted(Bytes, #[expect(dead_code, reason = "held for its drop")] Reservation);
        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Bytes::from_owner(Counted(bytes, self))
    }

    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        if let Some(less @ 1..) = self.bytes.checked_sub(bytes) {
            let needed = self.needed.saturating_sub(bytes);
            self.account.give_back(less, needed);
            (self.bytes, self.needed) = (bytes, self.needed - needed);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicI64;

    use super::*;

    fn reservation(budget: &Arc<Budget>) -> Reservation {
        Account::new(budget, &Cancellation::default(), &Arc::default()).reservation()
    }

    #[test]
    fn spare_memory_ends_early_and_only_one_scanner_passes_the_limit() {
        let budget = Arc::new(Budget::new(100, Duration::from_millis(1)));
        let [mut spare, mut first, mut second] = [(); 3].map(|()| reservation(&budget));
        assert!(spare.ask(50) && !spare.ask(51));
        first.need(60).unwrap();
        assert!(first.need(101).unwrap_err().to_string().contains("needs 101 B at once"));
        assert!(second.need(1).unwrap_err().to_string().contains("stall_timeout"));
        spare.shrink_to(15);
        second.need(100).unwrap();
        drop((spare, first, second));
        assert_eq!(budget.state.lock().used, 0);
    }

    #[test]
    fn scanners_that_grow_while_they_hold_memory_all_finish() {
        let budget = Arc::new(Budget::new(100, Duration::from_secs(60)));
        let (used, peak) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicI64::new(0)));
        let (seen, highest) = (used.clone(), peak.clone());
        let observer =
            move |change| highest.fetch_max(seen.fetch_add(change, Relaxed) + change, Relaxed) >= 0;
        budget.observe(Some(Box::new(observer))).unwrap();
        let scan = || {
            for _ in 0..50 {
                let mut held = reservation(&budget);
                (1..=40).for_each(|bytes| held.need(bytes).map(|()| std::thread::yield_now()).unwrap());
            }
        };
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(scan))));
        assert_eq!(used.load(Relaxed), 0);
        assert!(peak.load(Relaxed) <= 75 + 40);
    }
}
