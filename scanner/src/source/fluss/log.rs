//! A span of a log as Arrow, decoded on the caller's thread.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, SchemaRef};

use super::batch::LogBatch;
use super::fetch::Prefetch;
use super::ipc::IpcDecoder;
use super::table::{Table, load_columns};
use super::types::Column;
use crate::columns::{Changes, assemble, names, positions};
use crate::error::{Result, bail};
use crate::host::{Context, Counter};
use crate::range::Span;

const APPEND: u8 = 0;
const UPDATE_BEFORE: u8 = 2;
const DELETE: u8 = 4;

/// Yields every record of a span, in log order.
pub(crate) struct LogReader {
    context: Context,
    table: Arc<Table>,
    schema: SchemaRef,
    /// The table's position of each column of `schema`.
    wanted: Vec<usize>,
    prefetch: Prefetch,
    batches: std::vec::IntoIter<LogBatch>,
    are_projected: bool,
    /// What has not been yielded yet.
    rest: Span,
    /// By schema id and by whether the server projected.
    layouts: HashMap<(i32, bool), Layout>,
    decoder: IpcDecoder,
}

/// How the columns of a batch become those of the reader.
struct Layout {
    stored: Vec<(DataType, bool)>,
    /// For each of the reader's columns, its place in `stored`, unless it was added later.
    sources: Vec<Option<usize>>,
}

impl LogReader {
    /// Starts fetching at once. `schema` holds some of the table's columns, in table order.
    pub(crate) fn open(context: &Context, table: Arc<Table>, span: Span, schema: SchemaRef) -> Result<Self> {
        if let Some(format) =
            table.property("table.log.format").filter(|name| !name.eq_ignore_ascii_case("arrow"))
        {
            bail!(Unsupported, "the log format is {format}; only ARROW is supported");
        }
        match (span.bucket.partition, table.partition_keys.is_empty()) {
            (None, false) => {
                bail!(InvalidInput, "the table is partitioned, but the range has no `fluss.partition_id`")
            }
            (Some(_), true) => {
                bail!(InvalidInput, "the range has a `fluss.partition_id`, but the table is not partitioned")
            }
            _ => {}
        }
        let wanted = positions(&table.schema, &names(&schema))?;
        let projection = match wanted.len() {
            // Fluss refuses an empty projection, so a count fetches the narrowest column.
            0 => (0..)
                .zip(&table.columns)
                .min_by_key(|(_, c)| c.stored.primitive_width().unwrap_or(usize::MAX))
                .map(|(p, _)| vec![p]),
            count if count == table.columns.len() => None,
            _ => Some(wanted.iter().map(|&position| position as i32).collect()),
        };
        Ok(Self {
            context: context.clone(),
            prefetch: Prefetch::start(context, table.clone(), span, projection),
            table,
            schema,
            wanted,
            batches: Vec::new().into_iter(),
            are_projected: false,
            rest: span,
            layouts: HashMap::new(),
            decoder: IpcDecoder::default(),
        })
    }

    fn read(&mut self) -> Result<Option<Changes>> {
        while self.rest.start < self.rest.stop {
            self.context.check_cancelled()?;
            if let Some(batch) = self.batches.next() {
                let changes = self.decode(&batch);
                self.rest.start = batch.next_offset;
                match changes.map_err(|error| {
                    error.during(format_args!("the log batch at offset {}", batch.base_offset))
                })? {
                    Some(changes) => return Ok(Some(changes)),
                    None => continue,
                }
            }
            let Some(chunk) = self.prefetch.next(&self.context)? else { break };
            self.context.counters.add(Counter::LogFetches, 1);
            self.context.counters.add(Counter::LogBytes, chunk.batches.iter().map(LogBatch::size).sum());
            (self.batches, self.are_projected) = (chunk.batches.into_iter(), chunk.is_projected);
            self.rest.start = chunk.start;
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
        let retractions = match &batch.change_types {
            _ if self.table.key.is_empty() => None,
            Some(types) => Some(retractions(&types[within.clone()])?),
            None => bail!(Corrupt, "it has no change types, though the table has a primary key"),
        };

        let layout = match self.layouts.entry((batch.schema_id, self.are_projected)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let projected = self.are_projected;
                entry.insert(Layout::new(
                    &self.context,
                    &self.table,
                    batch.schema_id,
                    &self.wanted,
                    projected,
                )?)
            }
        };
        let arrays = self.decoder.decode(&batch.body, &layout.stored, batch.record_count)?;
        let stored = layout.sources.iter().map(|source| arrays[(*source)?].as_ref());
        let rows = assemble(&self.schema, stored, batch.record_count)?;
        let rows =
            if within.len() == rows.num_rows() { rows } else { rows.slice(within.start, within.len()) };
        Ok(Some(Changes { rows, retractions }))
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

impl Layout {
    fn new(
        context: &Context,
        table: &Table,
        schema_id: i32,
        wanted: &[usize],
        is_projected: bool,
    ) -> Result<Self> {
        let loaded;
        let written = if schema_id == table.schema_id {
            &table.columns
        } else {
            loaded = context.run(load_columns(&table.client, &table.name, schema_id))?;
            &loaded
        };
        // The server projects by position in the batch's own schema.
        let is_sent = |position: &usize| !is_projected || wanted.contains(position);
        let sent: Vec<&Column> =
            (0..written.len()).filter(is_sent).map(|position| &written[position]).collect();

        let mut stored: Vec<_> = sent.iter().map(|column| (column.stored.clone(), false)).collect();
        let mut sources = Vec::new();
        for column in wanted.iter().map(|&position| &table.columns[position]) {
            let source = sent.iter().position(|candidate| candidate.id == column.id);
            match source {
                Some(place) => stored[place].1 = true,
                None if written.iter().any(|candidate| candidate.id == column.id) => {
                    bail!(Unsupported, "column `{}` has moved since schema {schema_id}", column.field.name())
                }
                None => {}
            }
            sources.push(source);
        }
        Ok(Self { stored, sources })
    }
}
