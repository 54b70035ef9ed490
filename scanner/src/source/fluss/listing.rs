//! The databases and tables that a user may see.

use super::client::Clients;
use super::fault::code;
use super::proto::{ListDatabasesRequest, ListTablesRequest};
use crate::error::Result;
use crate::host::Context;
use crate::range::Cluster;

/// In order.
pub(crate) fn databases(context: &Context, clients: &Clients, cluster: &Cluster) -> Result<Vec<String>> {
    let client = clients.get(cluster)?;
    let mut names = context.run(client.request(&ListDatabasesRequest {}))?.database_name;
    names.sort();
    Ok(names)
}

/// In order. A database that is gone has none.
pub(crate) fn tables(
    context: &Context,
    clients: &Clients,
    cluster: &Cluster,
    database: &str,
) -> Result<Vec<String>> {
    let (client, request) = (clients.get(cluster)?, ListTablesRequest { database_name: database.into() });
    let response = context.run(client.request_optional(code::NO_DATABASE, &request))?;
    let mut names = response.unwrap_or_default().table_name;
    names.sort();
    Ok(names)
}
