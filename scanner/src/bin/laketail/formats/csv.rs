//! CSV in which each value can be told from every other. Arrow's writer gives null and `''` alike.

use std::io::Write;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, SchemaRef, TimeUnit};
use arrow::json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{Buffered, Writer, json};
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Program,
    Spreadsheet,
}

pub struct Csv {
    out: Buffered,
    reader: Reader,
}

/// Writes the values of one column.
enum Cells<'a> {
    Plain { formatter: ArrayFormatter<'a>, data_type: &'a DataType },
    Json(NullableEncoder<'a>),
}

/// As many digits in every row as the type has, so that a column parses with one pattern.
fn format_of(data_type: &DataType) -> FormatOptions<'static> {
    use TimeUnit::*;
    let (time, wall_clock, instant) = match data_type {
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => match unit {
            Second => ("%T", "%FT%T", "%FT%TZ"),
            Millisecond => ("%T%.3f", "%FT%T%.3f", "%FT%T%.3fZ"),
            Microsecond => ("%T%.6f", "%FT%T%.6f", "%FT%T%.6fZ"),
            Nanosecond => ("%T%.9f", "%FT%T%.9f", "%FT%T%.9fZ"),
        },
        _ => return FormatOptions::new().with_display_error(false),
    };
    let options = FormatOptions::new().with_display_error(false).with_time_format(Some(time));
    options.with_timestamp_format(Some(wall_clock)).with_timestamp_tz_format(Some(instant))
}

/// An instant is written in UTC, whichever zone its column names.
fn in_utc(column: &ArrayRef) -> Result<ArrayRef, Failure> {
    match column.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            Ok(arrow::compute::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))?)
        }
        _ => Ok(column.clone()),
    }
}

impl<'a> Cells<'a> {
    fn new(field: &'a FieldRef, column: &'a ArrayRef, options: &'a EncoderOptions) -> Result<Self, Failure> {
        let data_type = column.data_type();
        Ok(match data_type.is_nested() {
            true => Self::Json(make_encoder(field, column, options)?),
            false => {
                Self::Plain { formatter: ArrayFormatter::try_new(column, &format_of(data_type))?, data_type }
            }
        })
    }

    /// Sets `text` to the value of `row`, and says whether a spreadsheet must take it as text.
    fn read(&mut self, row: usize, text: &mut String) -> Result<bool, Failure> {
        text.clear();
        match self {
            Self::Plain { formatter, data_type } => {
                formatter.value(row).write(text)?;
                let is_number = data_type.is_numeric() && text.ends_with(|last: char| last.is_ascii_digit());
                Ok(!is_number && !data_type.is_temporal())
            }
            Self::Json(encoder) => {
                let mut json = std::mem::take(text).into_bytes();
                encoder.encode(row, &mut json);
                *text = String::from_utf8(json)?;
                Ok(true)
            }
        }
    }
}

impl Csv {
    pub fn new(out: Buffered, schema: &SchemaRef, reader: Reader) -> Result<Self, Failure> {
        let mut csv = Self { out, reader };
        if reader == Reader::Spreadsheet {
            csv.out.write_all("\u{feff}".as_bytes())?;
        }
        for (position, field) in schema.fields().iter().enumerate() {
            csv.start_cell(position)?;
            csv.write_cell(field.name(), true)?;
        }
        if !schema.fields().is_empty() {
            csv.end_line()?;
        }
        Ok(csv)
    }

    fn start_cell(&mut self, position: usize) -> std::io::Result<()> {
        self.out.write_all(if position == 0 { b"" } else { b"," })
    }

    fn end_line(&mut self) -> std::io::Result<()> {
        self.out.write_all(if self.reader == Reader::Spreadsheet { b"\r\n" } else { b"\n" })
    }

    fn write_cell(&mut self, text: &str, is_text: bool) -> std::io::Result<()> {
        if self.reader == Reader::Spreadsheet && is_text {
            return write!(self.out, "\"{}\"", defused(text).replace('"', "\"\""));
        }
        if text.is_empty() || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
            return write!(self.out, "\"{}\"", text.replace('"', "\"\""));
        }
        self.out.write_all(text.as_bytes())
    }
}

/// Puts `'` before whatever would start a formula. Where lists are parted by `;`, a spreadsheet starts
/// a new cell after each `;` and line break, whatever the quotes.
fn defused(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for cell in text.split_inclusive([';', '\t', '\r', '\n']) {
        let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            safe.push('\'');
        }
        safe.push_str(cell);
    }
    safe
}

impl Writer for Csv {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let options = json::encoder_options();
        let columns = batch.columns().iter().map(in_utc).collect::<Result<Vec<_>, _>>()?;
        let nulls: Vec<_> = columns.iter().map(Array::logical_nulls).collect();
        let fields = batch.schema_ref().fields().iter();
        let mut cells = fields
            .zip(&columns)
            .map(|(field, column)| Cells::new(field, column, &options))
            .collect::<Result<Vec<_>, _>>()?;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            for (position, (cells, nulls)) in cells.iter_mut().zip(&nulls).enumerate() {
                self.start_cell(position)?;
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    let is_text = cells.read(row, &mut text)?;
                    self.write_cell(&text, is_text)?;
                }
            }
            self.end_line()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Failure> {
        Ok(self.out.flush()?)
    }
}
