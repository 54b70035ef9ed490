//! A host's idle connections, for all its clusters and logins together.

use std::collections::VecDeque;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use super::connection::Connection;
use crate::sync::Mutex;

const MAX_IDLE: usize = 128;
const KEEP_IDLE: Duration = Duration::from_secs(30);
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// Which client a connection belongs to, since it is logged in as that one's user.
pub(super) type ClientId = u64;

struct Idle {
    client: ClientId,
    address: String,
    since: Instant,
    connection: Connection,
}

pub(super) struct IdleConnections {
    /// Oldest first.
    all: Mutex<VecDeque<Idle>>,
    sweeper: Once,
}

impl Default for IdleConnections {
    fn default() -> Self {
        Self { all: Mutex::default(), sweeper: Once::new() }
    }
}

impl IdleConnections {
    pub(super) fn take(&self, client: ClientId, address: &str) -> Option<Connection> {
        let mut all = self.all.lock();
        let newest = all.iter().rposition(|idle| idle.client == client && idle.address == address)?;
        all.remove(newest).map(|idle| idle.connection)
    }

    /// Must be called within the host's runtime.
    pub(super) fn put(self: &Arc<Self>, client: ClientId, address: &str, connection: Connection) {
        self.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(self)))));
        let mut all = self.all.lock();
        if all.len() == MAX_IDLE {
            all.pop_front();
        }
        all.push_back(Idle { client, address: address.to_owned(), since: Instant::now(), connection });
    }

    pub(super) fn close_all_to(&self, address: &str) {
        self.all.lock().retain(|idle| idle.address != address);
    }
}

async fn sweep(connections: Weak<IdleConnections>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(connections) = connections.upgrade() else { return };
        connections.all.lock().retain(|idle| idle.since.elapsed() < KEEP_IDLE);
    }
}
