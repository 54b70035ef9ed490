//! Moves a span of a log from its leader or from remote storage, a chunk at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::LogBatch;
use super::fault::{Fault, code};
use super::offsets::Ends;
use super::proto::{
    FetchBucket, FetchLogRequest, FetchTable, FetchedBucket, NOT_A_FOLLOWER, RemoteLogFetchInfo,
};
use super::remote::RemoteSegments;
use super::table::Table;
use crate::error::{Result, error};
use crate::host::Counters;
use crate::range::{Bucket, EARLIEST, Span};

const REMOTE_FIRST: i32 = 1;
/// A generous guess, so that a short span does not pull in megabytes that lie past its end.
const BYTES_PER_RECORD: usize = 1 << 10;
/// An unprojected fetch is cut in the middle of a batch, and that part is sent again. Batches of
/// this size or more are asked for one at a time, which wastes nothing.
const LARGE_BATCH_BYTES: usize = 512 << 10;
/// While a segment moves to remote storage, its leader may for a moment know nothing of its offsets.
const SEGMENT_MOVE: Duration = Duration::from_secs(1);

/// Whole batches with no offset missing between them.
pub(super) struct Chunk {
    pub(super) batches: Vec<LogBatch>,
    /// What the chunk covers. Its first batch may start before that.
    pub(super) offsets: Range<i64>,
    pub(super) is_projected: bool,
}

pub(super) struct Cursor {
    table: Arc<Table>,
    counters: Arc<Counters>,
    rest: Span,
    projection: Option<Vec<i32>>,
    last_batch_bytes: usize,
    remote: RemoteSegments,
}

enum Answer {
    Chunk(Chunk),
    Remote(RemoteLogFetchInfo),
}

impl Cursor {
    /// `projection` holds ascending column positions.
    pub(super) fn new(
        table: Arc<Table>,
        counters: Arc<Counters>,
        span: Span,
        projection: Option<Vec<i32>>,
    ) -> Self {
        Self {
            table,
            counters,
            rest: span,
            projection,
            last_batch_bytes: 0,
            remote: RemoteSegments::default(),
        }
    }

    async fn retained(&self) -> Result<Span> {
        Ok(self.table.log_spans(&[self.rest.bucket], Ends::Both).await?[0])
    }

    pub(super) fn bytes_left(&self) -> usize {
        (self.rest.stop.saturating_sub(self.rest.start).max(0) as usize).saturating_mul(BYTES_PER_RECORD)
    }

    /// Of about `bytes`, or of one batch if that is larger.
    pub(super) async fn next_chunk(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        if self.rest.start == EARLIEST {
            self.rest.start = self.retained().await?.start;
        }
        if self.rest.start >= self.rest.stop {
            return Ok(None);
        }
        let began = Instant::now();
        let chunk = match self.remote_chunk(bytes).await? {
            Some(chunk) => chunk,
            None => match self.table.client.retry(|| self.ask_leader(bytes as i32, began)).await? {
                Answer::Chunk(chunk) => chunk,
                Answer::Remote(segments) => {
                    self.remote = RemoteSegments::new(&self.table.remote_storage(&self.counters), segments);
                    self.remote_chunk(bytes).await?.ok_or_else(|| self.gone(self.rest.start))?
                }
            },
        };
        self.rest.start = chunk.offsets.end;
        self.last_batch_bytes = chunk.batches.last().map_or(0, LogBatch::size);
        Ok(Some(chunk))
    }

    async fn remote_chunk(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        let batches = self.remote.batches_from(self.rest.start, bytes as u64).await?;
        let chunk = self.chunk(batches.into_iter().map(Ok), false)?;
        Ok(Some(chunk).filter(|chunk| !chunk.offsets.is_empty()))
    }

    async fn ask_leader(&self, wanted: i32, began: Instant) -> Result<Answer, Fault> {
        let Span { bucket, start, stop } = self.rest;
        let whole =
            Fetch::whole(bucket, start, if self.last_batch_bytes >= LARGE_BATCH_BYTES { 1 } else { wanted });
        // Each is tried if the one before brings nothing. A server sends nothing if a projected batch is
        // over the size asked for, and refuses a column that an older batch lacks. It also sends nothing
        // for an offset that the lake holds, unless told to prefer remote segments, which 1.0 can be.
        let projected = self.projection.as_deref().map(|columns| Fetch {
            projection: Some(columns),
            max_bytes: wanted,
            ..whole
        });
        for fetch in projected.into_iter().chain([whole, Fetch { prefers_remote: true, ..whole }]) {
            let fetched = match self.table.fetch(fetch).await {
                Err(fault) if fault.code() == Some(code::BAD_PROJECTION) && fetch.projection.is_some() => {
                    continue;
                }
                Err(fault) if fault.code() == Some(code::OFFSET_OUT_OF_RANGE) => {
                    if began.elapsed() < SEGMENT_MOVE || self.retained().await?.holds(start) {
                        return Err(Fault::Passing(self.gone(start).to_string()));
                    }
                    break;
                }
                fetched => fetched?,
            };
            let (log_end, filtered_end) = (fetched.high_watermark(), fetched.filtered_end_offset());
            if let Some(segments) = fetched.remote_log_fetch_info {
                return Ok(Answer::Remote(segments));
            }
            let mut records = fetched.records.unwrap_or_default();
            let batches = std::iter::from_fn(|| LogBatch::take(&mut records).transpose());
            let mut chunk = self.chunk(batches, fetch.projection.is_some())?;
            chunk.offsets.end = chunk.offsets.end.max(filtered_end);
            if !chunk.offsets.is_empty() {
                return Ok(Answer::Chunk(chunk));
            } else if !records.is_empty() {
                return Err(Fault::malformed(format_args!("the batch at offset {start} is cut short")));
            } else if log_end <= start {
                // A new leader needs a moment to learn how much of its log is committed.
                return Err(Fault::Passing(format!("the log ends at offset {log_end}, before {stop}")));
            }
        }
        Err(self.gone(start).into())
    }

    /// Takes batches up to the span's end, and checks that they follow on from one another.
    fn chunk(&self, mut source: impl Iterator<Item = Result<LogBatch>>, is_projected: bool) -> Result<Chunk> {
        let Span { start, stop, .. } = self.rest;
        let (mut batches, mut next) = (Vec::new(), start);
        while next < stop
            && let Some(batch) = source.next()
        {
            let batch = batch.map_err(|error| error.during(format_args!("at offset {next}")))?;
            if batch.base_offset > next {
                return Err(self.gone(next));
            }
            // Only the first batch may overlap what was read before. No checksum covers the offsets.
            if batch.next_offset <= next || (batch.base_offset < next && next > start) {
                return Err(error!(
                    Corrupt,
                    "the log's offsets go back from {next} to {}", batch.base_offset
                ));
            }
            next = batch.next_offset;
            batches.push(batch);
        }
        Ok(Chunk { batches, offsets: start..next, is_projected })
    }

    fn gone(&self, offset: i64) -> crate::Error {
        let bucket = self.rest.bucket;
        error!(
            Stale,
            "offset {offset} of {bucket} is not in the log; it may have expired, so plan the query again"
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fetch<'a> {
    bucket: Bucket,
    offset: i64,
    max_bytes: i32,
    projection: Option<&'a [i32]>,
    prefers_remote: bool,
}

impl Fetch<'_> {
    /// With every column.
    pub(super) fn whole(bucket: Bucket, offset: i64, max_bytes: i32) -> Self {
        Self { bucket, offset, max_bytes, projection: None, prefers_remote: false }
    }
}

impl Table {
    /// One fetch from the bucket's leader. The server answers at once, with whatever it has.
    pub(super) async fn fetch(&self, fetch: Fetch<'_>) -> Result<FetchedBucket, Fault> {
        self.on_route(fetch.bucket.partition, |route| async move {
            self.fetch_from(route.leader(fetch.bucket.id)?, route.bucket_count, fetch).await
        })
        .await
    }

    pub(super) async fn fetch_from(
        &self,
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
        let table = FetchTable {
            table_id: self.id,
            projection_pushdown_enabled: projection.is_some(),
            projected_fields: projection.unwrap_or_default().to_vec(),
            buckets_req: vec![bucket],
        };
        let read_preference = prefers_remote.then_some(REMOTE_FIRST);
        let request = FetchLogRequest {
            follower_server_id: NOT_A_FOLLOWER,
            max_bytes,
            tables_req: vec![table],
            read_preference,
        };
        let tables = self.client.call(server, &request).await?.tables_resp;
        let fetched = tables.into_iter().flat_map(|table| table.buckets_resp).next();
        let fetched = fetched.ok_or_else(|| Fault::malformed("a fetch was answered without its bucket"))?;
        Fault::check(fetched.error_code, fetched.error_message.as_deref())?;
        Ok(fetched)
    }
}
