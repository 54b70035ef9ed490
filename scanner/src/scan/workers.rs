//! Scanners that take ranges from one queue, on the caller's thread or on threads of their own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::scanner::Scanner;
use crate::error::{Error, Result, error};
use crate::host::{Cancellation, THREAD_PREFIX};
use crate::range::Range;
use crate::sync::Mutex;

/// Each with about how many rows it has. A range from a string map is parsed when its turn comes.
pub(crate) type RangeQueue = Box<dyn Iterator<Item = (Result<Range>, u64)> + Send>;

/// How far an execution has come, in estimated rows. Any thread may look.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: u64,
}

impl Progress {
    pub(super) fn new(total: u64) -> Self {
        Self { done: AtomicU64::new(0), total }
    }

    /// How much is done, and out of how much.
    pub fn get(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total)
    }
}

/// What the workers of one execution share.
pub(super) struct Work {
    pub(super) ranges: Mutex<RangeQueue>,
    pub(super) progress: Arc<Progress>,
    pub(super) panic_in: Option<String>,
}

pub(super) struct Worker {
    scanner: Scanner,
    work: Arc<Work>,
    is_open: bool,
    /// What the open range has yet to add to the progress.
    rows_left: u64,
}

/// The schema that every range must have, since a consumer takes the batches for it without a check.
#[derive(Clone)]
pub(super) struct Expected {
    pub(super) schema: SchemaRef,
    pub(super) otherwise: Error,
}

impl Worker {
    pub(super) fn new(scanner: Scanner, work: Arc<Work>) -> Self {
        Self { scanner, work, is_open: false, rows_left: 0 }
    }

    /// `None` if no range is left.
    pub(super) fn open_next(&mut self) -> Result<Option<SchemaRef>> {
        self.advance(self.rows_left);
        self.is_open = false;
        let next = self.work.ranges.lock().next();
        let Some((range, rows)) = next else { return Ok(None) };
        let schema = self.scanner.open_parsed(range, self.work.panic_in.as_deref())?;
        self.is_open = true;
        self.rows_left = rows;
        Ok(Some(schema))
    }

    fn advance(&mut self, rows: u64) {
        self.rows_left -= rows;
        self.work.progress.done.fetch_add(rows, Relaxed);
    }

    fn next_batch(&mut self, expected: &Expected) -> Result<Option<RecordBatch>> {
        loop {
            if self.is_open
                && let Some(batch) = self.scanner.next_batch()?
            {
                // The size is an estimate, so the last step waits for the range's end.
                self.advance(self.rows_left.saturating_sub(1).min(batch.num_rows() as u64));
                return Ok(Some(batch));
            }
            match self.open_next()? {
                None => return Ok(None),
                Some(schema) if schema != expected.schema => return Err(expected.otherwise.clone()),
                Some(_) => {}
            }
        }
    }

    pub(super) fn into_batches(mut self, expected: Expected) -> impl Iterator<Item = Result<RecordBatch>> {
        std::iter::from_fn(move || self.next_batch(&expected).transpose())
    }
}

/// The batches of several workers, as they come. Dropping it stops them.
pub(super) struct Threads {
    /// `None` only while it is dropped.
    batches: Option<Receiver<Result<RecordBatch>>>,
    threads: Vec<JoinHandle<()>>,
    cancellation: Cancellation,
}

impl Threads {
    pub(super) fn start(
        workers: Vec<Worker>,
        expected: &Expected,
        cancellation: Cancellation,
    ) -> Result<Self> {
        // Batches that wait here are outside the budget, so there is room for one.
        let (sender, batches) = sync_channel(1);
        let mut started = Self { batches: Some(batches), threads: Vec::new(), cancellation };
        for worker in workers {
            let batches = worker.into_batches(expected.clone());
            let sender = sender.clone();
            let thread =
                Builder::new().name(format!("{THREAD_PREFIX}scan")).spawn(move || forward(batches, &sender));
            started
                .threads
                .push(thread.map_err(|cause| error!(Unavailable, "cannot start a thread: {cause}"))?);
        }
        Ok(started)
    }
}

fn forward(batches: impl Iterator<Item = Result<RecordBatch>>, sender: &SyncSender<Result<RecordBatch>>) {
    let send_all = || {
        for batch in batches {
            let has_failed = batch.is_err();
            if sender.send(batch).is_err() || has_failed {
                return;
            }
        }
    };
    // A thread that ended in silence would pass for one that had finished.
    if catch_unwind(AssertUnwindSafe(send_all)).is_err() {
        let _reader_has_left = sender.send(Err(error!(Internal, "laketail panicked while it read a range")));
    }
}

impl Iterator for Threads {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.as_ref()?.recv().ok()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.cancellation.cancel();
        self.batches = None;
        for thread in self.threads.drain(..) {
            let _its_panic_was_sent = thread.join();
        }
    }
}
