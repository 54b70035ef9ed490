//! A split merged by the `paimon` crate, for tables in which the newest version of a key need not win.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, SchemaRef};
use futures::TryStreamExt;
use paimon::DataSplit;

use super::evolution;
use super::options::check_orc_instants;
use super::table::PaimonTable;
use crate::columns::{ChangeStream, Changes, assemble, holding};
use crate::error::{Result, bail};
use crate::files::{StackNeed, decoding, orc};
use crate::host::{Context, Counter};
use crate::storage::StoredFile;

/// Paimon's default.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub(super) fn read_merged(
    table: &PaimonTable,
    context: &Context,
    split: &DataSplit,
    schema: SchemaRef,
) -> Result<ChangeStream> {
    check_crate_can_read(table, context, split, &schema)?;
    for file in split.data_files().iter().filter(|file| file.file_name.ends_with(".orc")) {
        let stored = StoredFile::new(&table.storage, &split.data_file_path(file));
        decoding(|| orc::check_footer(context, &stored, file.file_size as u64))
            .map_err(|error| error.during(&file.file_name))?;
    }
    let sizes = split.data_files().iter().map(|file| file.file_size.max(0) as usize);
    context.counters.add(Counter::LakeFiles, split.data_files().len());
    context.counters.add(Counter::StorageBytes, sizes.clone().sum());
    // The crate holds a row group of each file, and decodes each.
    let held = |size: usize| size.min(ROW_GROUP_BYTES) + context.grants.budget.batch_bytes().min(4 * size);
    let memory = context.reserve(sizes.map(held).sum())?;

    let fields = schema.fields().iter().map(|field| table.paimon_field(field.name()).cloned());
    let mut builder = table.paimon.new_read_builder();
    builder.with_read_type(fields.collect::<Result<_>>()?);
    let _runtime = context.grants.runtime().enter();
    let mut stream = builder.new_read()?.to_arrow(std::slice::from_ref(split))?;
    let context = context.clone();
    let mut decoded = context.memory.reservation();
    let stack = StackNeed::of(table.shape.schema.fields());
    let mut next = move || {
        stack.check()?;
        let read = || context.wait("reading the lake", async { Ok(stream.try_next().await?) });
        let Some(rows) = decoding(read)? else { return Ok(None) };
        decoded.grow_to(rows.get_array_memory_size())?;
        context.counters.add(Counter::LakeRowsRead, rows.num_rows());
        let stored = schema.fields().iter().map(|field| rows.column_by_name(field.name()));
        Ok(Some(Changes { rows: assemble(&schema, stored, rows.num_rows())?, retractions: None }))
    };
    Ok(Box::new(holding(std::iter::from_fn(move || next().transpose()), memory)))
}

/// The crate's file readers give some values wrongly, with no error.
fn check_crate_can_read(
    table: &PaimonTable,
    context: &Context,
    split: &DataSplit,
    schema: &SchemaRef,
) -> Result<()> {
    let files = split.data_files().iter();
    let kinds: BTreeSet<_> = files.map(|file| (file.schema_id, file.file_name.rsplit('.').next())).collect();
    for (schema_id, format) in kinds {
        let written = evolution::as_written(table, context, schema_id, schema)?;
        if format == Some("orc") {
            check_orc_instants(&written.schema, schema)?;
        }
        // It takes the fields of all rows from the first, and gives nulls if that one is null.
        if format == Some("avro")
            && let Some(column) = schema.fields().iter().find(|column| holds_row(column.data_type()))
        {
            bail!(
                Unsupported,
                "column `{}` holds a ROW, which cannot be read from Avro files under this table's merge options",
                column.name()
            );
        }
    }
    Ok(())
}

fn holds_row(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) => holds_row(element.data_type()),
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(halves) => halves.iter().any(|half| holds_row(half.data_type())),
            _ => false,
        },
        other => matches!(other, DataType::Struct(_)),
    }
}
