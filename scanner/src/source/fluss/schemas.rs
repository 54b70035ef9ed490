//! Finds a reader's columns in rows that were written in any of the table's schemas.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::table::{FlussTable, load_columns};
use super::types::FlussColumn;
use crate::columns::{names, positions};
use crate::error::Result;
use crate::host::Context;

pub(super) struct Schemas {
    pub(super) context: Context,
    table: Arc<FlussTable>,
    /// The reader's columns.
    pub(super) schema: SchemaRef,
    /// The table's position of each.
    pub(super) positions: Vec<usize>,
}

impl Schemas {
    pub(super) fn new(context: &Context, table: &Arc<FlussTable>, schema: SchemaRef) -> Result<Self> {
        let positions = positions(&table.schema, &names(&schema))?;
        Ok(Self { context: context.clone(), table: table.clone(), schema, positions })
    }

    pub(super) fn wanted(&self) -> impl Iterator<Item = &FlussColumn> {
        self.positions.iter().map(|&position| &self.table.columns[position])
    }

    /// The columns of a schema, and the place among them of each wanted one, unless it was added later.
    pub(super) fn written(&self, schema_id: i32) -> Result<(Vec<FlussColumn>, Vec<Option<usize>>)> {
        let written = if schema_id == self.table.schema_id {
            self.table.columns.clone()
        } else {
            self.context.run(load_columns(&self.table.client, &self.table.name, schema_id))?
        };
        let sources =
            self.wanted().map(|wanted| written.iter().position(|column| column.id == wanted.id)).collect();
        Ok((written, sources))
    }
}
