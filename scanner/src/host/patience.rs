//! Deadlines, and retries within them.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Host, LogLevel, Logger};
use crate::error::{Error, Result, error};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) fn stalled(stall_timeout: Duration) -> Error {
    error!(Unavailable, "no progress within stall_timeout ({stall_timeout:?})")
}

/// What waiting needs of a host, without keeping the host alive.
#[derive(Clone)]
pub(crate) struct Patience {
    stall_timeout: Duration,
    logger: Logger,
}

impl Patience {
    pub(crate) fn of(host: &Host) -> Self {
        Self { stall_timeout: host.settings().stall_timeout, logger: host.logger().clone() }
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
                    Err(failure) if failure.may_pass() => {
                        self.logger
                            .log(LogLevel::Warn, format_args!("retrying: {}", last_failure.insert(failure)));
                    }
                    outcome => return outcome,
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        };
        timeout(self.stall_timeout, attempts).await.unwrap_or_else(|_| {
            let stalled = stalled(self.stall_timeout);
            Err(last_failure.map_or(stalled.clone(), |failure| error!(Unavailable, "{stalled}: {failure}")))
        })
    }
}
