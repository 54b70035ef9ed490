//! Locks that a panic does not poison and that keep no state outside themselves.
//!
//! `parking_lot` queues all waiters in one table for the process, which is of no use after a fork.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{self, PoisonError, TryLockError};
use std::time::Duration;

pub use std::sync::MutexGuard;

/// As the standard library's.
#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    /// Unlocked.
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    /// Waits for the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if it is locked.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Makes no system call while no one waits.
#[derive(Default)]
pub(crate) struct Condvar {
    condvar: sync::Condvar,
    /// Raised under the mutex, so whoever changes the state after that sees it.
    waiters: AtomicUsize,
}

impl Condvar {
    pub(crate) fn wait_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        self.waiters.fetch_add(1, Relaxed);
        let guard = self.condvar.wait_while(guard, condition).unwrap_or_else(PoisonError::into_inner);
        self.waiters.fetch_sub(1, Relaxed);
        guard
    }

    /// Also says whether the time ran out.
    pub(crate) fn wait_for<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        self.waiters.fetch_add(1, Relaxed);
        let (guard, outcome) =
            self.condvar.wait_timeout(guard, limit).unwrap_or_else(PoisonError::into_inner);
        self.waiters.fetch_sub(1, Relaxed);
        (guard, outcome.timed_out())
    }

    pub(crate) fn notify_one(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.condvar.notify_one();
        }
    }

    pub(crate) fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.condvar.notify_all();
        }
    }
}
