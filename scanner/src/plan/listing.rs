//! The tables that a statement can name.

use super::options::Options;
use crate::catalog::{Target, resolve_typed};
use crate::error::{Result, bail};
use crate::range::{Properties, TableName};
use crate::scan::Host;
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
    Options::parse(options)?;
    let context = host.context()?;
    let catalog = host.catalog(uri, options)?;
    let mut databases = catalog.databases(&context)?;
    if let Some(wanted) = database.map(str::trim) {
        if !databases.iter().any(|name| name == wanted) {
            bail!(NotFound, "there is no database `{wanted}`{}", did_you_mean(wanted, &databases));
        }
        databases = vec![wanted.to_owned()];
    }
    let mut found = Vec::new();
    for database in databases {
        let tables = catalog.tables(&context, &database)?;
        found.extend(tables.into_iter().map(|table| (database.clone(), table)));
    }
    Ok(found)
}

/// The columns of the table `name`, which is `db.table`. `uri` and `options` are as for [`plan()`](crate::plan()).
pub fn describe(host: &Host, uri: &str, name: &str, options: &Properties) -> Result<Vec<Column>> {
    let name: TableName = name.parse()?;
    Options::parse(options)?;
    let Target::Fluss(target) = resolve_typed(&*host.catalog(uri, options)?, &host.context()?, &name)?;
    let table = &target.table;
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
