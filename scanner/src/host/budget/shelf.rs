//! What scanners hold between their calls and could make again, so that anyone may take it back.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Account, AccountId};

/// How long a reader that lost its read-ahead goes without, since it would most likely lose it again.
const WARY_FOR: Duration = Duration::from_secs(10);

/// What it takes to make a thing again. The cheaper is taken back first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    ReadAhead,
    Decoder,
}

pub(super) struct Item {
    pub(super) cost: Cost,
    pub(super) owner: AccountId,
    pub(super) shelved_at: Instant,
    value: Box<dyn Any + Send>,
}

type Ticket = (Cost, u64);

#[derive(Default)]
pub(super) struct Shelf {
    items: BTreeMap<Ticket, Item>,
    tickets: u64,
}

impl Shelf {
    /// The cheapest item that `is_such`, and of those the one that has lain longest.
    pub(super) fn take_first(&mut self, is_such: impl Fn(&Item) -> bool) -> Option<Item> {
        self.items.extract_if(.., |_, item| is_such(item)).next().map(|(_, item)| item)
    }
}

/// A place on the shelf for one value, whose reservations go with it.
pub(crate) struct Shelved<T> {
    account: Arc<Account>,
    cost: Cost,
    ticket: Option<Ticket>,
    lost_at: Option<Instant>,
    _value: PhantomData<T>,
}

impl<T> Shelved<T> {
    pub(crate) fn new(account: &Arc<Account>, cost: Cost) -> Self {
        Self { account: account.clone(), cost, ticket: None, lost_at: None, _value: PhantomData }
    }

    /// Whether a value was lately found to have been taken back.
    pub(crate) fn is_wary(&self) -> bool {
        self.lost_at.is_some_and(|time| time.elapsed() < WARY_FOR)
    }

    fn take_item(&mut self) -> Option<Item> {
        let ticket = self.ticket.take()?;
        let item = self.account.budget.ledger.lock().shelf.items.remove(&ticket);
        if item.is_none() {
            self.lost_at = Some(Instant::now());
        }
        item
    }
}

impl<T: Send + 'static> Shelved<T> {
    /// `None` if nothing was put here, or it was taken back.
    pub(crate) fn take(&mut self) -> Option<Box<T>> {
        self.take_item()?.value.downcast().ok()
    }

    pub(crate) fn put(&mut self, value: Box<T>) {
        drop(self.take_item());
        let item = Item { cost: self.cost, owner: self.account.id, shelved_at: Instant::now(), value };
        let shelf = &mut self.account.budget.ledger.lock().shelf;
        shelf.tickets += 1;
        shelf.items.insert(*self.ticket.insert((self.cost, shelf.tickets)), item);
    }
}

impl<T> Drop for Shelved<T> {
    fn drop(&mut self) {
        drop(self.take_item());
    }
}
