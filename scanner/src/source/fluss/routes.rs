//! Looks routes up, and keeps them until a call on one fails.

use std::sync::Arc;

use super::fault::{Fault, code};
use super::proto::{GetTableInfoRequest, MetadataRequest, MetadataResponse, ServerNode};
use super::route::Route;
use super::table::FlussTable;
use crate::error::error;

/// Runs `work` on the partition's route. After a fault the route is looked up afresh.
pub(super) async fn on_route<T, F>(
    table: &FlussTable,
    partition: Option<i64>,
    work: impl FnOnce(Arc<Route>) -> F,
) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let outcome = work(known_route(table, partition).await?).await;
    // Only a leader knows that an offset is out of range.
    if outcome.as_ref().is_err_and(|fault| fault.code() != Some(code::OFFSET_OUT_OF_RANGE)) {
        forget_route(table, partition);
    }
    outcome
}

/// The last one known, which may be out of date.
pub(super) async fn known_route(table: &FlussTable, partition: Option<i64>) -> Result<Arc<Route>, Fault> {
    match table.client.routes.slot((table.id, partition)).get() {
        Some(route) => Ok(route),
        None => keep_route(table, partition, &request_metadata(table, partition).await?),
    }
}

pub(super) fn forget_route(table: &FlussTable, partition: Option<i64>) {
    table.client.routes.slot((table.id, partition)).clear();
}

pub(super) async fn request_metadata(
    table: &FlussTable,
    partitions: impl IntoIterator<Item = i64>,
) -> Result<MetadataResponse, Fault> {
    let request = MetadataRequest {
        table_path: vec![(&table.name).into()],
        partitions_id: partitions.into_iter().collect(),
    };
    let metadata = match table.client.call_any(&request).await {
        // A server gives no code if the table is gone, so it is asked in another way.
        Err(fault) if fault.code() == Some(code::UNKNOWN) => {
            let info = GetTableInfoRequest { table_path: (&table.name).into() };
            table.check_id(table.client.call_any(&info).await?.table_id)?;
            return Err(fault);
        }
        answer => answer?,
    };
    table.client.learn_servers(metadata.coordinator_server.iter().chain(&metadata.tablet_servers));
    Ok(metadata)
}

/// Saves a request for each partition.
pub(super) async fn learn_routes(
    table: &FlussTable,
    partitions: impl Iterator<Item = i64>,
) -> Result<(), Fault> {
    let is_unknown = |id: &i64| table.client.routes.slot((table.id, Some(*id))).get().is_none();
    let unknown: Vec<i64> = partitions.filter(is_unknown).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let metadata = request_metadata(table, unknown.iter().copied()).await?;
    for id in unknown {
        keep_route(table, Some(id), &metadata)?;
    }
    Ok(())
}

fn keep_route(
    table: &FlussTable,
    partition: Option<i64>,
    metadata: &MetadataResponse,
) -> Result<Arc<Route>, Fault> {
    Ok(table.client.routes.slot((table.id, partition)).set(route_in(table, metadata, partition)?))
}

fn route_in(table: &FlussTable, metadata: &MetadataResponse, partition: Option<i64>) -> Result<Route, Fault> {
    let lagging = || Fault::Transient(format!("the server does not know {} yet", table.name));
    // Ids only grow, so a smaller one comes from a cache that lags.
    let known =
        metadata.table_metadata.first().filter(|known| known.table_id >= table.id).ok_or_else(lagging)?;
    table.check_id(known.table_id)?;
    let (buckets, bucket_count) = match partition {
        None => (&known.bucket_metadata, None),
        Some(id) => {
            let found = metadata.partition_metadata.iter().find(|found| found.partition_id == id);
            let found = found.ok_or_else(lagging)?;
            if found.table_id != table.id {
                return Err(error!(Stale, "partition {id} is not one of {}", table.name).into());
            }
            (&found.bucket_metadata, found.bucket_count)
        }
    };
    let address =
        |id| metadata.tablet_servers.iter().find(|node| node.node_id == id).map(ServerNode::address);
    let leaders = buckets.iter().filter_map(|bucket| Some((bucket.bucket_id, address(bucket.leader_id?)?)));
    Ok(Route { leaders: leaders.collect(), bucket_count: bucket_count.unwrap_or(table.bucket_count) })
}
