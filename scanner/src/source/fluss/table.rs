//! A table's definition, checked against what a range was planned with.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::client::{Client, Clients};
use super::fault::{Fault, code};
use super::proto::{GetTableInfoRequest, GetTableSchemaRequest, TablePath};
use super::types::{FlussColumn, SchemaJson};
use crate::error::{Result, bail, error};
use crate::host::Context;
use crate::range::{Bucket, Properties, StorageOptions, TableName, TableRef};

const MAX_BUCKETS: i32 = 1_000_000;
const CATALOG_PREFIX: &str = "table.datalake.paimon.";

pub(crate) struct FlussTable {
    pub(super) client: Arc<Client>,
    pub(crate) name: TableName,
    pub(crate) id: i64,
    pub(crate) created_ms: i64,
    pub(crate) schema_id: i32,
    /// In canonical types.
    pub(crate) schema: SchemaRef,
    pub(super) columns: Vec<FlussColumn>,
    pub(crate) primary_key: Vec<String>,
    /// The primary key without the partition columns. Empty for a log table.
    pub(crate) key: Vec<String>,
    pub(crate) partition_keys: Vec<String>,
    pub(crate) bucket_key: Vec<String>,
    pub(crate) bucket_count: i32,
    pub(crate) properties: Properties,
    pub(super) storage: StorageOptions,
}

#[derive(Deserialize)]
struct TableJson {
    schema: SchemaJson,
    #[serde(default)]
    partition_key: Vec<String>,
    #[serde(default)]
    bucket_key: Vec<String>,
    bucket_count: i32,
    #[serde(default)]
    properties: Properties,
}

impl From<&TableName> for TablePath {
    fn from(name: &TableName) -> Self {
        Self { database_name: name.database.clone(), table_name: name.table.clone() }
    }
}

impl FlussTable {
    /// The table that has this name now. Fails with `NotFound` if there is none.
    pub(crate) fn find(context: &Context, clients: &Clients, named: &TableRef) -> Result<Self> {
        context.run(Self::load(clients.get(&named.cluster)?, named))
    }

    async fn load(client: Arc<Client>, planned: &TableRef) -> Result<Self> {
        let name = &planned.name;
        let request = GetTableInfoRequest { table_path: name.into() };
        let attempt = || async {
            client.call_any(&request).await.map_err(|fault| match fault.code() {
                Some(code::NO_DATABASE | code::NO_TABLE) => Fault::Final(error!(NotFound, "{fault}")),
                _ => fault,
            })
        };
        let info = client.retry(attempt).await?;
        if planned.id.is_some_and(|id| id != info.table_id)
            || planned.created_ms.is_some_and(|ms| ms != info.created_time)
        {
            return Err(replaced(name, info.table_id));
        }
        if let Some(id) = planned.live_schema_id.filter(|&id| id != info.schema_id) {
            bail!(
                Stale,
                "{name} now has schema id {}, not {id} as planned; plan the query again",
                info.schema_id
            );
        }

        let json: TableJson = parse_json(&info.table_json)?;
        check_bucket_count(json.bucket_count)?;
        let schema_id = planned.pinned_schema_id.unwrap_or(info.schema_id);
        let columns = if schema_id == info.schema_id {
            json.schema.columns()?
        } else {
            load_columns(&client, name, schema_id).await?
        };
        Ok(Self {
            client,
            name: name.clone(),
            id: info.table_id,
            created_ms: info.created_time,
            schema_id,
            schema: Arc::new(Schema::new(
                columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>(),
            )),
            columns,
            key: json
                .schema
                .primary_key
                .iter()
                .filter(|name| !json.partition_key.contains(name))
                .cloned()
                .collect(),
            primary_key: json.schema.primary_key,
            partition_keys: json.partition_key,
            bucket_key: json.bucket_key,
            bucket_count: json.bucket_count,
            properties: json.properties,
            storage: planned.storage.clone(),
        })
    }

    /// Fails if an answer that was asked for by name is about another table of that name.
    pub(super) fn check_id(&self, answered: i64) -> Result<()> {
        if answered == self.id { Ok(()) } else { Err(replaced(&self.name, answered)) }
    }

    pub(super) fn check_partition(&self, bucket: Bucket) -> Result<()> {
        match (bucket.partition, self.partition_keys.is_empty()) {
            (None, false) => {
                bail!(InvalidInput, "the table is partitioned, but the range has no `fluss.partition_id`")
            }
            (Some(_), true) => {
                bail!(InvalidInput, "the range has a `fluss.partition_id`, but the table is not partitioned")
            }
            _ => Ok(()),
        }
    }

    /// Of each column, as SQL spells it.
    pub(crate) fn declared_types(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.declared.as_str())
    }

    pub(crate) fn has_lake(&self) -> bool {
        self.property("table.datalake.enabled").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The options of the lake's catalog and storage: the cluster's, with `overrides` on top.
    pub(crate) fn lake_options(&self, overrides: &StorageOptions) -> StorageOptions {
        let mut options = StorageOptions::default();
        let properties = self.properties.iter();
        options
            .extend(properties.filter_map(|(key, value)| Some((key.strip_prefix(CATALOG_PREFIX)?, value))));
        options.extend(&overrides.0);
        options
    }

    /// The table's name in the lake's catalog.
    pub(crate) fn lake_name(&self) -> TableName {
        TableName {
            database: self.property("table.datalake.database-name").unwrap_or(&self.name.database).into(),
            table: self.property("table.datalake.table-name").unwrap_or(&self.name.table).into(),
        }
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }
}

pub(super) async fn load_columns(
    client: &Client,
    name: &TableName,
    schema_id: i32,
) -> Result<Vec<FlussColumn>> {
    let request = GetTableSchemaRequest { table_path: name.into(), schema_id: Some(schema_id) };
    let response = client.request(&request).await?;
    parse_json::<SchemaJson>(&response.schema_json)?.columns()
}

pub(super) fn check_bucket_count(count: i32) -> Result<()> {
    if !(1..=MAX_BUCKETS).contains(&count) {
        bail!(LimitExceeded, "Fluss reports {count} buckets; the limit is {MAX_BUCKETS}");
    }
    Ok(())
}

fn replaced(name: &TableName, id: i64) -> crate::Error {
    error!(
        Stale,
        "{name} was dropped and re-created after planning (its table id is now {id}); plan the query again"
    )
}

fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|cause| error!(Corrupt, "cannot read the table's definition: {cause}"))
}
