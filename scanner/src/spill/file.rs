//! A file without a name, so that only this process can open it and it is gone however the process ends.

use std::fs::{File, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result, bail, error};

/// A BE may need the same disk, so a twentieth of it is left free, up to this much.
const MOST_LEFT_FREE: u64 = 4 << 30;

pub(super) struct SpillFile {
    file: File,
    folder: PathBuf,
    end: AtomicU64,
}

fn failure(folder: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            error!(LimitExceeded, "spill_dir ({}) is full; free it, or raise memory_limit", folder.display())
        }
        _ => error!(Unavailable, "cannot use spill_dir ({}): {cause}", folder.display()),
    }
}

impl SpillFile {
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let private = |file: File| file.set_permissions(Permissions::from_mode(0o600)).map(|()| file);
        let file = tempfile::tempfile_in(folder).and_then(private).map_err(|cause| failure(folder, cause))?;
        Ok(Self { file, folder: folder.to_owned(), end: AtomicU64::new(0) })
    }

    /// Sets bytes aside. They take no room on the disk until they are written.
    pub(super) fn claim(&self, length: u64) -> Range<u64> {
        let start = self.end.fetch_add(length, Relaxed);
        start..start + length
    }

    pub(super) fn claimed(&self) -> u64 {
        self.end.load(Relaxed)
    }

    /// On a file system without holes, the room is free only once the file is closed.
    pub(super) fn discard(&self, bytes: &Range<u64>) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the descriptor is open, and the call touches no memory.
        unsafe {
            libc::fallocate(self.file.as_raw_fd(), mode, bytes.start as i64, (bytes.end - bytes.start) as i64)
        };
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.check_room().and_then(|()| self.file.write_all_at(bytes, offset));
        written.map_err(|cause| failure(&self.folder, cause))
    }

    fn check_room(&self) -> io::Result<()> {
        let mut disk = MaybeUninit::uninit();
        // SAFETY: the descriptor is open, and a call that succeeds has filled `disk`.
        let disk = match unsafe { libc::fstatvfs(self.file.as_raw_fd(), disk.as_mut_ptr()) } {
            // SAFETY: as above.
            0 => unsafe { disk.assume_init() },
            _ => return Err(io::Error::last_os_error()),
        };
        let (free, size) = (disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize);
        if free < MOST_LEFT_FREE.min(size / 20) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    pub(super) fn read(&self, offset: u64, length: usize, checksum: u32) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).map_err(|cause| failure(&self.folder, cause))?;
        if crc_fast::crc32_iscsi(&bytes) != checksum {
            bail!(Corrupt, "a file in spill_dir ({}) does not match its checksum", self.folder.display());
        }
        Ok(bytes)
    }
}
