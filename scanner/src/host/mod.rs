//! What a host process grants: settings, threads, memory, logging, cancellation and counters.

mod budget;
mod by_type;
mod checksum;
mod context;
mod counters;
mod log;
mod patience;
mod settings;

use std::any::Any;
use std::sync::Arc;

use tokio::runtime::{Builder, Handle, Runtime};

pub(crate) use self::budget::{Account, Budget, Cost, Reservation, Shelved};
use self::by_type::ByType;
pub(crate) use self::checksum::Checksum;
pub use self::context::Cancellation;
pub(crate) use self::context::Context;
pub(crate) use self::counters::Counter;
pub use self::counters::Counters;
pub use self::log::LogLevel;
pub(crate) use self::log::Logger;
pub(crate) use self::patience::{Patience, stalled};
pub use self::settings::Settings;
use crate::error::{Result, error};
use crate::process::Process;

/// What all scans of a process share. Clones refer to the same host. In a forked child, a host and
/// its scanners only give errors, and a new one works.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    process: Process,
    settings: Settings,
    budget: Arc<Budget>,
    logger: Logger,
    handle: Handle,
    runtime: Option<Runtime>,
    state: ByType,
}

impl Host {
    /// How the name of every thread that laketail starts begins.
    pub const THREAD_PREFIX: &str = "laketail-";

    /// Starts the host's I/O threads. They end when the host and its scanners are dropped.
    pub fn new(settings: Settings) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(settings.io_threads.get())
            .thread_name(format!("{}io", Self::THREAD_PREFIX))
            .enable_all()
            .build()
            .map_err(|cause| error!(Unavailable, "cannot start the I/O threads: {cause}"))?;
        Ok(Self(Arc::new(Shared {
            process: Process::default(),
            budget: Arc::new(Budget::new(settings.memory_limit, settings.stall_timeout)),
            settings,
            logger: Logger::default(),
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            state: ByType::default(),
        })))
    }

    /// Sends log lines to `sink`, from any thread, until the host and its scanners are dropped.
    pub fn set_logger(&self, sink: impl Fn(LogLevel, &str) + Send + Sync + 'static) {
        if self.process().is_current() {
            self.0.logger.set(Some(Box::new(sink)));
        }
    }

    /// Tells `observer` of each change in the bytes that count against `memory_limit`, from any thread but
    /// one call at a time. It refuses a growth by returning false, and must not call laketail. Its changes
    /// add up to zero once the host and its scanners are dropped.
    pub fn set_memory_observer(&self, observer: impl Fn(i64) -> bool + Send + 'static) -> Result<()> {
        self.process().check()?;
        self.0.budget.observer.replace(Some(Box::new(observer)))
    }

    /// The one that made the host.
    #[doc(hidden)]
    pub fn process(&self) -> Process {
        self.0.process
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    pub(crate) fn logger(&self) -> &Logger {
        &self.0.logger
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.0.handle
    }

    /// The host's one `T`, such as a connection pool. A `T` must not hold the host.
    pub(crate) fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.0.state.get()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.process.is_current() {
            let (runtime, state) = (self.runtime.take(), std::mem::take(&mut self.state));
            return std::mem::forget((runtime, state, self.budget.clone(), self.logger.clone()));
        }
        self.logger.set(None);
        let _nothing_can_refuse = self.budget.observer.replace(None);
        if let Some(runtime) = self.runtime.take() {
            // A thread stuck in the file system must not hold up the caller.
            runtime.shutdown_background();
        }
    }
}
