//! The output formats.

mod json;
mod parquet;
mod text;

use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;

use crate::Failure;
use crate::arguments::Format;
use crate::destination::Stream;

type Buffered = BufWriter<Stream>;

pub trait Writer: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure>;

    /// Completes the output and flushes it.
    fn finish(&mut self) -> Result<(), Failure>;
}

pub fn writer(format: Format, stream: Stream, schema: &SchemaRef) -> Result<Box<dyn Writer>, Failure> {
    let out = BufWriter::with_capacity(32 << 10, stream);
    Ok(match format {
        Format::Table => Box::new(text::Table::new(out, schema)),
        Format::Csv => Box::new(text::Csv::new(out, schema)?),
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
