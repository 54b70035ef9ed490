//! Aligned tables.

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

pub struct TextTable {
    out: Buffered,
    batches: Vec<RecordBatch>,
    rows: usize,
}

impl TextTable {
    pub fn new(out: Buffered, schema: &SchemaRef) -> Result<Self, Failure> {
        let mut table = Self { out, batches: Vec::new(), rows: 0 };
        // An empty batch gives a result without rows its header.
        if !schema.fields().is_empty() {
            table.write(&RecordBatch::new_empty(schema.clone()))?;
        }
        Ok(table)
    }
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

impl Writer for TextTable {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, column)| Ok((escaped(field.name()), as_text(column)?, true)));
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

fn as_text(column: &ArrayRef) -> Result<ArrayRef, Failure> {
    let formatter = ArrayFormatter::try_new(column, &FORMAT)?;
    let text = |row| {
        column
            .is_valid(row)
            .then(|| formatter.value(row).try_to_string().map(|text| escaped(&text)))
            .transpose()
    };
    Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
}
