//! `GetObjects` and `GetTableTypes`. There is one catalog, and each Fluss database is a schema of it.

use std::sync::Arc;

use adbc_core::constants::{ADBC_OBJECT_DEPTH_ALL, ADBC_OBJECT_DEPTH_CATALOGS, ADBC_OBJECT_DEPTH_DB_SCHEMAS};
use adbc_core::schemas::{GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use arrow::array::{RecordBatch, StringArray};
use arrow::json::ReaderBuilder;
use serde_json::{Value, json};

use super::TablePath;
use crate::catalog::{Catalog, Target};
use crate::columns::TimeStyle;
use crate::error::{ErrorKind, Result, bail};
use crate::filter::Pattern;
use crate::host::Context;
use crate::output::safe_schema;
use crate::range::TableName;
use crate::source::fluss::FlussTable;
use crate::sql::CATALOG;

const TABLE_TYPE: &str = "TABLE";

pub(super) struct Listing<'a> {
    pub(super) context: &'a Context,
    pub(super) catalog: &'a dyn Catalog,
    pub(super) times: TimeStyle,
    pub(super) depth: i32,
    pub(super) tables: TablePath,
    pub(super) table_types: Option<Vec<String>>,
    pub(super) column: Option<String>,
}

pub(super) fn table_types() -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(
        GET_TABLE_TYPES_SCHEMA.clone(),
        vec![Arc::new(StringArray::from(vec![TABLE_TYPE]))],
    )?)
}

fn matching(names: Vec<String>, pattern: &Option<String>) -> Result<Vec<String>> {
    let Some(pattern) = pattern else { return Ok(names) };
    let pattern = Pattern::new(pattern, Some('\\'))?;
    Ok(names.into_iter().filter(|name| pattern.matches(name)).collect())
}

impl Listing<'_> {
    pub(super) fn catalogs(&self) -> Result<RecordBatch> {
        if !(0..=3).contains(&self.depth) {
            bail!(InvalidInput, "there is no object depth {}", self.depth);
        }
        let mut decoder = ReaderBuilder::new(GET_OBJECTS_SCHEMA.clone()).build_decoder()?;
        for name in matching(vec![CATALOG.to_owned()], &self.tables[0])? {
            let schemas = (self.depth != ADBC_OBJECT_DEPTH_CATALOGS).then(|| self.schemas()).transpose()?;
            decoder.decode(
                json!({ "catalog_name": name, "catalog_db_schemas": schemas }).to_string().as_bytes(),
            )?;
        }
        Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(GET_OBJECTS_SCHEMA.clone())))
    }

    fn schemas(&self) -> Result<Vec<Value>> {
        let schema = |name: String| {
            let tables =
                (self.depth != ADBC_OBJECT_DEPTH_DB_SCHEMAS).then(|| self.tables(&name)).transpose()?;
            Ok(json!({ "db_schema_name": name, "db_schema_tables": tables }))
        };
        let names = self.catalog.databases(self.context)?;
        matching(names, &self.tables[1])?.into_iter().map(schema).collect()
    }

    fn tables(&self, database: &str) -> Result<Vec<Value>> {
        let is_ours = |types: &Vec<String>| types.iter().any(|name| name.eq_ignore_ascii_case(TABLE_TYPE));
        if !self.table_types.as_ref().is_none_or(is_ours) {
            return Ok(Vec::new());
        }
        let mut tables = Vec::new();
        for name in matching(self.catalog.tables(self.context, database)?, &self.tables[2])? {
            let mut entry = json!({ "table_name": name, "table_type": TABLE_TYPE });
            if self.depth == ADBC_OBJECT_DEPTH_ALL {
                let name = TableName { database: database.to_owned(), table: name };
                match self.catalog.resolve(self.context, &name) {
                    Err(dropped) if dropped.kind() == ErrorKind::NotFound => continue,
                    Err(error) => return Err(error),
                    Ok(Target::Fluss(target)) => self.describe(&target.table, &mut entry)?,
                }
            }
            tables.push(entry);
        }
        Ok(tables)
    }

    fn describe(&self, table: &FlussTable, entry: &mut Value) -> Result<()> {
        let schema = safe_schema(&table.schema, self.times);
        let wanted = matching(crate::columns::names(&schema), &self.column)?;
        let columns = (1..).zip(schema.fields()).filter(|(_, field)| wanted.contains(field.name()));
        let columns = columns.map(|(position, field): (i32, _)| {
            json!({
                "column_name": field.name(),
                "ordinal_position": position,
                "xdbc_type_name": field.data_type().to_string(),
                "xdbc_nullable": i16::from(field.is_nullable()),
                "xdbc_is_nullable": if field.is_nullable() { "YES" } else { "NO" },
            })
        });
        entry["table_columns"] = columns.collect();
        let key = json!({ "constraint_type": "PRIMARY KEY", "constraint_column_names": table.primary_key });
        entry["table_constraints"] = (!table.key.is_empty()).then_some(key).into_iter().collect();
        Ok(())
    }
}
