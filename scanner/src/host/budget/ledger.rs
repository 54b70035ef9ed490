//! Who holds how much, and who may have more.
//!
//! | Up to this part of the limit | Is given |
//! |---|---|
//! | A half | As spare memory |
//! | Three quarters | To any range that needs it |
//! | Seven eighths | To a small range, so that a lookup gets through beside large scans |
//! | All | To one call at a time, so that ranges that have begun can finish |

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::AccountId;
use super::shelf::{Cost, Item, Shelf};

/// How long a thread may be away from its scanner and still be expected back.
const BETWEEN_CALLS: Duration = Duration::from_millis(200);
const SMALL_RANGE_BYTES: usize = 1 << 20;

pub(super) struct Ledger {
    limit: usize,
    used: usize,
    holders: HashMap<AccountId, Holder>,
    /// The one account that may use the reserve.
    turn: Option<AccountId>,
    pub(super) shelf: Shelf,
    pub(super) releases: u64,
    pub(super) ranges_ended: u64,
}

pub(super) struct Holder {
    held: usize,
    /// How much of `held` is not spare.
    needed: usize,
    pub(super) activity: Activity,
    /// Since when one thread has driven this account and no other.
    pub(super) driven_since: Instant,
    /// Whether the caller has rows already, and so cannot simply try again.
    pub(super) has_begun: bool,
    /// Whether its thread always comes back to it, however long that takes.
    pub(super) has_own_thread: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activity {
    Working,
    /// In a call, but held up by another account.
    Waiting,
    /// Its last call returned at that time.
    Returned(Instant),
    /// Its thread has gone on to another account.
    Paused,
}

/// The answer to a need that the common part cannot meet.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Granted,
    Wait,
    /// Paused scanners hold `paused` bytes, which leaves too little for a range of `own`.
    Refused {
        own: usize,
        paused: usize,
    },
}

impl Holder {
    fn is_paused(&self) -> bool {
        match self.activity {
            Activity::Working | Activity::Waiting => false,
            Activity::Returned(time) => !self.has_own_thread && time.elapsed() > BETWEEN_CALLS,
            Activity::Paused => true,
        }
    }

    /// A thread that keeps changing scanners is always busy, and yet may never finish one.
    fn will_free_memory(&self, wait_began: Instant) -> bool {
        !self.is_paused() && (self.has_own_thread || self.driven_since <= wait_began)
    }
}

impl Ledger {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            used: 0,
            holders: HashMap::default(),
            turn: None,
            shelf: Shelf::default(),
            releases: 0,
            ranges_ended: 0,
        }
    }

    /// An account that makes no calls, such as a planner's, is at work for as long as it exists.
    pub(super) fn open(&mut self, id: AccountId) {
        let holder = Holder {
            held: 0,
            needed: 0,
            activity: Activity::Working,
            driven_since: Instant::now(),
            has_begun: false,
            has_own_thread: false,
        };
        self.holders.insert(id, holder);
    }

    pub(super) fn close(&mut self, id: AccountId) {
        self.holders.remove(&id);
        self.end_turn(id);
    }

    pub(super) fn holder(&mut self, id: AccountId) -> &mut Holder {
        self.holders.get_mut(&id).expect("an account is in the ledger until it is dropped")
    }

    /// The thread that last drove `id` has gone on. That account may be gone, or be another host's.
    pub(super) fn pause(&mut self, id: AccountId) {
        if let Some(holder) = self.holders.get_mut(&id)
            && matches!(holder.activity, Activity::Returned(_))
        {
            holder.activity = Activity::Paused;
        }
    }

    /// False if it was not this account's turn.
    pub(super) fn end_turn(&mut self, id: AccountId) -> bool {
        self.turn.take_if(|turn| *turn == id).is_some()
    }

    pub(super) fn needed(&self, id: AccountId) -> usize {
        self.holders[&id].needed
    }

    pub(super) fn has_spare(&self, bytes: usize) -> bool {
        self.used.saturating_add(bytes) <= self.limit / 2
    }

    /// How much may be in use for a range of `own` bytes to get more without a turn.
    fn common_limit(&self, own: usize) -> usize {
        self.limit - self.limit / if own <= SMALL_RANGE_BYTES { 8 } else { 4 }
    }

    fn grant(&mut self, id: AccountId, bytes: usize, needed: usize) {
        self.used += bytes;
        let holder = self.holder(id);
        holder.held += bytes;
        holder.needed += needed;
    }

    pub(super) fn take_spare(&mut self, id: AccountId, bytes: usize) -> bool {
        let fits = self.has_spare(bytes);
        if fits {
            self.grant(id, bytes, 0);
        }
        fits
    }

    pub(super) fn take_common(&mut self, id: AccountId, bytes: usize) -> bool {
        let fits = self.used + bytes <= self.common_limit(self.needed(id) + bytes);
        if fits {
            self.grant(id, bytes, bytes);
        }
        fits
    }

    /// For when nothing more can be taken back.
    pub(super) fn take_reserve(&mut self, id: AccountId, bytes: usize, wait_began: Instant) -> Verdict {
        if self.take_common(id, bytes) {
            return Verdict::Granted;
        }
        let own = self.needed(id) + bytes;
        let (is_any_at_work, paused) = self.others(id, wait_began);
        if !self.holders[&id].has_begun {
            if paused > 0 && paused + own > self.common_limit(own) {
                return Verdict::Refused { own, paused };
            }
            if is_any_at_work && self.turn != Some(id) {
                return Verdict::Wait;
            }
        }
        if *self.turn.get_or_insert(id) != id {
            return Verdict::Wait;
        }
        if self.used + bytes > self.limit {
            if is_any_at_work {
                return Verdict::Wait;
            }
            if paused + own > self.limit {
                return Verdict::Refused { own, paused };
            }
            // The limit is passed only by what those hold who wait for this call.
        }
        self.grant(id, bytes, bytes);
        Verdict::Granted
    }

    /// Whether another account is at work and will free memory, and how much memory no one will free.
    fn others(&self, id: AccountId, wait_began: Instant) -> (bool, usize) {
        let (mut is_any_at_work, mut is_any_paused) = (false, false);
        let mut moving = self.holders[&id].held;
        for (_, holder) in self.holders.iter().filter(|(other, holder)| **other != id && holder.needed > 0) {
            if holder.activity == Activity::Waiting {
                moving += holder.held;
            } else if holder.will_free_memory(wait_began) {
                moving += holder.held;
                is_any_at_work = true;
            } else {
                is_any_paused = true;
            }
        }
        // Shared tails count as paused if anyone who may be using them is.
        (is_any_at_work, if is_any_paused { self.used - moving } else { 0 })
    }

    /// Gives back `bytes`, and no longer counts `needed` of the account's bytes as needed.
    /// Says whether someone who waits may now be served.
    pub(super) fn release(&mut self, id: AccountId, bytes: usize, needed: usize) -> bool {
        self.used -= bytes;
        self.releases += 1;
        let holder = self.holder(id);
        holder.held -= bytes;
        holder.needed -= needed;
        if holder.needed == 0 {
            self.end_turn(id);
        }
        self.used <= self.common_limit(usize::MAX)
    }

    /// Anyone's read-ahead, or else the decoder of a paused scanner.
    pub(super) fn cheapest_item(&mut self) -> Option<Item> {
        let holders = &self.holders;
        self.shelf.take_first(|item| item.cost == Cost::ReadAhead || holders[&item.owner].is_paused())
    }
}
