//! Makes the budget hold for the process's memory, and not only for what is in use.
//!
//! `malloc` keeps what each thread has freed, so sixteen scanners that take turns under one budget
//! would hold sixteen times their peak. While memory is short, a freed large block therefore goes to
//! a pool that all threads share. Before a new block is made, as many unused bytes lose their pages,
//! so the pool adds at most `KEPT_BYTES` to the peak.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A multiple of every page size.
const PAGE_BYTES: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };
const LARGE_BYTES: usize = 4 * PAGE_BYTES;
const KEPT_BYTES: usize = 12 << 20;
const POOL_BLOCKS: usize = 1024;
const LARGEST_POOLED_BYTES: usize = KEPT_BYTES / 2;

static SHORTAGES: AtomicUsize = AtomicUsize::new(0);
static IS_POOL_IN_USE: AtomicBool = AtomicBool::new(false);
static POOL: Mutex<Pool> =
    Mutex::new(Pool { blocks: [(0, Layout::new::<()>()); POOL_BLOCKS], count: 0, bytes: 0 });

/// Memory is short for as long as one of these exists.
pub(crate) struct Shortage(());

impl Shortage {
    pub(crate) fn begin() -> Self {
        SHORTAGES.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Shortage {
    fn drop(&mut self) {
        if SHORTAGES.fetch_sub(1, Relaxed) == 1 {
            Pool::trim(usize::MAX);
        }
    }
}

/// Addresses of free blocks, oldest first. It must not allocate.
struct Pool {
    blocks: [(usize, Layout); POOL_BLOCKS],
    count: usize,
    bytes: usize,
}

impl Pool {
    fn lock() -> MutexGuard<'static, Self> {
        POOL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove(&mut self, index: usize) -> (*mut u8, Layout) {
        let (address, layout) = self.blocks[index];
        self.blocks.copy_within(index + 1..self.count, index);
        (self.count, self.bytes) = (self.count - 1, self.bytes - layout.size());
        IS_POOL_IN_USE.store(self.count > 0, Relaxed);
        (std::ptr::with_exposed_provenance_mut(address), layout)
    }

    /// A block of this layout, or else room for a new one.
    fn take(layout: Layout) -> Option<*mut u8> {
        let mut pool = (layout.size() >= LARGE_BYTES && IS_POOL_IN_USE.load(Relaxed)).then(Self::lock)?;
        if let Some(newest) = pool.blocks[..pool.count].iter().rposition(|(_, own)| *own == layout) {
            return Some(pool.remove(newest).0);
        }
        drop(pool);
        Self::trim(layout.size());
        None
    }

    /// Discards about `bytes` of the oldest blocks, but none of the last `KEPT_BYTES`.
    fn trim(mut bytes: usize) {
        let oldest =
            || Some(Self::lock()).filter(|pool| pool.bytes > KEPT_BYTES).map(|mut pool| pool.remove(0));
        while let Some(block) = (bytes > 0).then(oldest).flatten() {
            bytes = bytes.saturating_sub(block.1.size());
            // SAFETY: a block from the pool has no other owner.
            unsafe { discard(block) };
        }
    }

    /// Takes the block, or gives an older one that must be discarded first.
    fn offer(block: *mut u8, layout: Layout) -> Option<(*mut u8, Layout)> {
        let mut pool = Self::lock();
        if pool.count == POOL_BLOCKS {
            return Some(pool.remove(0));
        }
        let count = pool.count;
        pool.blocks[count] = (block.expose_provenance(), layout);
        (pool.count, pool.bytes) = (count + 1, pool.bytes + layout.size());
        IS_POOL_IN_USE.store(true, Relaxed);
        None
    }
}

/// Four sizes to each power of two, so that a freed block fits another request.
fn rounded(layout: Layout) -> Layout {
    match layout.size() {
        size @ LARGE_BYTES..=LARGEST_POOLED_BYTES => {
            Layout::from_size_align(size.next_multiple_of(1 << (size.ilog2() - 2)), layout.align())
                .unwrap_or(layout)
        }
        _ => layout,
    }
}

fn is_scarce(layout: Layout) -> bool {
    layout.size() >= LARGE_BYTES && SHORTAGES.load(Relaxed) > 0
}

/// # Safety
/// `block` is a large one from `System` with this layout, and is not used again.
unsafe fn discard((block, layout): (*mut u8, Layout)) {
    let before = block.align_offset(PAGE_BYTES);
    let length = (layout.size() - before) / PAGE_BYTES * PAGE_BYTES;
    // SAFETY: these whole pages lie inside the block, which is ours until it is freed.
    unsafe {
        libc::madvise(block.add(before).cast(), length, libc::MADV_DONTNEED);
        System.dealloc(block, layout);
    }
}

/// The system's allocator, which keeps no large blocks for one thread while scans crowd
/// `memory_limit`. A program that runs many scanners under a tight limit makes it its `#[global_allocator]`.
pub struct Allocator;

// SAFETY: every block comes from `System` in its rounded layout, which is no smaller, and goes back in
// that layout. A block in the pool is given out once, for exactly its layout.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = rounded(layout);
        // SAFETY: the caller's promises are `System`'s.
        Pool::take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are `System`'s, and a block from the pool has room for `layout`.
        unsafe {
            let pooled = Pool::take(rounded(layout)).inspect(|block| block.write_bytes(0, layout.size()));
            pooled.unwrap_or_else(|| System.alloc_zeroed(rounded(layout)))
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that `size` makes a valid layout, and the rest as `System` needs it.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if rounded(layout) == rounded(wanted) || !(is_scarce(layout) || is_scarce(wanted)) {
                return System.realloc(block, rounded(layout), rounded(wanted).size());
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let layout = rounded(layout);
        // SAFETY: the caller gives the block up, and one from the pool has no other owner.
        unsafe {
            if !is_scarce(layout) {
                System.dealloc(block, layout);
            } else if layout.size() > LARGEST_POOLED_BYTES {
                discard((block, layout));
            } else {
                while let Some(older) = Pool::offer(block, layout) {
                    discard(older);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_contents_while_others_are_pooled_and_discarded() {
        let churn = |thread: usize| {
            let mut held = std::collections::VecDeque::new();
            for step in 1..1500 {
                let _shortage = (step % 200 > 20).then(Shortage::begin);
                let (size, mark) = ((step * 7919 + thread) % 300_000 + 1, step as u8);
                let [small, layout] =
                    [size / 3 + 1, size].map(|size| Layout::from_size_align(size, 8 << (step % 4)).unwrap());
                // SAFETY: each block is used within its size, and freed once with its layout.
                unsafe {
                    let block = if step % 3 == 0 {
                        Allocator.realloc(Allocator.alloc(small), small, size)
                    } else {
                        Allocator.alloc_zeroed(layout)
                    };
                    assert!(
                        step % 3 == 0
                            || std::slice::from_raw_parts(block, size).iter().all(|&byte| byte == 0)
                    );
                    assert!(block.addr().is_multiple_of(layout.align()));
                    block.write_bytes(mark, size);
                    held.push_back((block, layout, mark));
                    while held.len() > if step == 1499 { 0 } else { 20 } {
                        let (block, layout, mark) = held.pop_front().unwrap();
                        assert!(
                            std::slice::from_raw_parts(block, layout.size()).iter().all(|&byte| byte == mark)
                        );
                        Allocator.dealloc(block, layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || churn(thread)))));

        let _shortage = Shortage::begin();
        let [old, new] = [1 << 20, 2 << 20].map(|size| Layout::from_size_align(size, 8).unwrap());
        // SAFETY: each block is freed once, with its layout.
        unsafe {
            Pool::trim(usize::MAX);
            [(); 20]
                .map(|()| Allocator.alloc(old))
                .into_iter()
                .for_each(|block| Allocator.dealloc(block, old));
            assert!(Pool::lock().bytes >= 20 << 20);
            let blocks = [(); 10].map(|()| Allocator.alloc(new));
            assert!((1..=KEPT_BYTES).contains(&Pool::lock().bytes));
            blocks.into_iter().for_each(|block| Allocator.dealloc(block, new));
        }
    }
}
