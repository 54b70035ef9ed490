//! A span of a log as Arrow, decoded on the caller's thread.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;

use super::batch::LogBatch;
use super::fetch::Cursor;
use super::prefetch::Prefetch;
use super::records::{APPEND, RecordDecoder};
use super::schemas::Schemas;
use super::table::Table;
use crate::columns::Changes;
use crate::error::{Result, bail};
use crate::host::{Context, Counter};
use crate::range::Span;

const UPDATE_BEFORE: u8 = 2;
const DELETE: u8 = 4;

/// Yields every record of a span, in log order.
pub(crate) struct LogReader {
    context: Context,
    is_keyed: bool,
    prefetch: Prefetch,
    batches: std::vec::IntoIter<LogBatch>,
    are_projected: bool,
    /// What has not been yielded yet.
    rest: Span,
    decoder: RecordDecoder,
}

impl LogReader {
    /// Starts fetching at once. `schema` holds some of the table's columns, in table order.
    pub(crate) fn open(context: &Context, table: Arc<Table>, span: Span, schema: SchemaRef) -> Result<Self> {
        table.check_partition(span.bucket)?;
        let (schemas, format) =
            (Schemas::new(context, &table, schema)?, table.row_format("table.log.format")?);
        let width = |&position: &usize| {
            table.columns[position].field.data_type().primitive_width().unwrap_or(usize::MAX)
        };
        let projection = match &schemas.positions[..] {
            all if all.len() == table.columns.len() || format.is_some() => None,
            // Fluss refuses an empty projection, so a count fetches the narrowest column.
            [] => (0..table.columns.len()).min_by_key(width).map(|position| vec![position as i32]),
            some => Some(some.iter().map(|&position| position as i32).collect()),
        };
        Ok(Self {
            context: context.clone(),
            is_keyed: !table.key.is_empty(),
            prefetch: Prefetch::start(
                context,
                Cursor::new(table, context.counters.clone(), span, projection),
            ),
            batches: Vec::new().into_iter(),
            are_projected: false,
            rest: span,
            decoder: RecordDecoder::new(schemas, format),
        })
    }

    fn read(&mut self) -> Result<Option<Changes>> {
        while self.rest.start < self.rest.stop {
            self.context.check_cancelled()?;
            if let Some(batch) = self.batches.next() {
                let during = |error: crate::Error| {
                    error.during(format_args!("the log batch at offset {}", batch.base_offset))
                };
                let changes = self.decode(&batch).map_err(during)?;
                self.rest.start = batch.next_offset;
                if changes.is_some() {
                    return Ok(changes);
                }
            } else if let Some(chunk) = self.prefetch.next()? {
                self.context.counters.add(Counter::LogFetches, 1);
                self.context.counters.add(Counter::LogBytes, chunk.batches.iter().map(LogBatch::size).sum());
                (self.batches, self.are_projected) = (chunk.batches.into_iter(), chunk.is_projected);
                self.rest.start = chunk.offsets.start;
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// The batch's records that lie within the span, if it has any.
    fn decode(&mut self, batch: &LogBatch) -> Result<Option<Changes>> {
        if !self.are_projected {
            batch.verify_checksum()?;
        }
        let index = |offset: i64| (offset - batch.base_offset).clamp(0, batch.record_count as i64) as usize;
        let within = index(self.rest.start)..index(self.rest.stop);
        if within.is_empty() {
            return Ok(None);
        }
        let (rows, change_types) = self.decoder.decode(batch, self.are_projected, within)?;
        Ok(Some(Changes {
            rows,
            retractions: self.is_keyed.then(|| retractions(&change_types)).transpose()?,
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
