//! A host: what it grants, and what its scanners share.

use std::sync::Arc;

use super::conditions::Conditions;
use super::shared_tails::SharedTails;
use crate::catalog::{self, Catalog, Sources};
use crate::error::Result;
use crate::host::{self, Cancellation, Context, Grants, LogLevel, Settings};
use crate::process::{Owned, Process};
use crate::range::Properties;
use crate::spill::SpillSpace;

/// What all scans of a process share. Clones refer to the same host. In a forked child, a host and
/// its scanners only give errors, and a new one works.
#[derive(Clone)]
pub struct Host {
    /// Dropped before the grants, so that their observer hears of the memory that it gives back.
    shared: Arc<Owned<Arc<Shared>>>,
    pub(crate) grants: Arc<Grants>,
}

pub(crate) struct Shared {
    pub(crate) sources: Arc<Sources>,
    pub(super) tails: SharedTails,
    pub(super) conditions: Conditions,
    pub(super) spill: Arc<SpillSpace>,
}

impl Host {
    /// How the name of every thread that laketail starts begins.
    pub const THREAD_PREFIX: &str = host::THREAD_PREFIX;

    /// Starts the host's I/O threads. They end when the host and its scanners are dropped.
    pub fn new(settings: Settings) -> Result<Self> {
        let grants = Grants::new(settings)?;
        let shared = Shared {
            sources: Sources::new(&grants),
            tails: SharedTails::new(&grants.caches),
            conditions: Conditions::new(&grants.caches),
            spill: SpillSpace::new(&grants.settings.spill_dir),
        };
        Ok(Self { shared: Arc::new(Owned::new(Arc::new(shared))), grants })
    }

    /// Sends log lines to `sink`, from any thread, until the host and its scanners are dropped.
    pub fn set_logger(&self, sink: impl Fn(LogLevel, &str) + Send + Sync + 'static) {
        if self.process().is_current() {
            self.grants.logger.set(Some(Box::new(sink)));
        }
    }

    /// Tells `observer` of each change in the bytes that count against `memory_limit`, from any thread but
    /// one call at a time. It refuses a growth by returning false, and must not call laketail. Its changes
    /// add up to zero once the host and its scanners are dropped.
    pub fn set_memory_observer(&self, observer: impl Fn(i64) -> bool + Send + 'static) -> Result<()> {
        self.process().check()?;
        self.grants.budget.observer.replace(Some(Box::new(observer)))
    }

    /// The one that made the host.
    #[doc(hidden)]
    pub fn process(&self) -> Process {
        self.grants.process
    }

    /// Fails in a forked child.
    pub(crate) fn shared(&self) -> Result<&Arc<Shared>> {
        self.shared.get()
    }

    /// For one call. Fails in a forked child.
    pub(crate) fn context(&self) -> Result<Context> {
        self.process().check()?;
        Ok(Context::new(&self.grants, Cancellation::default(), Arc::default()))
    }

    pub(crate) fn catalog(&self, address: &str, options: &Properties) -> Result<Box<dyn Catalog>> {
        catalog::open(&self.shared()?.sources, address, options)
    }
}
