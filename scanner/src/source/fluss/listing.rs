//! The databases and tables that a user may see.

use super::client::Client;
use super::fault::code;
use super::proto::{ListDatabasesRequest, ListTablesRequest};
use crate::error::Result;
use crate::host::Context;
use crate::range::{Cluster, TableName};
use crate::suggest::nearest;

/// In order.
pub(crate) fn databases(context: &Context, cluster: &Cluster) -> Result<Vec<String>> {
    let client = Client::of(&context.host, cluster);
    let mut names = context.run(client.ask(&ListDatabasesRequest {}))?.database_name;
    names.sort();
    Ok(names)
}

/// In order. A database that is gone has none.
pub(crate) fn tables(context: &Context, cluster: &Cluster, database: &str) -> Result<Vec<String>> {
    let (client, request) =
        (Client::of(&context.host, cluster), ListTablesRequest { database_name: database.into() });
    let response = context.run(client.ask_unless(code::NO_DATABASE, &request))?;
    let mut names = response.unwrap_or_default().table_name;
    names.sort();
    Ok(names)
}

/// The table that a missing one's name may have meant.
pub(crate) fn suggest_table(context: &Context, cluster: &Cluster, typed: &TableName) -> Option<TableName> {
    let all = databases(context, cluster).ok()?;
    let database =
        all.iter().find(|name| **name == typed.database).or_else(|| nearest(&typed.database, &all))?;
    let table = nearest(&typed.table, tables(context, cluster, database).ok()?)?;
    Some(TableName { database: database.clone(), table }).filter(|meant| meant != typed)
}
