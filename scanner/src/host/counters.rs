//! What a scanner has done so far. Names follow Doris's profile where it has one.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counters {
    ($($counter:ident = $name:literal,)+) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Counter { $($counter,)+ }
        const NAMES: &[&CStr] = &[$($name,)+];
    };
}

counters! {
    RowsReturned = c"RowsReturned",
    BatchesReturned = c"BatchesReturned",
    ReadNanos = c"ReadTimeNanos",
    LogRanges = c"FlussLogRangeNum",
    FullRanges = c"FlussPkFullRangeNum",
    TailRanges = c"FlussPkTailRangeNum",
    LakeRanges = c"FlussLakeRangeNum",
    SuppressRanges = c"FlussLakeSuppressRangeNum",
    AdbcRanges = c"AdbcRangeNum",
    LogFetches = c"FlussLogFetches",
    LogBytes = c"FlussLogBytesFetched",
    SnapshotFiles = c"FlussKvFilesOpened",
    SnapshotRows = c"FlussKvRowsRead",
    LakeFiles = c"FlussLakeFilesOpened",
    LakeFilesSkipped = c"FlussLakeFilesSkipped",
    LakeRowsRead = c"FlussLakeRowsRead",
    SuppressedRows = c"FlussUnionSuppressedRows",
    TailRecords = c"FlussUnionTailKeysRead",
    TailKeys = c"FlussUnionTailKeysRetained",
    TailsShared = c"FlussUnionTailCacheHitCount",
    SpilledRuns = c"SpilledRuns",
    SpilledBytes = c"SpilledBytes",
    MemoryWaitNanos = c"MemoryWaitTimeNanos",
    DriversHashed = c"AdbcDriversHashed",
    DatabasesOpened = c"AdbcDatabasesOpened",
    StorageRequests = c"StorageRequests",
    StorageBytes = c"StorageBytesRead",
    StorageWaitNanos = c"StorageWaitTimeNanos",
}

/// Totals over all ranges of one scanner. They may be read from any thread.
#[derive(Default)]
pub struct Counters([AtomicU64; NAMES.len()]);

impl Counters {
    pub(crate) fn add(&self, counter: Counter, amount: usize) {
        self.0[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    /// Every counter's name and value, always in the same order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = (&'static CStr, u64)> {
        NAMES.iter().zip(&self.0).map(|(&name, value)| (name, value.load(Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_reference_has_every_counter() {
        let mut listed = Vec::from_iter(crate::reference::rows("Counters").into_iter().map(|row| row.name));
        let mut names = Vec::from_iter(super::NAMES.iter().map(|name| name.to_str().unwrap()));
        listed.sort_unstable();
        names.sort_unstable();
        assert_eq!(listed, names);
    }
}
