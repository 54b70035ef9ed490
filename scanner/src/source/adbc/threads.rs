//! The only threads that run a driver's code.
//!
//! A driver may block for ever, so the caller must be free to give up on it. And Go's runtime keeps
//! signalling a thread that has once called it, which aborts the process if the thread has too small
//! a signal stack or takes it down as it ends. So these threads have none of their own, and never end.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::Host;
use crate::error::{Result, bail, error};

/// Reached only if drivers stay stuck in their calls.
const MAX_THREADS: usize = 1024;
/// What a C program's threads get, and so what drivers are tested with.
const STACK_BYTES: usize = 8 << 20;
const WAIT_AT_EXIT: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

struct Pool {
    jobs: VecDeque<Job>,
    threads: usize,
    /// Jobs that are queued or running.
    unfinished: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), threads: 0, unfinished: 0 });
static HAS_JOB: Condvar = Condvar::new();
static IS_IDLE: Condvar = Condvar::new();

/// Starts a read on a thread of its own, or fails if there are too many.
pub(super) fn start(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut pool = POOL.lock();
    if pool.unfinished >= MAX_THREADS {
        bail!(LimitExceeded, "{MAX_THREADS} calls into ADBC drivers have not returned");
    }
    add_thread_if_all_are_busy(&mut pool)?;
    queue(&mut pool, Box::new(job));
    Ok(())
}

/// Runs a release or a cancel. It cannot be refused: if no thread can be had, it waits for one.
pub(super) fn clean_up(job: impl FnOnce() + Send + 'static) {
    let mut pool = POOL.lock();
    let _waits_its_turn = add_thread_if_all_are_busy(&mut pool);
    queue(&mut pool, Box::new(job));
}

fn queue(pool: &mut Pool, job: Job) {
    pool.jobs.push_back(job);
    pool.unfinished += 1;
    HAS_JOB.notify_one();
}

fn add_thread_if_all_are_busy(pool: &mut Pool) -> Result<()> {
    if pool.unfinished >= pool.threads && pool.threads < MAX_THREADS {
        let thread =
            std::thread::Builder::new().name(format!("{}adbc", Host::THREAD_PREFIX)).stack_size(STACK_BYTES);
        thread
            .spawn(work)
            .map_err(|cause| error!(Unavailable, "cannot start a thread for the driver: {cause}"))?;
        pool.threads += 1;
    }
    Ok(())
}

fn work() {
    let none = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: `none` is a valid request, and no signal handler is running on this thread.
    unsafe { libc::sigaltstack(&none, std::ptr::null_mut()) };
    let mut pool = POOL.lock();
    loop {
        let Some(job) = pool.jobs.pop_front() else {
            HAS_JOB.wait(&mut pool);
            continue;
        };
        parking_lot::MutexGuard::unlocked(&mut pool, || drop(catch_unwind(AssertUnwindSafe(job))));
        pool.unfinished -= 1;
        if pool.unfinished == 0 {
            IS_IDLE.notify_all();
        }
    }
}

/// Gives releases and cancels a moment to finish before the destructors of the driver that was just
/// loaded run. Exit handlers run last first, so this is called after each load.
pub(super) fn finish_before_exit() {
    extern "C" fn wait() {
        if let Some(mut pool) = POOL.try_lock_for(WAIT_AT_EXIT) {
            IS_IDLE.wait_while_for(&mut pool, |pool| pool.unfinished > 0, WAIT_AT_EXIT);
        }
    }
    // SAFETY: `wait` does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(wait) };
}

/// Drops `value` on one of these threads. A burst of batches is dropped by one job.
pub(super) fn release_later(value: Box<dyn Send>) {
    static GARBAGE: Mutex<Option<Vec<Box<dyn Send>>>> = Mutex::new(None);
    let mut garbage = GARBAGE.lock();
    let has_job = garbage.is_some();
    garbage.get_or_insert_default().push(value);
    drop(garbage);
    if !has_job {
        clean_up(|| {
            let values = GARBAGE.lock().take();
            drop(values);
        });
    }
}
