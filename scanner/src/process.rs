//! Keeps a forked child and its parent apart.
//!
//! A child has its parent's sockets and locks, but none of its threads. So it must neither use nor
//! drop what the parent made: a request or a close would reach the parent's connection.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::error::{Result, bail};

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process(u32);

impl Default for Process {
    fn default() -> Self {
        Self(std::process::id())
    }
}

impl Process {
    /// False in a forked child.
    pub fn is_current(self) -> bool {
        self == Self::default()
    }

    /// Fails in a forked child.
    pub fn check(self) -> Result<()> {
        if !self.is_current() {
            bail!(
                InvalidInput,
                "this handle was made in process {} before a fork; make a new host or connection in the child",
                self.0
            );
        }
        Ok(())
    }
}

/// A value that only the process that made it can use. A forked child leaks it.
pub struct Owned<T> {
    process: Process,
    /// `None` only while it is dropped.
    value: Option<T>,
}

impl<T> Owned<T> {
    /// Of this process.
    pub fn new(value: T) -> Self {
        Self { process: Process::default(), value: Some(value) }
    }

    /// Fails in a forked child.
    pub fn get(&self) -> Result<&T> {
        self.process.check()?;
        Ok(self.value.as_ref().expect("it has not been dropped"))
    }

    /// Fails in a forked child.
    pub fn get_mut(&mut self) -> Result<&mut T> {
        self.process.check()?;
        Ok(self.value.as_mut().expect("it has not been dropped"))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A static that starts afresh in a forked child.
pub struct PerProcess<T> {
    newest: AtomicPtr<(Process, T)>,
    _shared_between_threads: PhantomData<T>,
}

impl<T: Default + Sync> PerProcess<T> {
    /// The value is made on first use.
    #[expect(clippy::new_without_default, reason = "only a static holds one")]
    pub const fn new() -> Self {
        Self { newest: AtomicPtr::new(std::ptr::null_mut()), _shared_between_threads: PhantomData }
    }

    /// This process's value. It takes no lock, since a thread of the parent may have held it.
    pub fn get(&'static self) -> &'static T {
        loop {
            let newest = self.newest.load(Ordering::Acquire);
            // SAFETY: the pointer is null or from a box that is never freed or written to.
            if let Some((process, value)) = unsafe { newest.as_ref() }
                && process.is_current()
            {
                return value;
            }
            let own = Box::into_raw(Box::default());
            let _another_thread_was_first =
                self.newest.compare_exchange(newest, own, Ordering::AcqRel, Ordering::Acquire);
        }
    }
}
