//! Runs ranges as one result: with its limit, as a count, in one schema, on any number of threads.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::host::Host;
use super::scanner::Scanner;
use super::workers::{Expected, Progress, RangeQueue, Threads, Work, Worker};
use crate::columns::{RowStream, deferred};
use crate::error::{Error, Result, error};
use crate::host::{Cancellation, Context, Counters};
use crate::process::Owned;
use crate::range::{Properties, Range, keys, planned_limit};
use crate::sync::Mutex;

/// How ranges are run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution {
    /// How many are read at once. With 1, they are read in order on the thread that takes the rows.
    pub threads: NonZeroUsize,
    /// The most rows in a batch.
    pub batch_rows: NonZeroUsize,
    /// Promises that the rows are taken to their end, as for [`Scanner::promise_own_thread`].
    pub is_never_paused: bool,
}

impl Default for Execution {
    fn default() -> Self {
        Self { threads: NonZeroUsize::MIN, batch_rows: Scanner::DEFAULT_BATCH_ROWS, is_never_paused: false }
    }
}

/// The batches of one result. After an error it gives only that error. Dropping it stops the reading.
pub struct Rows {
    schema: SchemaRef,
    batches: Owned<RowStream>,
    failure: Option<Error>,
    cancellation: Cancellation,
    counters: Arc<Counters>,
    progress: Arc<Progress>,
}

/// Ranges, and how their rows are put together. Rows without columns are counted.
pub(crate) struct Job {
    pub(crate) ranges: RangeQueue,
    pub(crate) range_count: usize,
    pub(crate) estimated_rows: u64,
    /// Of each range's batches. Without a plan, the first range decides.
    pub(crate) schema: Option<SchemaRef>,
    pub(crate) limit: Limit,
    /// The value of `laketail.force_panic`.
    pub(crate) panic_in: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    None,
    /// On the result, which for a count is its one row.
    OfStatement(u64),
    /// On the rows that are read, even if they are then counted.
    OfRanges(u64),
}

pub(crate) fn count_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("count(*)", DataType::Int64, false)]))
}

/// Reads `ranges` as one result. `properties` apply to each, as a scanner's do. If all carry the same
/// `LIMIT`, their total is cut to it.
pub fn execute_ranges(
    host: &Host,
    ranges: Vec<Properties>,
    properties: &Properties,
    execution: &Execution,
) -> Result<Rows> {
    let mut limits = ranges.iter().map(planned_limit).collect::<Result<Vec<_>>>()?;
    limits.dedup();
    let panic_in = ranges.iter().chain([properties]).find_map(|map| map.get(keys::FORCE_PANIC)).cloned();
    let common = properties.clone();
    let parse = move |range: Properties| {
        let mut whole = common.clone();
        whole.extend(range);
        (Range::parse(&whole), 1)
    };
    let job = Job {
        range_count: ranges.len(),
        estimated_rows: ranges.len() as u64,
        panic_in,
        ranges: Box::new(ranges.into_iter().map(parse)),
        schema: None,
        limit: if let [Some(limit)] = limits[..] { Limit::OfRanges(limit) } else { Limit::None },
    };
    job.run(host, &host.context()?, execution)
}

impl Job {
    /// With several threads, dropping the rows cancels `context`.
    pub(crate) fn run(self, host: &Host, context: &Context, execution: &Execution) -> Result<Rows> {
        let progress = Arc::new(Progress::new(self.estimated_rows));
        let work = Arc::new(Work {
            ranges: Mutex::new(self.ranges),
            progress: progress.clone(),
            panic_in: self.panic_in,
        });
        let new_worker = || {
            let own = Context::new(&context.grants, context.cancellation.clone(), context.counters.clone());
            let mut scanner = Scanner::in_context(host, own, Properties::new());
            scanner.set_batch_rows(execution.batch_rows);
            if execution.is_never_paused {
                scanner.promise_own_thread();
            }
            Worker::new(scanner, work.clone())
        };
        let mut first = new_worker();
        let expected = match self.schema {
            Some(schema) => Expected {
                schema,
                otherwise: error!(Stale, "a range no longer has the planned columns; plan the query again"),
            },
            None => {
                let Some(schema) = first.open_next()? else { return Ok(Rows::empty(context)) };
                let otherwise = error!(
                    InvalidInput,
                    "the ranges have different columns, so they cannot share one output"
                );
                Expected { schema, otherwise }
            }
        };
        let mut schema = expected.schema.clone();
        let mut batches: RowStream = match execution.threads.get().min(self.range_count) {
            0 | 1 => Box::new(first.into_batches(expected)),
            threads => {
                let workers = [first].into_iter().chain(std::iter::repeat_with(new_worker)).take(threads);
                Box::new(Threads::start(workers.collect(), &expected, context.cancellation.clone())?)
            }
        };
        if let Limit::OfRanges(rows) = self.limit {
            batches = limited(batches, rows);
        }
        if schema.fields().is_empty() {
            schema = count_schema();
            batches = counted(batches);
        }
        if let Limit::OfStatement(rows) = self.limit {
            batches = limited(batches, rows);
        }
        Ok(Rows { progress, ..Rows::new(context, schema, batches) })
    }
}

/// The source is dropped as soon as the limit is reached, so that no more is read.
fn limited(batches: RowStream, mut left: u64) -> RowStream {
    let mut source = Some(batches);
    Box::new(std::iter::from_fn(move || {
        if left == 0 {
            return None;
        }
        let batch = match source.as_mut()?.next()? {
            Ok(batch) => batch,
            failed => return Some(failed),
        };
        let rows = left.min(batch.num_rows() as u64);
        left -= rows;
        if left == 0 {
            source = None;
        }
        Some(Ok(batch.slice(0, rows as usize)))
    }))
}

fn counted(batches: RowStream) -> RowStream {
    deferred(move || {
        let rows = batches.map(|batch| Ok(batch?.num_rows() as i64)).sum::<Result<i64>>()?;
        let count = RecordBatch::try_new(count_schema(), vec![Arc::new(Int64Array::from(vec![rows]))])?;
        Ok(std::iter::once(Ok(count)))
    })
}

impl Rows {
    pub(crate) fn new(context: &Context, schema: SchemaRef, batches: RowStream) -> Self {
        Self {
            schema,
            batches: Owned::new(batches),
            failure: None,
            cancellation: context.cancellation.clone(),
            counters: context.counters.clone(),
            progress: Arc::default(),
        }
    }

    fn empty(context: &Context) -> Self {
        Self::new(context, Arc::new(Schema::empty()), Box::new(std::iter::empty()))
    }

    /// Of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A handle with which any thread can stop the reading.
    pub fn cancellation(&self) -> Cancellation {
        self.cancellation.clone()
    }

    /// The totals of all its scanners, which keep counting.
    pub fn counters(&self) -> Arc<Counters> {
        self.counters.clone()
    }

    /// A handle with which any thread can follow the reading.
    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = match self.batches.get_mut() {
            Ok(batches) => batches,
            Err(forked) => return Some(Err(forked)),
        };
        if let Some(failure) = &self.failure {
            return Some(Err(failure.clone()));
        }
        // Set first, so that a panic leaves the rows failed too.
        self.failure = Some(error!(Internal, "the rows were lost to a panic"));
        let next = batches.next();
        self.failure = next.as_ref().and_then(|batch| batch.as_ref().err().cloned());
        if !matches!(next, Some(Ok(_))) {
            *batches = Box::new(std::iter::empty());
        }
        next
    }
}
