//! Serves the Parquet and ORC decoders from a local file, with one system call for each read.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

/// Enough for a page's header, unless it has long statistics.
const HEADER_BYTES: usize = 256;

pub(super) struct LocalPages {
    file: Arc<File>,
    size: u64,
}

pub(super) struct Onwards {
    file: Arc<File>,
    position: u64,
}

impl LocalPages {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub(super) fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        let cut_short = || io::Error::from(io::ErrorKind::UnexpectedEof);
        start.checked_add(length as u64).filter(|&end| end <= self.size).ok_or_else(cut_short)?;
        // Not `read_exact_at`, which would have the buffer zeroed first.
        let mut bytes = Vec::<u8>::with_capacity(length);
        while bytes.len() < length {
            let (offset, rest) = (start as usize + bytes.len(), length - bytes.len());
            // SAFETY: the descriptor is open, and `bytes` has room for `rest` more.
            match unsafe {
                libc::pread(
                    self.file.as_raw_fd(),
                    bytes.spare_capacity_mut().as_mut_ptr().cast(),
                    rest,
                    offset as i64,
                )
            } {
                0 => return Err(cut_short()),
                // SAFETY: the kernel has written that many.
                count @ 1.. => unsafe { bytes.set_len(bytes.len() + count as usize) },
                _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                _ => return Err(io::Error::last_os_error()),
            }
        }
        Ok(bytes.into())
    }
}

impl Length for LocalPages {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for LocalPages {
    type T = BufReader<Onwards>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Onwards { file: self.file.clone(), position: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.read(start, length)?)
    }
}

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|count| self.position += *count as u64)
    }
}
