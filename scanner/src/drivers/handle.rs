//! An ADBC handle that is safe to share: calls on it take turns, as ADBC requires.

use std::cell::UnsafeCell;

use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcStatement};

use crate::sync::{Mutex, MutexGuard};

/// The structs that ADBC ties to no thread.
pub(super) trait AdbcStruct {}
impl AdbcStruct for FFI_AdbcDatabase {}
impl AdbcStruct for FFI_AdbcConnection {}
impl AdbcStruct for FFI_AdbcStatement {}

/// A C struct at a fixed address, which only the driver reads or writes.
pub(super) struct Handle<T: AdbcStruct> {
    raw: Box<UnsafeCell<T>>,
    in_use: Mutex<()>,
}

// SAFETY: ADBC lets any thread use a handle.
unsafe impl<T: AdbcStruct> Send for Handle<T> {}
// SAFETY: a shared handle gives out only raw pointers: under its lock, or for the call that ADBC allows at any time.
unsafe impl<T: AdbcStruct> Sync for Handle<T> {}

/// The right to make calls on a handle. It must live until the call has returned.
pub(super) struct Turn<'a, T> {
    raw: &'a UnsafeCell<T>,
    _lock: MutexGuard<'a, ()>,
}

impl<T: AdbcStruct> Handle<T> {
    pub(super) fn new(raw: T) -> Self {
        Self { raw: Box::new(UnsafeCell::new(raw)), in_use: Mutex::new(()) }
    }

    pub(super) fn turn(&self) -> Turn<'_, T> {
        Turn { raw: &self.raw, _lock: self.in_use.lock() }
    }

    /// Cancelling must not wait for the call that it is meant to stop.
    pub(super) fn for_cancelling(&self) -> *mut T {
        self.raw.get()
    }
}

impl<T> Turn<'_, T> {
    pub(super) fn pointer(&self) -> *mut T {
        self.raw.get()
    }
}
