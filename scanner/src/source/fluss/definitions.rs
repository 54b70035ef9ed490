//! Recent definitions of the tables that ranges name.

use std::sync::Arc;
use std::time::Duration;

use super::client::Clients;
use super::table::FlussTable;
use crate::error::{ErrorKind, Result, error};
use crate::host::{Cache, Caches, Context, Lifetime};
use crate::range::TableRef;

/// As long as Doris keeps one.
const LIFETIME: Lifetime = Lifetime::SinceMade(Duration::from_secs(10));

pub(crate) struct Definitions {
    clients: Clients,
    recent: Arc<Cache<TableRef, FlussTable>>,
}

impl Definitions {
    /// For readers that go on to fetch by table id, and so will learn if the table is gone.
    pub(crate) fn for_host(clients: &Clients, caches: &Caches) -> Self {
        Self { clients: clients.clone(), recent: caches.add(Cache::new(LIFETIME)) }
    }

    /// For readers that may fetch nothing. Each scanner asks the cluster, but not for each of its ranges.
    pub(crate) fn for_scanner(clients: &Clients) -> Self {
        Self { clients: clients.clone(), recent: Arc::new(Cache::new(LIFETIME)) }
    }

    /// Only a definition that the range pins is kept, since only that cannot change.
    pub(crate) fn get(&self, context: &Context, planned: &TableRef) -> Result<Arc<FlussTable>> {
        let find = || {
            FlussTable::find(context, &self.clients, planned).map_err(|error| match error.kind() {
                ErrorKind::NotFound => error!(Stale, "{error}; plan the query again"),
                _ => error,
            })
        };
        if planned.id.is_none() || planned.pinned_schema_id.or(planned.live_schema_id).is_none() {
            return find().map(Arc::new);
        }
        self.recent.slot(planned.clone()).get_or_make(find)
    }
}
