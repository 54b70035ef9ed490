//! The output formats.

mod csv;
mod json;
mod parquet;
mod text;

use std::io::BufWriter;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use clap::ValueEnum;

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

impl Format {
    /// The one that was named, or else the one that the file's extension stands for.
    pub fn chosen(named: Option<Self>, file: Option<&Path>) -> Result<Self, Failure> {
        if let Some(format) = named {
            return Ok(format);
        }
        let extension = file.and_then(Path::extension).unwrap_or_default();
        match &*extension.to_string_lossy().to_ascii_lowercase() {
            "" | "txt" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "arrow" | "arrows" => Ok(Self::Arrow),
            "parquet" => Ok(Self::Parquet),
            other => {
                Err(bad_input(format!("no format has the extension `.{other}`; name one with --format")))
            }
        }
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
        Format::Table => Box::new(text::TextTable::new(out, schema)?),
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
