//! Rules out lake files by their manifest entries.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use paimon::DataSplit;
use paimon::spec::{BinaryRow, DataFileMeta, DataType as PaimonType, Datum};

use super::LakeTable;
use super::bounds::ticks;
use crate::filter::{Extent, Filter, Value};

/// A filter, and the columns by which it may rule out a file's rows before the merge.
pub(crate) struct Pruning {
    filter: Arc<Filter>,
    /// `None` means all.
    columns: Option<Vec<String>>,
}

impl Pruning {
    /// Statistics leave NaN out, so those of floats are not used.
    pub(super) fn may_pass(&self, mut extent: impl FnMut(&Field) -> Option<Extent>) -> bool {
        let is_usable = |field: &Field| {
            let is_allowed = self.columns.as_ref().is_none_or(|columns| columns.contains(field.name()));
            is_allowed && !field.data_type().is_floating() && !field.data_type().is_nested()
        };
        self.filter.may_pass(|field| if is_usable(field) { extent(field) } else { None })
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &Field> {
        self.filter.columns()
    }
}

/// `None` for a type whose rows need not hold exactly what the datum does.
pub(crate) fn datum_value(datum: &Datum, data_type: &DataType) -> Option<Value> {
    Some(Value::Number(match (datum, data_type) {
        (Datum::String(text), _) => return Some(Value::Bytes(text.clone().into_bytes())),
        (Datum::Bytes(bytes), _) => return Some(Value::Bytes(bytes.clone())),
        (Datum::Bool(value), _) => (*value).into(),
        (Datum::TinyInt(value), _) => (*value).into(),
        (Datum::SmallInt(value), _) => (*value).into(),
        (Datum::Int(value) | Datum::Date(value), _) => (*value).into(),
        (Datum::Long(value), _) => (*value).into(),
        (Datum::Decimal { unscaled, .. }, _) => *unscaled,
        (
            Datum::Timestamp { millis, nanos } | Datum::LocalZonedTimestamp { millis, nanos },
            DataType::Timestamp(unit, _),
        ) => ticks(*millis, *nanos, *unit)?.into(),
        _ => return None,
    }))
}

impl LakeTable {
    /// For a file that `hides_rows` of older ones, only what all versions of a key share may count.
    pub(crate) fn pruning(&self, filter: Arc<Filter>, hides_rows: bool) -> Pruning {
        Pruning { filter, columns: hides_rows.then(|| [&self.key, self.partition_keys()].concat()) }
    }

    /// False if no version of any row passes.
    pub(crate) fn split_may_pass(&self, split: &DataSplit, filter: &Arc<Filter>) -> bool {
        // Other merge engines make rows that are in no file.
        let pruning = self.pruning(filter.clone(), !self.key.is_empty() && !self.has_sorted_runs());
        split.data_files().iter().any(|file| self.file_may_pass(file, &pruning))
    }

    pub(super) fn file_may_pass(&self, file: &DataFileMeta, pruning: &Pruning) -> bool {
        pruning
            .may_pass(|field| self.first_key_extent(file, field).or_else(|| self.value_extent(file, field)))
    }

    fn first_key_extent(&self, file: &DataFileMeta, field: &Field) -> Option<Extent> {
        let is_first_key = self.has_sorted_runs() && self.key[0] == *field.name();
        // ORC loses the trailing spaces of a CHAR.
        if !is_first_key || matches!(self.paimon_field(field.name()).ok()?.data_type(), PaimonType::Char(_)) {
            return None;
        }
        let bounds =
            self.stored_value(&file.min_key, 0, field).zip(self.stored_value(&file.max_key, 0, field));
        Some(Extent { bounds: Some(bounds?), may_be_null: false })
    }

    /// ORC's statistics are coarser than its values, and an older schema has other columns.
    fn value_extent(&self, file: &DataFileMeta, field: &Field) -> Option<Extent> {
        if !file.file_name.ends_with(".parquet") || file.schema_id != self.schema_id() {
            return None;
        }
        let position = match &file.value_stats_cols {
            Some(names) => names.iter().position(|name| name == field.name()),
            None => self.paimon.schema().fields().iter().position(|stored| stored.name() == field.name()),
        }?;
        let (stats, nulls) = (&file.value_stats, *file.value_stats.null_counts().get(position)?);
        let bounds =
            [stats.min_values(), stats.max_values()].map(|row| self.stored_value(row, position, field));
        match bounds {
            [Some(min), Some(max)] => {
                Some(Extent { bounds: Some((min, max)), may_be_null: nulls != Some(0) })
            }
            _ => (nulls == Some(file.row_count)).then_some(Extent { bounds: None, may_be_null: true }),
        }
    }

    fn stored_value(&self, row: &[u8], position: usize, field: &Field) -> Option<Value> {
        let row = BinaryRow::from_serialized_bytes(row).ok().filter(|row| position < row.arity() as usize)?;
        let datum = row.get_datum(position, self.paimon_field(field.name()).ok()?.data_type()).ok()??;
        datum_value(&datum, field.data_type())
    }
}
