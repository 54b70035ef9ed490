//! What reading a range takes, for those who share ranges out.

use crate::range::{Bucket, RangeKind, Span};

#[derive(Clone, Debug)]
pub(crate) struct Load {
    pub(crate) home: Home,
    /// An estimate.
    pub(crate) rows: u64,
    /// For a lake's split: its bucket, and how many the lake had when it was written.
    pub(crate) lake_bucket: Option<(i32, i32)>,
}

/// Ranges with the same home belong to one bucket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Fluss(Option<i64>, i32),
    /// The folder of a bucket that only the lake has.
    Lake(String),
}

pub(super) type Planned = (RangeKind, Load);

impl Load {
    /// Of the records of `span`.
    pub(super) fn of(span: Span) -> Self {
        Self {
            home: span.bucket.into(),
            rows: (span.stop - span.start.max(0)).max(0) as u64,
            lake_bucket: None,
        }
    }
}

impl From<Bucket> for Home {
    fn from(bucket: Bucket) -> Self {
        Self::Fluss(bucket.partition, bucket.id)
    }
}
