//! Aligned tables and CSV.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_options;

use super::{Buffered, Writer};
use crate::Failure;

/// Aligning needs all rows at hand, so a long result is printed as several tables.
const ROWS_PER_TABLE: usize = 10_000;
const FORMAT: FormatOptions<'static> = FormatOptions::new().with_null("NULL").with_display_error(false);

pub struct Table {
    out: Buffered,
    batches: Vec<RecordBatch>,
    rows: usize,
}

impl Table {
    pub fn new(out: Buffered, schema: &SchemaRef) -> Self {
        // The empty batch gives a result without rows its header.
        let header = (!schema.fields().is_empty()).then(|| RecordBatch::new_empty(schema.clone()));
        Self { out, batches: header.into_iter().collect(), rows: 0 }
    }
}

impl Writer for Table {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        self.batches.push(batch.clone());
        self.rows += batch.num_rows();
        if self.rows >= ROWS_PER_TABLE { self.finish() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<(), Failure> {
        if !self.batches.is_empty() {
            writeln!(self.out, "{}", pretty_format_batches_with_options(&self.batches, &FORMAT)?)?;
        }
        self.batches.clear();
        self.rows = 0;
        Ok(self.out.flush()?)
    }
}

pub struct Csv(Option<arrow::csv::Writer<Buffered>>);

impl Csv {
    pub fn new(out: Buffered, schema: &SchemaRef) -> Result<Self, Failure> {
        let mut csv = Self(Some(arrow::csv::Writer::new(out)));
        if !schema.fields().is_empty() {
            csv.write(&RecordBatch::new_empty(schema.clone()))?;
        }
        Ok(csv)
    }
}

impl Writer for Csv {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let fields = batch.schema_ref().fields().iter();
        let columns =
            fields.zip(batch.columns()).map(|(field, column)| Ok((field.name(), flat(column)?, true)));
        let batch = RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, Failure>>()?)?;
        self.0.as_mut().map_or(Ok(()), |writer| Ok(writer.write(&batch)?))
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.0.take().map_or(Ok(()), |writer| Ok(writer.into_inner().flush()?))
    }
}

/// CSV has no nested values, so they are written as the table shows them.
fn flat(column: &ArrayRef) -> Result<ArrayRef, Failure> {
    if !column.data_type().is_nested() {
        return Ok(column.clone());
    }
    let formatter = ArrayFormatter::try_new(column, &FORMAT)?;
    let text = |row| column.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
}
