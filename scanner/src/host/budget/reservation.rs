//! Bytes of the budget, given back on drop.

use std::sync::Arc;

use bytes::Bytes;

use super::Account;
use crate::error::Result;

pub(crate) struct Reservation {
    account: Arc<Account>,
    bytes: usize,
    /// How many of `bytes` are needed rather than spare.
    needed: usize,
}

impl Account {
    pub(crate) fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { account: self.clone(), bytes: 0, needed: 0 }
    }
}

impl Reservation {
    pub(crate) fn is_spare(&self) -> bool {
        self.needed == 0
    }

    /// Grows to at least `bytes`, waiting for them if another scanner will free them.
    pub(crate) fn grow_to(&mut self, bytes: usize) -> Result<()> {
        if let Some(more @ 1..) = bytes.checked_sub(self.bytes) {
            self.account.take_needed(more)?;
            self.bytes = bytes;
            self.needed += more;
        }
        Ok(())
    }

    /// Moves all its bytes to a new reservation.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, self.account.reservation())
    }

    /// Grows or shrinks to `bytes`.
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        self.shrink_to(bytes);
        self.grow_to(bytes)
    }

    /// Grows to at least `bytes` if the host has them to spare.
    #[must_use]
    pub(crate) fn try_grow_to(&mut self, bytes: usize) -> bool {
        if bytes > self.bytes && self.account.take_spare(bytes - self.bytes) {
            self.bytes = bytes;
        }
        bytes <= self.bytes
    }

    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        if let Some(less @ 1..) = self.bytes.checked_sub(bytes) {
            let needed = self.needed.saturating_sub(bytes);
            self.bytes = bytes;
            self.needed -= needed;
            self.account.give_back(less, needed);
        }
    }

    /// For what outlives its range: it still counts, but not towards what the scanner's next range needs.
    pub(crate) fn into_shared(mut self) -> Self {
        let needed = std::mem::take(&mut self.needed);
        self.account.budget.ledger.lock().release(self.account.id, 0, needed);
        self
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
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
