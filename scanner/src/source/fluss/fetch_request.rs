//! One fetch from a bucket's log.

use super::fault::Fault;
use super::proto::{FetchBucket, FetchLogRequest, FetchTable, FetchedBucket, NOT_A_FOLLOWER};
use super::routes;
use super::table::FlussTable;
use crate::range::Bucket;

const REMOTE_FIRST: i32 = 1;

#[derive(Clone, Copy)]
pub(super) struct Fetch<'a> {
    pub(super) bucket: Bucket,
    pub(super) offset: i64,
    pub(super) max_bytes: i32,
    pub(super) projection: Option<&'a [i32]>,
    pub(super) prefers_remote: bool,
}

impl Fetch<'_> {
    /// With every column.
    pub(super) fn whole(bucket: Bucket, offset: i64, max_bytes: i32) -> Self {
        Self { bucket, offset, max_bytes, projection: None, prefers_remote: false }
    }
}

/// One fetch from the bucket's leader. The server answers at once, with whatever it has.
pub(super) async fn fetch(table: &FlussTable, fetch: Fetch<'_>) -> Result<FetchedBucket, Fault> {
    routes::on_route(table, fetch.bucket.partition, |route| async move {
        fetch_from(table, route.leader(fetch.bucket.id)?, route.bucket_count, fetch).await
    })
    .await
}

pub(super) async fn fetch_from(
    table: &FlussTable,
    server: &str,
    bucket_count: i32,
    fetch: Fetch<'_>,
) -> Result<FetchedBucket, Fault> {
    let Fetch { bucket, offset, max_bytes, projection, prefers_remote } = fetch;
    let bucket = FetchBucket {
        partition_id: bucket.partition,
        bucket_id: bucket.id,
        fetch_offset: offset,
        max_fetch_bytes: max_bytes,
        routing_bucket_count: Some(bucket_count),
    };
    let wanted = FetchTable {
        table_id: table.id,
        projection_pushdown_enabled: projection.is_some(),
        projected_fields: projection.unwrap_or_default().to_vec(),
        buckets_req: vec![bucket],
    };
    let read_preference = prefers_remote.then_some(REMOTE_FIRST);
    let request = FetchLogRequest {
        follower_server_id: NOT_A_FOLLOWER,
        max_bytes,
        tables_req: vec![wanted],
        read_preference,
    };
    let tables = table.client.call(server, &request).await?.tables_resp;
    let fetched = tables.into_iter().flat_map(|table| table.buckets_resp).next();
    let fetched = fetched.ok_or_else(|| Fault::malformed("a fetch was answered without its bucket"))?;
    Fault::check(fetched.error_code, fetched.error_message.as_deref())?;
    Ok(fetched)
}
