//! What each live bucket holds at planning. Partitions are asked about concurrently.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use crate::error::{Result, bail};
use crate::range::{Bucket, EARLIEST, Span};
use crate::source::fluss::{LogEnd, Partition, Table};

const PARTITIONS_AT_ONCE: usize = 16;
const LEASE_ATTEMPTS: usize = 3;

/// A bucket as its KV snapshot, if it has one, and the log after that.
pub(super) struct SnapshotAndLog {
    pub(super) snapshot_id: Option<i64>,
    pub(super) log: Span,
}

fn buckets(partition: &Partition) -> impl Iterator<Item = Bucket> {
    partition.buckets.iter().map(|&id| Bucket { partition: partition.id, id })
}

async fn offsets(table: &Table, partition: &Partition, end: LogEnd) -> Result<Vec<i64>> {
    table.offsets(partition.id, &partition.buckets, end).await
}

/// For each bucket, the span from its earliest offset to its latest.
pub(super) async fn retained_spans(table: &Table, partitions: &[Partition]) -> Result<Vec<Span>> {
    let spans = stream::iter(partitions).map(|partition| async move {
        let stops = offsets(table, partition, LogEnd::Latest).await?;
        // Asked last, so that a check for expired offsets can only err on the strict side.
        let starts = offsets(table, partition, LogEnd::Earliest).await?;
        let span = |(bucket, (start, stop))| Span { bucket, start, stop };
        Ok(buckets(partition).zip(starts.into_iter().zip(stops)).map(span).collect::<Vec<_>>())
    });
    spans.buffered(PARTITIONS_AT_ONCE).try_concat().await
}

/// The buckets in `only`, or else all, that were ever written. Their snapshots are leased for `lease`.
pub(super) async fn snapshots_and_logs(
    table: &Table,
    partitions: &[Partition],
    only: Option<&HashSet<Bucket>>,
    lease: Option<Duration>,
) -> Result<Vec<SnapshotAndLog>> {
    let is_wanted = |bucket: &Bucket| only.is_none_or(|only| only.contains(bucket));
    let of_partition = |partition| async move {
        // Snapshots come first, so that none lies past the stop offset.
        let snapshots = table.latest_kv_snapshots(partition).await?;
        let stops = offsets(table, partition, LogEnd::Latest).await?;
        let states = buckets(partition).zip(stops).filter_map(|(bucket, stop)| {
            let snapshot = snapshots.get(&bucket.id);
            let log = Span { bucket, start: snapshot.map_or(EARLIEST, |snapshot| snapshot.log_offset), stop };
            let state = SnapshotAndLog { snapshot_id: snapshot.map(|snapshot| snapshot.id), log };
            (is_wanted(&bucket) && (snapshot.is_some() || stop > 0)).then_some(state)
        });
        Result::<Vec<_>>::Ok(states.collect())
    };
    for _ in 0..LEASE_ATTEMPTS {
        let wanted =
            partitions.iter().filter(|partition| buckets(partition).any(|bucket| is_wanted(&bucket)));
        let states = stream::iter(wanted).map(of_partition).buffered(PARTITIONS_AT_ONCE).try_concat().await?;
        let snapshots: Vec<_> =
            states.iter().filter_map(|state| Some((state.log.bucket, state.snapshot_id?))).collect();
        match lease.filter(|_| !snapshots.is_empty()) {
            Some(duration) if !table.lease(&snapshots, duration).await? => {}
            _ => return Ok(states),
        }
    }
    bail!(Stale, "KV snapshots keep expiring before they can be leased")
}
