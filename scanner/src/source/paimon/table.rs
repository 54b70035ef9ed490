//! A Paimon table at one schema.

use std::sync::Arc;

use arrow::datatypes::Schema;
use paimon::catalog::Identifier;
use paimon::spec::{DataField, TableSchema};
use paimon::table::SchemaManager;

use super::file_io::file_io;
use super::types;
use crate::error::{ErrorKind, Result, error};
use crate::files::MAX_BATCH_ROWS;
use crate::source::lake::LakeShape;
use crate::storage::{Storage, StoredFile};

/// Fluss before 1.0 adds these to every lake table, and forbids the names in its own.
const SYSTEM_COLUMNS: [&str; 3] = ["__bucket", "__offset", "__timestamp"];

pub(super) struct PaimonTable {
    pub(super) paimon: paimon::Table,
    pub(super) shape: LakeShape,
    pub(super) storage: Storage,
}

impl PaimonTable {
    pub(super) fn new(storage: Storage, path: &str, schema: &TableSchema) -> Result<Self> {
        let paimon = crate_table(&storage, path, schema)?;
        let fields = schema.fields().iter().filter(|field| !SYSTEM_COLUMNS.contains(&field.name()));
        let shape = LakeShape {
            path: paimon.location().to_owned(),
            schema: Arc::new(Schema::new(fields.map(types::field).collect::<Result<Vec<_>>>()?)),
            key: schema.trimmed_primary_keys(),
            partition_keys: schema.partition_keys().to_vec(),
        };
        Ok(Self { paimon, shape, storage })
    }

    pub(super) fn schema_id(&self) -> i64 {
        self.paimon.schema().id()
    }

    pub(super) fn paimon_field(&self, name: &str) -> Result<&DataField> {
        let mut fields = self.paimon.schema().fields().iter();
        fields
            .find(|field| field.name() == name)
            .ok_or_else(|| error!(NotFound, "the lake has no column `{name}`"))
    }
}

/// The schema `id` of the table at `path`, or else its latest. Fails with `NotFound` if there is none.
pub(super) async fn read_schema(storage: &Storage, path: &str, id: Option<i64>) -> Result<TableSchema> {
    let missing = |what: &str| {
        error!(NotFound, "there is no {what} at {path}; it may not be mounted here, or it was dropped")
    };
    let id = match id {
        Some(id) => id,
        None => {
            let ids = SchemaManager::new(file_io(storage)?, path.to_owned()).list_all_ids().await?;
            ids.into_iter().max().ok_or_else(|| missing("Paimon table"))?
        }
    };
    let file = StoredFile::new(storage, &format!("{}/schema/schema-{id}", path.trim_end_matches('/')));
    let bytes = file.read_whole().await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => missing(&format!("Paimon table with schema {id}")),
        _ => error.during(&file.path),
    })?;
    serde_json::from_slice(&bytes).map_err(|cause| error!(Corrupt, "{} is not a schema: {cause}", file.path))
}

/// The table in `schema`, set up for the crate to plan and to read.
fn crate_table(storage: &Storage, path: &str, schema: &TableSchema) -> Result<paimon::Table> {
    let mut options = schema.options().clone();
    // These choose what other engines read. We read the snapshot that Fluss names.
    options.retain(|name, _| !name.starts_with("scan.") && !name.starts_with("incremental-"));
    // Above 1, the crate would decode on the I/O threads.
    options.insert("read.parquet.row-group.parallelism".into(), "1".into());
    options.insert("read.batch-size".into(), MAX_BATCH_ROWS.to_string());
    let schema = schema.copy_with_replaced_options(options);
    let name = Identifier::new("lake", "table");
    Ok(paimon::Table::from_resolved_schema(file_io(storage)?, name, path.to_owned(), schema, "main")?)
}
