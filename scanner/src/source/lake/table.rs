//! A Paimon table at one schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use paimon::DataSplit;
use paimon::catalog::Identifier;
use paimon::io::FileIO;
use paimon::spec::DataField;
use paimon::table::SchemaManager;

use super::types;
use crate::error::{Error, Result, error};
use crate::host::Context;
use crate::range::{SplitRef, keys};

/// Fluss before 1.0 adds these to every lake table, and forbids the names in its own.
const SYSTEM_COLUMNS: [&str; 3] = ["__bucket", "__offset", "__timestamp"];

pub(crate) struct LakeTable {
    pub(super) paimon: paimon::Table,
    /// In canonical types, without the system columns.
    pub(crate) schema: SchemaRef,
    /// The primary key without the partition columns.
    pub(crate) key: Vec<String>,
}

impl LakeTable {
    pub(super) fn new(paimon: paimon::Table) -> Result<Self> {
        let fields = paimon.schema().fields().iter().filter(|field| !SYSTEM_COLUMNS.contains(&field.name()));
        let schema = Arc::new(Schema::new(fields.map(types::field).collect::<Result<Vec<_>>>()?));
        Ok(Self { key: paimon.schema().trimmed_primary_keys(), schema, paimon })
    }

    /// The table and split of a range. No catalog is asked.
    pub(crate) fn open(context: &Context, range: &SplitRef) -> Result<(Arc<Self>, DataSplit)> {
        let split = DataSplit::deserialize(&range.split)
            .map_err(|cause| error!(InvalidInput, "`{}` is not a Paimon split: {cause}", keys::LAKE_SPLIT))?;
        let SplitRef { table_path, schema_id, .. } = range;
        let table = context.wait(format_args!("reading schema {schema_id} of {table_path}"), async {
            let io = FileIO::from_path(table_path)?.with_props(&range.options.0).build()?;
            let schema = SchemaManager::new(io.clone(), table_path.clone()).schema(*schema_id).await?;
            let schema = schema.copy_with_options(HashMap::from([
                // Above 1, the crate would decode on the I/O threads.
                ("read.parquet.row-group.parallelism".into(), "1".into()),
                ("read.batch-size".into(), super::parquet::MAX_BATCH_ROWS.to_string()),
            ]));
            let name = Identifier::new("lake", "table");
            paimon::Table::from_resolved_schema(io, name, table_path.clone(), schema, "main")
                .map_err(Error::from)
        })?;
        Ok((Arc::new(Self::new(table)?), split))
    }

    pub(crate) fn path(&self) -> &str {
        self.paimon.location()
    }

    pub(crate) fn schema_id(&self) -> i64 {
        self.paimon.schema().id()
    }

    pub(crate) fn partition_keys(&self) -> &[String] {
        self.paimon.schema().partition_keys()
    }

    pub(super) fn paimon_field(&self, name: &str) -> Result<&DataField> {
        let mut fields = self.paimon.schema().fields().iter();
        fields
            .find(|field| field.name() == name)
            .ok_or_else(|| error!(NotFound, "the lake has no column `{name}`"))
    }
}
