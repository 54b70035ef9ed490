//! Reads a Parquet file a page at a time.
//!
//! Paimon's Java writer puts a whole file in one row group, and the `paimon` crate holds a row group
//! in memory. Pages keep memory small and the decoder's input in the CPU's cache.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrow::datatypes::DataType;
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::RowGroupMetaData;

use super::rows::{Group, ParquetRows};
use super::source::{ParquetFile, place};
use super::statistics::passing_rows;
use crate::error::{Result, error};
use crate::files::leaves::with_leaves;
use crate::files::{Pruning, Slice, WantedColumns};
use crate::host::Context;

fn rows_in(groups: &[RowGroupMetaData]) -> u64 {
    groups.iter().map(|group| group.num_rows().max(0) as u64).fold(0, u64::saturating_add)
}

/// As in Doris, a row group belongs to the slice that holds its middle.
fn groups_of_slice(file: &ParquetFile, bytes: &Range<u64>) -> Range<usize> {
    let middle = |group: &RowGroupMetaData| match group.columns() {
        [] => 0,
        [first, ..] => place(first).start.midpoint(place(group.column(group.num_columns() - 1)).end),
    };
    let before = |offset: u64| {
        file.metadata.metadata().row_groups().iter().filter(|group| middle(group) < offset).count()
    };
    before(bytes.start)..before(bytes.end)
}

/// The rows that belong to `bytes`, less some that cannot pass the filter. It comes with the name
/// in the file of each of its columns.
pub(crate) fn read(
    file: ParquetFile,
    context: &Context,
    bytes: &Range<u64>,
    columns: &WantedColumns<'_>,
    pruning: Option<(&Pruning, &HashMap<&str, &str>)>,
) -> Result<Slice> {
    let (stored, all_groups) = (file.metadata.schema(), file.metadata.metadata().row_groups());
    let file_rows = rows_in(all_groups);
    // Paimon writes both kinds of fine timestamp as INT96.
    let fields = with_leaves(stored, columns, |stored, canonical| match (stored, canonical) {
        (DataType::Timestamp(unit, None), DataType::Timestamp(_, zone)) => {
            Some(DataType::Timestamp(*unit, zone.clone()))
        }
        (DataType::Utf8, DataType::Utf8View) | (DataType::Binary, DataType::BinaryView) => {
            Some(canonical.clone())
        }
        _ => None,
    });
    let metadata = &file.metadata;

    let root = |name: &&str| stored.index_of(name).map_err(|_| error!(Corrupt, "it has no column `{name}`"));
    let mask = ProjectionMask::roots(
        metadata.parquet_schema(),
        columns.keys().map(root).collect::<Result<Vec<_>>>()?,
    );
    let mut groups = VecDeque::new();
    for index in groups_of_slice(&file, bytes) {
        let rows = match pruning {
            Some((pruning, names)) => passing_rows(metadata, index, pruning, names, &context.cancellation)?,
            None => Vec::from_iter(Some(0..rows_in(&all_groups[index..=index]))),
        };
        if rows.iter().any(|rows| !rows.is_empty()) {
            groups.push_back(Group { index, first_row: rows_in(&all_groups[..index]), rows: rows.into() });
        }
    }
    let positions = groups.iter().flat_map(Group::positions).collect();
    let leaves =
        (0..metadata.parquet_schema().num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
    let levels = parquet_to_arrow_field_levels(metadata.parquet_schema(), mask, Some(&fields.into()))?;
    let batches = Box::new(ParquetRows::new(context, file, levels, leaves, groups));
    Ok(Slice { batches, positions, file_rows })
}
