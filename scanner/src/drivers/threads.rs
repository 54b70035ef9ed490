//! The only threads that run a driver's code.
//!
//! A driver may block for ever, so the caller must be free to give up on it. And Go's runtime keeps
//! signalling a thread that has once called it, which aborts the process if the thread has too small
//! a signal stack or takes it down as it ends. So these threads have none of their own, and never end.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::sync::{Condvar, Mutex};

use crate::error::{Result, bail, error};
use crate::host::THREAD_PREFIX;
use crate::process::PerProcess;

/// Reached only if drivers stay stuck in their calls.
const MAX_THREADS: usize = 1024;
/// What a C program's threads get, and so what drivers are tested with.
const STACK_BYTES: usize = 8 << 20;
const WAIT_AT_EXIT: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Pool {
    jobs: VecDeque<Job>,
    threads: usize,
    /// Jobs that are queued or running.
    unfinished: usize,
}

#[derive(Default)]
struct Threads {
    pool: Mutex<Pool>,
    has_job: Condvar,
    garbage: Mutex<Option<Vec<Box<dyn Send>>>>,
}

static THREADS: PerProcess<Threads> = PerProcess::new();

/// Starts a read on a thread of its own, or fails if there are too many.
pub(super) fn start(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut pool = THREADS.get().pool.lock();
    if pool.unfinished >= MAX_THREADS {
        bail!(LimitExceeded, "{MAX_THREADS} calls into ADBC drivers have not returned");
    }
    add_thread_if_all_are_busy(&mut pool)?;
    queue(&mut pool, Box::new(job));
    Ok(())
}

/// Runs a release or a cancel. It cannot be refused: if no thread can be had, it waits for one.
pub(super) fn clean_up(job: impl FnOnce() + Send + 'static) {
    let mut pool = THREADS.get().pool.lock();
    let _waits_its_turn = add_thread_if_all_are_busy(&mut pool);
    queue(&mut pool, Box::new(job));
}

fn queue(pool: &mut Pool, job: Job) {
    pool.jobs.push_back(job);
    pool.unfinished += 1;
    THREADS.get().has_job.notify_one();
}

fn add_thread_if_all_are_busy(pool: &mut Pool) -> Result<()> {
    if pool.unfinished >= pool.threads && pool.threads < MAX_THREADS {
        let thread = std::thread::Builder::new().name(format!("{THREAD_PREFIX}adbc")).stack_size(STACK_BYTES);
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
    let Threads { pool, has_job, .. } = THREADS.get();
    loop {
        let job = has_job.wait_while(pool.lock(), |pool| pool.jobs.is_empty()).jobs.pop_front();
        if let Some(job) = job {
            drop(catch_unwind(AssertUnwindSafe(job)));
            pool.lock().unfinished -= 1;
        }
    }
}

/// Gives releases and cancels a moment to finish before the destructors of the driver that was just
/// loaded run. Exit handlers run last first, so this is called after each load.
pub(super) fn finish_before_exit() {
    extern "C" fn wait() {
        let began = Instant::now();
        let is_idle = || THREADS.get().pool.try_lock().is_some_and(|pool| pool.unfinished == 0);
        while !is_idle() && began.elapsed() < WAIT_AT_EXIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    // SAFETY: `wait` does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(wait) };
}

/// Drops `value` on one of these threads. A burst of batches is dropped by one job.
pub(super) fn release_later(value: Box<dyn Send>) {
    let mut garbage = THREADS.get().garbage.lock();
    let has_job = garbage.is_some();
    garbage.get_or_insert_default().push(value);
    drop(garbage);
    if !has_job {
        clean_up(|| {
            let values = THREADS.get().garbage.lock().take();
            drop(values);
        });
    }
}
