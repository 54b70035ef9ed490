//! Aligned tables and CSV.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_options;

use super::{Buffered, Writer};
use crate::failure::Failure;

/// Aligning needs all rows at hand, so a long result is printed as several tables.
const ROWS_PER_TABLE: usize = 10_000;
const FORMAT: FormatOptions<'static> = FormatOptions::new().with_null("NULL").with_display_error(false);

pub struct Table {
    out: Buffered,
    batches: Vec<RecordBatch>,
    rows: usize,
}

impl Table {
    pub fn new(out: Buffered, schema: &SchemaRef) -> Result<Self, Failure> {
        let mut table = Self { out, batches: Vec::new(), rows: 0 };
        write_header(&mut table, schema).map(|()| table)
    }
}

/// An empty batch gives a result without rows its header.
fn write_header(writer: &mut impl Writer, schema: &SchemaRef) -> Result<(), Failure> {
    if schema.fields().is_empty() { Ok(()) } else { writer.write(&RecordBatch::new_empty(schema.clone())) }
}

/// A terminal would obey control characters, and the marks that reorder text.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

impl Writer for Table {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns =
            columns.map(|(field, column)| Ok((escaped(field.name()), as_text(column, escaped)?, true)));
        self.batches
            .push(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, Failure>>()?)?);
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
        write_header(&mut csv, schema).map(|()| csv)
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
    if column.data_type().is_nested() { as_text(column, str::to_owned) } else { Ok(column.clone()) }
}

fn as_text(column: &ArrayRef, finish: fn(&str) -> String) -> Result<ArrayRef, Failure> {
    let formatter = ArrayFormatter::try_new(column, &FORMAT)?;
    let text = |row| {
        column
            .is_valid(row)
            .then(|| formatter.value(row).try_to_string().map(|text| finish(&text)))
            .transpose()
    };
    Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
}
