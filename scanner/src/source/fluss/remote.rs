//! The log's older segments, streamed from Fluss's remote storage.

use std::collections::VecDeque;

use bytes::Bytes;

use super::batch::LogBatch;
use super::proto::RemoteLogFetchInfo;
use crate::error::{Result, bail};
use crate::storage::{Storage, StoredFile};

/// The segments that a server has named and that have not been read yet.
#[derive(Default)]
pub(super) struct RemoteSegments(VecDeque<Segment>);

struct Segment {
    file: StoredFile,
    end_offset: i64,
    /// In bytes.
    unread: std::ops::Range<u64>,
    /// What has been read but not taken.
    held: Bytes,
}

impl RemoteSegments {
    pub(super) fn new(storage: &Storage, info: RemoteLogFetchInfo) -> Self {
        let folder = info.remote_log_tablet_dir.trim_end_matches('/');
        let starts = std::iter::once(info.first_start_pos().max(0) as u64).chain(std::iter::repeat(0));
        let segments = info.remote_log_segments.iter().zip(starts).map(|(segment, start)| Segment {
            file: StoredFile::new(
                storage,
                &format!("{folder}/{}/{:020}.log", segment.id, segment.start_offset),
            ),
            end_offset: segment.end_offset,
            unread: start..segment.size_in_bytes.max(0) as u64,
            held: Bytes::new(),
        });
        Self(segments.collect())
    }

    /// The next batches that reach past `offset`. None if the segments hold no more.
    pub(super) async fn batches_from(&mut self, offset: i64, piece_bytes: u64) -> Result<Vec<LogBatch>> {
        // Segments may overlap.
        while self.0.pop_front_if(|segment| segment.end_offset <= offset).is_some() {}
        let Some(segment) = self.0.front_mut() else { return Ok(Vec::new()) };
        let batches = segment.batches_from(offset, piece_bytes).await;
        batches.map_err(|error| {
            error.during(format_args!("offset {offset} in the remote log segment {}", segment.file.path))
        })
    }
}

impl Segment {
    async fn batches_from(&mut self, offset: i64, piece_bytes: u64) -> Result<Vec<LogBatch>> {
        let mut batches = Vec::new();
        while batches.is_empty() {
            if self.unread.is_empty() {
                bail!(Corrupt, "it is cut short");
            }
            let piece = self.unread.start
                ..self.unread.end.min(self.unread.start + piece_bytes.max(self.held.len() as u64));
            self.unread.start = piece.end;
            let piece = self.file.read(piece).await?;
            self.held = if self.held.is_empty() { piece } else { [&self.held[..], &piece].concat().into() };
            while let Some(batch) = LogBatch::take(&mut self.held)? {
                batches.extend(Some(batch).filter(|batch| batch.next_offset > offset));
            }
        }
        Ok(batches)
    }
}
