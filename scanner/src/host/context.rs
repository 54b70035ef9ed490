//! What one scanner or planner carries into every reader, and how its thread waits.

use std::fmt::Display;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::watch;

use super::{Account, Budget, ByType, Cost, Counters, Host, Patience, Reservation, Shelved, stalled};
use crate::error::{Error, Result, error};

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
    pub(crate) host: Host,
    pub(crate) cancellation: Cancellation,
    pub(crate) counters: Arc<Counters>,
    pub(crate) memory: Arc<Account>,
    /// What one range leaves for the scanner's next. None of it may hold a context.
    pub(crate) kept: Arc<ByType>,
}

fn cancelled() -> Error {
    error!(Cancelled, "the scan was cancelled")
}

impl Context {
    /// Fails in a forked child.
    pub(crate) fn new(host: &Host) -> Result<Self> {
        host.process().check()?;
        Ok(Self::with(host, Cancellation::default(), Arc::default()))
    }

    /// The caller checks for a fork before it uses the context.
    pub(crate) fn with(host: &Host, cancellation: Cancellation, counters: Arc<Counters>) -> Self {
        // In a forked child, a thread that is gone may hold the lock of the host's budget.
        let budget = match host.process().is_current() {
            true => host.budget().clone(),
            false => Arc::new(Budget::new(0, host.settings().stall_timeout)),
        };
        Self {
            host: host.clone(),
            memory: Account::new(&budget, &cancellation, &counters),
            cancellation,
            counters,
            kept: Arc::default(),
        }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.cancellation.check()
    }

    /// Bytes that the scan cannot do without.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.memory.reservation();
        reservation.need(bytes).map(|()| reservation)
    }

    /// Bytes that would help, if the host has them to spare.
    pub(crate) fn spare(&self, bytes: usize) -> Option<Reservation> {
        let mut reservation = self.memory.reservation();
        reservation.ask(bytes).then_some(reservation)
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
        self.host.runtime().block_on(async {
            tokio::select! {
                biased;
                _ = cancellation.wait_for(|&cancelled| cancelled) => Err(cancelled()),
                result = work => result,
            }
        })
    }

    /// As [`run`](Self::run), for work with no deadline of its own. Errors name `what`.
    pub(crate) fn wait<T>(&self, what: impl Display, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.host.settings().stall_timeout;
        let work = async { tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(stalled(limit))) };
        self.run(async { work.await.map_err(|error| error.during(what)) })
    }

    /// As [`wait`](Self::wait), for work of many requests that can be done again.
    pub(crate) fn retry<T, F>(&self, what: impl Display, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.run(async {
            Patience::of(&self.host).retry_long(attempt).await.map_err(|error| error.during(what))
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
        let context = Context::new(&Host::new(settings).unwrap()).unwrap();
        let error = context.wait("reading a file", pending::<Result<()>>()).unwrap_err();
        assert_eq!(error.to_string(), "reading a file: no progress within stall_timeout (1ms)");
    }

    #[test]
    fn cancelling_ends_a_wait() {
        let context = Context::new(&Host::new(Settings::default()).unwrap()).unwrap();
        let cancellation = context.cancellation.clone();
        let work = async {
            std::thread::spawn(move || cancellation.cancel());
            pending::<Result<()>>().await
        };
        assert_eq!(context.run(work).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
