//! The latest KV snapshots, and leases that keep them until a query has read them.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::admin::Partition;
use super::fault::{Fault, code};
use super::proto::{AcquireKvSnapshotLeaseRequest, GetLatestKvSnapshotsRequest, LeasedBucket, LeasedTable};
use super::routes;
use super::table::FlussTable;
use crate::error::{Error, Result, bail, error};
use crate::range::Bucket;

/// A query does not wait longer for a lease than this.
const LEASE_WAIT: Duration = Duration::from_secs(3);

pub(crate) enum Lease {
    Taken,
    /// A snapshot has expired already.
    TooLate,
    /// The snapshots can still be read, until Fluss expires them.
    NotTaken(Error),
}

#[derive(Clone, Copy)]
pub(crate) struct KvSnapshot {
    pub(crate) id: i64,
    /// The first offset of the log that it does not hold.
    pub(crate) log_offset: i64,
}

/// For the buckets that have one.
pub(crate) async fn latest_kv_snapshots(
    table: &FlussTable,
    partition: &Partition,
) -> Result<Vec<(Bucket, KvSnapshot)>> {
    let partition_name = partition.id.map(|_| partition.values.join("$"));
    let request = GetLatestKvSnapshotsRequest { table_path: (&table.name).into(), partition_name };
    let response = table.client.request(&request).await?;
    table.check_id(response.table_id)?;
    if response.partition_id != partition.id {
        bail!(Stale, "the partition {} was re-created during planning", partition.values.join("$"));
    }
    let snapshots = response.latest_snapshots.iter().filter_map(|latest| {
        Some((
            Bucket { partition: partition.id, id: latest.bucket_id },
            KvSnapshot { id: latest.snapshot_id.filter(|&id| id >= 0)?, log_offset: latest.log_offset? },
        ))
    });
    Ok(snapshots.collect())
}

/// No one says when a query has ended, so the lease is never released but runs out.
pub(crate) async fn lease(table: &FlussTable, snapshots: &[(Bucket, i64)], duration: Duration) -> Lease {
    let buckets = snapshots.iter().map(|&(bucket, snapshot_id)| LeasedBucket {
        partition_id: bucket.partition,
        bucket_id: bucket.id,
        snapshot_id,
    });
    let request = AcquireKvSnapshotLeaseRequest {
        lease_id: lease_id(table, snapshots, duration),
        lease_duration_ms: duration.as_millis() as i64,
        snapshots_to_lease: vec![LeasedTable { table_id: table.id, bucket_snapshots: buckets.collect() }],
    };
    let attempt = || async {
        // Looked up for each attempt, since another coordinator may have taken over.
        let coordinator = routes::request_metadata(table, None).await?.coordinator_server;
        let coordinator = coordinator.ok_or_else(|| error!(Unavailable, "there is no coordinator"))?;
        match table.client.call(&coordinator.address(), &request).await {
            Err(fault) if fault.code() != Some(code::NOT_COORDINATOR) => {
                Err(Fault::Final(Error::from(fault).with_transient(false)))
            }
            outcome => outcome,
        }
    };
    match tokio::time::timeout(LEASE_WAIT, table.client.retry(attempt)).await {
        Ok(Ok(reply)) if reply.unavailable_snapshots.iter().all(|gone| gone.bucket_snapshots.is_empty()) => {
            Lease::Taken
        }
        Ok(Ok(_)) => Lease::TooLate,
        Ok(Err(cause)) => Lease::NotTaken(cause),
        Err(_) => Lease::NotTaken(error!(Unavailable, "the coordinator does not answer")),
    }
}

/// The same in every process, so that queries of the same snapshots renew one lease. The duration
/// is part of it, since renewing for a shorter time would cut an earlier query's lease short.
fn lease_id(table: &FlussTable, snapshots: &[(Bucket, i64)], duration: Duration) -> String {
    let mut leased: Vec<_> = snapshots
        .iter()
        .map(|(bucket, id)| [bucket.partition.unwrap_or(-1), bucket.id.into(), *id])
        .collect();
    leased.sort_unstable();
    let mut digest = Sha256::new().chain_update(duration.as_millis().to_le_bytes());
    for number in leased.iter().flatten() {
        digest.update(number.to_le_bytes());
    }
    format!("laketail-{}-{}", table.id, hex::encode(&digest.finalize()[..16]))
}
