//! `laketail tables` and `laketail describe`.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use laketail::Column;

use crate::arguments::Output;
use crate::destination::Stream;
use crate::failure::Failure;
use crate::formats;

fn texts<T>(items: &[T], text: fn(&T) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(items.iter().map(text)))
}

pub fn write_tables(tables: &[(String, String)], output: &Output) -> Result<(), Failure> {
    let columns =
        [("database", texts(tables, |name| name.0.clone())), ("table", texts(tables, |name| name.1.clone()))];
    write(&RecordBatch::try_from_iter(columns)?, output)
}

pub fn write_columns(columns: &[Column], output: &Output) -> Result<(), Failure> {
    let nullable = BooleanArray::from_iter(columns.iter().map(|column| Some(column.is_nullable)));
    let columns = [
        ("column", texts(columns, |column| column.name.clone())),
        ("type", texts(columns, |column| column.fluss_type.clone())),
        ("nullable", Arc::new(nullable)),
        ("keys", texts(columns, |column| column.keys.join(", "))),
    ];
    write(&RecordBatch::try_from_iter(columns)?, output)
}

fn write(rows: &RecordBatch, output: &Output) -> Result<(), Failure> {
    let format = formats::Format::chosen(output.format, output.file())?;
    let (stream, pending) = Stream::open(output.file())?;
    let mut writer = formats::writer(format, stream, rows.schema_ref())?;
    writer.write(rows)?;
    writer.finish()?;
    Ok(pending.complete()?)
}
