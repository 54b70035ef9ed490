//! A host's open databases. Connections are not shared: one could hold a session's state or a replaced file.

use std::sync::Arc;
use std::time::Duration;

use super::calls::{Connection, Database, Driver};
use super::threads;
use crate::error::Result;
use crate::host::{Cache, Caches, Counter, Counters, Lifetime};
use crate::range::DatabaseOptions;

/// A database may cache what it learnt when it was opened, such as PostgreSQL's types.
const LIFETIME: Duration = Duration::from_secs(60);

/// By the driver's address, and the options.
#[derive(Clone)]
pub(crate) struct Databases(Arc<Cache<(usize, DatabaseOptions), Opened>>);

/// Whichever thread drops it, a driver's thread releases the database.
struct Opened(Option<Arc<Database>>);

impl Drop for Opened {
    fn drop(&mut self) {
        let database = self.0.take();
        threads::clean_up(move || drop(database));
    }
}

impl Databases {
    pub(crate) fn new(caches: &Caches) -> Self {
        Self(caches.add(Cache::new(Lifetime::SinceMade(LIFETIME))))
    }

    /// For a driver's thread.
    pub(super) fn connect(
        &self,
        driver: &'static Driver,
        options: &DatabaseOptions,
        counters: &Counters,
    ) -> Result<Connection> {
        let slot = self.0.slot((std::ptr::from_ref(driver).addr(), options.clone()));
        let _making = slot.making.blocking_lock();
        let opened = slot.get_or_make(|| {
            let database = Database::open(driver, options)?;
            counters.add(Counter::DatabasesOpened, 1);
            Ok(Opened(Some(Arc::new(database))))
        })?;
        let connection = opened.0.as_ref().expect("it has not been dropped").connect();
        if connection.is_err() {
            slot.clear();
        }
        connection
    }

    /// Lets later ranges start afresh, instead of queueing behind a call that may never return.
    pub(super) fn forget_busy(&self, options: &DatabaseOptions) {
        self.0.remove_if(|(_, own), slot| own == options && slot.making.try_lock().is_err());
    }
}
