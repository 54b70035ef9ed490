//! The one guard on every entry: no panic crosses it, prints, or harms a later call.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use scanner::{Error, ErrorKind, Host, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET_PANICS: Once = Once::new();
    QUIET_PANICS.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let is_ours =
                std::thread::current().name().is_some_and(|name| name.starts_with(Host::THREAD_PREFIX));
            if !IS_GUARDED.get() && !is_ours {
                print(info);
            }
        }));
    });

    let was_guarded = IS_GUARDED.replace(true);
    // Unwind safety holds because a scanner marks its range as failed before it touches it, and no
    // lock in the library is one that poisons.
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(Error::new(ErrorKind::Internal, format!("laketail panicked: {}", text.unwrap_or("no message"))))
    })
}
