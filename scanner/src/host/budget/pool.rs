//! Large buffers that all threads share while memory is short.
//!
//! A host's `malloc` may keep what each thread has freed. Sixteen scanners that take turns under one
//! budget would then hold sixteen times their peak. These blocks are our own mappings instead.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use memmap2::MmapMut;

use crate::process::Process;
use crate::sync::Mutex;

pub(super) const SMALLEST_BYTES: usize = 32 << 10;
const KEPT_BYTES: usize = 8 << 20;
/// A process may have only so many mappings, and most are the host's.
const MAX_BLOCKS_IN_USE: usize = 2048;

#[derive(Default)]
pub(super) struct Pool {
    process: Process,
    /// Oldest first.
    free: Mutex<VecDeque<MmapMut>>,
    in_use: AtomicUsize,
}

/// It goes back to its pool on drop.
pub(crate) struct Block {
    pool: Arc<Pool>,
    /// `None` only while it is dropped.
    map: Option<MmapMut>,
    length: usize,
}

impl Pool {
    /// `None` if `malloc` has to serve. The contents are left from the block's last use.
    pub(super) fn take(self: &Arc<Self>, length: usize) -> Option<Block> {
        if self.in_use.load(Relaxed) >= MAX_BLOCKS_IN_USE {
            return None;
        }
        // Eight sizes to each power of two, so that a freed block fits another request.
        let size = length.next_multiple_of(1 << (length.ilog2() - 3));
        let mut free = self.free.lock();
        let reused = free.iter().rposition(|map| map.len() == size).and_then(|newest| free.remove(newest));
        drop(free);
        let map = reused.or_else(|| MmapMut::map_anon(size).ok())?;
        self.in_use.fetch_add(1, Relaxed);
        Some(Block { pool: self.clone(), map: Some(map), length })
    }
}

impl Block {
    pub(crate) fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Block {
    fn as_ref(&self) -> &[u8] {
        self.map.as_ref().map_or(&[], |map| &map[..self.length])
    }
}

impl AsMut<[u8]> for Block {
    fn as_mut(&mut self) -> &mut [u8] {
        self.map.as_mut().map_or(&mut [], |map| &mut map[..self.length])
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // A host may release a batch in a forked child, where the lock is of no use.
        if !self.pool.process.is_current() {
            return;
        }
        self.pool.in_use.fetch_sub(1, Relaxed);
        let mut free = self.pool.free.lock();
        free.extend(self.map.take());
        let mut unmapped = Vec::new();
        while free.iter().map(|map| map.len()).sum::<usize>() > KEPT_BYTES {
            unmapped.extend(free.pop_front());
        }
        drop(free);
    }
}
