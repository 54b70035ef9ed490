//! What each live bucket holds at planning. Partitions are asked about concurrently.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use crate::error::{Result, bail};
use crate::host::{Context, LogLevel};
use crate::range::{Bucket, Span};
use crate::source::fluss::{self, Ends, FlussTable, KvSnapshot, Lease, Partition};

const PARTITIONS_AT_ONCE: usize = 16;
const LEASE_ATTEMPTS: usize = 3;

/// A bucket as its KV snapshot, if it has one, and the log after that.
pub(super) struct SnapshotAndLog {
    pub(super) snapshot_id: Option<i64>,
    pub(super) log: Span,
}

fn spans(context: &Context, table: &FlussTable, partitions: &[Partition], ends: Ends) -> Result<Vec<Span>> {
    let buckets: Vec<Bucket> = partitions.iter().flat_map(Partition::buckets).collect();
    context.run(fluss::log_spans(table, &buckets, ends))
}

/// For each bucket, the span from its earliest offset to its latest.
pub(super) fn retained_spans(
    context: &Context,
    table: &FlussTable,
    partitions: &[Partition],
) -> Result<Vec<Span>> {
    spans(context, table, partitions, Ends::Both)
}

/// The buckets that were ever written. Their snapshots are leased for `lease`, if Fluss grants that promptly.
pub(super) fn snapshots_and_logs(
    context: &Context,
    table: &FlussTable,
    partitions: &[Partition],
    lease: Option<Duration>,
) -> Result<Vec<SnapshotAndLog>> {
    // Snapshots come first, so that none lies past the stop offset.
    let snapshots = leased_snapshots(context, table, partitions, lease)?;
    let mut states = Vec::new();
    for log in spans(context, table, partitions, Ends::Latest)? {
        match snapshots.get(&log.bucket) {
            Some(snapshot) => {
                let log = Span { start: snapshot.log_offset, ..log };
                states.push(SnapshotAndLog { snapshot_id: Some(snapshot.id), log });
            }
            None if log.stop > 0 => states.push(SnapshotAndLog { snapshot_id: None, log }),
            None => {}
        }
    }
    Ok(states)
}

/// Of all buckets of `partitions`, so that statements that read different ones share a lease.
fn leased_snapshots(
    context: &Context,
    table: &FlussTable,
    partitions: &[Partition],
    lease: Option<Duration>,
) -> Result<HashMap<Bucket, KvSnapshot>> {
    for _ in 0..LEASE_ATTEMPTS {
        let asked = stream::iter(partitions).map(|partition| fluss::latest_kv_snapshots(table, partition));
        let snapshots = context.run(asked.buffered(PARTITIONS_AT_ONCE).try_concat())?;
        if let Some(duration) = lease.filter(|_| !snapshots.is_empty()) {
            let ids: Vec<_> = snapshots.iter().map(|(bucket, snapshot)| (*bucket, snapshot.id)).collect();
            match context.run(async { Ok(fluss::lease(table, &ids, duration).await) })? {
                Lease::Taken => {}
                Lease::TooLate => continue,
                Lease::NotTaken(cause) => {
                    let line =
                        format_args!("reading the KV snapshots of {} without a lease: {cause}", table.name);
                    context.grants.logger.log(LogLevel::Warn, line);
                }
            }
        }
        return Ok(snapshots.into_iter().collect());
    }
    bail!(Stale, "KV snapshots keep expiring before they can be leased")
}
