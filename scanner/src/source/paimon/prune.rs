//! Rules out lake files by their manifest entries.

use std::sync::Arc;

use arrow::datatypes::Field;
use paimon::DataSplit;
use paimon::spec::{BinaryRow, DataFileMeta, DataType as PaimonType};

use super::options;
use super::table::PaimonTable;
use super::values::partition_value;
use crate::files::Pruning;
use crate::filter::{Extent, Filter, Value};

/// Where a file lies in its bucket's stack of files.
#[derive(Clone, Copy)]
pub(super) enum Layer {
    /// No older file has any of its keys, so any column may rule its rows out.
    Lowest,
    /// Its rows must still hide their older versions, so only what all versions of a key share may count.
    HidesRows,
}

pub(super) fn pruning_for(table: &PaimonTable, filter: Arc<Filter>, layer: Layer) -> Pruning {
    let columns = match layer {
        Layer::Lowest => None,
        Layer::HidesRows => Some([&table.shape.key[..], &table.shape.partition_keys].concat()),
    };
    Pruning { filter, columns }
}

/// False if no version of any row passes.
pub(super) fn split_may_match(table: &PaimonTable, split: &DataSplit, filter: &Arc<Filter>) -> bool {
    // Other merge engines make rows that are in no file.
    let layer = if table.shape.key.is_empty() || options::has_sorted_runs(table) {
        Layer::Lowest
    } else {
        Layer::HidesRows
    };
    let pruning = pruning_for(table, filter.clone(), layer);
    split.data_files().iter().any(|file| file_may_match(table, file, &pruning))
}

pub(super) fn file_may_match(table: &PaimonTable, file: &DataFileMeta, pruning: &Pruning) -> bool {
    pruning
        .may_match(|field| first_key_extent(table, file, field).or_else(|| value_extent(table, file, field)))
}

fn first_key_extent(table: &PaimonTable, file: &DataFileMeta, field: &Field) -> Option<Extent> {
    let is_first_key = options::has_sorted_runs(table) && table.shape.key[0] == *field.name();
    // ORC loses the trailing spaces of a CHAR.
    if !is_first_key || matches!(table.paimon_field(field.name()).ok()?.data_type(), PaimonType::Char(_)) {
        return None;
    }
    let bounds =
        stored_value(table, &file.min_key, 0, field).zip(stored_value(table, &file.max_key, 0, field));
    Some(Extent { bounds: Some(bounds?), may_be_null: false })
}

/// ORC's statistics are coarser than its values, and an older schema has other columns.
fn value_extent(table: &PaimonTable, file: &DataFileMeta, field: &Field) -> Option<Extent> {
    if !file.file_name.ends_with(".parquet") || file.schema_id != table.schema_id() {
        return None;
    }
    let position = match &file.value_stats_cols {
        Some(names) => names.iter().position(|name| name == field.name()),
        None => table.paimon.schema().fields().iter().position(|stored| stored.name() == field.name()),
    }?;
    let (stats, nulls) = (&file.value_stats, *file.value_stats.null_counts().get(position)?);
    let bounds =
        [stats.min_values(), stats.max_values()].map(|row| stored_value(table, row, position, field));
    match bounds {
        [Some(min), Some(max)] => Some(Extent { bounds: Some((min, max)), may_be_null: nulls != Some(0) }),
        _ => (nulls == Some(file.row_count)).then_some(Extent { bounds: None, may_be_null: true }),
    }
}

fn stored_value(table: &PaimonTable, row: &[u8], position: usize, field: &Field) -> Option<Value> {
    let row = BinaryRow::from_serialized_bytes(row).ok().filter(|row| position < row.arity() as usize)?;
    let datum = row.get_datum(position, table.paimon_field(field.name()).ok()?.data_type()).ok()??;
    partition_value(&datum)?.in_column(field.data_type())
}
