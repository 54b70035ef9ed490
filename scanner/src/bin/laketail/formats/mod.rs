//! The output formats.

mod csv;
mod json;
mod parquet;
mod text;

use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use clap::ValueEnum;

use crate::arguments::Output;
use crate::destination::Stream;
use crate::failure::{Failure, bad_input};

type Buffered = BufWriter<Stream>;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Aligned text
    Table,
    /// With a header line
    Csv,
    /// CSV with a byte-order mark, in which no text can run as a formula
    Excel,
    /// One object a line
    Json,
    /// An Arrow IPC stream
    Arrow,
    /// Compressed with zstd
    Parquet,
}

impl Output {
    pub fn format(&self) -> Result<Format, Failure> {
        let extension = self.file().and_then(|file| file.extension()).unwrap_or_default();
        Ok(match (self.format, &*extension.to_string_lossy().to_ascii_lowercase()) {
            (Some(format), _) => format,
            (None, "" | "txt") => Format::Table,
            (None, "csv") => Format::Csv,
            (None, "json" | "jsonl" | "ndjson") => Format::Json,
            (None, "arrow" | "arrows") => Format::Arrow,
            (None, "parquet") => Format::Parquet,
            (None, other) => {
                return Err(bad_input(format!(
                    "no format has the extension `.{other}`; name one with --format"
                )));
            }
        })
    }
}

pub trait Writer: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure>;

    /// Completes the output and flushes it.
    fn finish(&mut self) -> Result<(), Failure>;
}

pub fn writer(format: Format, stream: Stream, schema: &SchemaRef) -> Result<Box<dyn Writer>, Failure> {
    let out = BufWriter::with_capacity(32 << 10, stream);
    Ok(match format {
        Format::Table => Box::new(text::Table::new(out, schema)?),
        Format::Csv => Box::new(csv::Csv::new(out, schema, csv::Reader::Program)?),
        Format::Excel => Box::new(csv::Csv::new(out, schema, csv::Reader::Spreadsheet)?),
        Format::Json => Box::new(json::writer(out)),
        Format::Arrow => Box::new(StreamWriter::try_new(out, schema)?),
        Format::Parquet => Box::new(parquet::Parquet::new(out, schema)?),
    })
}

impl Writer for StreamWriter<Buffered> {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        Ok(StreamWriter::write(self, batch)?)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        StreamWriter::finish(self)?;
        Ok(self.flush()?)
    }
}
