//! Makes the budget hold for the process's memory, and not only for what is in use.
//!
//! `malloc` keeps what each thread has freed, so sixteen scanners that take turns under one budget
//! would hold sixteen times their peak. While memory is short, large blocks lose their pages first.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const LARGE_BYTES: usize = 4 * PAGE_BYTES;
/// A multiple of every page size.
const PAGE_BYTES: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };

pub(super) static IS_MEMORY_SHORT: AtomicBool = AtomicBool::new(false);

/// The system's allocator, which gives large blocks back to the kernel while `memory_limit` is more
/// than half used. A program that runs many scanners under a tight limit makes it its `#[global_allocator]`.
pub struct Allocator;

// SAFETY: every block comes from `System` and goes back to it unchanged in size and place.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are `System`'s.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are `System`'s.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= LARGE_BYTES && IS_MEMORY_SHORT.load(Relaxed) {
            let before = block.align_offset(PAGE_BYTES);
            let length = (layout.size() - before) / PAGE_BYTES * PAGE_BYTES;
            // SAFETY: these whole pages lie inside the block, which is still ours and is never read again.
            unsafe { libc::madvise(block.add(before).cast(), length, libc::MADV_DONTNEED) };
        }
        // SAFETY: the caller's promises are `System`'s.
        unsafe { System.dealloc(block, layout) }
    }
}
