//! Safe handles over a driver's function table. Each is released on drop, also after a failed init.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;
use std::sync::Arc;

use adbc_core::constants::*;
use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{
    FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcDriver, FFI_AdbcDriverInitFunc, FFI_AdbcError,
    FFI_AdbcPartitions, FFI_AdbcStatement,
};
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;

use super::handle::Handle;
use super::request::{Metadata, TablePath};
use crate::error::{Error, ErrorKind, Result, error};
use crate::range::DatabaseOptions;

const MAX_OPTION_BYTES: usize = 64 << 10;

pub(super) struct Driver {
    functions: FFI_AdbcDriver,
    pub(super) entry_point: String,
    pub(super) adbc_version: &'static str,
}

/// Calls a function of the table, adding its error argument. A missing one is "not implemented".
macro_rules! call {
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        checked(stringify!($function), |error| adbc_ffi::driver_method!($driver.functions, $function)($($argument,)* error))
    };
}

fn checked(name: &str, call: impl FnOnce(*mut FFI_AdbcError) -> AdbcStatusCode) -> Result<()> {
    // Asks for no error details, which drivers of ADBC 1.0 know nothing of.
    let mut error = FFI_AdbcError { vendor_code: 0, ..FFI_AdbcError::default() };
    let kind = match call(&raw mut error) {
        ADBC_STATUS_OK => return Ok(()),
        ADBC_STATUS_NOT_IMPLEMENTED => ErrorKind::Unsupported,
        ADBC_STATUS_NOT_FOUND => ErrorKind::NotFound,
        ADBC_STATUS_INVALID_ARGUMENT | ADBC_STATUS_INVALID_STATE => ErrorKind::InvalidInput,
        ADBC_STATUS_INVALID_DATA | ADBC_STATUS_INTEGRITY => ErrorKind::Corrupt,
        ADBC_STATUS_UNAUTHENTICATED | ADBC_STATUS_UNAUTHORIZED => ErrorKind::PermissionDenied,
        _ => ErrorKind::Unavailable,
    };
    // SAFETY: a message that is not null is a C string until `error` is dropped.
    let message = unsafe { message(error.message) };
    let fallback = if kind == ErrorKind::Unsupported { "not implemented" } else { "no message" };
    Err(Error::new(kind, format!("the driver's {name} failed: {}", message.as_deref().unwrap_or(fallback))))
}

/// # Safety
/// `text` is null or a C string.
pub(super) unsafe fn message(text: *const c_char) -> Option<String> {
    // SAFETY: by the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().trim().to_owned())
}

fn c_string(text: &str, name: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(InvalidInput, "`{name}` holds a NUL byte"))
}

/// Keeps the C strings of one call alive.
#[derive(Default)]
struct Strings(Vec<CString>);

impl Strings {
    fn keep(&mut self, text: Option<&String>) -> Result<*const c_char> {
        text.map_or(Ok(null()), |text| Ok(self.0.push_mut(c_string(text, text)?).as_ptr()))
    }

    fn path(&mut self, [catalog, schema, table]: &TablePath) -> Result<[*const c_char; 3]> {
        Ok([self.keep(catalog.as_ref())?, self.keep(schema.as_ref())?, self.keep(table.as_ref())?])
    }
}

impl Driver {
    pub(super) fn initialize(entry_point: &str, init: FFI_AdbcDriverInitFunc) -> Result<&'static Self> {
        let with_version = |version, adbc_version| {
            let mut driver = Box::new(Self {
                functions: FFI_AdbcDriver::default(),
                entry_point: entry_point.into(),
                adbc_version,
            });
            // SAFETY: the table has the size of the newest version, and stays where it is.
            checked(entry_point, |error| unsafe {
                init(version, (&raw mut driver.functions).cast(), error)
            })?;
            Ok(&*Box::leak(driver))
        };
        with_version(ADBC_VERSION_1_1_0, "1.1.0").or_else(|error: Error| match error.kind() {
            ErrorKind::Unsupported => with_version(ADBC_VERSION_1_0_0, "1.0.0"),
            _ => Err(error),
        })
    }
}

macro_rules! handle {
    ($type:ident, $driver:expr) => {
        Handle::new($type { private_data: std::ptr::null_mut(), private_driver: &$driver.functions })
    };
}

pub(super) struct Database {
    driver: &'static Driver,
    handle: Handle<FFI_AdbcDatabase>,
}

pub(super) struct Connection {
    database: Arc<Database>,
    handle: Handle<FFI_AdbcConnection>,
}

pub(super) struct Statement {
    connection: Arc<Connection>,
    handle: Handle<FFI_AdbcStatement>,
}

impl Database {
    pub(super) fn open(driver: &'static Driver, options: &DatabaseOptions) -> Result<Self> {
        let handle = handle!(FFI_AdbcDatabase, driver);
        // SAFETY: the calls come in ADBC's order on one handle, and the strings outlive them.
        unsafe {
            call!(driver, DatabaseNew(handle.turn().pointer()))?;
            let database = Self { driver, handle };
            for (name, value) in &options.0 {
                let (key, value) = (c_string(name, name)?, c_string(value, name)?);
                call!(
                    driver,
                    DatabaseSetOption(database.handle.turn().pointer(), key.as_ptr(), value.as_ptr())
                )
                .map_err(|error| error.during(format_args!("the option `{name}`")))?;
            }
            call!(driver, DatabaseInit(database.handle.turn().pointer()))?;
            Ok(database)
        }
    }

    pub(super) fn connect(self: &Arc<Self>) -> Result<Connection> {
        let handle = handle!(FFI_AdbcConnection, self.driver);
        // SAFETY: the calls come in ADBC's order, and the connection keeps the database alive.
        unsafe {
            call!(self.driver, ConnectionNew(handle.turn().pointer()))?;
            let connection = Connection { database: self.clone(), handle };
            call!(
                self.driver,
                ConnectionInit(connection.handle.turn().pointer(), self.handle.turn().pointer())
            )?;
            Ok(connection)
        }
    }
}

/// A stream must be dropped before the handle that made it.
impl Connection {
    pub(super) fn read_partition(&self, descriptor: &[u8]) -> Result<FFI_ArrowArrayStream> {
        let mut stream = FFI_ArrowArrayStream::empty();
        let (bytes, length) = (descriptor.as_ptr(), descriptor.len());
        // SAFETY: the connection is initialized, and the pointers are valid for the call.
        unsafe {
            call!(
                self.database.driver,
                ConnectionReadPartition(self.handle.turn().pointer(), bytes, length, &raw mut stream)
            )
        }?;
        Ok(stream)
    }

    pub(super) fn metadata(&self, request: &Metadata) -> Result<FFI_ArrowArrayStream> {
        let mut stream = FFI_ArrowArrayStream::empty();
        let turn = self.handle.turn();
        let (driver, connection, out) = (self.database.driver, turn.pointer(), &raw mut stream);
        let mut strings = Strings::default();
        // SAFETY: the connection is initialized, and `strings` and the other pointers outlive the call.
        unsafe {
            match request {
                Metadata::Info(codes) => {
                    let (codes, count) =
                        codes.as_ref().map_or((null(), 0), |codes| (codes.as_ptr(), codes.len()));
                    call!(driver, ConnectionGetInfo(connection, codes, count, out))
                }
                Metadata::Objects { depth, tables, table_types, column } => {
                    let ([catalog, schema, table], column) =
                        (strings.path(tables)?, strings.keep(column.as_ref())?);
                    let types =
                        table_types.iter().flatten().map(Some).chain([None]).map(|name| strings.keep(name));
                    let listed = types.collect::<Result<Vec<_>>>()?;
                    let types = if table_types.is_some() { listed.as_ptr() } else { null() };
                    call!(
                        driver,
                        ConnectionGetObjects(connection, *depth, catalog, schema, table, types, column, out)
                    )
                }
                Metadata::TableTypes => call!(driver, ConnectionGetTableTypes(connection, out)),
                Metadata::StatisticNames => call!(driver, ConnectionGetStatisticNames(connection, out)),
                Metadata::Statistics(tables, estimates) => {
                    let ([catalog, schema, table], estimates) =
                        (strings.path(tables)?, c_char::from(*estimates));
                    call!(driver, ConnectionGetStatistics(connection, catalog, schema, table, estimates, out))
                }
            }
        }?;
        Ok(stream)
    }

    pub(super) fn table_schema(&self, path: &TablePath) -> Result<FFI_ArrowSchema> {
        let (mut out, mut strings) = (FFI_ArrowSchema::empty(), Strings::default());
        let (driver, [catalog, schema, table]) = (self.database.driver, strings.path(path)?);
        // SAFETY: the connection is initialized, and the pointers are valid for the call.
        unsafe {
            call!(
                driver,
                ConnectionGetTableSchema(self.handle.turn().pointer(), catalog, schema, table, &raw mut out)
            )
        }?;
        Ok(out)
    }

    pub(super) fn option(&self, name: &str) -> Result<Vec<u8>> {
        let (driver, name) = (self.database.driver, c_string(name, "the option's name")?);
        let mut value = vec![0u8; MAX_OPTION_BYTES];
        let (out, mut length) = (value.as_mut_ptr().cast(), value.len());
        // SAFETY: the connection is initialized, and `out` has room for `length` bytes.
        unsafe {
            call!(
                driver,
                ConnectionGetOption(self.handle.turn().pointer(), name.as_ptr(), out, &raw mut length)
            )
        }?;
        let value = value.get(..length).ok_or_else(|| error!(LimitExceeded, "the value is over 64 KiB"))?;
        Ok(value.strip_suffix(&[0]).unwrap_or(value).to_vec())
    }

    pub(super) fn statement(self: &Arc<Self>, sql: &str) -> Result<Statement> {
        let (driver, sql) = (self.database.driver, c_string(sql, "query_sql")?);
        let handle = handle!(FFI_AdbcStatement, driver);
        // SAFETY: the calls come in ADBC's order, and the statement keeps the connection alive.
        unsafe {
            call!(driver, StatementNew(self.handle.turn().pointer(), handle.turn().pointer()))?;
            let statement = Statement { connection: self.clone(), handle };
            call!(driver, StatementSetSqlQuery(statement.handle.turn().pointer(), sql.as_ptr()))?;
            Ok(statement)
        }
    }

    pub(super) fn cancel(&self) -> Result<()> {
        // SAFETY: ADBC allows this call from any thread while the connection lives.
        unsafe { call!(self.database.driver, ConnectionCancel(self.handle.for_cancelling())) }
    }
}

impl Statement {
    pub(super) fn execute(&self) -> Result<FFI_ArrowArrayStream> {
        let (mut stream, mut rows) = (FFI_ArrowArrayStream::empty(), 0);
        let driver = self.connection.database.driver;
        // SAFETY: the statement has its query, and the pointers are valid for the call.
        unsafe {
            call!(driver, StatementExecuteQuery(self.handle.turn().pointer(), &raw mut stream, &raw mut rows))
        }?;
        Ok(stream)
    }

    pub(super) fn schema(&self) -> Result<FFI_ArrowSchema> {
        let (driver, mut schema) = (self.connection.database.driver, FFI_ArrowSchema::empty());
        // SAFETY: the statement has its query, and the pointer is valid for the call.
        unsafe { call!(driver, StatementExecuteSchema(self.handle.turn().pointer(), &raw mut schema)) }?;
        Ok(schema)
    }

    pub(super) fn partitions(&self) -> Result<(FFI_ArrowSchema, Vec<Vec<u8>>)> {
        let (mut schema, mut partitions, mut rows) =
            (FFI_ArrowSchema::empty(), FFI_AdbcPartitions::default(), 0);
        let turn = self.handle.turn();
        let (driver, statement) = (self.connection.database.driver, turn.pointer());
        // SAFETY: the statement has its query, and the partitions are read only after the driver has set them.
        let descriptors = unsafe {
            call!(
                driver,
                StatementExecutePartitions(statement, &raw mut schema, &raw mut partitions, &raw mut rows)
            )?;
            adbc_ffi::import_partitions(partitions)
        };
        Ok((schema, descriptors.map_err(|cause| error!(Corrupt, "{}", cause.message))?))
    }

    pub(super) fn cancel(&self) -> Result<()> {
        // SAFETY: ADBC allows this call from any thread while the statement lives.
        unsafe { call!(self.connection.database.driver, StatementCancel(self.handle.for_cancelling())) }
    }
}

// A failed release cannot change rows that have been read, and leaves nothing more to try.

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: `DatabaseNew` succeeded, and no connection is left.
        drop(unsafe { call!(self.driver, DatabaseRelease(self.handle.turn().pointer())) });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: `ConnectionNew` succeeded, and no statement is left.
        drop(unsafe { call!(self.database.driver, ConnectionRelease(self.handle.turn().pointer())) });
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: `StatementNew` succeeded, and this is the last use.
        drop(unsafe {
            call!(self.connection.database.driver, StatementRelease(self.handle.turn().pointer()))
        });
    }
}
