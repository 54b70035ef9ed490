//! Which server leads each bucket of a partition.

use std::collections::HashMap;

use super::fault::Fault;
use crate::error::error;

/// The leaders of one partition, or of a table that has none.
pub(super) struct Route {
    pub(super) leaders: HashMap<i32, String>,
    pub(super) bucket_count: i32,
}

impl Route {
    pub(super) fn leader(&self, bucket: i32) -> Result<&str, Fault> {
        if bucket >= self.bucket_count {
            let count = self.bucket_count;
            return Err(error!(Stale, "there is no bucket {bucket}; the bucket count is {count}").into());
        }
        let leader = self.leaders.get(&bucket).map(String::as_str);
        leader.ok_or_else(|| Fault::Transient(format!("bucket {bucket} has no leader")))
    }
}
