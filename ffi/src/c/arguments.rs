//! Pointers from C as checked Rust values.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use ::scanner::{Error, ErrorKind, Properties, Result};

use crate::guard::guard;

/// One entry of a string map. Of two entries with the same key, the later one counts.
#[repr(C)]
pub struct LaketailPair {
    pub key: *const c_char,
    pub value: *const c_char,
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// C passes pointers that may be null; as `Option`s of references they need no `unsafe`.
pub(super) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid(format!("`{name}` is null")))
}

/// Sets an out-parameter to `empty` first, so that it holds nothing to free if the call fails.
pub(super) fn output<'a, T>(
    pointer: Option<&'a mut MaybeUninit<T>>,
    name: &str,
    empty: T,
) -> Result<&'a mut T> {
    Ok(required(pointer, name)?.write(empty))
}

pub(super) fn free<T>(handle: Option<Box<T>>) {
    let _nobody_to_tell = guard(|| {
        drop(handle);
        Ok(())
    });
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `pointer` is null or a NUL-terminated string that outlives `'a`.
pub(super) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: not null, so a valid string by the caller's promise.
    let text = required((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), name)?;
    text.to_str().map_err(|_| invalid(format!("`{name}` is not UTF-8")))
}

/// # Safety
/// `pairs` is null or points to `count` pairs, whose strings are as [`text`] needs them.
pub(super) unsafe fn properties(pairs: *const LaketailPair, count: usize, name: &str) -> Result<Properties> {
    if count == 0 {
        return Ok(Properties::new());
    }
    // SAFETY: not null, so `count` valid pairs by the caller's promise.
    let pairs =
        required((!pairs.is_null()).then(|| unsafe { std::slice::from_raw_parts(pairs, count) }), name)?;
    let entry = |pair: &LaketailPair| {
        // SAFETY: both strings are null or valid by the caller's promise, and are copied at once.
        unsafe {
            let key = text(pair.key, "key")?;
            Ok((key.to_owned(), text(pair.value, key)?.to_owned()))
        }
    };
    pairs.iter().map(entry).collect::<Result<_>>().map_err(|error| error.during(name))
}
