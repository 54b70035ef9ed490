//! The latest KV snapshots, and leases that keep them until a query has read them.

use std::collections::HashMap;
use std::time::Duration;

use super::admin::Partition;
use super::fault::Fault;
use super::proto::{AcquireKvSnapshotLeaseRequest, GetLatestKvSnapshotsRequest, LeasedBucket, LeasedTable};
use super::table::Table;
use crate::error::{Result, bail};
use crate::range::Bucket;

#[derive(Clone, Copy)]
pub(crate) struct KvSnapshot {
    pub(crate) id: i64,
    /// The first offset of the log that it does not hold.
    pub(crate) log_offset: i64,
}

impl Table {
    /// By bucket, for the buckets that have one.
    pub(crate) async fn latest_kv_snapshots(
        &self,
        partition: &Partition,
    ) -> Result<HashMap<i32, KvSnapshot>> {
        let partition_name = partition.id.map(|_| partition.values.join("$"));
        let request = GetLatestKvSnapshotsRequest { table_path: (&self.name).into(), partition_name };
        let response = self.client.ask(&request).await?;
        self.check_id(response.table_id)?;
        if response.partition_id != partition.id {
            bail!(Stale, "the partition {} was re-created during planning", partition.values.join("$"));
        }
        let snapshots = response.latest_snapshots.iter().filter_map(|latest| {
            Some((
                latest.bucket_id,
                KvSnapshot { id: latest.snapshot_id.filter(|&id| id >= 0)?, log_offset: latest.log_offset? },
            ))
        });
        Ok(snapshots.collect())
    }

    /// No one says when a query has ended, so the lease is never released but runs out.
    /// Returns false if a snapshot is already gone.
    pub(crate) async fn lease(&self, snapshots: &[(Bucket, i64)], duration: Duration) -> Result<bool> {
        let buckets = snapshots.iter().map(|&(bucket, snapshot_id)| LeasedBucket {
            partition_id: bucket.partition,
            bucket_id: bucket.id,
            snapshot_id,
        });
        let request = AcquireKvSnapshotLeaseRequest {
            lease_id: format!("laketail-{}", uuid::Uuid::new_v4()),
            lease_duration_ms: duration.as_millis() as i64,
            snapshots_to_lease: vec![LeasedTable { table_id: self.id, bucket_snapshots: buckets.collect() }],
        };
        let ask = || async {
            // Looked up for each attempt, since another coordinator may have taken over.
            let coordinator = self.metadata(None).await?.coordinator_server;
            let coordinator = coordinator.ok_or_else(|| Fault::Passing("there is no coordinator".into()))?;
            self.client.call(&coordinator.address(), &request).await
        };
        let unavailable = self.client.retry(ask).await?.unavailable_snapshots;
        Ok(unavailable.iter().all(|table| table.bucket_snapshots.is_empty()))
    }
}
