//! Errors come back with the call, never through thread-local state.

use std::ffi::{CString, c_char};

use ::scanner::{ErrorKind, Result};

use super::arguments::{c_string, free};
use crate::guard::guard;

/// The kind of a failure. More may be added.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum LaketailCode {
    /// No failure.
    Ok = 0,
    /// A range, option, setting, statement or argument is malformed, or a call came out of order.
    InvalidInput = 1,
    /// A database, table or column does not exist. A scanner says `LAKETAIL_CODE_STALE` instead.
    NotFound = 2,
    /// The input is valid, but laketail cannot read it.
    Unsupported = 3,
    /// Authentication or authorization failed, or a driver is not the allowed one.
    PermissionDenied = 4,
    /// A server or the storage failed, or stayed silent for `stall_timeout`; or other open ranges leave no
    /// memory for a new one. The range may be opened again later.
    Unavailable = 5,
    /// What was planned is no longer there. Planning again may succeed.
    Stale = 6,
    /// Stored or received bytes are damaged.
    Corrupt = 7,
    /// A cap or the memory limit was passed.
    LimitExceeded = 8,
    /// The scanner was cancelled.
    Cancelled = 9,
    /// A fault in laketail itself, such as a panic. Other ranges and scanners are unharmed.
    Internal = 10,
}

/// A failure. Free it with `laketail_error_free`.
pub struct LaketailError {
    code: LaketailCode,
    message: CString,
}

/// Runs the body of an exported function.
pub(super) fn status(call: impl FnOnce() -> Result<()>) -> Option<Box<LaketailError>> {
    let error = guard(call).err()?;
    let code = match error.kind() {
        ErrorKind::InvalidInput => LaketailCode::InvalidInput,
        ErrorKind::NotFound => LaketailCode::NotFound,
        ErrorKind::Unsupported => LaketailCode::Unsupported,
        ErrorKind::PermissionDenied => LaketailCode::PermissionDenied,
        ErrorKind::Unavailable => LaketailCode::Unavailable,
        ErrorKind::Stale => LaketailCode::Stale,
        ErrorKind::Corrupt => LaketailCode::Corrupt,
        ErrorKind::LimitExceeded => LaketailCode::LimitExceeded,
        ErrorKind::Cancelled => LaketailCode::Cancelled,
        ErrorKind::Internal => LaketailCode::Internal,
    };
    Some(Box::new(LaketailError { code, message: c_string(&error.to_string()) }))
}

/// The kind of `error`, or `LAKETAIL_CODE_OK` for null.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_error_code(error: Option<&LaketailError>) -> LaketailCode {
    error.map_or(LaketailCode::Ok, |error| error.code)
}

/// The cause, or "" for null. The string lives as long as `error`.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_error_message(error: Option<&LaketailError>) -> *const c_char {
    error.map_or(c"".as_ptr(), |error| error.message.as_ptr())
}

/// Frees `error`.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_error_free(error: Option<Box<LaketailError>>) {
    free(error);
}
