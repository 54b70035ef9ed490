//! Parquet files.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::{Buffered, Writer};
use crate::failure::Failure;

pub struct Parquet {
    writer: ArrowWriter<Buffered>,
    schema: SchemaRef,
}

impl Parquet {
    pub fn new(out: Buffered, schema: &SchemaRef) -> Result<Self, Failure> {
        let schema = Arc::new(Schema::new(schema.fields().iter().map(storable).collect::<Vec<_>>()));
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        Ok(Self { writer: ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?, schema })
    }
}

/// Parquet has no timestamp in seconds; other readers would see a bare integer.
fn storable(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::List(element) => DataType::List(storable(element)),
        DataType::Map(entries, sorted) => DataType::Map(storable(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(storable).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

impl Writer for Parquet {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let columns = batch
            .columns()
            .iter()
            .zip(self.schema.fields())
            .map(|(column, field)| cast(column, field.data_type()));
        Ok(self
            .writer
            .write(&RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?)?)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.writer.finish()?;
        Ok(self.writer.inner_mut().flush()?)
    }
}
