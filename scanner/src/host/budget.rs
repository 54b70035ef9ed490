//! Bytes counted against `memory_limit`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone)]
pub(crate) struct Budget {
    limit: u64,
    used: Arc<AtomicU64>,
}

/// A share of the budget, given back on drop.
pub(crate) struct Reservation {
    budget: Budget,
    bytes: u64,
}

impl Budget {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, used: Arc::default() }
    }

    pub(crate) fn limit(&self) -> u64 {
        self.limit
    }

    pub(crate) fn reservation(&self) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }
}

impl Reservation {
    /// Grows or shrinks to `bytes`. Returns false, and changes nothing, if they do not fit.
    #[must_use]
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        let bytes = bytes as u64;
        let within = |used: u64| Some(used - self.bytes + bytes).filter(|&n| n <= self.budget.limit);
        let fits = self.budget.used.fetch_update(Relaxed, Relaxed, within).is_ok();
        if fits {
            self.bytes = bytes;
        }
        fits
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_the_limit_and_give_it_back() {
        let budget = Budget::new(100);
        let (mut first, mut second) = (budget.reservation(), budget.reservation());
        assert!(first.resize(60));
        assert!(!second.resize(41));
        assert!(second.resize(40));
        assert!(first.resize(10));
        drop(second);
        assert!(first.resize(100));
    }
}
