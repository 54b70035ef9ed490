//! Which server leads each bucket.

use std::collections::HashMap;
use std::sync::Arc;

use crate::sync::Mutex;

use super::fault::{Fault, code};
use super::proto::{GetTableInfoRequest, MetadataRequest, MetadataResponse, ServerNode};
use super::table::Table;
use crate::error::error;

/// The map is emptied at this size, so that dropped partitions do not pile up in it.
const MAX_ROUTES: usize = 100_000;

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
            return Err(error!(Stale, "there is no bucket {bucket}; the bucket count is {count}").into());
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
        let outcome = work(self.route(partition).await?).await;
        // Only a leader knows that an offset is out of range.
        if outcome.as_ref().is_err_and(|fault| fault.code() != Some(code::OFFSET_OUT_OF_RANGE)) {
            self.forget_route(partition);
        }
        outcome
    }

    /// The last one known, which may be out of date.
    pub(super) async fn route(&self, partition: Option<i64>) -> Result<Arc<Route>, Fault> {
        let known = self.client.routes.0.lock().get(&(self.id, partition)).cloned();
        match known {
            Some(route) => Ok(route),
            None => self.keep_route(partition, &self.metadata(partition).await?),
        }
    }

    pub(super) fn forget_route(&self, partition: Option<i64>) {
        self.client.routes.0.lock().remove(&(self.id, partition));
    }

    pub(super) async fn metadata(
        &self,
        partitions: impl IntoIterator<Item = i64>,
    ) -> Result<MetadataResponse, Fault> {
        let request = MetadataRequest {
            table_path: vec![(&self.name).into()],
            partitions_id: partitions.into_iter().collect(),
        };
        let metadata = match self.client.call_any(&request).await {
            // A server gives no code if the table is gone, so it is asked in another way.
            Err(fault) if fault.code() == Some(code::UNKNOWN) => {
                let info = GetTableInfoRequest { table_path: (&self.name).into() };
                self.check_id(self.client.call_any(&info).await?.table_id)?;
                return Err(fault);
            }
            answer => answer?,
        };
        self.client.learn_servers(metadata.coordinator_server.iter().chain(&metadata.tablet_servers));
        Ok(metadata)
    }

    /// Saves a request for each partition.
    pub(super) async fn learn_routes(&self, partitions: impl Iterator<Item = i64>) -> Result<(), Fault> {
        let is_unknown = |id: &i64| !self.client.routes.0.lock().contains_key(&(self.id, Some(*id)));
        let unknown: Vec<i64> = partitions.filter(is_unknown).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let metadata = self.metadata(unknown.iter().copied()).await?;
        for id in unknown {
            self.keep_route(Some(id), &metadata)?;
        }
        Ok(())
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
                    return Err(error!(Stale, "partition {id} is not one of {}", self.name).into());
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
