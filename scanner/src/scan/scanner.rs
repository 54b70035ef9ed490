//! The scanner, which picks a reader for each range.

use std::borrow::Borrow;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Int32Array, RecordBatch};
use arrow::datatypes::SchemaRef;

use super::environment::Environment;
use super::host::Host;
use super::reader::Reader;
use super::{adbc, full, lake, log, tail};
use crate::columns::{RowStream, batch, names, types};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::host::{Cancellation, Context, Counter, Counters, LogLevel, Reservation};
use crate::output::{Output, Shape, SmallBatches};
use crate::range::{Lookup, Properties, Range, RangeKind, keys};

/// What an open range holds beside its buffers: its schemas, metadata and decompression contexts.
const RANGE_BYTES: usize = 32 << 10;
const RANGE_BYTES_PER_COLUMN: usize = 2 << 10;

/// Reads ranges of any kind, one after another, on the calling thread.
pub struct Scanner {
    /// An error if the scanner was made in a forked child.
    environment: Result<Arc<Environment>>,
    context: Context,
    properties: Properties,
    batch_rows: NonZeroUsize,
    wanted: Option<SchemaRef>,
    /// Whether its ranges make up one result, which cannot be tried again once it has rows.
    is_one_result: bool,
    state: State,
}

enum State {
    Idle,
    Reading {
        description: String,
        output: Output,
        _memory: Reservation,
    },
    Ended,
    /// Kept, so that a failed range can never pass for a finished one.
    Failed(Error),
}

impl Scanner {
    /// The most rows in a batch, unless [`set_batch_rows`](Self::set_batch_rows) says otherwise.
    pub const DEFAULT_BATCH_ROWS: NonZeroUsize = NonZeroUsize::new(8192).expect("not zero");

    /// `properties` apply to every range. Where a range has the same key, the range wins.
    pub fn new(host: &Host, properties: Properties) -> Self {
        let mut scanner = Self::in_context(
            host,
            Context::new(&host.grants, Cancellation::default(), Arc::default()),
            properties,
        );
        scanner.is_one_result = false;
        scanner
    }

    /// For the ranges of one result.
    pub(crate) fn in_context(host: &Host, context: Context, properties: Properties) -> Self {
        let batch_rows = Self::DEFAULT_BATCH_ROWS;
        Self {
            environment: Environment::new(host, context.clone()),
            context,
            properties,
            batch_rows,
            wanted: None,
            is_one_result: true,
            state: State::Idle,
        }
    }

    /// As [`Host::set_memory_observer`], for this scanner's memory alone. A tail that ranges share is
    /// charged to the scanner that read it. The changes add up to zero once the scanner is dropped.
    pub fn set_memory_observer(&self, observer: impl Fn(i64) -> bool + Send + 'static) -> Result<()> {
        self.context.grants.process.check()?;
        self.context.memory.observer.replace(Some(Box::new(observer)))
    }

    /// Promises that one thread reads this scanner's ranges to their end and does not turn to another
    /// scanner. Others then wait for its memory, however slowly its batches are taken.
    pub fn promise_own_thread(&self) {
        if self.context.grants.process.is_current() {
            self.context.memory.set_own_thread();
        }
    }

    /// Leaves any open range, opens `range`, and returns the schema of its batches.
    pub fn open(&mut self, range: impl Borrow<Properties>) -> Result<SchemaRef> {
        let mut properties = self.properties.clone();
        properties.extend(range.borrow().clone());
        self.open_parsed(Range::parse(&properties), Lookup::new(&properties).text(keys::FORCE_PANIC))
    }

    pub(crate) fn open_parsed(&mut self, range: Result<Range>, panic_in: Option<&str>) -> Result<SchemaRef> {
        self.close_range();
        self.step(|scanner, _| {
            let mut range = range?;
            range.wanted.columns = range.wanted.columns.or_else(|| scanner.wanted.as_deref().map(names));
            let description = range.kind.to_string();
            scanner.context.grants.logger.log(LogLevel::Debug, format_args!("opening the {description}"));
            let (output, _memory) =
                scanner.open_output(&range, panic_in).map_err(|error| error.during(&description))?;
            let schema = output.schema();
            Ok((State::Reading { description, output, _memory }, schema))
        })
    }

    fn open_output(&self, range: &Range, panic_in: Option<&str>) -> Result<(Output, Reservation)> {
        let mut memory = self.context.reserve(RANGE_BYTES)?;
        let mut reader = open_reader(&self.environment.clone()?, range)?;
        memory.grow_to(RANGE_BYTES + RANGE_BYTES_PER_COLUMN * reader.schema.fields().len())?;
        force_panic(panic_in, &mut reader)?;
        if range.wanted.selects_one {
            reader = ones(reader.rows);
        }
        let is_foreign = matches!(range.kind, RangeKind::Adbc(_));
        let small_batches = if is_foreign { SmallBatches::Pass } else { SmallBatches::Join };
        let shape = match &self.wanted {
            Some(wanted) => Shape::requested(&reader.schema, wanted)?,
            None => Shape::safe(&reader.schema, range.wanted.times),
        };
        Ok((Output::new(&self.context, reader.rows, small_batches, shape, range.limit), memory))
    }

    /// The open range's next batch, which is never empty, or `None` at its end. After an error,
    /// every call fails until another range is opened.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.step(|scanner, state| match state {
            State::Idle => bail!(InvalidInput, "no range is open"),
            State::Failed(error) => Err(error),
            State::Ended => Ok((State::Ended, None)),
            State::Reading { description, mut output, _memory } => {
                let batch =
                    output.next(scanner.batch_rows.get()).map_err(|error| error.during(&description))?;
                let Some(batch) = batch else { return Ok((State::Ended, None)) };
                scanner.context.counters.add(Counter::RowsReturned, batch.num_rows());
                scanner.context.counters.add(Counter::BatchesReturned, 1);
                scanner.context.memory.set_begun(true);
                Ok((State::Reading { description, output, _memory }, Some(batch)))
            }
        })
    }

    /// Moves from one state to the next. If `step` fails or panics, the range stays failed.
    fn step<T>(&mut self, step: impl FnOnce(&Self, State) -> Result<(State, T)>) -> Result<T> {
        self.context.grants.process.check()?;
        let started = Instant::now();
        let _working = self.context.memory.working();
        let was_reading = matches!(self.state, State::Reading { .. });
        let state = std::mem::replace(
            &mut self.state,
            State::Failed(error!(Internal, "the range was lost to a panic")),
        );
        let outcome = self.context.check_cancelled().and_then(|()| step(self, state)).map_err(never_skipped);
        self.context.counters.add(Counter::ReadNanos, started.elapsed().as_nanos() as usize);
        let (state, result) = match outcome {
            Ok((state, value)) => (state, Ok(value)),
            Err(error) => (State::Failed(error.clone()), Err(error)),
        };
        self.state = state;
        if was_reading && !matches!(self.state, State::Reading { .. }) {
            self.range_ended();
        }
        result
    }

    /// Stops reading the open range, if any, and frees what it holds.
    pub fn close_range(&mut self) {
        match std::mem::replace(&mut self.state, State::Idle) {
            state if !self.context.grants.process.is_current() => std::mem::forget(state),
            state @ State::Reading { .. } => {
                drop(state);
                self.range_ended();
            }
            _ => {}
        }
    }

    fn range_ended(&self) {
        self.context.memory.range_ended();
        if !self.is_one_result {
            self.context.memory.set_begun(false);
        }
    }

    /// Sets the most rows in a batch, from the next batch on.
    pub fn set_batch_rows(&mut self, rows: NonZeroUsize) {
        self.batch_rows = rows;
    }

    /// Gives the batches of ranges opened from now on this schema, whose columns are matched by name.
    /// A value that does not fit it is an error. With `None`, each range has its own schema.
    pub fn request_schema(&mut self, schema: Option<SchemaRef>) {
        self.wanted = schema;
    }

    /// A handle with which another thread can cancel this scanner.
    pub fn cancellation(&self) -> Cancellation {
        self.context.cancellation.clone()
    }

    /// The scanner's counters, which keep counting.
    pub fn counters(&self) -> Arc<Counters> {
        self.context.counters.clone()
    }
}

impl Drop for Scanner {
    fn drop(&mut self) {
        self.close_range();
        if self.context.grants.process.is_current() {
            let _nothing_can_refuse = self.context.memory.observer.replace(None);
        } else {
            std::mem::forget((self.context.clone(), self.environment.clone()));
        }
    }
}

/// What a range names was there when it was planned. And on `NotFound` a BE would skip the range, and
/// let the query succeed without its rows.
pub(crate) fn never_skipped(error: Error) -> Error {
    if error.kind() == ErrorKind::NotFound { error.with_kind(ErrorKind::Stale) } else { error }
}

fn open_reader(scan: &Arc<Environment>, range: &Range) -> Result<Reader> {
    let wanted = &range.wanted;
    let (counter, reader) = match &range.kind {
        RangeKind::Log { table, span } => (Counter::LogRanges, log::open(scan, table, *span, wanted)),
        RangeKind::PkFull { snapshot_id, log } => {
            (Counter::FullRanges, full::open(scan, log, *snapshot_id, wanted))
        }
        RangeKind::PkTail(tail) => (Counter::TailRanges, tail::open(scan, tail, wanted)),
        RangeKind::Adbc(range) => (Counter::AdbcRanges, adbc::open(scan, range, wanted)),
        RangeKind::Lake(split) => (Counter::LakeRanges, lake::open(scan, split, None, wanted, range.limit)),
        RangeKind::LakeSuppress { split, tail, key } => {
            (Counter::SuppressRanges, lake::open(scan, split, Some((tail, key)), wanted, range.limit))
        }
    };
    scan.context.counters.add(counter, 1);
    reader
}

/// A 1 for each row.
fn ones(rows: RowStream) -> Reader {
    let ones = |count| batch(types::one(), vec![Arc::new(Int32Array::from_value(1, count))], count);
    Reader { schema: types::one(), rows: Box::new(rows.map(move |rows| ones(rows?.num_rows()))) }
}

/// Lets a host prove, on the library that it ships, that a panic does not take it down.
fn force_panic(panic_in: Option<&str>, reader: &mut Reader) -> Result<()> {
    match panic_in {
        None => {}
        Some("open") => panic!("forced by `{}`", keys::FORCE_PANIC),
        Some("next") => {
            reader.rows = Box::new(std::iter::from_fn(|| panic!("forced by `{}`", keys::FORCE_PANIC)))
        }
        Some(other) => bail!(InvalidInput, "`{}` must be `open` or `next`, not `{other}`", keys::FORCE_PANIC),
    }
    Ok(())
}
