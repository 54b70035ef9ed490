//! The connection of a scanner's last range. A scanner serves one query, so its next range may use it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sync::Mutex;

use super::calls::{Connection, Driver};
use super::request::Call;
use super::threads;
use crate::range::DatabaseOptions;

/// A server may have closed a connection that was idle for longer.
const LONGEST_IDLE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct LastConnection(Mutex<Option<Idle>>);

struct Idle {
    connection: Arc<Connection>,
    driver: &'static Driver,
    options: DatabaseOptions,
    since: Instant,
}

/// Both methods are for driver threads, as they may release a connection.
impl LastConnection {
    pub(super) fn take(&self, driver: &Driver, options: &DatabaseOptions) -> Option<Arc<Connection>> {
        let idle = self.0.lock().take()?;
        let fits = std::ptr::eq(idle.driver, driver) && idle.options == *options;
        (fits && idle.since.elapsed() < LONGEST_IDLE).then_some(idle.connection)
    }

    /// Any statement but a lone `SELECT` may have changed the session.
    pub(super) fn keep(
        &self,
        connection: Arc<Connection>,
        driver: &'static Driver,
        options: &DatabaseOptions,
        after: &Call,
    ) {
        let only_read = match after {
            Call::Query(sql) => {
                !sql.contains(';') && sql.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("SELECT "))
            }
            other => matches!(other, Call::ReadPartition(_)),
        };
        if only_read {
            let _older = self.0.lock().replace(Idle {
                connection,
                driver,
                options: options.clone(),
                since: Instant::now(),
            });
        }
    }
}

impl Drop for LastConnection {
    fn drop(&mut self) {
        if let Some(idle) = self.0.lock().take() {
            threads::clean_up(move || drop(idle));
        }
    }
}
