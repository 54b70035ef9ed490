//! Moves a span of a log from its leader or from remote storage, a chunk at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::{LogBatch, Served};
use super::fault::{Fault, code};
use super::fetch_request;
use super::fetch_request::Fetch;
use super::offsets;
use super::offsets::Ends;
use super::proto::RemoteLogFetchInfo;
use super::remote::RemoteSegments;
use super::table::FlussTable;
use super::tokens;
use crate::error::{Result, error};
use crate::host::Counters;
use crate::range::{EARLIEST, Span};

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
    pub(super) served: Served,
}

pub(super) struct Cursor {
    table: Arc<FlussTable>,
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
        table: Arc<FlussTable>,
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
        Ok(offsets::log_spans(&self.table, &[self.rest.bucket], Ends::Both).await?[0])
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
            None => match self.table.client.retry(|| self.fetch_from_leader(bytes as i32, began)).await? {
                Answer::Chunk(chunk) => chunk,
                Answer::Remote(segments) => {
                    self.remote =
                        RemoteSegments::new(&tokens::remote_storage(&self.table, &self.counters), segments);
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
        let chunk = self.chunk(batches.into_iter().map(Ok), Served::Whole)?;
        Ok(Some(chunk).filter(|chunk| !chunk.offsets.is_empty()))
    }

    async fn fetch_from_leader(&self, wanted: i32, began: Instant) -> Result<Answer, Fault> {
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
            let fetched = match fetch_request::fetch(&self.table, fetch).await {
                Err(fault) if fault.code() == Some(code::BAD_PROJECTION) && fetch.projection.is_some() => {
                    continue;
                }
                Err(fault) if fault.code() == Some(code::OFFSET_OUT_OF_RANGE) => {
                    if began.elapsed() < SEGMENT_MOVE || self.retained().await?.holds(start) {
                        return Err(Fault::Transient(self.gone(start).to_string()));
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
            let served = if fetch.projection.is_some() { Served::Projected } else { Served::Whole };
            let mut chunk = self.chunk(batches, served)?;
            chunk.offsets.end = chunk.offsets.end.max(filtered_end);
            if !chunk.offsets.is_empty() {
                return Ok(Answer::Chunk(chunk));
            } else if !records.is_empty() {
                return Err(Fault::malformed(format_args!("the batch at offset {start} is cut short")));
            } else if log_end <= start {
                // A new leader needs a moment to learn how much of its log is committed.
                return Err(Fault::Transient(format!("the log ends at offset {log_end}, before {stop}")));
            }
        }
        Err(self.gone(start).into())
    }

    /// Takes batches up to the span's end, and checks that they follow on from one another.
    fn chunk(&self, mut source: impl Iterator<Item = Result<LogBatch>>, served: Served) -> Result<Chunk> {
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
        Ok(Chunk { batches, offsets: start..next, served })
    }

    fn gone(&self, offset: i64) -> crate::Error {
        let bucket = self.rest.bucket;
        error!(
            Stale,
            "offset {offset} of {bucket} is not in the log; it may have expired, so plan the query again"
        )
    }
}
