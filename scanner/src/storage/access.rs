//! One reader's clients and credentials.

use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};
use opendal::Operator;

use super::clients::StorageClients;
use super::location::{Location, Store};
use crate::error::Result;
use crate::host::{Context, Counter, Counters, RetryPolicy};
use crate::range::StorageOptions;

/// Gives options whose credentials are good now. It is asked for every remote request.
pub(crate) type Credentials = Arc<dyn Fn() -> BoxFuture<'static, Result<StorageOptions>> + Send + Sync>;

/// One reader's access to files.
#[derive(Clone)]
pub(crate) struct Storage {
    clients: Arc<StorageClients>,
    pub(super) retry_policy: RetryPolicy,
    pub(super) counters: Arc<Counters>,
    credentials: Credentials,
}

impl Storage {
    pub(crate) fn new(
        clients: Arc<StorageClients>,
        retry_policy: RetryPolicy,
        counters: Arc<Counters>,
        credentials: Credentials,
    ) -> Self {
        Self { clients, retry_policy, counters, credentials }
    }

    /// For a scan, with keys that do not change.
    pub(crate) fn with_options(
        context: &Context,
        clients: &Arc<StorageClients>,
        options: &StorageOptions,
    ) -> Self {
        let options = options.clone();
        let credentials = Arc::new(move || std::future::ready(Ok(options.clone())).boxed());
        Self::new(clients.clone(), context.grants.retry_policy.clone(), context.counters.clone(), credentials)
    }

    /// A client for one request about `path`, and what that client calls it.
    pub(crate) async fn client(&self, path: &str) -> Result<(Operator, String)> {
        let location = Location::parse(path)?;
        let options = match location.store {
            Store::Local => StorageOptions::default(),
            Store::S3 | Store::Oss => (self.credentials)().await?,
        };
        self.counters.add(Counter::StorageRequests, 1);
        Ok((self.clients.get(&location, options)?, location.key.to_owned()))
    }
}
