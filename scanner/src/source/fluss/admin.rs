//! What a planner asks about a table: partitions, the lake snapshot and permission.

use std::collections::HashMap;

use super::fault::{Fault, code};
use super::fetch_request;
use super::fetch_request::Fetch;
use super::proto::{GetLakeSnapshotRequest, ListPartitionInfosRequest};
use super::routes;
use super::table::{FlussTable, check_bucket_count};
use crate::error::Result;
use crate::range::Bucket;

/// A partition that Fluss holds now. A table without partitions has one, with no id or values.
#[derive(Clone)]
pub(crate) struct Partition {
    pub(crate) id: Option<i64>,
    /// As Fluss spells them, in the order of the partition keys.
    pub(crate) values: Vec<String>,
    pub(crate) bucket_count: i32,
    /// The buckets to read, which are all until a filter rules some out.
    pub(crate) buckets: Vec<i32>,
}

pub(crate) struct LakeSnapshot {
    /// Paimon's snapshot id.
    pub(crate) id: i64,
    /// The first offset of each bucket that the snapshot does not hold.
    pub(crate) ends: HashMap<Bucket, i64>,
}

impl Partition {
    pub(crate) fn buckets(&self) -> impl Iterator<Item = Bucket> {
        self.buckets.iter().map(|&id| Bucket { partition: self.id, id })
    }
}

pub(crate) async fn list_partitions(table: &FlussTable) -> Result<Vec<Partition>> {
    let partition = |id, values, bucket_count| Partition {
        id,
        values,
        bucket_count,
        buckets: (0..bucket_count).collect(),
    };
    if table.partition_keys.is_empty() {
        return Ok(vec![partition(None, Vec::new(), table.bucket_count)]);
    }
    let request =
        ListPartitionInfosRequest { table_path: (&table.name).into(), include_system_partitions: Some(true) };
    let mut infos = table.client.request(&request).await?.partitions_info;
    infos.iter().filter_map(|info| info.bucket_count).try_for_each(check_bucket_count)?;
    infos.sort_by_key(|info| info.partition_id);
    let partitions = infos.into_iter().map(|info| {
        let mut pairs = info.partition_spec.partition_key_values;
        pairs.sort_by_key(|pair| table.partition_keys.iter().position(|key| *key == pair.key));
        let values = pairs.into_iter().map(|pair| pair.value).collect();
        partition(Some(info.partition_id), values, info.bucket_count.unwrap_or(table.bucket_count))
    });
    Ok(partitions.collect())
}

/// The readable snapshot. With deletion vectors it can be older than the latest one.
pub(crate) async fn lake_snapshot(table: &FlussTable) -> Result<Option<LakeSnapshot>> {
    let request = GetLakeSnapshotRequest { table_path: (&table.name).into(), readable: Some(true) };
    let Some(response) = table.client.request_optional(code::NO_LAKE_SNAPSHOT, &request).await? else {
        return Ok(None);
    };
    table.check_id(response.table_id)?;
    let ends = response.bucket_snapshots.iter().filter_map(|entry| {
        let bucket = Bucket { partition: entry.partition_id, id: entry.bucket_id };
        Some((bucket, entry.log_offset.filter(|&offset| offset >= 0)?))
    });
    Ok(Some(LakeSnapshot { id: response.snapshot_id, ends: ends.collect() }))
}

/// Fails unless the user may read the table. Fluss checks that only in a fetch, so this asks
/// for an offset that no log has and expects to be told so. `live` is any bucket, if there is one.
pub(crate) async fn check_read_permission(table: &FlussTable, live: Option<Bucket>) -> Result<()> {
    let attempt = || async {
        let outcome = match live {
            Some(bucket) => fetch_request::fetch(table, Fetch::whole(bucket, i64::MAX, 1)).await,
            None => fetch_from_no_partition(table).await,
        };
        match outcome {
            Err(Fault::Server { code: code::OFFSET_OUT_OF_RANGE, .. }) | Ok(_) => Ok(()),
            // The same code, in other words, comes before the check if the table is not known yet.
            Err(Fault::Server { code: code::UNKNOWN_BUCKET, message })
                if live.is_none() && message.contains("Unknown table or bucket") =>
            {
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    };
    table.client.retry(attempt).await
}

async fn fetch_from_no_partition(table: &FlussTable) -> Result<super::proto::FetchedBucket, Fault> {
    let servers = routes::request_metadata(table, None).await?.tablet_servers;
    let server = servers.first().ok_or_else(|| Fault::Transient("no tablet server is alive".into()))?;
    let bucket = Bucket { partition: Some(i64::MAX), id: 0 };
    fetch_request::fetch_from(table, &server.address(), table.bucket_count, Fetch::whole(bucket, 0, 1)).await
}
