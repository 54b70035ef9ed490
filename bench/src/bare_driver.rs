//! An ADBC driver called as Doris's BE calls it: a new database for each range, and nothing checked.

use std::ffi::CString;
use std::ptr::null_mut;

use adbc_core::constants::{ADBC_STATUS_OK, ADBC_VERSION_1_1_0};
use adbc_ffi::{
    FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcDriver, FFI_AdbcDriverInitFunc, FFI_AdbcError,
    FFI_AdbcStatement,
};
use arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use base64::prelude::{BASE64_STANDARD, Engine};
use libloading::Library;

use crate::tally::Tally;
use crate::{Request, Result};

/// On a thread, as in a BE. In a process with one thread, glibc skips the locking that a BE pays for.
pub fn read(request: &Request) -> Result<Tally> {
    let read = || read_ranges(request).map_err(|error| error.to_string());
    Ok(std::thread::scope(|scope| scope.spawn(read).join()).map_err(|_| "the driver's thread panicked")??)
}

fn read_ranges(request: &Request) -> Result<Tally> {
    let (mut driver, mut error) = (FFI_AdbcDriver::default(), FFI_AdbcError::default());
    macro_rules! call {
        ($function:ident($($argument:expr),*)) => {
            if adbc_ffi::driver_method!(driver, $function)($($argument,)* &raw mut error) != ADBC_STATUS_OK {
                return Err(concat!(stringify!($function), " failed").into());
            }
        };
    }
    // SAFETY: the library is a real driver and is never unloaded, and the calls come in ADBC's order.
    unsafe {
        let library = Box::leak(Box::new(Library::new(&request.ranges[0]["driver_path"])?));
        library.get::<FFI_AdbcDriverInitFunc>("AdbcDriverInit")?(
            ADBC_VERSION_1_1_0,
            (&raw mut driver).cast(),
            &raw mut error,
        );
        let mut tally = Tally::start(request);
        for range in &request.ranges {
            let (mut database, mut connection) = (FFI_AdbcDatabase::default(), FFI_AdbcConnection::default());
            let (mut statement, mut stream) = (FFI_AdbcStatement::default(), FFI_ArrowArrayStream::empty());
            let uri = CString::new(&*range["uri"])?;
            call!(DatabaseNew(&raw mut database));
            call!(DatabaseSetOption(&raw mut database, c"uri".as_ptr(), uri.as_ptr()));
            for (key, value) in range.iter().filter(|(key, _)| key.starts_with("adbc.")) {
                let (key, value) = (CString::new(&**key)?, CString::new(&**value)?);
                call!(DatabaseSetOption(&raw mut database, key.as_ptr(), value.as_ptr()));
            }
            call!(DatabaseInit(&raw mut database));
            call!(ConnectionNew(&raw mut connection));
            call!(ConnectionInit(&raw mut connection, &raw mut database));
            if let Some(sql) = range.get("query_sql") {
                let sql = CString::new(&**sql)?;
                call!(StatementNew(&raw mut connection, &raw mut statement));
                call!(StatementSetSqlQuery(&raw mut statement, sql.as_ptr()));
                call!(StatementExecuteQuery(&raw mut statement, &raw mut stream, null_mut()));
            } else {
                let descriptor = BASE64_STANDARD.decode(&range["partition_descriptor"])?;
                call!(ConnectionReadPartition(
                    &raw mut connection,
                    descriptor.as_ptr(),
                    descriptor.len(),
                    &raw mut stream
                ));
            }
            for batch in ArrowArrayStreamReader::try_new(stream)? {
                tally.add(&batch?);
            }
            if !statement.private_data.is_null() {
                call!(StatementRelease(&raw mut statement));
            }
            call!(ConnectionRelease(&raw mut connection));
            call!(DatabaseRelease(&raw mut database));
            // This one was only to make the connections that the other readers have too.
            if range.contains_key("connects") {
                tally = Tally::start(request);
            }
        }
        Ok(tally.stopped())
    }
}
