//! The offsets that each live bucket holds at planning.

use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::range::{Bucket, Span};
use crate::source::fluss::{LogEnd, Partition, Table};

const PARTITIONS_AT_ONCE: usize = 16;

/// For each bucket, the span from its earliest offset to its latest.
pub(super) async fn retained_spans(table: &Table, partitions: &[Partition]) -> Result<Vec<Span>> {
    let spans = stream::iter(partitions).map(|partition| async move {
        let ids: Vec<i32> = (0..partition.bucket_count).collect();
        let stops = table.offsets(partition.id, &ids, LogEnd::Latest).await?;
        // Asked last, so that a check for expired offsets can only err on the strict side.
        let starts = table.offsets(partition.id, &ids, LogEnd::Earliest).await?;
        let span = |(id, (start, stop))| Span { bucket: Bucket { partition: partition.id, id }, start, stop };
        Ok(ids.into_iter().zip(starts.into_iter().zip(stops)).map(span).collect::<Vec<_>>())
    });
    spans.buffered(PARTITIONS_AT_ONCE).try_concat().await
}
