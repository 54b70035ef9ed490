//! Where each bucket's log starts and ends, by the word of a confirmed leader.
//!
//! A follower answers ListOffsets too, with offsets of its own and no error. Only a fetch checks
//! leadership, so every answer is backed by one.

use std::collections::HashMap;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::fault::{Fault, code};
use super::proto::{FetchBucket, FetchLogRequest, FetchTable, ListOffsetsRequest, NOT_A_FOLLOWER};
use super::routes;
use super::table::FlussTable;
use crate::error::Result;
use crate::range::{Bucket, EARLIEST, Span};

/// Partitions whose leaders are confirmed together. Each group has a deadline of its own.
const PARTITIONS_PER_GROUP: usize = 64;
const GROUPS_AT_ONCE: usize = 2;
const REQUESTS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ends {
    /// Spans start at [`EARLIEST`].
    Latest,
    Both,
}

/// Numbered as in the protocol.
#[derive(Clone, Copy)]
enum OffsetType {
    Earliest = 0,
    Latest = 1,
    /// Where the log ended when its leader took over.
    EndAtElection = 3,
}

/// The buckets of one partition that one server is thought to lead.
struct Led {
    server: String,
    partition: Option<i64>,
    bucket_count: i32,
    buckets: Vec<i32>,
}

type Offsets = HashMap<Bucket, i64>;

/// What the log of each of `buckets` holds now, in their order. Those of a partition are neighbours.
pub(crate) async fn log_spans(table: &FlussTable, buckets: &[Bucket], ends: Ends) -> Result<Vec<Span>> {
    let partitions: Vec<&[Bucket]> = buckets.chunk_by(|a, b| a.partition == b.partition).collect();
    let groups: Vec<_> =
        partitions.chunks(PARTITIONS_PER_GROUP).map(|group| group_spans(table, group, ends)).collect();
    stream::iter(groups).buffered(GROUPS_AT_ONCE).try_concat().await
}

async fn group_spans(table: &FlussTable, partitions: &[&[Bucket]], ends: Ends) -> Result<Vec<Span>> {
    let attempt = || async {
        let outcome = confirmed_spans(table, partitions, ends).await;
        if outcome.is_err() {
            for buckets in partitions.iter() {
                routes::forget_route(table, buckets[0].partition);
            }
        }
        outcome
    };
    table.client.retry(attempt).await
}

async fn confirmed_spans(
    table: &FlussTable,
    partitions: &[&[Bucket]],
    ends: Ends,
) -> Result<Vec<Span>, Fault> {
    let mut leaders = find_leaders(table, partitions).await?;
    if ends == Ends::Both {
        // No fetch can check an earliest offset, so its server must lead both before and after.
        probe(table, &leaders, |_| i64::MAX).await?;
    }
    let mut stops = list_offsets(table, &leaders, OffsetType::Latest).await?;
    // Asked last, so that a check for expired offsets can only err on the strict side.
    let starts = match ends {
        Ends::Both => list_offsets(table, &leaders, OffsetType::Earliest).await?,
        Ends::Latest => Offsets::new(),
    };
    let longer = probe(table, &leaders, |bucket| stops[&bucket].saturating_add(1)).await?;
    stops.extend(&longer);

    // A log that goes on is being written to, or has a new leader that has yet to learn how much
    // of it the old one had committed.
    for led in &mut leaders {
        led.buckets.retain(|&id| longer.contains_key(&Bucket { partition: led.partition, id }));
    }
    leaders.retain(|led| !led.buckets.is_empty());
    for (bucket, end) in list_offsets(table, &leaders, OffsetType::EndAtElection).await? {
        if stops[&bucket] < end {
            return Err(Fault::Transient(format!("the new leader of {bucket} has not caught up yet")));
        }
    }
    let span = |&bucket: &Bucket| Span {
        bucket,
        start: starts.get(&bucket).copied().unwrap_or(EARLIEST),
        stop: stops[&bucket],
    };
    Ok(partitions.iter().copied().flatten().map(span).collect())
}

async fn find_leaders(table: &FlussTable, partitions: &[&[Bucket]]) -> Result<Vec<Led>, Fault> {
    let ids: Vec<i64> = partitions.iter().filter_map(|buckets| buckets[0].partition).collect();
    routes::learn_routes(table, ids.into_iter()).await?;
    let mut leaders = Vec::new();
    for buckets in partitions {
        let partition = buckets[0].partition;
        let route = routes::known_route(table, partition).await?;
        let mut by_server = HashMap::<&str, Vec<i32>>::new();
        for bucket in *buckets {
            by_server.entry(route.leader(bucket.id)?).or_default().push(bucket.id);
        }
        for (server, buckets) in by_server {
            leaders.push(Led { server: server.into(), partition, bucket_count: route.bucket_count, buckets });
        }
    }
    Ok(leaders)
}

/// Has an offset for each bucket of `leaders`.
async fn list_offsets(
    table: &FlussTable,
    leaders: &[Led],
    offset_type: OffsetType,
) -> Result<Offsets, Fault> {
    let calls: Vec<_> = leaders.iter().map(|led| list_offsets_of(table, led, offset_type)).collect();
    let offsets = stream::iter(calls).buffer_unordered(REQUESTS_AT_ONCE).try_concat().await?;
    Ok(offsets.into_iter().collect())
}

async fn list_offsets_of(
    table: &FlussTable,
    led: &Led,
    offset_type: OffsetType,
) -> Result<Vec<(Bucket, i64)>, Fault> {
    let request = ListOffsetsRequest {
        follower_server_id: NOT_A_FOLLOWER,
        offset_type: offset_type as i32,
        table_id: table.id,
        partition_id: led.partition,
        bucket_id: led.buckets.clone(),
        routing_bucket_count: Some(led.bucket_count),
    };
    let mut answered = HashMap::new();
    for answer in table.client.call(&led.server, &request).await?.buckets_resp {
        Fault::check(answer.error_code, answer.error_message.as_deref())?;
        answered.extend(answer.offset.map(|offset| (answer.bucket_id, offset)));
    }
    let offset = |&id: &i32| Some((Bucket { partition: led.partition, id }, *answered.get(&id)?));
    let offsets: Option<_> = led.buckets.iter().map(offset).collect();
    offsets.ok_or_else(|| Fault::malformed("a bucket has no offset"))
}

/// Fails unless each server leads its buckets. Gives the high watermark of each log that reaches
/// its `offset`; the others answer that it is out of range.
async fn probe(
    table: &FlussTable,
    leaders: &[Led],
    offset: impl Fn(Bucket) -> i64,
) -> Result<Offsets, Fault> {
    let mut by_server = HashMap::<&str, Vec<FetchBucket>>::new();
    for led in leaders {
        by_server.entry(&led.server).or_default().extend(led.buckets.iter().map(|&id| FetchBucket {
            partition_id: led.partition,
            bucket_id: id,
            fetch_offset: offset(Bucket { partition: led.partition, id }),
            max_fetch_bytes: 1,
            routing_bucket_count: Some(led.bucket_count),
        }));
    }
    let calls = by_server.into_iter().map(|(server, buckets)| probe_server(table, server, buckets));
    Ok(try_join_all(calls).await?.into_iter().flatten().collect())
}

async fn probe_server(table: &FlussTable, server: &str, buckets: Vec<FetchBucket>) -> Result<Offsets, Fault> {
    let asked = buckets.len();
    let request = FetchLogRequest {
        follower_server_id: NOT_A_FOLLOWER,
        max_bytes: 1,
        tables_req: vec![FetchTable { table_id: table.id, buckets_req: buckets, ..FetchTable::default() }],
        read_preference: None,
    };
    let tables = table.client.call(server, &request).await?.tables_resp;
    let answers: Vec<_> = tables.into_iter().flat_map(|table| table.buckets_resp).collect();
    if answers.len() != asked {
        return Err(Fault::malformed("a fetch was answered without one of its buckets"));
    }
    let mut watermarks = Offsets::new();
    for answer in answers.iter().filter(|answer| answer.error_code != Some(code::OFFSET_OUT_OF_RANGE)) {
        Fault::check(answer.error_code, answer.error_message.as_deref())?;
        let bucket = Bucket { partition: answer.partition_id, id: answer.bucket_id };
        watermarks.insert(bucket, answer.high_watermark());
    }
    Ok(watermarks)
}
