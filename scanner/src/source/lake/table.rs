//! A Paimon table at one schema.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::{Schema, SchemaRef};
use paimon::DataSplit;
use paimon::catalog::Identifier;
use paimon::io::FileIO;
use paimon::spec::DataField;
use paimon::table::SchemaManager;
use parking_lot::Mutex;

use super::types;
use crate::error::{Result, error};
use crate::host::Context;
use crate::range::{FileSlice, LakePart, LakeRef, StorageOptions, keys};
use crate::source::storage::{StorageClients, StoredFile};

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
    options: StorageOptions,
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
    pub(super) fn new(paimon: paimon::Table, options: &StorageOptions) -> Result<Self> {
        let fields = paimon.schema().fields().iter().filter(|field| !SYSTEM_COLUMNS.contains(&field.name()));
        let schema = Arc::new(Schema::new(fields.map(types::field).collect::<Result<Vec<_>>>()?));
        Ok(Self { key: paimon.schema().trimmed_primary_keys(), schema, paimon, options: options.clone() })
    }

    /// The table and part of a range. No catalog is asked.
    pub(crate) fn open(context: &Context, range: &LakeRef) -> Result<(Arc<Self>, Part)> {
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
            (table.path(), Some(table.schema_id()), &table.options)
                == (&*table_path, range.schema_id, &range.options)
        };
        if let Some((_, table)) = last
            .0
            .lock()
            .clone()
            .filter(|(opened, table)| opened.elapsed() < KEEP_SCHEMA && is_planned(table))
        {
            return Ok((table, part));
        }
        let io = context.host.shared::<StorageClients>().get(&table_path, &range.options)?;
        let table = || at_schema(&io, &table_path, range.schema_id);
        let table = context.retry(format_args!("reading the schema of {table_path}"), table)?;
        let table = Arc::new(Self::new(table, &range.options)?);
        *last.0.lock() = Some((Instant::now(), table.clone()));
        Ok((table, part))
    }

    /// A table's files may lie on other storage than the table.
    pub(super) fn stored_file(&self, context: &Context, path: &str) -> Result<StoredFile> {
        Ok(StoredFile::with_client(
            &context.host,
            path,
            context.host.shared::<StorageClients>().get(path, &self.options)?,
        ))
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

/// The table at `path` in the schema `id`, or else in its latest.
pub(super) async fn at_schema(io: &FileIO, path: &str, id: Option<i64>) -> Result<paimon::Table> {
    let schemas = SchemaManager::new(io.clone(), path.to_owned());
    let schema = match id {
        Some(id) => schemas.schema(id).await?,
        None => schemas.latest().await?.ok_or_else(|| error!(NotFound, "there is no Paimon table there"))?,
    };
    let schema = schema.copy_with_options(HashMap::from([
        // Above 1, the crate would decode on the I/O threads.
        ("read.parquet.row-group.parallelism".into(), "1".into()),
        ("read.batch-size".into(), super::MAX_BATCH_ROWS.to_string()),
    ]));
    Ok(paimon::Table::from_resolved_schema(
        io.clone(),
        Identifier::new("lake", "table"),
        path.to_owned(),
        schema,
        "main",
    )?)
}
