//! String maps and out-parameters from C.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use ::scanner::{Properties, Result};

pub(super) use crate::arguments::{c_string, free, invalid, required, text};

/// One entry of a string map. Of two entries with the same key, the later one counts.
#[repr(C)]
pub struct LaketailPair {
    pub key: *const c_char,
    pub value: *const c_char,
}

/// Sets an out-parameter to `empty` first, so that it holds nothing to free if the call fails.
pub(super) fn output<'a, T>(
    pointer: Option<&'a mut MaybeUninit<T>>,
    name: &str,
    empty: T,
) -> Result<&'a mut T> {
    Ok(required(pointer, name)?.write(empty))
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
