//! A sealed copy of a driver's file. It is the copy that is hashed and the copy that runs, so nothing
//! done to the file can come between the two.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::resolve::descriptor_path;
use crate::error::{Result, bail, error};
use crate::host::Checksum;

const MAX_DRIVER_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digests {
    pub(super) md5: Checksum,
    pub(super) sha256: Checksum,
}

pub(super) struct Image {
    copy: File,
    pub(super) digests: Digests,
}

impl Image {
    pub(super) fn of(file: &File) -> Result<Self> {
        if file.metadata().is_ok_and(|file| file.len() > MAX_DRIVER_BYTES) {
            bail!(LimitExceeded, "a driver may be at most 2 GiB");
        }
        Self::copy(file).map_err(|cause| error!(Unavailable, "cannot copy the driver into memory: {cause}"))
    }

    fn copy(file: &File) -> io::Result<Self> {
        // As a system call, because glibc 2.17 has no wrapper for it.
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name is a C string, and a descriptor that the call returns is ours alone.
        let mut copy =
            match unsafe { libc::syscall(libc::SYS_memfd_create, c"laketail-driver".as_ptr(), flags) } {
                // SAFETY: as above.
                descriptor @ 0.. => unsafe { File::from_raw_fd(descriptor as i32) },
                _ => return Err(io::Error::last_os_error()),
            };
        io::copy(&mut file.take(MAX_DRIVER_BYTES), &mut copy)?;
        let seals = libc::F_SEAL_WRITE | libc::F_SEAL_GROW | libc::F_SEAL_SHRINK | libc::F_SEAL_SEAL;
        // SAFETY: the descriptor is open, and this command takes one integer.
        if unsafe { libc::fcntl(copy.as_raw_fd(), libc::F_ADD_SEALS, seals) } != 0 {
            return Err(io::Error::last_os_error());
        }

        let mut hashers = Hashers::default();
        io::Seek::rewind(&mut copy)?;
        io::copy(&mut copy, &mut hashers)?;
        let Hashers(md5, sha256) = hashers;
        let digests = Digests {
            md5: Checksum::Md5(md5.finalize().into()),
            sha256: Checksum::Sha256(sha256.finalize().into()),
        };
        Ok(Self { copy, digests })
    }

    /// Runs the driver's constructors. It is never unloaded: Go's runtime, for one, cannot be.
    pub(super) fn load(self) -> Result<&'static Library> {
        // The loader answers a name that it knows with the library it has, and descriptors are reused.
        let mut copies = vec![self.copy];
        let name = loop {
            let copy = &copies[copies.len() - 1];
            // SAFETY: with RTLD_NOLOAD nothing is loaded, and so nothing runs.
            if unsafe { Library::open(Some(descriptor_path(copy)), RTLD_NOW | libc::RTLD_NOLOAD) }.is_err() {
                break descriptor_path(copy);
            }
            copies.push(copy.try_clone().map_err(|cause| error!(Unavailable, "{cause}"))?);
        };
        // SAFETY: the host allows this folder's drivers to run, and the digests have been checked.
        // RTLD_NOW turns a missing symbol into an error here, not an abort in a later call.
        match unsafe { Library::open(Some(&name), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => {
                // Kept open, so that no one else's library ever gets this name.
                std::mem::forget(copies.pop());
                Ok(Box::leak(Box::new(library)))
            }
            Err(failure) => {
                let cause = std::error::Error::source(&failure)
                    .map_or_else(|| failure.to_string(), ToString::to_string);
                bail!(
                    InvalidInput,
                    "the driver cannot be loaded: {}",
                    cause.replace(&format!("{}: ", name.display()), "")
                )
            }
        }
    }
}

#[derive(Default)]
struct Hashers(Md5, Sha256);

impl Write for Hashers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        self.1.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
