//! What comes from the lake, what from KV snapshots, and what from the log.
//!
//! The rules are pure functions of a snapshot's splits and the logs' offsets. They ask no server.

mod facts;
mod fallback;
mod lake;
#[cfg(test)]
mod tests;
mod trust;
mod union;
mod untiered;

pub(super) use self::facts::{Live, Rules};
pub(super) use self::fallback::{fluss_alone, without_lake};
pub(super) use self::lake::{LakeSplit, LivePartition, MatchedLake, check_shape, why_foreign};
pub(super) use self::trust::dropped_partitions;
pub(super) use self::union::with_lake;
pub(super) use self::untiered::log_ranges;
