//! What every ADBC entry does with its pointers and its errors.

use std::ffi::{c_char, c_void};

use adbc_core::constants::ADBC_STATUS_OK;
use adbc_core::error::{AdbcStatusCode, Status};
use adbc_ffi::FFI_AdbcError;
use scanner::process::Owned;
use scanner::{ErrorKind, Result};

use crate::arguments::{invalid, present, text};
use crate::guard::guard;

/// Defines functions of the driver's table, and `fill`, which puts them there. Each gets the error
/// argument last and runs inside the guard.
///
/// A body may rely on *ADBC's promise*: each pointer is null or valid for the call, a handle's private data is
/// what we put there, and a handle is not made or released while another call uses it.
macro_rules! entries {
    ($($entry:ident($($argument:ident: $type:ty),*) $body:block)+) => {
        pub(super) fn fill(table: &mut adbc_ffi::FFI_AdbcDriver) {$({
            unsafe extern "C" fn entry($($argument: $type,)* error: *mut adbc_ffi::FFI_AdbcError) -> u8 {
                let body = || $body;
                // SAFETY: by ADBC's promise, `error` is null or valid.
                unsafe { $crate::adbc::call::status(error, body) }
            }
            table.$entry = Some(entry);
        })+}
    };
}
pub(super) use entries;

/// # Safety
/// `error` is null or valid.
pub(super) unsafe fn status(error: *mut FFI_AdbcError, call: impl FnOnce() -> Result<()>) -> AdbcStatusCode {
    let Err(failure) = guard(call) else { return ADBC_STATUS_OK };
    let status = match failure.kind() {
        ErrorKind::InvalidInput | ErrorKind::LimitExceeded => Status::InvalidArguments,
        ErrorKind::NotFound => Status::NotFound,
        ErrorKind::Unsupported => Status::NotImplemented,
        ErrorKind::PermissionDenied => Status::Unauthorized,
        ErrorKind::Unavailable => Status::IO,
        ErrorKind::Stale => Status::InvalidState,
        ErrorKind::Corrupt => Status::InvalidData,
        ErrorKind::Cancelled => Status::Cancelled,
        ErrorKind::Internal => Status::Internal,
    };
    let message = failure.to_string().replace('\0', "\\0");
    // SAFETY: by the caller's promise.
    unsafe {
        adbc_ffi::export_error(error, adbc_core::error::Error::with_message_and_status(message, status))
    };
    status.into()
}

/// # Safety
/// `pointer` is null or a C string.
pub(super) unsafe fn optional_text(pointer: *const c_char, name: &str) -> Result<Option<String>> {
    // SAFETY: by the caller's promise.
    (!pointer.is_null()).then(|| unsafe { text(pointer, name) }.map(str::to_owned)).transpose()
}

/// One of ADBC's handles, whose private data is a boxed `Owned<State>`.
pub(super) trait Handle: Sized {
    type State: Sync;
    const NAME: &str;

    /// # Safety
    /// `handle` is valid.
    unsafe fn private_data(handle: *mut Self) -> *mut *mut c_void;
}

macro_rules! handle {
    ($type:ty, $state:ty, $name:literal) => {
        impl $crate::adbc::call::Handle for $type {
            type State = $state;
            const NAME: &str = $name;

            unsafe fn private_data(handle: *mut Self) -> *mut *mut std::ffi::c_void {
                // SAFETY: by the caller's promise.
                unsafe { &raw mut (*handle).private_data }
            }
        }
    };
}
pub(super) use handle;

/// # Safety
/// `handle` is null or valid, and no other call uses it.
pub(super) unsafe fn create<H: Handle>(handle: *mut H, state: H::State) -> Result<()> {
    let handle = present(handle, H::NAME)?;
    // SAFETY: by the caller's promise.
    unsafe { H::private_data(handle).write(Box::into_raw(Box::new(Owned::new(state))).cast()) };
    Ok(())
}

/// # Safety
/// `handle` is null, or its private data is null or from [`create`] and not released during `'a`.
pub(super) unsafe fn state<'a, H: Handle>(handle: *mut H) -> Result<&'a H::State> {
    // SAFETY: by the caller's promise.
    unsafe { owned(handle) }?.get()
}

/// # Safety
/// As for [`state`].
unsafe fn owned<'a, H: Handle>(handle: *mut H) -> Result<&'a Owned<H::State>> {
    // SAFETY: by the caller's promise.
    let state =
        unsafe { H::private_data(present(handle, H::NAME)?).read().cast::<Owned<H::State>>().as_ref() };
    state.ok_or_else(|| invalid(format!("the {} is not open", H::NAME)))
}

/// # Safety
/// As for [`state`], and no other call uses it.
pub(super) unsafe fn release<H: Handle>(handle: *mut H) -> Result<()> {
    // SAFETY: by the caller's promise; `owned` has found that there is a box.
    unsafe {
        owned(handle)?;
        drop(Box::from_raw(H::private_data(handle).replace(std::ptr::null_mut()).cast::<Owned<H::State>>()));
    }
    Ok(())
}
