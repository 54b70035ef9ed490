//! Reads a piece of a local file, as a rule with one system call.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use crate::host::{Counter, Counters};

/// An open file, read on the caller's thread.
#[derive(Clone)]
pub(crate) struct LocalFile {
    file: Arc<File>,
    pub(crate) size: u64,
    counters: Arc<Counters>,
}

impl LocalFile {
    pub(super) fn open(path: &Path, counters: &Arc<Counters>) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), file: Arc::new(file), counters: counters.clone() })
    }

    /// All `length` bytes, or an error.
    pub(crate) fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        if start.checked_add(length as u64).is_none_or(|end| end > self.size) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let began = Instant::now();
        let bytes = read_exactly(&self.file, start, length)?;
        self.counters.add(Counter::StorageWaitNanos, began.elapsed().as_nanos() as usize);
        self.counters.add(Counter::StorageRequests, 1);
        self.counters.add(Counter::StorageBytes, length);
        Ok(bytes)
    }
}

fn read_exactly(file: &File, start: u64, length: usize) -> io::Result<Bytes> {
    // Not `read_exact_at`, which would have the buffer zeroed first.
    let mut bytes = Vec::<u8>::with_capacity(length);
    while bytes.len() < length {
        let (offset, rest) = (start as usize + bytes.len(), length - bytes.len());
        // SAFETY: the descriptor is open, and `bytes` has room for `rest` more.
        match unsafe {
            libc::pread(file.as_raw_fd(), bytes.spare_capacity_mut().as_mut_ptr().cast(), rest, offset as i64)
        } {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            // SAFETY: the kernel has written that many.
            count @ 1.. => unsafe { bytes.set_len(bytes.len() + count as usize) },
            _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return Err(io::Error::last_os_error()),
        }
    }
    Ok(bytes.into())
}
