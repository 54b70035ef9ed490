//! A span of a log as Arrow, decoded on the caller's thread.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;

use super::batch::{LogBatch, Served};
use super::fetch::Cursor;
use super::prefetch::Prefetch;
use super::records::{APPEND, RecordDecoder};
use super::rows::row_format;
use super::schemas::Schemas;
use super::table::FlussTable;
use crate::columns::Changes;
use crate::error::{Result, bail};
use crate::host::{Context, Cost, Counter, Reservation, Shelved};
use crate::range::Span;

const UPDATE_BEFORE: u8 = 2;
const DELETE: u8 = 4;

/// Yields every record of a span, in log order.
pub(crate) struct LogReader {
    context: Context,
    table: Arc<FlussTable>,
    projection: Option<Vec<i32>>,
    fetched: Shelved<Fetched>,
    largest_batch: usize,
    served: Served,
    /// What has not been yielded yet.
    rest: Span,
    decoder: RecordDecoder,
}

/// What lies ahead of the reader. If it is taken back, it is fetched again.
struct Fetched {
    prefetch: Prefetch,
    batches: std::vec::IntoIter<LogBatch>,
    /// Of the chunk that `batches` are parts of.
    memory: Option<Arc<Reservation>>,
}

impl LogReader {
    /// Starts fetching at once. `schema` holds some of the table's columns, in table order.
    pub(crate) fn open(
        context: &Context,
        table: Arc<FlussTable>,
        span: Span,
        schema: SchemaRef,
    ) -> Result<Self> {
        table.check_partition(span.bucket)?;
        let (schemas, format) =
            (Schemas::new(context, &table, schema)?, row_format(&table, "table.log.format")?);
        let width = |&position: &usize| {
            table.columns[position].field.data_type().primitive_width().unwrap_or(usize::MAX)
        };
        let projection = match &schemas.positions[..] {
            all if all.len() == table.columns.len() || format.is_some() => None,
            // Fluss refuses an empty projection, so a count fetches the narrowest column.
            [] => (0..table.columns.len()).min_by_key(width).map(|position| vec![position as i32]),
            some => Some(some.iter().map(|&position| position as i32).collect()),
        };
        let mut reader = Self {
            context: context.clone(),
            table,
            projection,
            fetched: context.shelved(Cost::ReadAhead),
            largest_batch: 0,
            served: Served::Whole,
            rest: span,
            decoder: RecordDecoder::new(schemas, format),
        };
        let mut fetched = reader.start_fetching();
        fetched.prefetch.run_ahead();
        reader.fetched.put(fetched);
        Ok(reader)
    }

    fn start_fetching(&self) -> Box<Fetched> {
        let cursor = Cursor::new(
            self.table.clone(),
            self.context.counters.clone(),
            self.rest,
            self.projection.clone(),
        );
        let prefetch = Prefetch::new(&self.context, cursor, self.largest_batch);
        Box::new(Fetched { prefetch, batches: Vec::new().into_iter(), memory: None })
    }

    /// `None` if the next chunk had none. The batch comes with the memory of its chunk.
    fn next_batch(&mut self) -> Result<Option<(LogBatch, Option<Arc<Reservation>>)>> {
        let mut fetched = self.fetched.take().unwrap_or_else(|| self.start_fetching());
        if fetched.batches.len() == 0 {
            fetched.memory = None;
            let Some((chunk, memory)) = fetched.prefetch.next()? else {
                self.rest.start = self.rest.stop;
                return Ok(None);
            };
            self.context.counters.add(Counter::LogFetches, 1);
            self.context.counters.add(Counter::LogBytes, chunk.batches.iter().map(LogBatch::size).sum());
            self.served = chunk.served;
            self.largest_batch = fetched.prefetch.largest_batch;
            self.rest.start = chunk.offsets.start;
            fetched.batches = chunk.batches.into_iter();
            fetched.memory = Some(Arc::new(memory));
            if !self.fetched.is_wary() {
                fetched.prefetch.run_ahead();
            }
        }
        let batch = fetched.batches.next().map(|batch| (batch, fetched.memory.clone()));
        if batch.as_ref().is_none_or(|(batch, _)| batch.next_offset < self.rest.stop) {
            self.fetched.put(fetched);
        }
        Ok(batch)
    }

    fn read(&mut self) -> Result<Option<Changes>> {
        while self.rest.start < self.rest.stop {
            self.context.check_cancelled()?;
            let Some((batch, _memory)) = self.next_batch()? else { continue };
            let during = |error: crate::Error| {
                error.during(format_args!("the log batch at offset {}", batch.base_offset))
            };
            let changes = self.decode(&batch).map_err(during)?;
            self.rest.start = batch.next_offset;
            if changes.is_some() {
                return Ok(changes);
            }
        }
        Ok(None)
    }

    /// The batch's records that lie within the span, if it has any.
    fn decode(&mut self, batch: &LogBatch) -> Result<Option<Changes>> {
        if self.served == Served::Whole {
            batch.verify_checksum()?;
        }
        let index = |offset: i64| (offset - batch.base_offset).clamp(0, batch.record_count as i64) as usize;
        let within = index(self.rest.start)..index(self.rest.stop);
        if within.is_empty() {
            return Ok(None);
        }
        let (rows, change_types) = self.decoder.decode(batch, self.served, within)?;
        Ok(Some(Changes {
            rows,
            retractions: (!self.table.key.is_empty()).then(|| retractions(&change_types)).transpose()?,
        }))
    }
}

impl Iterator for LogReader {
    type Item = Result<Changes>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

fn retractions(change_types: &[u8]) -> Result<BooleanBuffer> {
    if let Some(other) = change_types.iter().find(|&&kind| kind == APPEND || kind > DELETE) {
        bail!(Corrupt, "change type {other} has no meaning in a primary-key table");
    }
    Ok(BooleanBuffer::collect_bool(change_types.len(), |row| {
        matches!(change_types[row], UPDATE_BEFORE | DELETE)
    }))
}
