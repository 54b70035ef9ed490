//! Pooled connections to one cluster, with a deadline on every call and retries within it.

use std::collections::HashMap;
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
use super::routes::Routes;
use crate::error::{Error, Result, error};
use crate::host::{Host, Patience};
use crate::range::Cluster;
use crate::source::storage::{StorageClients, TokenSlot};

/// Past this many, those that nothing uses are dropped, so that old logins do not pile up.
const MAX_CLIENTS: usize = 256;
/// How long a silent server is waited for before the next one is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);

pub(crate) struct Client {
    pub(super) cluster: Cluster,
    pub(super) patience: Patience,
    id: ClientId,
    idle: Arc<IdleConnections>,
    /// Servers to ask for metadata, the one that last answered first.
    servers: Mutex<Vec<String>>,
    has_answered: AtomicBool,
    pub(super) routes: Routes,
    pub(super) token: TokenSlot,
    pub(super) storage_clients: Arc<StorageClients>,
}

#[derive(Default)]
struct Clients(Mutex<HashMap<Cluster, Arc<Client>>>);

impl Client {
    /// The host's client for these servers and credentials.
    pub(crate) fn of(host: &Host, cluster: &Cluster) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let new = || Self {
            cluster: cluster.clone(),
            patience: Patience::of(host),
            id: NEXT_ID.fetch_add(1, Relaxed),
            idle: host.shared(),
            servers: Mutex::new(cluster.servers.clone()),
            has_answered: AtomicBool::new(false),
            routes: Routes::default(),
            token: TokenSlot::default(),
            storage_clients: host.shared(),
        };
        let clients = host.shared::<Clients>();
        let mut clients = clients.0.lock();
        if clients.len() >= MAX_CLIENTS {
            clients.retain(|known, client| known == cluster || Arc::strong_count(client) > 1);
        }
        clients.entry(cluster.clone()).or_insert_with(|| Arc::new(new())).clone()
    }

    /// A request that any server can answer, with retries.
    pub(super) async fn ask<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.retry(|| self.call_any(request)).await
    }

    /// As [`ask`](Self::ask), but the error `code` means that there is no such thing.
    pub(super) async fn ask_unless<R: Request>(&self, code: i32, request: &R) -> Result<Option<R::Response>> {
        let ask = || async {
            match self.call_any(request).await {
                Err(fault) if fault.code() == Some(code) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        self.retry(ask).await
    }

    /// Repeats `attempt` while it fails in ways that may pass, for up to `stall_timeout`.
    pub(super) async fn retry<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.patience.retry(|| attempt().map_err(Error::from)).await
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
            .patience
            .once(exchange)
            .await
            .unwrap_or_else(|| Err(Fault::Passing(format!("no answer from Fluss at {address}"))));
        if let Err(Fault::Passing(_)) = outcome {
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
                Ok(Some((Err(fault), address))) if fault.may_pass() => {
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
            Fault::Passing(causes)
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
