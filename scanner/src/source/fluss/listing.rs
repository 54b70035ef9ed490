//! The databases and tables that a user may see.

use super::client::Client;
use super::fault::code;
use super::proto::{ListDatabasesRequest, ListTablesRequest};
use crate::error::Result;
use crate::host::Context;
use crate::range::Cluster;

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
