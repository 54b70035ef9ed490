//! Finds a Paimon table in its catalog, or opens the one that a range names.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::listing::PaimonLake;
use super::rest;
use super::split_reader::{PaimonSplit, Part};
use super::table::{PaimonTable, read_schema};
use crate::error::{Result, bail, error};
use crate::host::{Cache, Caches, Context, Lifetime};
use crate::range::{LakeRef, StorageOptions, TableName, TableRef, keys};
use crate::source::lake::{Lake, SplitReader};
use crate::storage::{Storage, StorageClients, Token, wait_for_storage};

/// Short, since a table that is made again in the same folder starts its schema ids again.
/// It saves a fifth of the time of small local splits, and one request each on S3.
const KEEP_SCHEMA: Duration = Duration::from_millis(250);

/// A table's folder, its schema id, and how its files are reached.
type TableKey = (String, i64, StorageOptions, Option<TableName>);

pub(crate) struct PaimonAccess {
    clients: Arc<StorageClients>,
    /// Those of REST catalogs, each for one login and one table.
    tokens: Arc<Cache<(StorageOptions, TableName), Token>>,
    /// One scanner's, since they count into its counters.
    tables: Cache<TableKey, PaimonTable>,
}

impl PaimonAccess {
    pub(crate) fn new(clients: &Arc<StorageClients>, caches: &Caches) -> Self {
        let tokens = caches.add(Cache::new(Lifetime::SinceLastUse(Token::LONGEST_USE)));
        Self { clients: clients.clone(), tokens, tables: Cache::new(Lifetime::SinceMade(KEEP_SCHEMA)) }
    }

    /// With the same clients and tokens.
    pub(crate) fn for_scanner(&self) -> Self {
        let tables = Cache::new(Lifetime::SinceMade(KEEP_SCHEMA));
        Self { clients: self.clients.clone(), tokens: self.tokens.clone(), tables }
    }

    /// The lake `name` of the Fluss table `tiered_from`, at its current schema.
    pub(crate) fn find(
        &self,
        context: &Context,
        options: StorageOptions,
        name: &TableName,
        tiered_from: &TableRef,
    ) -> Result<Box<dyn Lake>> {
        let what = format!("finding the lake table {name}");
        let mut token_for = None;
        let table = match options.get("metastore").unwrap_or("filesystem").to_ascii_lowercase().as_str() {
            "filesystem" => {
                let Some(warehouse) = options.get("warehouse") else {
                    bail!(
                        InvalidInput,
                        "the lake has no `warehouse`; give it as `fluss.lake.paimon.warehouse`"
                    );
                };
                let path = format!("{}/{}.db/{}", warehouse.trim_end_matches('/'), name.database, name.table);
                let storage = self.storage(context, &options, None);
                let schema = context.retry(what, || read_schema(&storage, &path, None))?;
                PaimonTable::new(storage, &path, &schema)?
            }
            "rest" => {
                let found = context.retry(what, || rest::find(&options, name))?;
                let mut token_name = None;
                if found.has_token {
                    token_name = Some(name);
                    token_for = Some(Box::new(tiered_from.clone()));
                }
                PaimonTable::new(self.storage(context, &options, token_name), &found.path, &found.schema)?
            }
            other => {
                bail!(Unsupported, "the Paimon metastore `{other}` is not supported; filesystem and rest are")
            }
        };
        Ok(Box::new(PaimonLake { table, options, token_for }))
    }

    /// A catalog is asked only for the token of `token_name`.
    pub(crate) fn open(
        &self,
        context: &Context,
        range: &LakeRef,
        options: &StorageOptions,
        token_name: Option<TableName>,
    ) -> Result<Box<dyn SplitReader>> {
        let part = Part::new(&range.part)?;
        let path = range.table_path.as_deref().or_else(|| part.table_path()).ok_or_else(|| {
            error!(InvalidInput, "the file is in no bucket's folder, so `{}` is needed", keys::LAKE_PATH)
        })?;
        let read_table = || {
            let storage = self.storage(context, options, token_name.as_ref());
            let schema = match range.schema_id {
                Some(_) => wait_for_storage(context, read_schema(&storage, path, range.schema_id))?,
                None => context.retry("finding the latest schema", || read_schema(&storage, path, None))?,
            };
            PaimonTable::new(storage, path, &schema)
        };
        let table = match range.schema_id {
            Some(id) => self
                .tables
                .slot((path.to_owned(), id, options.clone(), token_name.clone()))
                .get_or_make(read_table)?,
            None => Arc::new(read_table()?),
        };
        Ok(Box::new(PaimonSplit::new(table, part, range)))
    }

    /// With a `token_name`, its keys are the catalog's token, which is renewed before it expires.
    fn storage(
        &self,
        context: &Context,
        options: &StorageOptions,
        token_name: Option<&TableName>,
    ) -> Storage {
        let Some(name) = token_name else { return Storage::with_options(context, &self.clients, options) };
        let key = (options.clone(), name.clone());
        let retry_policy = &context.grants.retry_policy;
        let shared = Arc::new((self.tokens.slot(key.clone()), key, retry_policy.clone()));
        let credentials = move || {
            let shared = shared.clone();
            async move {
                let (slot, (options, name), retry_policy) = &*shared;
                let renewal = retry_policy.retry(|| rest::new_token(options, name));
                Ok(Token::current(slot, renewal).await?.unwrap_or_default())
            }
            .boxed()
        };
        Storage::new(
            self.clients.clone(),
            retry_policy.clone(),
            context.counters.clone(),
            Arc::new(credentials),
        )
    }
}
