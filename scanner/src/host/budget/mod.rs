//! Bytes counted against `memory_limit`.
//!
//! Memory is either *spare*, which a scan can do without (reading ahead, keeping a long tail in memory),
//! or *needed*. A host may leave any number of scanners paused for any time, so none is ever waited for:
//!
//! - What a scanner could make again lies on the [`shelf`] between its calls, for anyone to take back.
//! - The [`ledger`] says who gets the rest, who may wait for it, and who must fail.
//! - The host's [`observer`]s are told of each change, outside our lock.

mod account;
mod ledger;
mod observer;
mod pool;
mod reservation;
mod shelf;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

pub(crate) use self::account::Account;
use self::ledger::Ledger;
pub(crate) use self::observer::Observer;
use self::pool::{Block, Pool};
pub(crate) use self::reservation::Reservation;
use self::shelf::Item;
pub(crate) use self::shelf::{Cost, Shelved};
use super::cache::Caches;
use crate::sync::{Condvar, Mutex};

type AccountId = u64;

const BYTES_PER_REPLAY: u64 = 16 << 20;

pub(crate) struct Budget {
    limit: usize,
    stall_timeout: Duration,
    ledger: Mutex<Ledger>,
    changed: Condvar,
    pool: Arc<Pool>,
    pub(crate) observer: Observer,
    /// Replays that all grew at once would leave each other no room, and take turns a batch at a time.
    pub(crate) replays: Semaphore,
    caches: Arc<Caches>,
}

impl Budget {
    pub(super) fn new(limit: u64, stall_timeout: Duration, caches: Arc<Caches>) -> Self {
        Self {
            limit: limit as usize,
            stall_timeout,
            ledger: Mutex::new(Ledger::new(limit as usize)),
            changed: Condvar::default(),
            pool: Arc::default(),
            observer: Observer::default(),
            replays: Semaphore::new((limit / BYTES_PER_REPLAY).clamp(2, 1 << 20) as usize),
            caches,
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

    /// Room for a large buffer, if memory is short. It does not count by itself.
    pub(crate) fn pooled(&self, length: usize) -> Option<Block> {
        let is_short = || self.replays.available_permits() == 0 || !self.ledger.lock().has_spare(0);
        if length < pool::SMALLEST_BYTES || !is_short() {
            return None;
        }
        self.pool.take(length)
    }

    /// Drops something cached, or else the item that `pick` takes from the shelf. False if there is neither.
    fn take_back(&self, pick: impl FnOnce(&mut Ledger) -> Option<Item>) -> bool {
        if self.caches.evict_one() {
            return true;
        }
        // Dropped after the lock is, since it gives its memory back.
        let item = pick(&mut self.ledger.lock());
        item.is_some()
    }
}
