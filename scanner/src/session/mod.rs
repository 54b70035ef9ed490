//! What laketail answers as an ADBC driver: from Fluss and its lake, or from another driver that it
//! has verified. The ADBC door of `liblaketail.so` only translates these calls.

pub(crate) mod descriptor;
mod info;
mod native;
mod objects;
mod packing;
mod proxy;
mod vetting;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sync::Mutex;
use arrow::datatypes::SchemaRef;

use self::native::Native;
use self::proxy::Proxy;
use crate::drivers::{DriverReport, report_driver};
pub use crate::drivers::{Metadata, TablePath};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::host::{Cancellation, Context, Counters};
use crate::range::{Lookup, Properties, keys};
use crate::scan::{Host, Rows};
use crate::sql::Effect;

/// A connection's totals so far, as a JSON object.
const COUNTERS_OPTION: &str = "laketail.counters";

/// Each method is the ADBC call of that name.
trait Backend: Send + Sync {
    fn metadata(&self, context: &Context, request: Metadata) -> Result<Rows>;
    fn table_schema(&self, context: &Context, path: TablePath) -> Result<SchemaRef>;
    fn option(&self, context: &Context, name: &str) -> Result<String>;
    fn set_option(&self, name: &str, value: &str) -> Result<()>;
    fn query_schema(&self, context: &Context, sql: &str) -> Result<SchemaRef>;
    fn query(&self, context: &Context, sql: &str) -> Result<Rows>;
    fn partitions(&self, context: &Context, sql: &str) -> Result<(SchemaRef, Vec<Vec<u8>>)>;
    fn read_partition(&self, context: &Context, descriptor: &[u8]) -> Result<Rows>;
}

/// An ADBC connection or statement. Any threads may use it at once.
pub struct Session {
    host: Host,
    backend: Arc<dyn Backend>,
    is_proxy: bool,
    counters: Arc<Counters>,
    /// Whether a statement since the connection's last commit or rollback tried to write, or may have.
    may_have_written: Arc<AtomicBool>,
    /// Of every call and stream since the last cancel.
    cancellation: Mutex<Cancellation>,
}

/// Doris's manual doubles the prefix, and its code passes that on.
fn without_prefix(name: &str) -> &str {
    name.trim().trim_start_matches(keys::ADBC_OPTION_PREFIX)
}

impl Session {
    /// Checks an ADBC database's options. No server is asked yet.
    pub fn open(host: &Host, options: &Properties) -> Result<Self> {
        // Doris cannot remove a property from a catalog, only make it blank.
        let mut options = options.clone();
        options.retain(|name, value| !value.trim().is_empty() || !name.starts_with(keys::ADBC_OPTION_PREFIX));
        let bare: Properties =
            options.iter().map(|(name, value)| (without_prefix(name).to_owned(), value.clone())).collect();
        let is_proxy = Lookup::new(&bare).text(keys::DRIVER_PATH).is_some();
        let backend: Arc<dyn Backend> = if is_proxy {
            Arc::new(Proxy::new(host, &options, &bare)?)
        } else {
            Arc::new(Native::new(host, bare)?)
        };
        Ok(Self {
            host: host.clone(),
            backend,
            is_proxy,
            counters: Arc::default(),
            may_have_written: Arc::default(),
            cancellation: Mutex::default(),
        })
    }

    /// A session with counters of its own.
    pub fn connection(&self) -> Self {
        Self { counters: Arc::default(), may_have_written: Arc::default(), ..self.statement() }
    }

    /// A session that counts into this one, and is cancelled apart from it.
    pub fn statement(&self) -> Self {
        Self {
            host: self.host.clone(),
            backend: self.backend.clone(),
            is_proxy: self.is_proxy,
            counters: self.counters.clone(),
            may_have_written: self.may_have_written.clone(),
            cancellation: Mutex::default(),
        }
    }

    /// Fails the calls that are running and the streams that are open. Later ones are not affected.
    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancellation.lock()).cancel();
    }

    /// Nothing is ever pending: laketail only reads, and the proxy's driver commits each statement.
    pub fn commit(&self) {
        self.may_have_written.store(false, Relaxed);
    }

    /// Succeeds only if there was nothing to undo.
    pub fn rollback(&self) -> Result<()> {
        if self.may_have_written.swap(false, Relaxed) {
            bail!(
                InvalidInput,
                "nothing was rolled back: the proxy has no transactions, and a statement since the last commit \
                 tried to write or called a function that may have"
            );
        }
        Ok(())
    }

    /// laketail's own SQL has no writes, so only what goes to another driver is looked at.
    fn refuse_writes(&self, sql: &str) -> Result<()> {
        let effect = if self.is_proxy { Effect::of(sql) } else { Effect::Reads };
        self.may_have_written.fetch_or(effect != Effect::Reads, Relaxed);
        if effect == Effect::Writes {
            bail!(
                InvalidInput,
                "the proxy only reads, and this statement can write; send it through the driver itself"
            );
        }
        Ok(())
    }

    fn call<T>(&self, call: impl FnOnce(&dyn Backend, &Context) -> Result<T>) -> Result<T> {
        let cancellation = self.cancellation.lock().clone();
        let context = Context::new(&self.host.grants, cancellation, self.counters.clone());
        // Told once that a call is not implemented, Doris never makes it again, for any table.
        call(&*self.backend, &context).map_err(|error| match error.kind() {
            ErrorKind::Unsupported if !self.is_proxy => {
                Error::new(ErrorKind::InvalidInput, error.to_string())
            }
            _ => error,
        })
    }

    /// Rows of the schema that ADBC gives for the request.
    pub fn metadata(&self, request: Metadata) -> Result<Rows> {
        if !self.is_proxy && matches!(request, Metadata::StatisticNames | Metadata::Statistics(..)) {
            bail!(Unsupported, "laketail has no statistics");
        }
        self.call(|backend, context| backend.metadata(context, request))
    }

    /// The schema of `SELECT *`.
    pub fn table_schema(&self, path: TablePath) -> Result<SchemaRef> {
        self.call(|backend, context| backend.table_schema(context, path))
    }

    /// The value of a connection's option.
    pub fn option(&self, name: &str) -> Result<String> {
        if without_prefix(name) != COUNTERS_OPTION {
            return self.call(|backend, context| backend.option(context, name));
        }
        let totals = self.counters.values().map(|(name, total)| (name.to_string_lossy(), total));
        Ok(serde_json::Value::from_iter(totals).to_string())
    }

    /// Takes those of a connection's options that change nothing for a reader.
    pub fn set_option(&self, name: &str, value: &str) -> Result<()> {
        self.backend.set_option(name, value)
    }

    /// The schema of a statement's rows, none of which are read.
    pub fn query_schema(&self, sql: &str) -> Result<SchemaRef> {
        self.refuse_writes(sql)?;
        self.call(|backend, context| backend.query_schema(context, sql))
    }

    /// A statement's rows.
    pub fn query(&self, sql: &str) -> Result<Rows> {
        self.refuse_writes(sql)?;
        self.call(|backend, context| backend.query(context, sql))
    }

    /// A statement's schema, and descriptors that together give its rows.
    pub fn partitions(&self, sql: &str) -> Result<(SchemaRef, Vec<Vec<u8>>)> {
        self.refuse_writes(sql)?;
        self.call(|backend, context| backend.partitions(context, sql))
    }

    /// The rows of a descriptor, which may come from another process.
    pub fn read_partition(&self, descriptor: &[u8]) -> Result<Rows> {
        self.call(|backend, context| backend.read_partition(context, descriptor))
    }
}

/// Resolves, verifies and loads a driver. `properties` are an ADBC range's keys; only `driver_path`
/// is needed.
pub fn check_driver(host: &Host, properties: &Properties) -> Result<DriverReport> {
    report_driver(&host.context()?, properties)
}
