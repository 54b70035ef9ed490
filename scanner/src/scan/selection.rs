//! The columns that a range reads, and how its output is picked from them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::conditions::Condition;
use super::environment::Environment;
use super::key_filter::KeyFilter;
use crate::columns::{Changes, positions};
use crate::error::Result;
use crate::filter::{Filter, FilterSchema};
use crate::host::Cancellation;
use crate::merge::{KeyLayout, Marked, without_retractions};
use crate::output::safe_schema;
use crate::range::Wanted;

#[derive(Clone)]
pub(super) struct Selection {
    /// Requested, filtered and key columns, each once, in table order.
    pub(super) read: SchemaRef,
    /// The requested columns, as positions in `read`.
    pub(super) output: Vec<usize>,
    /// The key columns, as positions in `read`.
    pub(super) key: Vec<usize>,
    condition: Option<Arc<Condition>>,
    cancellation: Cancellation,
}

impl Selection {
    pub(super) fn new(
        scan: &Environment,
        table: &SchemaRef,
        wanted: &Wanted,
        key: &[String],
    ) -> Result<Self> {
        let output = match &wanted.columns {
            Some(names) => positions(table, names)?,
            None => (0..table.fields().len()).collect(),
        };
        let mut condition = None;
        if let Some(text) = &wanted.condition {
            let table = FilterSchema { stored: table.clone(), seen: safe_schema(table, wanted.times) };
            condition = Some(scan.host.conditions.get(&scan.context, text, &table, key)?);
        }
        let filtered = condition.iter().flat_map(|condition| condition.filter.columns());
        let filtered = Vec::from_iter(filtered.map(|field| field.name()));
        let key = positions(table, key)?;
        let mut read = [output.as_slice(), &key, &positions(table, &filtered)?].concat();
        read.sort_unstable();
        read.dedup();
        let within = |columns: Vec<usize>| columns.iter().map(|c| read.partition_point(|r| r < c)).collect();
        Ok(Self {
            output: within(output),
            key: within(key),
            read: Arc::new(table.project(&read)?),
            condition,
            cancellation: scan.context.cancellation.clone(),
        })
    }

    pub(super) fn filter(&self) -> Option<&Arc<Filter>> {
        Some(&self.condition.as_ref()?.filter)
    }

    pub(super) fn key_filter(&self) -> Option<&KeyFilter> {
        self.condition.as_ref()?.on_key.as_ref()
    }

    /// The positions in `read` of the columns that neither the merge nor the filter looks at.
    pub(super) fn untouched(&self) -> Vec<usize> {
        let is_filtered = |column| {
            self.filter()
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
        if let Some(filter) = self.filter() {
            batch.retain(|rows| filter.passes(rows, &self.cancellation))?;
        }
        batch.finish(&self.output)
    }

    /// The output of rows that no other layer can replace.
    pub(super) fn of_changes(&self, Changes { rows, retractions }: Changes) -> Result<RecordBatch> {
        let failing = self
            .filter()
            .map(|filter| filter.passes(&rows, &self.cancellation).map(|passes| !&passes))
            .transpose()?;
        let retractions =
            retractions.into_iter().chain(failing).reduce(|retracted, failing| &retracted | &failing);
        without_retractions(Changes { rows, retractions }, &self.output)
    }

    pub(super) fn of_rows(&self, rows: RecordBatch) -> Result<RecordBatch> {
        self.of_changes(Changes { rows, retractions: None })
    }
}
