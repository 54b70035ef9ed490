//! Writes a result's rows.

use std::num::NonZeroUsize;
use std::thread;

use laketail::{Counters, Execution, Rows};

use crate::arguments::{Output, Reading};
use crate::destination::{self, Stream};
use crate::failure::Failure;
use crate::formats::{self, Format};
use crate::interrupt::on_interrupt;
use crate::progress::Bar;

/// `start` is called once the output is known to be usable.
pub fn write_rows(
    output: &Output,
    reading: &Reading,
    start: impl FnOnce(&Execution) -> laketail::Result<Rows>,
) -> Result<(), Failure> {
    let format = Format::chosen(output.format, output.file())?;
    let bar = Bar::hidden();
    let interrupted = bar.clone();
    on_interrupt(move || {
        destination::discard_for_good();
        interrupted.clear();
    })?;
    let (stream, pending) = Stream::open(output.file())?;

    let mut execution = Execution::default();
    execution.threads = reading.threads.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    execution.batch_rows = reading.batch_rows;
    execution.is_never_paused = true;
    let rows = start(&execution)?;
    let counters = rows.counters();
    // Rows that go to a terminal or through a pipe, perhaps into a pager, must not meet a bar.
    if destination::is_file(output.file()) {
        bar.follow(rows.progress());
    }
    let outcome = copy(rows, format, stream, &bar).and_then(|()| Ok(pending.complete()?));
    bar.clear();
    if reading.stats {
        print_totals(&counters);
    }
    outcome
}

fn copy(mut rows: Rows, format: Format, stream: Stream, bar: &Bar) -> Result<(), Failure> {
    // A read that fails at once leaves not even a header behind.
    let first = rows.next().transpose()?;
    let mut writer = formats::writer(format, stream, &rows.schema())?;
    for batch in first.map(Ok).into_iter().chain(rows) {
        let batch = batch?;
        writer.write(&batch)?;
        bar.add_rows(batch.num_rows());
    }
    writer.finish()
}

fn print_totals(counters: &Counters) {
    for (name, value) in counters.values() {
        eprintln!("{}: {value}", name.to_string_lossy());
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        eprintln!("PeakMemory: {}", peak.trim());
    }
}
