//! The host handle.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use ::scanner::{Host, LogLevel, Result, Settings};

use super::arguments::{LaketailPair, c_string, free, output, properties, required};
use super::error::{LaketailError, status};
use crate::home::library_folder;

/// What all scans of a process share: settings, I/O threads, connections and replayed tails.
/// Any threads may use it at once. In a forked child it and its scanners only give errors; make a new one.
pub struct LaketailHost(pub(super) Host);

/// How much a log line matters.
#[repr(i32)]
pub enum LaketailLogLevel {
    /// A step of normal work, such as opening a range.
    Debug = 1,
    /// A decision worth knowing, such as a fallback in planning.
    Info = 2,
    /// A fault that is being retried.
    Warn = 3,
}

/// Takes one log line, which is valid only during the call. It is called from any thread, also from
/// several at once, until the host and all its scanners and streams are freed. It must not throw or call
/// laketail.
pub type LaketailLogFn =
    Option<unsafe extern "C" fn(context: *mut c_void, level: LaketailLogLevel, line: *const c_char)>;

/// Makes a host. `settings` have the names and values of `laketail.toml`, and outrank that file.
/// `log` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_host_new(
    settings: *const LaketailPair,
    setting_count: usize,
    log: LaketailLogFn,
    log_context: *mut c_void,
    out: Option<&mut MaybeUninit<Option<Box<LaketailHost>>>>,
) -> Option<Box<LaketailError>> {
    status(|| {
        let out = output(out, "out", None)?;
        let mut loaded = Settings::load(&library_folder()?)?;
        // SAFETY: the header requires valid pairs.
        for (name, value) in unsafe { properties(settings, setting_count, "settings") }? {
            loaded.set(&name, &value)?;
        }
        let host = Host::new(loaded)?;
        if let Some(log) = log {
            let context = log_context.expose_provenance();
            host.set_logger(move |level, line| {
                let level = match level {
                    LogLevel::Debug => LaketailLogLevel::Debug,
                    LogLevel::Info => LaketailLogLevel::Info,
                    LogLevel::Warn => LaketailLogLevel::Warn,
                };
                // SAFETY: the header requires that any thread may call `log` with this context while
                // the host lives, and the host drops this closure before it is gone.
                unsafe { log(std::ptr::with_exposed_provenance_mut(context), level, c_string(line).as_ptr()) }
            });
        }
        *out = Some(Box::new(LaketailHost(host)));
        Ok(())
    })
}

/// Told that `bytes` more count against `memory_limit`, or fewer if negative. Returning false refuses a
/// growth: the scan then spills or reads less far ahead, or fails with `LAKETAIL_CODE_LIMIT_EXCEEDED`.
/// It is called from any thread, one call at a time, with no lock of laketail held. It must not throw or
/// call laketail.
pub type LaketailMemoryFn = Option<unsafe extern "C" fn(context: *mut c_void, bytes: i64) -> bool>;

/// Has `observer` told of every reservation, starting with what is in use now. By the time that it is
/// replaced, or the host and all its scanners and streams are freed, its changes add up to zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laketail_host_observe_memory(
    host: Option<&LaketailHost>,
    observer: LaketailMemoryFn,
    context: *mut c_void,
) -> Option<Box<LaketailError>> {
    // SAFETY: the header requires that any thread may call `observer` with this context while the
    // host lives, and the host drops the closure before it is gone.
    status(|| required(host, "host")?.0.set_memory_observer(unsafe { memory_observer(observer, context) }?))
}

/// # Safety
/// Any thread may call `observer` with `context` for as long as the closure lives.
pub(super) unsafe fn memory_observer(
    observer: LaketailMemoryFn,
    context: *mut c_void,
) -> Result<impl Fn(i64) -> bool + Send + 'static> {
    let (observer, context) = (required(observer, "observer")?, context.expose_provenance());
    // SAFETY: by the caller's promise.
    Ok(move |bytes| unsafe { observer(std::ptr::with_exposed_provenance_mut(context), bytes) })
}

/// Frees the handle. Plans, scanners, streams and batches made with it stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_host_free(host: Option<Box<LaketailHost>>) {
    free(host);
}
