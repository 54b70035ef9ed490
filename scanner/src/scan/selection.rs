//! The columns that a range reads, and how its output is picked from them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use crate::columns::{Changes, positions};
use crate::error::Result;
use crate::filter::Filter;
use crate::merge::{KeyLayout, Marked, without_retractions};
use crate::range::Wanted;
use crate::sql::parse_condition;

#[derive(Clone)]
pub(super) struct Selection {
    /// Requested, filtered and key columns, each once, in table order.
    pub(super) read: SchemaRef,
    /// The requested columns, as positions in `read`.
    pub(super) output: Vec<usize>,
    /// The key columns, as positions in `read`.
    pub(super) key: Vec<usize>,
    pub(super) filter: Option<Arc<Filter>>,
}

impl Selection {
    pub(super) fn new(table: &Schema, wanted: &Wanted, key: &[String]) -> Result<Self> {
        let output = match &wanted.columns {
            Some(names) => positions(table, names)?,
            None => (0..table.fields().len()).collect(),
        };
        let conjuncts = wanted.condition.as_deref().map(parse_condition).transpose()?.unwrap_or_default();
        let filter = Filter::new(&conjuncts, table, wanted.times_as_text)?.map(Arc::new);
        let filtered: Vec<_> =
            filter.iter().flat_map(|filter| filter.columns()).map(|field| field.name()).collect();
        let key = positions(table, key)?;
        let mut read = [output.as_slice(), &key, &positions(table, &filtered)?].concat();
        read.sort_unstable();
        read.dedup();
        let within = |columns: Vec<usize>| columns.iter().map(|c| read.partition_point(|r| r < c)).collect();
        Ok(Self { output: within(output), key: within(key), read: Arc::new(table.project(&read)?), filter })
    }

    /// The positions in `read` of the columns that neither the merge nor the filter looks at.
    pub(super) fn untouched(&self) -> Vec<usize> {
        let is_filtered = |column| {
            self.filter
                .iter()
                .flat_map(|filter| filter.columns())
                .any(|field| field == self.read.field(column))
        };
        (0..self.read.fields().len())
            .filter(|&column| !self.key.contains(&column) && !is_filtered(column))
            .collect()
    }

    pub(super) fn key_layout(&self) -> Result<KeyLayout> {
        KeyLayout::new(&self.read, &self.key)
    }

    pub(super) fn output_schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.read.project(&self.output)?))
    }

    /// The output of a batch that the merge is done with.
    pub(super) fn of_marked(&self, mut batch: Marked) -> Result<RecordBatch> {
        if let Some(filter) = &self.filter {
            batch.retain(|rows| filter.passes(rows))?;
        }
        batch.finish(&self.output)
    }

    /// The output of rows that no other layer can replace.
    pub(super) fn of_changes(&self, Changes { rows, retractions }: Changes) -> Result<RecordBatch> {
        let failing =
            self.filter.as_ref().map(|filter| filter.passes(&rows).map(|passes| !&passes)).transpose()?;
        let retractions =
            retractions.into_iter().chain(failing).reduce(|retracted, failing| &retracted | &failing);
        without_retractions(Changes { rows, retractions }, &self.output)
    }

    pub(super) fn of_rows(&self, rows: RecordBatch) -> Result<RecordBatch> {
        self.of_changes(Changes { rows, retractions: None })
    }
}
