//! The host handle.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use ::scanner::{Host, LogLevel, Settings};

use super::arguments::{LaketailPair, c_string, free, output, properties};
use super::error::{LaketailError, status};
use crate::home::library_folder;

/// What all scans of a process share: settings, I/O threads, connections and replayed tails.
/// Any threads may use it at once.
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
/// several at once, until the host and all its scanners are freed. It must not throw or call laketail.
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

/// Frees the handle. Plans, scanners and batches made with it stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_host_free(host: Option<Box<LaketailHost>>) {
    free(host);
}
