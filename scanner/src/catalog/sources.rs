//! A host's clients of every kind of source.

use std::sync::Arc;

use crate::drivers::Databases;
use crate::host::Grants;
use crate::source::fluss::{Clients, Definitions};
use crate::source::paimon::PaimonAccess;
use crate::storage::StorageClients;

pub(crate) struct Sources {
    pub(crate) fluss: Clients,
    pub(crate) fluss_tables: Definitions,
    pub(crate) paimon: PaimonAccess,
    pub(crate) databases: Databases,
}

impl Sources {
    pub(crate) fn new(grants: &Grants) -> Arc<Self> {
        let storage = StorageClients::new(&grants.caches);
        let fluss = Clients::new(grants, &storage);
        Arc::new(Self {
            fluss_tables: Definitions::for_host(&fluss, &grants.caches),
            fluss,
            paimon: PaimonAccess::new(&storage, &grants.caches),
            databases: Databases::new(&grants.caches),
        })
    }
}
