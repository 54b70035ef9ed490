//! Reads a piece of a local file, as a rule with one system call.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use bytes::Bytes;

/// All `length` bytes, or an error.
pub(crate) fn read_local(file: &File, start: u64, length: usize) -> io::Result<Bytes> {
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
