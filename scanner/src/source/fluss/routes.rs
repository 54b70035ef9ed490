//! Which server leads each bucket.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::admin::Partition;
use super::fault::{Fault, code};
use super::proto::{MetadataRequest, MetadataResponse, ServerNode};
use super::table::Table;
use crate::error::error;

/// The map is emptied at this size, so that dropped partitions do not pile up in it.
const MAX_ROUTES: usize = 100_000;
const ROUTES_AT_ONCE: usize = 256;

/// Routes by table id and partition id.
#[derive(Default)]
pub(super) struct Routes(Mutex<HashMap<RouteKey, Arc<Route>>>);

type RouteKey = (i64, Option<i64>);

/// The leaders of one partition, or of a table that has none.
pub(super) struct Route {
    leaders: HashMap<i32, String>,
    pub(super) bucket_count: i32,
}

impl Route {
    pub(super) fn leader(&self, bucket: i32) -> Result<&str, Fault> {
        if bucket >= self.bucket_count {
            let count = self.bucket_count;
            return Err(error!(NotFound, "there is no bucket {bucket}; the bucket count is {count}").into());
        }
        let leader = self.leaders.get(&bucket).map(String::as_str);
        leader.ok_or_else(|| Fault::Passing(format!("bucket {bucket} has no leader")))
    }
}

impl Table {
    /// Runs `work` on the partition's route. After a fault the route is looked up afresh.
    pub(super) async fn on_route<T, F>(
        &self,
        partition: Option<i64>,
        work: impl FnOnce(Arc<Route>) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (routes, key) = (&self.client.routes.0, (self.id, partition));
        let known = routes.lock().get(&key).cloned();
        let route = match known {
            Some(route) => route,
            None => self.keep_route(partition, &self.metadata(partition).await?)?,
        };
        let outcome = work(route).await;
        // Only a leader knows that an offset is out of range.
        if outcome.as_ref().is_err_and(|fault| fault.code() != Some(code::OFFSET_OUT_OF_RANGE)) {
            routes.lock().remove(&key);
        }
        outcome
    }

    pub(super) async fn metadata(
        &self,
        partitions: impl IntoIterator<Item = i64>,
    ) -> Result<MetadataResponse, Fault> {
        let request = MetadataRequest {
            table_path: vec![(&self.name).into()],
            partitions_id: partitions.into_iter().collect(),
        };
        let metadata = self.client.call_any(&request).await?;
        self.client.learn_servers(metadata.coordinator_server.iter().chain(&metadata.tablet_servers));
        Ok(metadata)
    }

    /// Saves a request for each partition. Whatever fails here is asked again, and reported, one by one.
    pub(crate) async fn learn_routes(&self, partitions: &[Partition]) {
        let is_unknown = |id: &i64| !self.client.routes.0.lock().contains_key(&(self.id, Some(*id)));
        let unknown: Vec<i64> =
            partitions.iter().filter_map(|partition| partition.id).filter(is_unknown).collect();
        for ids in unknown.chunks(ROUTES_AT_ONCE) {
            let Ok(metadata) = self.metadata(ids.iter().copied()).await else { return };
            ids.iter().for_each(|&id| drop(self.keep_route(Some(id), &metadata)));
        }
    }

    fn keep_route(&self, partition: Option<i64>, metadata: &MetadataResponse) -> Result<Arc<Route>, Fault> {
        let (route, mut routes) =
            (Arc::new(self.route_in(metadata, partition)?), self.client.routes.0.lock());
        if routes.len() >= MAX_ROUTES {
            routes.clear();
        }
        routes.insert((self.id, partition), route.clone());
        Ok(route)
    }

    fn route_in(&self, metadata: &MetadataResponse, partition: Option<i64>) -> Result<Route, Fault> {
        let lagging = || Fault::Passing(format!("the server does not know {} yet", self.name));
        // Ids only grow, so a smaller one comes from a cache that lags.
        let table =
            metadata.table_metadata.first().filter(|table| table.table_id >= self.id).ok_or_else(lagging)?;
        self.check_id(table.table_id)?;
        let (buckets, bucket_count) = match partition {
            None => (&table.bucket_metadata, None),
            Some(id) => {
                let found = metadata.partition_metadata.iter().find(|found| found.partition_id == id);
                let found = found.ok_or_else(lagging)?;
                if found.table_id != self.id {
                    return Err(error!(NotFound, "partition {id} is not one of {}", self.name).into());
                }
                (&found.bucket_metadata, found.bucket_count)
            }
        };
        let address =
            |id| metadata.tablet_servers.iter().find(|node| node.node_id == id).map(ServerNode::address);
        let leaders =
            buckets.iter().filter_map(|bucket| Some((bucket.bucket_id, address(bucket.leader_id?)?)));
        Ok(Route { leaders: leaders.collect(), bucket_count: bucket_count.unwrap_or(self.bucket_count) })
    }
}
