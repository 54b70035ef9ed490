//! Tells a host's callback of changes in memory: one call at a time, and with no lock held.

use bytesize::ByteSize;

use crate::error::{Result, bail};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// Told of each change in bytes. Returning false refuses a growth.
type Callback = Box<dyn Fn(i64) -> bool + Send>;

#[derive(Default)]
pub(crate) struct Observer {
    state: Mutex<State>,
    is_free: Condvar,
}

#[derive(Default)]
struct State {
    /// Taken out while it is called.
    callback: Option<Callback>,
    is_busy: bool,
    in_use: usize,
    /// Released while the callback was busy. Whoever is calling it tells it next.
    untold: usize,
}

/// The right to call the callback, which goes back on drop, even after a panic.
struct Turn<'a> {
    observer: &'a Observer,
    callback: Option<Callback>,
}

impl Observer {
    fn turn(&self, mut state: MutexGuard<'_, State>) -> Turn<'_> {
        state.is_busy = true;
        Turn { observer: self, callback: state.callback.take() }
    }

    fn when_free(&self) -> MutexGuard<'_, State> {
        self.is_free.wait_while(self.state.lock(), |state| state.is_busy)
    }

    /// False if the host refuses.
    pub(super) fn grow(&self, bytes: usize) -> bool {
        let mut state = self.when_free();
        if state.callback.is_none() {
            state.in_use += bytes;
            return true;
        }
        let turn = self.turn(state);
        let is_granted = turn.tell(bytes as i64);
        if is_granted {
            self.state.lock().in_use += bytes;
        }
        is_granted
    }

    /// Never waits.
    pub(super) fn shrink(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.in_use -= bytes;
        if state.is_busy {
            state.untold += bytes;
        } else if state.callback.is_some() {
            self.turn(state).tell(-(bytes as i64));
        }
    }

    /// The new callback starts from what is in use, and the old one is told that all is released.
    /// The old one is not called again once this returns.
    pub(crate) fn replace(&self, callback: Option<Callback>) -> Result<()> {
        let state = self.when_free();
        let in_use = state.in_use;
        let mut turn = self.turn(state);
        if in_use > 0 {
            if callback.as_ref().is_some_and(|callback| !callback(in_use as i64)) {
                bail!(
                    LimitExceeded,
                    "the host refused the {} that are already in use",
                    ByteSize(in_use as u64)
                );
            }
            turn.tell(-(in_use as i64));
        }
        turn.callback = callback;
        Ok(())
    }
}

impl Turn<'_> {
    fn tell(&self, change: i64) -> bool {
        self.callback.as_ref().is_none_or(|callback| callback(change))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        loop {
            let mut state = self.observer.state.lock();
            let untold = std::mem::take(&mut state.untold);
            if untold == 0 {
                state.callback = self.callback.take();
                state.is_busy = false;
                drop(state);
                return self.observer.is_free.notify_all();
            }
            drop(state);
            self.tell(-(untold as i64));
        }
    }
}
