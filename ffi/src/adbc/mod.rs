//! The ADBC door. The table is filled here, because the `adbc_ffi` exporter fails every call after one
//! panic, and Arrow's exported stream aborts on one.

mod call;
mod connection;
mod database;
mod statement;

use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, offset_of};

use adbc_core::constants::{ADBC_STATUS_OK, ADBC_VERSION_1_0_0, ADBC_VERSION_1_1_0};
use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{FFI_AdbcDriver, FFI_AdbcError};
use scanner::{Error, ErrorKind};

use self::call::status;
use crate::arguments::present;

/// Fills the function table of ADBC 1.0.0 or 1.1.0.
///
/// # Safety
/// `driver` has room for the table of `version`, and `error` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AdbcDriverInit(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    let fill = || {
        let size = match version {
            ADBC_VERSION_1_0_0 => offset_of!(FFI_AdbcDriver, ErrorGetDetailCount),
            ADBC_VERSION_1_1_0 => size_of::<FFI_AdbcDriver>(),
            _ => return Err(Error::new(ErrorKind::Unsupported, "only ADBC 1.0.0 and 1.1.0 are implemented")),
        };
        let (table, driver) = (table(), present(driver.cast::<FFI_AdbcDriver>(), "driver")?);
        // SAFETY: both tables have at least `size` bytes, and the older one is a prefix of the newer.
        unsafe { driver.cast::<u8>().copy_from((&raw const table).cast(), size) };
        Ok(())
    };
    // SAFETY: by the caller's promise.
    unsafe { status(error, fill) }
}

/// The name that a driver manager infers from `liblaketail.so`.
///
/// # Safety
/// As for [`AdbcDriverInit`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AdbcLaketailInit(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: by the caller's promise.
    unsafe { AdbcDriverInit(version, driver, error) }
}

/// A driver manager answers "not implemented" for what is left out.
fn table() -> ManuallyDrop<FFI_AdbcDriver> {
    let mut table = ManuallyDrop::new(FFI_AdbcDriver::default());
    table.release = Some(release);
    database::fill(&mut table);
    connection::fill(&mut table);
    statement::fill(&mut table);
    table
}

extern "C" fn release(_: *mut FFI_AdbcDriver, _: *mut FFI_AdbcError) -> AdbcStatusCode {
    ADBC_STATUS_OK
}
