//! Decodes one stripe, in batches whose size follows that of its values.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema};
use orc_rust::array_decoder::{ArrayBatchDecoder, array_decoder_factory};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::times::Clock;
use super::values::{decoded_type, restore};
use super::{OrcFile, failure};
use crate::columns::batch;
use crate::error::Result;
use crate::files::MAX_BATCH_ROWS;
use crate::host::Reservation;

/// What a value takes in Arrow beside its text, at most.
const VALUE_BYTES: usize = 16;
/// A stream is inflated a block at a time, and most columns have two.
const INFLATED_BYTES_PER_COLUMN: usize = 2 * (256 << 10);
/// Where a stripe is too large to risk, short rows are decoded this many at a time, and long ones singly.
const CAREFUL_ROWS: usize = 16;
const SHORT_ROW_BYTES: usize = 1 << 10;

pub(super) struct StripeReader {
    file: Arc<OrcFile>,
    decoders: Vec<Box<dyn ArrayBatchDecoder>>,
    clock: Clock,
    rows_left: usize,
    /// The average.
    row_bytes: usize,
    /// How many rows are decoded before their size is looked at.
    step_rows: usize,
    /// For dictionaries and inflated blocks.
    _memory: Reservation,
}

/// About what the column `id` takes decoded, and how many values it has. `None` if the stripe does not say.
fn decoded_size(stripe: &StripeMetadata, id: usize) -> Option<(usize, usize)> {
    let statistics = stripe.column_statistics().get(id)?;
    let values = statistics.number_of_values() as usize;
    let text = match statistics.type_statistics() {
        Some(TypeStatistics::String { sum, .. } | TypeStatistics::Binary { sum }) => (*sum).max(0) as usize,
        _ => 0,
    };
    Some((text.saturating_add(values.saturating_mul(VALUE_BYTES)), values))
}

impl StripeReader {
    pub(super) fn open(file: Arc<OrcFile>, metadata: &StripeMetadata) -> Result<Self> {
        let context = &file.pieces.context;
        let stripe =
            Stripe::new(&mut file.pieces.clone(), &file.metadata, &file.stored, metadata).map_err(failure)?;
        let (mut total_bytes, mut held_bytes) = (Some(0usize), 0usize);
        let mut parts = stripe.columns().to_vec();
        while let Some(column) = parts.pop() {
            let size = decoded_size(metadata, column.column_id() as usize);
            total_bytes = total_bytes.zip(size).map(|(total, (bytes, _))| total.saturating_add(bytes));
            let (bytes, values) = size.unwrap_or_default();
            let dictionary = (bytes / values.max(1)).saturating_mul(column.dictionary_size());
            held_bytes =
                held_bytes.saturating_add(dictionary).saturating_add(bytes.min(INFLATED_BYTES_PER_COLUMN));
            parts.extend(column.children());
        }
        let memory = context.reserve(held_bytes)?;

        let mut decoders = Vec::new();
        for column in stripe.columns() {
            let data_type = decoded_type(&column.data_type().to_arrow_data_type());
            decoders.push(array_decoder_factory(column, &data_type, &stripe).map_err(failure)?);
        }

        // ORC does not say how long one value is, so any few rows may hold most of a stripe's bytes.
        let budget = &context.grants.budget;
        let row_bytes =
            total_bytes.map_or(SHORT_ROW_BYTES, |total| total / stripe.number_of_rows().max(1)).max(1);
        let step_rows = match total_bytes {
            Some(total) if total <= budget.share() / 2 => {
                (budget.batch_bytes() / row_bytes).clamp(1, MAX_BATCH_ROWS)
            }
            _ if row_bytes < SHORT_ROW_BYTES => CAREFUL_ROWS,
            _ => 1,
        };
        Ok(Self {
            clock: Clock::new(stripe.writer_tz(), file.times),
            rows_left: stripe.number_of_rows(),
            file,
            decoders,
            row_bytes,
            step_rows,
            _memory: memory,
        })
    }

    fn next_batch(&mut self) -> Result<RecordBatch> {
        let context = self.file.pieces.context.clone();
        let mut memory = context.memory.reservation();
        let (mut steps, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while self.rows_left > 0
            && rows + self.step_rows <= MAX_BATCH_ROWS
            && bytes < context.grants.budget.batch_bytes()
        {
            let count = self.step_rows.min(self.rows_left);
            memory.grow_to(2 * (bytes + count * self.row_bytes))?;
            let step = steps.push_mut(self.decode(count)?);
            self.rows_left -= count;
            rows += count;
            bytes += step.get_array_memory_size();
        }
        memory.grow_to(2 * bytes)?;
        Ok(concat_batches(steps[0].schema_ref(), &steps)?)
    }

    fn decode(&mut self, rows: usize) -> Result<RecordBatch> {
        let OrcFile { stored, wanted, .. } = &*self.file;
        let mut fields = Vec::new();
        let mut columns: Vec<ArrayRef> = Vec::new();
        for ((decoder, stored), wanted) in self.decoders.iter_mut().zip(stored.children()).zip(wanted) {
            let decoded = decoder.next_batch(rows, None).map_err(failure);
            let column = decoded
                .and_then(|decoded| restore(&decoded, stored.data_type(), wanted.data_type(), &self.clock));
            let column = column.map_err(|error| error.during(format_args!("column `{}`", wanted.name())))?;
            fields.push(Field::new(wanted.name(), column.data_type().clone(), true));
            columns.push(column);
        }
        batch(Arc::new(Schema::new(fields)), columns, rows)
    }
}

impl Iterator for StripeReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.rows_left > 0).then(|| self.next_batch())
    }
}
