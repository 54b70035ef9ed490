//! Pointers and strings from C as checked Rust values, and back.

use std::ffi::{CStr, CString, c_char};

use scanner::{Error, ErrorKind, Result};

use crate::guard::guard;

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// C passes pointers that may be null; as `Option`s of references they need no `unsafe`.
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid(format!("`{name}` is null")))
}

pub(crate) fn present<T>(pointer: *mut T, name: &str) -> Result<*mut T> {
    required((!pointer.is_null()).then_some(pointer), name)
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    let _nobody_to_tell = guard(|| {
        drop(handle);
        Ok(())
    });
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `pointer` is null or a NUL-terminated string that outlives `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: not null, so a valid string by the caller's promise.
    let text = required((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), name)?;
    text.to_str().map_err(|_| invalid(format!("`{name}` is not UTF-8")))
}
