//! What one scanner or planner carries into every reader, and how its thread waits.

use std::fmt::Display;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::{Semaphore, watch};
use zstd::bulk::Decompressor;

use super::{Account, Budget, Cost, Counters, Grants, Reservation, Shelved, Slot, stalled};
use crate::error::{Error, Result, error};
use crate::sync::Mutex;

const STORAGE_REQUESTS: usize = 32;
const FOOTERS_AHEAD: usize = 128;

/// Cancels a scanner from any thread. Cancelling is final.
#[derive(Clone, Default)]
pub struct Cancellation(watch::Sender<bool>);

impl Cancellation {
    /// Makes the scanner's current call, and every later one, fail promptly.
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if *self.0.borrow() { Err(cancelled()) } else { Ok(()) }
    }
}

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) grants: Arc<Grants>,
    pub(crate) cancellation: Cancellation,
    pub(crate) counters: Arc<Counters>,
    pub(crate) memory: Arc<Account>,
    /// One for all of a scanner's Parquet pages.
    pub(crate) zstd: Arc<Mutex<Decompressor<'static>>>,
    /// Keeps one scanner from opening hundreds of connections for a wide table or many files.
    pub(crate) storage_requests: Arc<Semaphore>,
    /// For the footers that are asked for before their files are opened.
    pub(crate) footers_ahead: Arc<Semaphore>,
}

fn cancelled() -> Error {
    error!(Cancelled, "the scan was cancelled")
}

impl Context {
    /// The caller checks for a fork before it uses the context.
    pub(crate) fn new(grants: &Arc<Grants>, cancellation: Cancellation, counters: Arc<Counters>) -> Self {
        // In a forked child, a thread that is gone may hold the lock of the host's budget.
        let budget = match grants.process.is_current() {
            true => grants.budget.clone(),
            false => Arc::new(Budget::new(0, grants.settings.stall_timeout, Arc::default())),
        };
        Self {
            grants: grants.clone(),
            memory: Account::new(&budget, &cancellation, &counters),
            cancellation,
            counters,
            zstd: Arc::default(),
            storage_requests: Arc::new(Semaphore::new(STORAGE_REQUESTS)),
            footers_ahead: Arc::new(Semaphore::new(FOOTERS_AHEAD)),
        }
    }

    /// With a host of its own.
    #[cfg(any(test, feature = "fuzzing"))]
    pub(crate) fn alone(settings: super::Settings) -> Self {
        Self::new(&Grants::new(settings).expect("threads start"), Cancellation::default(), Arc::default())
    }

    /// The value of a cache's `slot`, made now unless another scanner has made it or is making it.
    pub(crate) fn get_or_make<V>(&self, slot: &Slot<V>, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let _making = self.queue(slot.making.lock())?;
        slot.get_or_make(make)
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.cancellation.check()
    }

    /// Bytes that the scan cannot do without.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.memory.reservation();
        reservation.grow_to(bytes).map(|()| reservation)
    }

    /// Bytes that would help, if the host has them to spare.
    pub(crate) fn spare(&self, bytes: usize) -> Option<Reservation> {
        let mut reservation = self.memory.reservation();
        reservation.try_grow_to(bytes).then_some(reservation)
    }

    /// A place for something that others may take back between this scanner's calls.
    pub(crate) fn shelved<T>(&self, cost: Cost) -> Shelved<T> {
        Shelved::new(&self.memory, cost)
    }

    /// Waits for another scanner, whose own deadlines bound the wait.
    pub(crate) fn queue<T>(&self, turn: impl Future<Output = T>) -> Result<T> {
        let mut turn = std::pin::pin!(turn);
        if let Some(granted) = turn.as_mut().now_or_never() {
            return Ok(granted);
        }
        let _waiting = self.memory.waiting();
        self.run(async { Ok(turn.await) })
    }

    /// Runs `work` on this thread until it ends or the scan is cancelled. It must bound its own waits.
    pub(crate) fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut cancellation = self.cancellation.0.subscribe();
        // Boxed because a host's threads may have small stacks.
        let work = Box::pin(work);
        self.grants.runtime().block_on(async {
            tokio::select! {
                biased;
                _ = cancellation.wait_for(|&cancelled| cancelled) => Err(cancelled()),
                result = work => result,
            }
        })
    }

    /// As [`run`](Self::run), for work with no deadline of its own. Errors name `what`.
    pub(crate) fn wait<T>(&self, what: impl Display, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.grants.settings.stall_timeout;
        let work = async { tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(stalled(limit))) };
        self.run(async { work.await.map_err(|error| error.during(what)) })
    }

    /// As [`wait`](Self::wait), for work of many requests that can be done again.
    pub(crate) fn retry<T, F>(&self, what: impl Display, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.run(async {
            self.grants.retry_policy.retry_long(attempt).await.map_err(|error| error.during(what))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;
    use crate::{ErrorKind, Settings};

    #[test]
    fn a_wait_ends_at_the_stall_timeout() {
        let mut settings = Settings::default();
        settings.set("stall_timeout", "1ms").unwrap();
        let context = Context::alone(settings);
        let error = context.wait("reading a file", pending::<Result<()>>()).unwrap_err();
        assert_eq!(error.to_string(), "reading a file: no progress within stall_timeout (1ms)");
    }

    #[test]
    fn cancelling_ends_a_wait() {
        let context = Context::alone(Settings::default());
        let cancellation = context.cancellation.clone();
        let work = async {
            std::thread::spawn(move || cancellation.cancel());
            pending::<Result<()>>().await
        };
        assert_eq!(context.run(work).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
