//! One scanner's dealings with the budget.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::ledger::{Activity, Ledger, Verdict};
use super::{AccountId, Budget, Cost, Observer};
use crate::error::{Error, Result, bail, error};
use crate::host::{Cancellation, Counter, Counters, stalled};

/// How often a waiting scan looks whether it was cancelled, or the one that it waits for was paused.
const MOMENT: Duration = Duration::from_millis(10);
/// Read-ahead that has lain this long gives way to another scanner's.
const ABANDONED_AFTER: Duration = Duration::from_secs(1);

thread_local! {
    /// The account that this thread made its last call for.
    static LAST_DRIVEN: Cell<AccountId> = const { Cell::new(0) };
}

pub(crate) struct Account {
    pub(super) id: AccountId,
    pub(super) budget: Arc<Budget>,
    cancellation: Cancellation,
    counters: Arc<Counters>,
    pub(crate) observer: Observer,
}

/// What an account is doing for as long as this exists.
pub(crate) struct Doing<'a> {
    account: &'a Account,
    /// `None` for the end of a call.
    afterwards: Option<Activity>,
}

/// What a waiting call has seen of the others' progress.
struct Wait {
    /// When it began, or else when a range last ended and someone else got its memory.
    began: Instant,
    ranges_ended: u64,
    last_release: Instant,
    releases: u64,
}

fn size(bytes: usize) -> ByteSize {
    ByteSize(bytes as u64)
}

impl Account {
    pub(in crate::host) fn new(
        budget: &Arc<Budget>,
        cancellation: &Cancellation,
        counters: &Arc<Counters>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        budget.ledger.lock().open(id);
        let (budget, cancellation, counters) = (budget.clone(), cancellation.clone(), counters.clone());
        Arc::new(Self { id, budget, cancellation, counters, observer: Observer::default() })
    }

    /// For as long as a host's call runs.
    pub(crate) fn working(&self) -> Doing<'_> {
        let last_driven = LAST_DRIVEN.replace(self.id);
        let mut ledger = self.budget.ledger.lock();
        if last_driven != self.id {
            ledger.pause(last_driven);
            ledger.holder(self.id).driven_since = Instant::now();
        }
        ledger.holder(self.id).activity = Activity::Working;
        Doing { account: self, afterwards: None }
    }

    /// For as long as the call waits for another scanner, which may need the reserve meanwhile.
    pub(crate) fn waiting(&self) -> Doing<'_> {
        self.budget.ledger.lock().end_turn(self.id);
        self.waiting_for_memory()
    }

    fn waiting_for_memory(&self) -> Doing<'_> {
        let mut ledger = self.budget.ledger.lock();
        let before = std::mem::replace(&mut ledger.holder(self.id).activity, Activity::Waiting);
        Doing { account: self, afterwards: Some(before) }
    }

    pub(crate) fn set_begun(&self, has_begun: bool) {
        self.budget.ledger.lock().holder(self.id).has_begun = has_begun;
    }

    pub(crate) fn set_own_thread(&self) {
        self.budget.ledger.lock().holder(self.id).has_own_thread = true;
    }

    pub(crate) fn range_ended(&self) {
        self.budget.ledger.lock().ranges_ended += 1;
    }

    /// Whether this scanner has taken its share, or the host has no memory to spare.
    pub(crate) fn is_under_pressure(&self) -> bool {
        let ledger = self.budget.ledger.lock();
        ledger.needed(self.id) > self.budget.share() || !ledger.has_spare(0)
    }

    pub(super) fn take_spare(&self, bytes: usize) -> bool {
        let abandoned = |ledger: &mut Ledger| {
            ledger.shelf.take_first(|item| {
                item.cost == Cost::ReadAhead && item.shelved_at.elapsed() > ABANDONED_AFTER
            })
        };
        loop {
            let is_taken = self.budget.ledger.lock().take_spare(self.id, bytes);
            if is_taken && self.tell_observers(bytes, 0) {
                return true;
            }
            if is_taken || !self.budget.take_back(abandoned) {
                return false;
            }
        }
    }

    pub(super) fn take_needed(&self, bytes: usize) -> Result<()> {
        let own = |ledger: &mut Ledger| ledger.shelf.take_first(|item| item.owner == self.id);
        loop {
            self.take_from_ledger(bytes)?;
            if self.tell_observers(bytes, bytes) {
                return Ok(());
            }
            if !self.budget.take_back(own) {
                bail!(LimitExceeded, "the host refused {}", size(bytes));
            }
        }
    }

    /// If either refuses, the bytes go back to the ledger.
    fn tell_observers(&self, bytes: usize, needed: usize) -> bool {
        if self.observer.grow(bytes) {
            if self.budget.observer.grow(bytes) {
                return true;
            }
            self.observer.shrink(bytes);
        }
        self.release(bytes, needed);
        false
    }

    fn take_from_ledger(&self, bytes: usize) -> Result<()> {
        let budget = &*self.budget;
        let mut ledger = budget.ledger.lock();
        let own = ledger.needed(self.id).saturating_add(bytes);
        if own > budget.limit {
            bail!(
                LimitExceeded,
                "the range needs {} at once, but memory_limit is {}",
                size(own),
                size(budget.limit)
            );
        }
        if ledger.take_common(self.id, bytes) {
            return Ok(());
        }
        let mut wait = Wait::new(&ledger);
        drop(ledger);

        let _waiting = self.waiting_for_memory();
        loop {
            self.cancellation.check()?;
            while budget.take_back(Ledger::cheapest_item) {
                if budget.ledger.lock().take_common(self.id, bytes) {
                    return Ok(());
                }
            }
            let mut ledger = budget.ledger.lock();
            wait.follow(&ledger);
            match ledger.take_reserve(self.id, bytes, wait.began) {
                Verdict::Granted => return Ok(()),
                Verdict::Refused { own, paused } => {
                    return Err(self.refusal(own, paused, ledger.holder(self.id).has_begun));
                }
                Verdict::Wait if wait.last_release.elapsed() > budget.stall_timeout => {
                    return Err(
                        stalled(budget.stall_timeout).during("waiting for other ranges to free memory")
                    );
                }
                Verdict::Wait => {}
            }
            let began = Instant::now();
            drop(budget.changed.wait_for(ledger, MOMENT));
            self.counters.add(Counter::MemoryWaitNanos, began.elapsed().as_nanos() as usize);
        }
    }

    fn refusal(&self, own: usize, paused: usize, has_begun: bool) -> Error {
        let [own, paused, limit] = [own, paused, self.budget.limit].map(size);
        let cause =
            format!("the range needs {own}, and other open ranges hold {paused} of memory_limit ({limit})");
        match has_begun {
            true => error!(LimitExceeded, "its next batch is too large for the reserve: {cause}"),
            false => error!(Unavailable, "{cause}; open it again when some have ended"),
        }
    }

    pub(super) fn give_back(&self, bytes: usize, needed: usize) {
        // The host hears first, so that it never sees more than the ledger has granted.
        self.budget.observer.shrink(bytes);
        self.observer.shrink(bytes);
        self.release(bytes, needed);
    }

    fn release(&self, bytes: usize, needed: usize) {
        let has_room = self.budget.ledger.lock().release(self.id, bytes, needed);
        if has_room {
            self.budget.changed.notify_one();
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.budget.ledger.lock().close(self.id);
    }
}

impl Drop for Doing<'_> {
    fn drop(&mut self) {
        let Account { id, budget, .. } = self.account;
        let mut ledger = budget.ledger.lock();
        ledger.holder(*id).activity = self.afterwards.unwrap_or_else(|| Activity::Returned(Instant::now()));
        if self.afterwards.is_none() && ledger.end_turn(*id) {
            budget.changed.notify_all();
        }
    }
}

impl Wait {
    fn new(ledger: &Ledger) -> Self {
        let now = Instant::now();
        Self { began: now, ranges_ended: ledger.ranges_ended, last_release: now, releases: ledger.releases }
    }

    fn follow(&mut self, ledger: &Ledger) {
        if self.ranges_ended != ledger.ranges_ended {
            *self = Self::new(ledger);
        } else if self.releases != ledger.releases {
            self.last_release = Instant::now();
            self.releases = ledger.releases;
        }
    }
}
