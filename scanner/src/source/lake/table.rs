//! A Paimon table at one schema.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sync::Mutex;
use arrow::datatypes::{Schema, SchemaRef};
use paimon::DataSplit;
use paimon::catalog::Identifier;
use paimon::spec::{DataField, TableSchema};
use paimon::table::SchemaManager;

use super::file_io::file_io;
use super::{rest, types};
use crate::error::{ErrorKind, Result, error};
use crate::host::Context;
use crate::range::{FileSlice, LakePart, LakeRef, StorageOptions, TableName, keys};
use crate::source::storage::{Storage, wait_for_storage};

/// Fluss before 1.0 adds these to every lake table, and forbids the names in its own.
const SYSTEM_COLUMNS: [&str; 3] = ["__bucket", "__offset", "__timestamp"];
/// Short, since a table that is made again in the same folder starts its schema ids again.
const KEEP_SCHEMA: Duration = Duration::from_millis(250);

pub(crate) struct LakeTable {
    pub(super) paimon: paimon::Table,
    /// In canonical types, without the system columns.
    pub(crate) schema: SchemaRef,
    /// The primary key without the partition columns.
    pub(crate) key: Vec<String>,
    pub(super) storage: Storage,
    options: StorageOptions,
    /// Its name in the REST catalog, if its files are read with that catalog's token.
    pub(crate) token_name: Option<TableName>,
}

/// A scanner's ranges are nearly always of one table.
#[derive(Default)]
struct LastTable(Mutex<Option<(Instant, Arc<LakeTable>)>>);

/// What a range reads of a table.
pub(crate) enum Part {
    Split(DataSplit),
    Slice(FileSlice),
}

impl LakeTable {
    pub(super) fn new(
        storage: Storage,
        path: &str,
        schema: TableSchema,
        options: &StorageOptions,
        token_name: Option<TableName>,
    ) -> Result<Self> {
        let paimon = crate_table(&storage, path, &schema)?;
        let fields = schema.fields().iter().filter(|field| !SYSTEM_COLUMNS.contains(&field.name()));
        Ok(Self {
            schema: Arc::new(Schema::new(fields.map(types::field).collect::<Result<Vec<_>>>()?)),
            key: schema.trimmed_primary_keys(),
            paimon,
            storage,
            options: options.clone(),
            token_name,
        })
    }

    pub(super) fn storage_for(
        context: &Context,
        options: &StorageOptions,
        token_name: Option<&TableName>,
    ) -> Storage {
        match token_name {
            Some(name) => rest::storage(context, options, name),
            None => Storage::with_options(context, options),
        }
    }

    /// The table and part of a range. A catalog is asked only for the token of `token_name`.
    pub(crate) fn open(
        context: &Context,
        range: &LakeRef,
        options: &StorageOptions,
        token_name: Option<TableName>,
    ) -> Result<(Arc<Self>, Part)> {
        let part = match &range.part {
            LakePart::Slice(slice) => Part::Slice(slice.clone()),
            LakePart::Split(bytes) => Part::Split(DataSplit::deserialize(bytes).map_err(|cause| {
                error!(InvalidInput, "`{}` is not a Paimon split: {cause}", keys::LAKE_SPLIT)
            })?),
        };
        let table_path = range.table_path.as_deref().or_else(|| part.table_path()).map(str::to_owned);
        let table_path = table_path.ok_or_else(|| {
            error!(InvalidInput, "the file is in no bucket's folder, so `{}` is needed", keys::LAKE_PATH)
        })?;
        let last = context.kept.get::<LastTable>();
        let is_planned = |table: &Arc<Self>| {
            (table.path(), Some(table.schema_id()), &table.options, &table.token_name)
                == (&*table_path, range.schema_id, options, &token_name)
        };
        if let Some((_, table)) = last
            .0
            .lock()
            .clone()
            .filter(|(opened, table)| opened.elapsed() < KEEP_SCHEMA && is_planned(table))
        {
            return Ok((table, part));
        }
        let storage = Self::storage_for(context, options, token_name.as_ref());
        let schema = match range.schema_id {
            Some(_) => wait_for_storage(context, read_schema(&storage, &table_path, range.schema_id))?,
            None => {
                context.retry("finding the latest schema", || read_schema(&storage, &table_path, None))?
            }
        };
        let table = Arc::new(Self::new(storage, &table_path, schema, options, token_name)?);
        *last.0.lock() = Some((Instant::now(), table.clone()));
        Ok((table, part))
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

impl Part {
    /// Data lies in `TABLE/KEY=VALUE/.../bucket-N`.
    fn table_path(&self) -> Option<&str> {
        let bucket = match self {
            Self::Split(split) => split.bucket_path().trim_end_matches('/'),
            Self::Slice(slice) => slice.path.rsplit_once('/')?.0,
        };
        let (mut folder, _) = bucket.rsplit_once('/').filter(|(_, name)| name.starts_with("bucket-"))?;
        while let Some((parent, _)) = folder.rsplit_once('/').filter(|(_, name)| name.contains('=')) {
            folder = parent;
        }
        Some(folder)
    }
}

/// The schema `id` of the table at `path`, or else its latest. Fails with `Stale` if there is none.
pub(super) async fn read_schema(storage: &Storage, path: &str, id: Option<i64>) -> Result<TableSchema> {
    let missing = |what: &str| {
        error!(Stale, "there is no {what} at {path}; it may not be mounted here, or it was dropped")
    };
    let id = match id {
        Some(id) => id,
        None => {
            let ids = SchemaManager::new(file_io(storage)?, path.to_owned()).list_all_ids().await?;
            ids.into_iter().max().ok_or_else(|| missing("Paimon table"))?
        }
    };
    let file = storage.file(&format!("{}/schema/schema-{id}", path.trim_end_matches('/')));
    let bytes = file.read_whole().await.map_err(|error| match error.kind() {
        ErrorKind::Stale => missing(&format!("Paimon table with schema {id}")),
        _ => error.during(&file.path),
    })?;
    serde_json::from_slice(&bytes).map_err(|cause| error!(Corrupt, "{} is not a schema: {cause}", file.path))
}

/// The table in `schema`, set up for the crate to plan and to read.
pub(super) fn crate_table(storage: &Storage, path: &str, schema: &TableSchema) -> Result<paimon::Table> {
    let mut options = schema.options().clone();
    // These choose what other engines read. We read the snapshot that Fluss names.
    options.retain(|name, _| !name.starts_with("scan.") && !name.starts_with("incremental-"));
    // Above 1, the crate would decode on the I/O threads.
    options.insert("read.parquet.row-group.parallelism".into(), "1".into());
    options.insert("read.batch-size".into(), super::MAX_BATCH_ROWS.to_string());
    let schema = schema.copy_with_replaced_options(options);
    let name = Identifier::new("lake", "table");
    Ok(paimon::Table::from_resolved_schema(file_io(storage)?, name, path.to_owned(), schema, "main")?)
}
