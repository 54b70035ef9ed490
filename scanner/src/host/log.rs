//! Log lines go to the host's callback or nowhere; the library never prints.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::sync::Mutex;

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
pub(crate) struct Logger(Arc<Mutex<Option<Arc<Sink>>>>);

impl Logger {
    /// Waits for calls of the old sink to return, so that its owner may free what it uses.
    pub(crate) fn set(&self, sink: Option<Sink>) {
        let mut old = std::mem::replace(&mut *self.0.lock(), sink.map(Arc::new));
        while let Some(Err(in_use)) = old.map(Arc::try_unwrap) {
            old = Some(in_use);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub(crate) fn log(&self, level: LogLevel, line: fmt::Arguments<'_>) {
        let sink = self.0.lock().clone();
        if let Some(sink) = sink {
            sink(level, &line.to_string());
        }
    }
}
