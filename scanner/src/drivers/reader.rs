//! One call of a driver and its answer. A driver thread does the work, and the caller waits for it with a deadline.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::sync::Mutex;
use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use super::calls::{Connection, Statement};
use super::databases::Databases;
use super::handoff::{Handoff, Message};
use super::last_connection::LastConnection;
use super::request::Call;
use super::secrets::redact;
use super::stream::{Stream, import_schema};
use super::{registry, threads};
use crate::error::{ErrorKind, Result, bail, error};
use crate::host::Context;
use crate::range::AdbcTarget;

/// A cancel that comes just before the call that it is meant for is lost, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(50);
const CANCEL_ATTEMPTS: usize = 100;

/// What a read is doing, for whoever cancels it.
struct Running {
    statement: Option<Statement>,
    connection: Arc<Connection>,
}

/// What a scanner's reads share: the host's databases, and its own last connection.
#[derive(Clone)]
pub(crate) struct DriverAccess {
    databases: Databases,
    last_connection: Arc<LastConnection>,
}

impl DriverAccess {
    pub(crate) fn new(databases: &Databases) -> Self {
        Self { databases: databases.clone(), last_connection: Arc::default() }
    }
}

/// Dropping it before its end cancels the driver's work.
pub(crate) struct AdbcReader {
    context: Context,
    databases: Databases,
    target: Arc<AdbcTarget>,
    handoff: Arc<Handoff>,
    running: Arc<Mutex<Weak<Running>>>,
    has_stalled: bool,
}

impl AdbcReader {
    /// For any call whose answer starts with a schema.
    pub(crate) fn stream(
        context: &Context,
        access: &DriverAccess,
        target: &AdbcTarget,
        call: Call,
    ) -> Result<(SchemaRef, Self)> {
        let mut reader = Self::start(context, access, target, call)?;
        match reader.receive()? {
            Message::Schema(schema) => Ok((schema, reader)),
            _ => bail!(Internal, "the driver's thread sent no schema"),
        }
    }

    pub(crate) fn values(mut self) -> Result<Vec<Vec<u8>>> {
        match self.receive()? {
            Message::Values(values) => Ok(values),
            _ => bail!(Internal, "the driver's thread sent no values"),
        }
    }

    pub(crate) fn start(
        context: &Context,
        access: &DriverAccess,
        target: &AdbcTarget,
        call: Call,
    ) -> Result<Self> {
        let handoff = Arc::<Handoff>::default();
        let (target, running) = (Arc::new(target.clone()), Arc::<Mutex<Weak<Running>>>::default());
        let reader = Self {
            context: context.clone(),
            databases: access.databases.clone(),
            target: target.clone(),
            handoff: handoff.clone(),
            running: running.clone(),
            has_stalled: false,
        };

        // Not the host itself: a stuck driver must not keep it, and its log callback, alive.
        let settings = context.grants.settings.clone();
        let counters = context.counters.clone();
        let DriverAccess { databases, last_connection: last } = access.clone();
        let read = move |handoff: &Arc<Handoff>| {
            let driver = registry::load(&target.driver, &settings, &counters)?.driver;
            let connect = || databases.connect(driver, &target.options, &counters).map(Arc::new);
            let read = last.take(driver, &target.options).map_or_else(connect, Ok).and_then(|connection| {
                let work = Arc::new(Running::new(connection, &call)?);
                *running.lock() = Arc::downgrade(&work);
                if !handoff.is_closed() {
                    work.read(&call, handoff)?;
                }
                // If another thread holds it, a cancel is on its way to this connection.
                if let Some(Running { statement, connection }) = Arc::into_inner(work) {
                    drop(statement);
                    last.keep(connection, driver, &target.options, &call);
                }
                Ok(())
            });
            read.map_err(|error| redact(&error, &target.options))
        };
        threads::start(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| read(&handoff)));
            handoff.finish(
                outcome.unwrap_or_else(|_| Err(error!(Internal, "laketail panicked on the driver's data"))),
            );
        })?;
        Ok(reader)
    }

    fn receive(&mut self) -> Result<Message> {
        let received = self.handoff.receive(&self.context);
        self.has_stalled |= received.is_err();
        received?
    }
}

impl Iterator for AdbcReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.receive() {
            Ok(Message::Batch(batch)) => Some(Ok(batch)),
            Ok(Message::End) => None,
            Ok(_) => Some(Err(error!(Internal, "the driver's thread sent no batch"))),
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
            self.databases.forget_busy(&self.target.options);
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
    fn new(connection: Arc<Connection>, call: &Call) -> Result<Self> {
        Ok(Self { statement: call.sql().map(|sql| connection.statement(sql)).transpose()?, connection })
    }

    fn read(&self, call: &Call, handoff: &Arc<Handoff>) -> Result<()> {
        let statement = || self.statement.as_ref().ok_or_else(|| error!(Internal, "no statement"));
        let send_schema = |schema| handoff.send(Message::Schema(import_schema(&schema)?));
        let mut stream = Stream::new(match call {
            Call::Query(_) => statement()?.execute()?,
            Call::ReadPartition(descriptor) => self.connection.read_partition(descriptor)?,
            Call::Metadata(request) => self.connection.metadata(request)?,
            Call::TableSchema(path) => return send_schema(self.connection.table_schema(path)?),
            Call::QuerySchema(_) => return send_schema(statement()?.schema()?),
            Call::ConnectionOption(name) => {
                return handoff.send(Message::Values(vec![self.connection.option(name)?]));
            }
            Call::Partitions(_) => {
                let (schema, descriptors) = statement()?.partitions()?;
                // A driver may leave the schema out until a partition is read.
                send_schema(if schema.release.is_some() { schema } else { Schema::empty().try_into()? })?;
                return handoff.send(Message::Values(descriptors));
            }
        })?;
        handoff.send(Message::Schema(stream.schema.clone()))?;
        while let Some(batch) = stream.next(&Arc::downgrade(handoff))? {
            handoff.send(Message::Batch(batch))?;
        }
        Ok(())
    }
}
