//! A host's open databases. Connections are not shared: one could hold a session's state or a replaced file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::sync::Mutex;
use tokio::runtime::Handle;

use super::calls::{Connection, Database, Driver};
use super::threads;
use crate::error::Result;
use crate::host::{Counter, Counters};
use crate::range::DatabaseOptions;

/// A database may cache what it learnt when it was opened, such as PostgreSQL's types.
const LIFETIME: Duration = Duration::from_secs(60);

/// The driver's address, and the options.
type Key = (usize, DatabaseOptions);

/// Locked while a database is opened or connected to.
#[derive(Default)]
struct Slot(Mutex<Option<Arc<Database>>>);

#[derive(Default)]
pub(super) struct Databases(Mutex<HashMap<Key, Arc<Slot>>>);

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(database) = self.0.lock().take() {
            threads::clean_up(move || drop(database));
        }
    }
}

impl Databases {
    pub(super) fn connect(
        self: &Arc<Self>,
        driver: &'static Driver,
        options: &DatabaseOptions,
        runtime: &Handle,
        counters: &Counters,
    ) -> Result<Connection> {
        let key = (std::ptr::from_ref(driver).addr(), options.clone());
        let slot =
            self.0.lock().entry(key.clone()).or_insert_with(|| self.expiring_slot(key, runtime)).clone();
        let mut held = slot.0.lock();
        // Taken out, so that a database that fails to connect is not used again.
        let database = match held.take() {
            Some(database) => database,
            None => Arc::new(
                Database::open(driver, options).inspect(|_| counters.add(Counter::DatabasesOpened, 1))?,
            ),
        };
        database.connect().inspect(|_| *held = Some(database))
    }

    fn expiring_slot(self: &Arc<Self>, key: Key, runtime: &Handle) -> Arc<Slot> {
        let databases = Arc::downgrade(self);
        runtime.spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            databases.upgrade().map(|databases| databases.0.lock().remove(&key));
        });
        Arc::default()
    }

    /// Lets later ranges start afresh, instead of queueing behind a call that may never return.
    pub(super) fn forget_busy(&self, options: &DatabaseOptions) {
        self.0.lock().retain(|(_, own), slot| own != options || slot.0.try_lock().is_some());
    }
}
