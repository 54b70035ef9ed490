//! Cleaning up after Ctrl-C.

use std::io;
use std::mem::MaybeUninit;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Calls `clean_up` if the program is told to end. It then ends by that signal, which makes a shell
/// leave its loop or script too.
pub fn on_interrupt(clean_up: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            clean_up();
            drop(emulate_default_handler(signal));
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only reads, into a struct that is valid when zeroed too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
