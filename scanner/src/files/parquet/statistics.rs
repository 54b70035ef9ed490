//! Rules out the row groups and pages of a Parquet file by their statistics.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::datatypes::{DataType, Field};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use crate::columns::conform;
use crate::error::Result;
use crate::files::Pruning;
use crate::filter::{Extent, Value};
use crate::host::Cancellation;

/// A column of a row group in stretches, each with its first row.
type Stretches = Vec<(u64, Option<Extent>)>;

/// The rows of the row group `group` that may pass, ascending. `stored_names` has the name in the
/// file of each of the table's columns.
pub(super) fn passing_rows(
    file: &ArrowReaderMetadata,
    group: usize,
    pruning: &Pruning,
    stored_names: &HashMap<&str, &str>,
    cancellation: &Cancellation,
) -> Result<Vec<Range<u64>>> {
    let of_column =
        |field: &'_ Field| stretches(file, group, stored_names.get(field.name().as_str())?, field);
    let columns: HashMap<&str, Stretches> =
        pruning.columns().filter_map(|field| Some((field.name().as_str(), of_column(field)?))).collect();
    let rows = file.metadata().row_group(group).num_rows().max(0) as u64;
    let mut cuts: Vec<u64> =
        columns.values().flatten().map(|(start, _)| rows.min(*start)).chain([0, rows]).collect();
    cuts.sort_unstable();
    cuts.dedup();

    let mut passing: Vec<Range<u64>> = Vec::new();
    for &[start, end] in cuts.array_windows() {
        cancellation.check()?;
        let extent = |field: &Field| {
            let stretches = columns.get(field.name().as_str())?;
            stretches[..stretches.partition_point(|(first, _)| *first <= start)].last()?.1.clone()
        };
        match passing.last_mut() {
            _ if !pruning.may_match(extent) => {}
            Some(last) if last.end == start => last.end = end,
            _ => passing.push(start..end),
        }
    }
    Ok(passing)
}

/// One for each page if the file has a page index, and else one for the row group.
fn stretches(file: &ArrowReaderMetadata, group: usize, name: &str, field: &Field) -> Option<Stretches> {
    let converter = StatisticsConverter::try_new(name, file.schema(), file.parquet_schema()).ok()?;
    let (converter, metadata) = (converter.with_missing_null_counts_as_zero(false), file.metadata());
    // A changed type may order its values differently, and a changed unit does not.
    match (converter.arrow_field().data_type(), field.data_type()) {
        (DataType::Timestamp(..), DataType::Timestamp(..)) => {}
        (stored, wanted) if stored == wanted && !stored.is_nested() => {}
        _ => return None,
    }
    let rows = metadata.row_group(group).num_rows() as u64;
    let of_pages = || {
        let (index, offsets, only) = (metadata.column_index()?, metadata.offset_index()?, [&group]);
        let pages = offsets.get(group)?.get(converter.parquet_column_index()?)?.page_locations();
        let starts: Vec<u64> = pages.iter().map(|page| page.first_row_index as u64).chain([rows]).collect();
        let mins = converter.data_page_mins(index, offsets, only).ok()?;
        let maxes = converter.data_page_maxes(index, offsets, only).ok()?;
        extents(&starts, [mins, maxes], &converter.data_page_null_counts(index, offsets, only).ok()?, field)
    };
    of_pages().filter(|pages| pages.iter().any(|(_, extent)| extent.is_some())).or_else(|| {
        let only = [metadata.row_group(group)];
        let bounds = [converter.row_group_mins(only).ok()?, converter.row_group_maxes(only).ok()?];
        extents(&[0, rows], bounds, &converter.row_group_null_counts(only).ok()?, field)
    })
}

/// `starts` ends with the number of rows.
fn extents(starts: &[u64], bounds: [ArrayRef; 2], nulls: &UInt64Array, field: &Field) -> Option<Stretches> {
    let [mins, maxes] = bounds.map(|bounds| conform(&bounds, field.data_type()).ok());
    let (mins, maxes) = (mins?, maxes?);
    if !starts.is_sorted() || [mins.len(), maxes.len(), nulls.len()] != [starts.len() - 1; 3] {
        return None;
    }
    let stretch = |(page, (&[start, end], nulls)): (usize, (&[u64; 2], Option<u64>))| {
        let bounds = Value::at(&mins, page).zip(Value::at(&maxes, page));
        let is_known = bounds.is_some() || nulls == Some(end - start);
        (start, is_known.then_some(Extent { bounds, may_be_null: nulls != Some(0) }))
    };
    Some(starts.array_windows().zip(nulls).enumerate().map(stretch).collect())
}
