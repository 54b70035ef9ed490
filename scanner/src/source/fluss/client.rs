//! Pooled connections to one cluster, with a deadline on every call and retries within it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::sync::Mutex;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryFutureExt};

use super::connection::Connection;
use super::fault::{Fault, code};
use super::idle::{ClientId, IdleConnections};
use super::proto::{Request, ServerNode};
use super::route::Route;
use crate::error::{Error, Result, error};
use crate::host::{Cache, Grants, Lifetime, RetryPolicy, Slot};
use crate::range::Cluster;
use crate::storage::{StorageClients, Token};

/// With it go its routes and its storage token.
const KEEP_UNUSED: Duration = Duration::from_secs(600);
/// How long a silent server is waited for before the next one is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);

pub(crate) struct Client {
    pub(super) cluster: Cluster,
    pub(super) retry_policy: RetryPolicy,
    id: ClientId,
    idle: Arc<IdleConnections>,
    /// Servers to ask for metadata, the one that last answered first.
    servers: Mutex<Vec<String>>,
    has_answered: AtomicBool,
    /// By table id and partition id.
    pub(super) routes: Cache<(i64, Option<i64>), Route>,
    pub(super) token: Slot<Token>,
    pub(super) storage_clients: Arc<StorageClients>,
}

/// A host's clients, one for each cluster and login.
#[derive(Clone)]
pub(crate) struct Clients {
    by_cluster: Arc<Cache<Cluster, Client>>,
    idle: Arc<IdleConnections>,
    retry_policy: RetryPolicy,
    storage: Arc<StorageClients>,
}

impl Clients {
    pub(crate) fn new(grants: &Grants, storage: &Arc<StorageClients>) -> Self {
        Self {
            by_cluster: grants.caches.add(Cache::new(Lifetime::SinceLastUse(KEEP_UNUSED))),
            idle: Arc::default(),
            retry_policy: grants.retry_policy.clone(),
            storage: storage.clone(),
        }
    }

    pub(super) fn get(&self, cluster: &Cluster) -> Result<Arc<Client>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        self.by_cluster.slot(cluster.clone()).get_or_make(|| {
            Ok(Client {
                cluster: cluster.clone(),
                retry_policy: self.retry_policy.clone(),
                id: NEXT_ID.fetch_add(1, Relaxed),
                idle: self.idle.clone(),
                servers: Mutex::new(cluster.servers.clone()),
                has_answered: AtomicBool::new(false),
                routes: Cache::new(Lifetime::SinceLastUse(KEEP_UNUSED)),
                token: Slot::default(),
                storage_clients: self.storage.clone(),
            })
        })
    }
}

impl Client {
    /// A request that any server can answer, with retries.
    pub(super) async fn request<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.retry(|| self.call_any(request)).await
    }

    /// As [`request`](Self::request), but the error `code` means that there is no such thing.
    pub(super) async fn request_optional<R: Request>(
        &self,
        code: i32,
        request: &R,
    ) -> Result<Option<R::Response>> {
        let attempt = || async {
            match self.call_any(request).await {
                Err(fault) if fault.code() == Some(code) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        self.retry(attempt).await
    }

    /// Repeats `attempt` while it fails in ways that may pass, for up to `stall_timeout`.
    pub(super) async fn retry<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.retry_policy.retry(|| attempt().map_err(Error::from)).await
    }

    /// One call to one server.
    pub(super) async fn call<R: Request>(&self, address: &str, request: &R) -> Result<R::Response, Fault> {
        let exchange = async {
            let mut connection = match self.idle.take(self.id, address) {
                Some(connection) => connection,
                None => Connection::open(address, self.cluster.login.as_ref()).await?,
            };
            let response = connection.call(request).await?;
            self.idle.put(self.id, address, connection);
            Ok(response)
        };
        let outcome = self
            .retry_policy
            .once(exchange)
            .await
            .unwrap_or_else(|| Err(Fault::Transient(format!("no answer from Fluss at {address}"))));
        if let Err(Fault::Transient(_)) = outcome {
            // What broke this connection has most likely broken its idle siblings too.
            self.idle.close_all_to(address);
        }
        outcome
    }

    /// One round of the known servers, for a request that any of them can answer.
    pub(super) async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response, Fault> {
        let mut unasked = self.servers.lock().clone().into_iter();
        let mut calls = FuturesUnordered::new();
        let mut faults = Vec::new();
        loop {
            if let Some(address) = unasked.next() {
                calls.push(async move { (self.call(&address, request).await, address) });
            }
            match tokio::time::timeout(HEAD_START, calls.next()).await {
                Err(_silence) => {}
                Ok(None) => break,
                Ok(Some((Err(fault), address))) if fault.is_transient() => {
                    self.servers.lock().sort_by_key(|server| *server == address);
                    faults.push(fault);
                }
                Ok(Some((outcome, address))) => {
                    self.servers.lock().sort_by_key(|server| *server != address);
                    self.has_answered.store(true, Relaxed);
                    return outcome;
                }
            }
        }
        // The caller may be able to find out what an unnamed error means.
        if let Some(unnamed) = faults.extract_if(.., |fault| fault.code() == Some(code::UNKNOWN)).next() {
            return Err(unnamed);
        }
        let causes = faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; ");
        let refused = faults.iter().all(|fault| matches!(fault, Fault::Unreachable(_)));
        // A cluster that has never answered is far more often mistyped or off than restarting.
        Err(if refused && !self.has_answered.load(Relaxed) {
            error!(Unavailable, "{causes}").into()
        } else {
            Fault::Transient(causes)
        })
    }

    /// Keeps the configured servers and those now alive, so that losing one is survived.
    pub(super) fn learn_servers<'a>(&self, alive: impl Iterator<Item = &'a ServerNode>) {
        let alive: Vec<String> = alive.map(ServerNode::address).collect();
        let mut servers = self.servers.lock();
        servers.retain(|server| alive.contains(server) || self.cluster.servers.contains(server));
        for address in alive {
            if !servers.contains(&address) {
                servers.push(address);
            }
        }
    }
}

impl ServerNode {
    pub(super) fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') && !host.starts_with('[') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    }
}
