//! Log lines go to the host's callback or nowhere; the library never prints.

use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// A step of normal work, such as opening a range.
    Debug,
    /// A decision worth knowing, such as a fallback in planning.
    Info,
    /// A fault that is being retried.
    Warn,
}

type Sink = Box<dyn Fn(LogLevel, &str) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Logger(Arc<RwLock<Option<Sink>>>);

impl Logger {
    /// Waits for calls of the old sink to return, so that its owner may free what it uses.
    pub(super) fn set(&self, sink: Option<Sink>) {
        *self.0.write() = sink;
    }

    pub(crate) fn log(&self, level: LogLevel, line: fmt::Arguments<'_>) {
        if let Some(sink) = self.0.read().as_ref() {
            sink(level, &line.to_string());
        }
    }
}
