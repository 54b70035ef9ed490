//! What a host gives to all its scans.

use std::sync::Arc;

use tokio::runtime::{Builder, Handle, Runtime};

use super::{Budget, Caches, Logger, RetryPolicy, Settings};
use crate::error::{Result, error};
use crate::process::Process;

/// How the name of every thread that laketail starts begins.
pub(crate) const THREAD_PREFIX: &str = "laketail-";

pub(crate) struct Grants {
    pub(crate) process: Process,
    pub(crate) settings: Settings,
    pub(crate) budget: Arc<Budget>,
    pub(crate) caches: Arc<Caches>,
    pub(crate) logger: Logger,
    pub(crate) retry_policy: RetryPolicy,
    handle: Handle,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl Grants {
    /// Starts the I/O threads.
    pub(crate) fn new(settings: Settings) -> Result<Arc<Self>> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(settings.io_threads.get())
            .thread_name(format!("{THREAD_PREFIX}io"))
            .enable_all()
            .build()
            .map_err(|cause| error!(Unavailable, "cannot start the I/O threads: {cause}").caused_by(cause))?;
        let caches = Arc::<Caches>::default();
        runtime.spawn(caches.clone().keep_sweeping());
        let logger = Logger::default();
        Ok(Arc::new(Self {
            process: Process::default(),
            budget: Arc::new(Budget::new(settings.memory_limit, settings.stall_timeout, caches.clone())),
            retry_policy: RetryPolicy::new(settings.stall_timeout, logger.clone()),
            settings,
            caches,
            logger,
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        }))
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Grants {
    fn drop(&mut self) {
        if !self.process.is_current() {
            return std::mem::forget((self.runtime.take(), self.budget.clone(), self.logger.clone()));
        }
        self.logger.set(None);
        let _nothing_can_refuse = self.budget.observer.replace(None);
        if let Some(runtime) = self.runtime.take() {
            // A thread stuck in the file system must not hold up the caller.
            runtime.shutdown_background();
        }
    }
}
