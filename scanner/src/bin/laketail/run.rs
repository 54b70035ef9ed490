//! Reads ranges on several threads into one writer.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use laketail::sync::Mutex;
use laketail::{Cancellation, Counters, Host, Plan, Properties, Ranges, Scanner};

use crate::arguments::{Output, Reading};
use crate::destination::{self, Stream};
use crate::failure::{Failure, bad_input};
use crate::formats::{self, Format, Writer};
use crate::interrupt::on_interrupt;
use crate::progress::{Part, Progress};

pub struct Job {
    ranges: Ranges,
    /// Of each range, on the progress bar.
    sizes: Vec<u64>,
    /// Without a plan, the first range that is opened decides.
    schema: Option<SchemaRef>,
    limit: Option<u64>,
    /// `SELECT count(*) ... LIMIT 0` has not even the row with the count.
    shows_count: bool,
}

/// What the threads share. Rows without columns are counted, and the others are written.
struct Sink {
    format: Format,
    stream: Option<Stream>,
    writer: Option<Box<dyn Writer>>,
    schema: Option<SchemaRef>,
    rows: u64,
    limit: u64,
    failure: Option<Failure>,
}

impl Job {
    pub fn of_plan(plan: Plan) -> Self {
        let limit = plan.limit.filter(|_| !plan.is_count);
        let sizes: Vec<_> = plan.estimated_rows().map(|rows| rows.clamp(1, u32::MAX.into())).collect();
        Self {
            ranges: plan.ranges,
            sizes,
            schema: Some(plan.schema),
            limit,
            shows_count: plan.limit != Some(0),
        }
    }

    /// Ranges that all carry one `LIMIT` are cut to it together, as their statement would be.
    pub fn of_ranges(ranges: Vec<Properties>) -> Result<Self, Failure> {
        let mut limits = ranges.iter().map(laketail::planned_limit).collect::<Result<Vec<_>, _>>()?;
        limits.dedup();
        let limit = if let [limit] = limits[..] { limit } else { None };
        Ok(Self {
            sizes: vec![1; ranges.len()],
            ranges: ranges.into(),
            schema: None,
            limit,
            shows_count: true,
        })
    }

    pub fn run(
        self,
        host: &Host,
        options: &Properties,
        output: &Output,
        reading: &Reading,
    ) -> Result<(), Failure> {
        let (format, file) = (output.format()?, output.file());
        // In `plan | scan` that is also what a failed plan looks like, and it must not replace a file.
        if file.is_some() && self.schema.is_none() && self.ranges.is_empty() {
            return Err(bad_input("there are no ranges, so the output file would have no columns"));
        }
        let progress = Progress::new(self.sizes.iter().sum(), destination::is_file(file));
        let interrupted = progress.clone();
        on_interrupt(move || {
            destination::discard_for_good();
            interrupted.clear();
        })?;
        let (stream, pending) = Stream::open(file)?;
        let sink = Mutex::new(Sink {
            format,
            stream: Some(stream),
            writer: None,
            schema: self.schema,
            rows: 0,
            limit: self.limit.unwrap_or(u64::MAX),
            failure: None,
        });
        let threads = reading.threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let scanners =
            (0..threads.min(self.ranges.len()).max(1)).map(|_| Scanner::new(host, options.clone()));
        let scanners: Vec<Scanner> = scanners.collect();
        let counters: Vec<_> = scanners.iter().map(Scanner::counters).collect();
        let cancellations: Vec<_> = scanners.iter().map(Scanner::cancellation).collect();

        let next_range = AtomicUsize::new(0);
        let work = |mut scanner: Scanner| {
            scanner.set_batch_rows(reading.batch_rows);
            scanner.promise_own_thread();
            let mut ranges = std::iter::from_fn(|| {
                let index = next_range.fetch_add(1, Relaxed);
                Some((self.ranges.get(index)?, self.sizes[index]))
            });
            if let Err(stop) = ranges
                .try_for_each(|(range, size)| read_range(&mut scanner, &range, &sink, progress.part(size)))
            {
                sink.lock().stop(stop);
                cancellations.iter().for_each(Cancellation::cancel);
            }
        };
        thread::scope(|scope| scanners.into_iter().for_each(|scanner| drop(scope.spawn(|| work(scanner)))));

        let outcome = sink.into_inner().finish(self.shows_count).and_then(|()| Ok(pending.complete()?));
        progress.clear();
        if reading.stats {
            print_totals(&counters);
        }
        outcome
    }
}

/// Why reading ends before the ranges do.
enum Stop {
    LimitReached,
    Failed(Failure),
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(failure: E) -> Self {
        Self::Failed(failure.into())
    }
}

fn read_range(
    scanner: &mut Scanner,
    range: &Properties,
    sink: &Mutex<Sink>,
    mut part: Part<'_>,
) -> Result<(), Stop> {
    let schema = scanner.open(range)?;
    if *sink.lock().schema.get_or_insert_with(|| schema.clone()) != schema {
        return Err(bad_input("the ranges have different columns, so they cannot share one output").into());
    }
    while let Some(batch) = scanner.next_batch()? {
        let mut sink = sink.lock();
        sink.take(&batch)?;
        part.advance(batch.num_rows(), sink.rows);
    }
    part.finish();
    Ok(())
}

impl Sink {
    fn take(&mut self, batch: &RecordBatch) -> Result<(), Stop> {
        let rows = (self.limit - self.rows).min(batch.num_rows() as u64);
        if batch.num_columns() > 0 && rows > 0 {
            self.writer(batch.schema_ref())?.write(&batch.slice(0, rows as usize))?;
        }
        self.rows += rows;
        if self.rows == self.limit { Err(Stop::LimitReached) } else { Ok(()) }
    }

    /// The first reason counts; later ones are the cancellations that it caused.
    fn stop(&mut self, stop: Stop) {
        if let Stop::Failed(failure) = stop
            && (self.rows < self.limit || self.limit == 0)
        {
            self.failure.get_or_insert(failure);
        }
    }

    fn writer(&mut self, schema: &SchemaRef) -> Result<&mut Box<dyn Writer>, Failure> {
        if let Some(stream) = self.stream.take() {
            self.writer = Some(formats::writer(self.format, stream, schema)?);
        }
        Ok(self.writer.as_mut().ok_or("the output could not be started")?)
    }

    fn finish(mut self, shows_count: bool) -> Result<(), Failure> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        match self.schema.take() {
            Some(schema) if schema.fields().is_empty() => {
                let count: ArrayRef = Arc::new(Int64Array::from(vec![self.rows as i64]));
                let count = RecordBatch::try_from_iter([("count(*)", count)])?.slice(0, shows_count.into());
                let writer = self.writer(count.schema_ref())?;
                writer.write(&count)?;
                writer.finish()
            }
            schema => self.writer(&schema.unwrap_or_else(|| Arc::new(Schema::empty())))?.finish(),
        }
    }
}

fn print_totals(counters: &[Arc<Counters>]) {
    let mut values: Vec<_> = counters.iter().map(|counters| counters.values()).collect();
    while let Some(row) = values.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        eprintln!("{}: {}", row[0].0.to_string_lossy(), row.iter().map(|(_, value)| value).sum::<u64>());
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        eprintln!("PeakMemory: {}", peak.trim());
    }
}
