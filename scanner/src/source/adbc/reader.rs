//! An ADBC range as Arrow. A driver thread does the calls, and the caller waits for it with a deadline.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;

use super::calls::{Connection, Statement};
use super::databases::Databases;
use super::handoff::{Handoff, Message};
use super::secrets::redact;
use super::stream::Stream;
use super::{registry, threads};
use crate::error::{ErrorKind, Result, bail, error};
use crate::host::Context;
use crate::range::{AdbcRange, AdbcRequest};

/// A cancel that comes just before the call that it is meant for is lost, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(50);
const CANCEL_ATTEMPTS: usize = 100;

/// What a read is doing, for whoever cancels it.
struct Running {
    statement: Option<Statement>,
    connection: Arc<Connection>,
}

/// Dropping it before its end cancels the driver's work.
pub(crate) struct AdbcReader {
    context: Context,
    range: Arc<AdbcRange>,
    handoff: Arc<Handoff>,
    running: Arc<Mutex<Weak<Running>>>,
    has_stalled: bool,
}

impl AdbcReader {
    pub(crate) fn open(context: &Context, range: &AdbcRange) -> Result<(SchemaRef, Self)> {
        let handoff = Arc::<Handoff>::default();
        let (range, running) = (Arc::new(range.clone()), Arc::<Mutex<Weak<Running>>>::default());
        let mut reader = Self {
            context: context.clone(),
            range: range.clone(),
            handoff: handoff.clone(),
            running: running.clone(),
            has_stalled: false,
        };

        // Not the host itself: a stuck driver must not keep it, and its log callback, alive.
        let (settings, runtime) = (context.host.settings().clone(), context.host.runtime().clone());
        let (databases, counters) = (context.host.shared::<Databases>(), context.counters.clone());
        let read = move |handoff: &Arc<Handoff>| {
            let driver = registry::load(&range.driver, &settings, &counters)?.driver;
            let read =
                databases.connect(driver, &range.options, &runtime, &counters).and_then(|connection| {
                    let work = Arc::new(Running::new(connection, &range.request)?);
                    *running.lock() = Arc::downgrade(&work);
                    if handoff.is_closed() { Ok(()) } else { work.read(&range.request, handoff) }
                });
            read.map_err(|error| redact(&error, &range.options))
        };
        threads::start(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| read(&handoff)));
            handoff.finish(
                outcome.unwrap_or_else(|_| Err(error!(Internal, "laketail panicked on the driver's data"))),
            );
        })?;
        match reader.receive()? {
            Message::Schema(schema) => Ok((schema, reader)),
            _ => bail!(Internal, "the driver's thread sent no schema"),
        }
    }

    fn receive(&mut self) -> Result<Message> {
        self.handoff.receive(&self.context).inspect_err(|_| self.has_stalled = true)?
    }
}

impl Iterator for AdbcReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.receive() {
            Ok(Message::Batch(batch)) => Some(Ok(batch)),
            Ok(Message::End) => None,
            Ok(Message::Schema(_)) => Some(Err(error!(Internal, "the driver's thread sent a second schema"))),
            Err(error) => Some(Err(error)),
        }
    }
}

impl Drop for AdbcReader {
    fn drop(&mut self) {
        // Closed first: a read that starts after the look below then sees that it is not wanted.
        self.handoff.close();
        let running = self.running.lock().clone();
        if running.strong_count() > 0 {
            threads::clean_up(move || cancel(&running));
        } else if self.has_stalled {
            self.context.host.shared::<Databases>().forget_busy(&self.range.options);
        }
    }
}

fn cancel(running: &Weak<Running>) {
    for _ in 0..CANCEL_ATTEMPTS {
        let outcome =
            running.upgrade().map(|running| match running.statement.as_ref().map(Statement::cancel) {
                Some(Ok(())) => Ok(()),
                _ => running.connection.cancel(),
            });
        if outcome.is_none_or(|outcome| outcome.is_err_and(|error| error.kind() == ErrorKind::Unsupported)) {
            return;
        }
        std::thread::sleep(CANCEL_EVERY);
    }
}

impl Running {
    fn new(connection: Connection, request: &AdbcRequest) -> Result<Self> {
        let connection = Arc::new(connection);
        let statement = match request {
            AdbcRequest::Sql(sql) => Some(connection.statement(sql)?),
            AdbcRequest::Partition(_) => None,
        };
        Ok(Self { statement, connection })
    }

    fn read(&self, request: &AdbcRequest, handoff: &Arc<Handoff>) -> Result<()> {
        let mut stream = Stream::new(match (request, &self.statement) {
            (AdbcRequest::Partition(descriptor), _) => self.connection.read_partition(descriptor)?,
            (_, statement) => {
                statement.as_ref().ok_or_else(|| error!(Internal, "no statement"))?.execute()?
            }
        })?;
        handoff.send(Message::Schema(stream.schema.clone()))?;
        while let Some(batch) = stream.next(&Arc::downgrade(handoff))? {
            handoff.send(Message::Batch(batch))?;
        }
        Ok(())
    }
}
