//! Deadlines, and retries within them.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{LogLevel, Logger};
use crate::error::{Error, Result, error};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) fn stalled(stall_timeout: Duration) -> Error {
    error!(Unavailable, "no progress within stall_timeout ({stall_timeout:?})")
}

/// It can be kept without keeping the host alive.
#[derive(Clone)]
pub(crate) struct RetryPolicy {
    stall_timeout: Duration,
    logger: Logger,
}

impl RetryPolicy {
    pub(super) fn new(stall_timeout: Duration, logger: Logger) -> Self {
        Self { stall_timeout, logger }
    }

    /// For one request. Half the deadline leaves time to try another connection or server.
    pub(crate) async fn once<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        timeout(self.stall_timeout / 2, request).await.ok()
    }

    /// Repeats `attempt` while it fails in ways that may pass, for up to `stall_timeout`.
    pub(crate) async fn retry<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut last_failure = None;
        let attempts = async {
            let mut pause = FIRST_PAUSE;
            loop {
                match attempt().await {
                    Err(failure) if failure.is_transient() => {
                        self.back_off(last_failure.insert(failure), &mut pause).await
                    }
                    outcome => return outcome,
                }
            }
        };
        timeout(self.stall_timeout, attempts).await.unwrap_or_else(|_| Err(self.gave_up(last_failure)))
    }

    /// As [`retry`](Self::retry), for work of many requests, which may take any time while they are answered.
    pub(crate) async fn retry_long<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut pause = FIRST_PAUSE;
        let mut first_failure = None;
        loop {
            let (failure, since) = match unless_idle(self.stall_timeout / 2, attempt()).await {
                Some(Err(failure)) if failure.is_transient() => (failure, Instant::now()),
                Some(outcome) => return outcome,
                None => (
                    error!(Unavailable, "the storage does not answer"),
                    Instant::now() - self.stall_timeout / 2,
                ),
            };
            if first_failure.get_or_insert(since).elapsed() >= self.stall_timeout {
                return Err(self.gave_up(Some(failure)));
            }
            self.back_off(&failure, &mut pause).await;
        }
    }

    async fn back_off(&self, failure: &Error, pause: &mut Duration) {
        self.logger.log(LogLevel::Warn, format_args!("retrying: {failure}"));
        sleep(*pause).await;
        *pause = LONGEST_PAUSE.min(*pause * 2);
    }

    fn gave_up(&self, last_failure: Option<Error>) -> Error {
        let stalled = stalled(self.stall_timeout);
        last_failure.map_or(stalled.clone(), |failure| error!(Unavailable, "{stalled}: {failure}"))
    }
}

/// `None` if nothing wakes `work` for `limit`. Each answer to one of its requests wakes it.
async fn unless_idle<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let mut timer = pin!(sleep(limit));
    poll_fn(|task| {
        let was_idle = timer.as_mut().poll(task).is_ready();
        match work.as_mut().poll(task) {
            Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
            Poll::Pending if was_idle => Poll::Ready(None),
            Poll::Pending => {
                timer.as_mut().reset(Instant::now() + limit);
                timer.as_mut().poll(task).map(|()| None)
            }
        }
    })
    .await
}
