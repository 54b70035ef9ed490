//! What a scanner's readers work with.

use std::sync::Arc;

use super::host::{Host, Shared};
use crate::drivers::DriverAccess;
use crate::error::Result;
use crate::host::Context;
use crate::source::fluss::Definitions;
use crate::source::paimon::PaimonAccess;

/// It lasts from one of the scanner's ranges to the next.
pub(super) struct Environment {
    pub(super) host: Arc<Shared>,
    pub(super) fluss_tables: Definitions,
    pub(super) paimon: PaimonAccess,
    pub(super) drivers: DriverAccess,
    pub(super) context: Context,
}

impl Environment {
    /// Fails in a forked child.
    pub(super) fn new(host: &Host, context: Context) -> Result<Arc<Self>> {
        let sources = &host.shared()?.sources;
        Ok(Arc::new(Self {
            fluss_tables: Definitions::for_scanner(&sources.fluss),
            paimon: sources.paimon.for_scanner(),
            drivers: DriverAccess::new(&sources.databases),
            host: host.shared()?.clone(),
            context,
        }))
    }
}
