//! The tables that a statement can name.

use std::sync::Arc;

use super::options::Options;
use crate::error::{ErrorKind, Result, bail, error};
use crate::host::{Context, Host};
use crate::range::{Properties, TableName, TableRef};
use crate::source::fluss::{self, Table};
use crate::suggest::did_you_mean;

/// A column as Fluss declares it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Exactly as spelled in the table.
    pub name: String,
    /// Such as `DECIMAL(8, 2)`.
    pub fluss_type: String,
    /// Whether it may hold nulls.
    pub is_nullable: bool,
    /// Which of the table's keys it is part of: `primary`, `partition` and `bucket`.
    pub keys: Vec<&'static str>,
}

/// The tables that the user may see, each after its database, in order: those of `database`, or else all.
/// `uri` and `options` are as for [`plan()`](crate::plan()).
pub fn tables(
    host: &Host,
    uri: &str,
    database: Option<&str>,
    options: &Properties,
) -> Result<Vec<(String, String)>> {
    let (context, cluster) = (Context::new(host)?, Options::parse(uri, options)?.cluster);
    let mut databases = fluss::databases(&context, &cluster)?;
    if let Some(wanted) = database.map(str::trim) {
        if !databases.iter().any(|name| name == wanted) {
            bail!(NotFound, "there is no database `{wanted}`{}", did_you_mean(wanted, &databases));
        }
        databases = vec![wanted.to_owned()];
    }
    let mut found = Vec::new();
    for database in databases {
        let tables = fluss::tables(&context, &cluster, &database)?;
        found.extend(tables.into_iter().map(|table| (database.clone(), table)));
    }
    Ok(found)
}

/// The columns of the table `name`, which is `db.table`. `uri` and `options` are as for [`plan()`](crate::plan()).
pub fn describe(host: &Host, uri: &str, name: &str, options: &Properties) -> Result<Vec<Column>> {
    let name: TableName = name.parse()?;
    let table = open_table(&Context::new(host)?, &Options::parse(uri, options)?.table(name))?;
    let keys = [
        ("primary", &table.primary_key),
        ("partition", &table.partition_keys),
        ("bucket", &table.bucket_key),
    ];
    let columns = table.schema.fields().iter().zip(table.declared_types()).map(|(field, declared)| Column {
        name: field.name().clone(),
        fluss_type: declared.to_owned(),
        is_nullable: field.is_nullable(),
        keys: keys.iter().filter(|(_, names)| names.contains(field.name())).map(|&(key, _)| key).collect(),
    });
    Ok(columns.collect())
}

/// For a name that a person may have typed.
pub(super) fn open_table(context: &Context, named: &TableRef) -> Result<Arc<Table>> {
    Table::find(context, named).map_err(|missing| {
        let is_missing = missing.kind() == ErrorKind::NotFound;
        match is_missing.then(|| fluss::suggest_table(context, &named.cluster, &named.name)).flatten() {
            Some(meant) => error!(NotFound, "there is no table `{}` (did you mean `{meant}`?)", named.name),
            None => missing,
        }
    })
}
