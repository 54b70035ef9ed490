//! Moves a span of a log from its leader, a few fetches ahead of the reader.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::admin::LogEnd;
use super::batch::LogBatch;
use super::fault::{Fault, code};
use super::proto::{FetchBucket, FetchLogRequest, FetchTable, FetchedBucket, NOT_A_FOLLOWER};
use super::table::Table;
use crate::error::{Result, error};
use crate::host::Context;
use crate::range::{Bucket, EARLIEST, Span};

/// Enough to keep the server busy while the I/O thread waits for a core.
const CHUNKS_AHEAD: usize = 3;
const MIN_FETCH_BYTES: i64 = 64 << 10;
const MAX_FETCH_BYTES: i64 = 4 << 20;
/// A generous guess, so that a short span does not pull in megabytes that lie past its end.
const BYTES_PER_RECORD: i64 = 1 << 10;
/// An unprojected fetch is cut in the middle of a batch, and that part is sent again. Batches of
/// this size or more are asked for one at a time, which wastes nothing.
const LARGE_BATCH_BYTES: usize = 512 << 10;

/// Whole batches with no offset missing between them.
pub(super) struct Chunk {
    pub(super) batches: Vec<LogBatch>,
    /// Where the chunk starts. Its first batch may start before that.
    pub(super) start: i64,
    pub(super) is_projected: bool,
}

/// The chunks of a span. Dropping it stops the fetching.
pub(super) struct Prefetch {
    chunks: mpsc::Receiver<Result<Option<Chunk>>>,
    task: JoinHandle<()>,
}

impl Prefetch {
    /// `projection` holds ascending column positions.
    pub(super) fn start(
        context: &Context,
        table: Arc<Table>,
        span: Span,
        projection: Option<Vec<i32>>,
    ) -> Self {
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        let mut cursor = Cursor { table, rest: span, projection, last_batch_bytes: 0 };
        let task = context.host.runtime().spawn(async move {
            while let Ok(slot) = sender.reserve().await {
                let outcome = cursor.next_chunk().await;
                let goes_on = matches!(outcome, Ok(Some(_)));
                slot.send(outcome);
                if !goes_on {
                    break;
                }
            }
        });
        Self { chunks, task }
    }

    pub(super) fn next(&mut self, context: &Context) -> Result<Option<Chunk>> {
        // The end is always announced, so that a task that died cannot pass for a shorter log.
        context.run(async {
            self.chunks.recv().await.ok_or_else(|| error!(Internal, "the log fetcher stopped"))?
        })
    }
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Cursor {
    table: Arc<Table>,
    rest: Span,
    projection: Option<Vec<i32>>,
    last_batch_bytes: usize,
}

impl Cursor {
    async fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let Span { bucket, start, stop } = self.rest;
        if start == EARLIEST {
            self.rest.start = self.table.offsets(bucket.partition, &[bucket.id], LogEnd::Earliest).await?[0];
        }
        if self.rest.start >= stop {
            return Ok(None);
        }
        let chunk = self.table.client.retry(|| self.attempt()).await?;
        if let Some(last) = chunk.batches.last() {
            self.rest.start = last.next_offset;
            self.last_batch_bytes = last.size();
        }
        Ok(Some(chunk))
    }

    async fn attempt(&self) -> Result<Chunk, Fault> {
        let Span { bucket, start, stop } = self.rest;
        let wanted =
            (stop - start).saturating_mul(BYTES_PER_RECORD).clamp(MIN_FETCH_BYTES, MAX_FETCH_BYTES) as i32;
        if let Some(projection) = &self.projection {
            // The server sends nothing if a projected batch is over the size asked for, and refuses
            // a column that an older batch lacks. Both are solved by taking the batches whole.
            match self.table.fetch(bucket, start, wanted, Some(projection)).await {
                Ok(fetched) if fetched.records().is_empty() => {}
                Ok(fetched) => return self.split(fetched, true),
                Err(fault)
                    if matches!(fault.code(), Some(code::BAD_PROJECTION | code::OFFSET_OUT_OF_RANGE)) => {}
                Err(fault) => return Err(fault),
            }
        }
        let max_bytes = if self.last_batch_bytes >= LARGE_BATCH_BYTES { 1 } else { wanted };
        match self.table.fetch(bucket, start, max_bytes, None).await {
            Err(fault) if fault.code() == Some(code::OFFSET_OUT_OF_RANGE) => Err(self.gone(start)),
            fetched => self.split(fetched?, false),
        }
    }

    fn split(&self, fetched: FetchedBucket, is_projected: bool) -> Result<Chunk, Fault> {
        let Span { start, stop, .. } = self.rest;
        if fetched.remote_log_fetch_info.is_some() {
            let error = error!(
                Unsupported,
                "offset {start} is only in a remote log segment, and those are not supported"
            );
            return Err(error.into());
        }
        let log_end = fetched.high_watermark();
        let mut records = fetched.records.unwrap_or_default();
        let (mut batches, mut next) = (Vec::new(), start);
        while next < stop {
            let during = |error: crate::Error| error.during(format_args!("at offset {next}"));
            let Some(batch) = LogBatch::take(&mut records).map_err(during)? else { break };
            if batch.base_offset > next {
                return Err(self.gone(next));
            }
            // Only the first batch may overlap what was read before. No checksum covers the offsets.
            if batch.next_offset <= next || (batch.base_offset < next && next > start) {
                return Err(Fault::malformed(format_args!(
                    "offsets go back from {next} to {}",
                    batch.base_offset
                )));
            }
            next = batch.next_offset;
            batches.push(batch);
        }
        match (batches.is_empty(), records.is_empty()) {
            (false, _) => Ok(Chunk { batches, start, is_projected }),
            (true, false) => Err(Fault::malformed(format_args!("the batch at offset {start} is cut short"))),
            // Fluss answers with nothing for an offset that only the lake still holds.
            (true, true) if log_end > start => Err(self.gone(start)),
            // A new leader needs a moment to learn how much of its log is committed.
            (true, true) => Err(Fault::Passing(format!("the log ends at offset {log_end}, before {stop}"))),
        }
    }

    fn gone(&self, offset: i64) -> Fault {
        let bucket = self.rest.bucket;
        error!(
            Stale,
            "offset {offset} of {bucket} is not in the log; it may have expired, so plan the query again"
        )
        .into()
    }
}

impl Table {
    /// One fetch from the bucket's leader. The server answers at once, with whatever it has.
    pub(super) async fn fetch(
        &self,
        bucket: Bucket,
        offset: i64,
        max_bytes: i32,
        projection: Option<&[i32]>,
    ) -> Result<FetchedBucket, Fault> {
        self.on_route(bucket.partition, |route| async move {
            let request = self.fetch_request(bucket, route.bucket_count, offset, max_bytes, projection);
            self.send_fetch(route.leader(bucket.id)?, &request).await
        })
        .await
    }

    pub(super) fn fetch_request(
        &self,
        bucket: Bucket,
        bucket_count: i32,
        offset: i64,
        max_bytes: i32,
        projection: Option<&[i32]>,
    ) -> FetchLogRequest {
        let bucket = FetchBucket {
            partition_id: bucket.partition,
            bucket_id: bucket.id,
            fetch_offset: offset,
            max_fetch_bytes: max_bytes,
            routing_bucket_count: Some(bucket_count),
        };
        let table = FetchTable {
            table_id: self.id,
            projection_pushdown_enabled: projection.is_some(),
            projected_fields: projection.unwrap_or_default().to_vec(),
            buckets_req: vec![bucket],
        };
        FetchLogRequest { follower_server_id: NOT_A_FOLLOWER, max_bytes, tables_req: vec![table] }
    }

    pub(super) async fn send_fetch(
        &self,
        server: &str,
        request: &FetchLogRequest,
    ) -> Result<FetchedBucket, Fault> {
        let tables = self.client.call(server, request).await?.tables_resp;
        let fetched = tables.into_iter().flat_map(|table| table.buckets_resp).next();
        let fetched = fetched.ok_or_else(|| Fault::malformed("a fetch was answered without its bucket"))?;
        Fault::check(fetched.error_code, fetched.error_message.as_deref())?;
        Ok(fetched)
    }
}
