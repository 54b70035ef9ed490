//! Where output goes.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laketail::sync::Mutex;
use tempfile::TempPath;

use crate::failure::Failure;

/// Format writers turn I/O errors into text, so a closed pipe is noted where it happens.
static CLOSED_BY_READER: AtomicBool = AtomicBool::new(false);

pub fn was_closed_by_reader() -> bool {
    CLOSED_BY_READER.load(Relaxed)
}

pub struct Stream(File);

/// A file that takes its real name once it is complete, so that a failure destroys nothing.
pub struct Pending(Option<PathBuf>);

/// The program's one incomplete file. An interruption must find it, whichever thread is writing.
static DRAFT: Mutex<Option<TempPath>> = Mutex::new(None);

/// For a program that is about to end: no file is begun or completed after this.
pub fn discard_for_good() {
    let mut draft = DRAFT.lock();
    *draft = None;
    std::mem::forget(draft);
}

/// Whether output for `path` goes to a file, and not to a terminal, a pipe or a device.
pub fn is_file(path: Option<&Path>) -> bool {
    match path {
        Some(path) => !fs::metadata(path).is_ok_and(|existing| !existing.is_file()),
        None => Stream::stdout().and_then(|out| out.0.metadata()).is_ok_and(|out| out.is_file()),
    }
}

impl Stream {
    /// Not `io::stdout` itself, which would search binary output for line ends.
    pub fn stdout() -> io::Result<Self> {
        Ok(Self(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn open(path: Option<&Path>) -> Result<(Self, Pending), Failure> {
        let Some(path) = path else { return Ok((Self::stdout()?, Pending(None))) };
        Self::create(path).map_err(|cause| format!("cannot write to {}: {cause}", path.display()).into())
    }

    fn create(path: &Path) -> io::Result<(Self, Pending)> {
        if !is_file(Some(path)) {
            return Ok((Self(File::create(path)?), Pending(None)));
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions =
            fs::metadata(&path).map_or(Permissions::from_mode(0o666), |file| file.permissions());
        let (mut builder, mut draft) = (tempfile::Builder::new(), DRAFT.lock());
        let folder = path.parent().unwrap_or(&path);
        let (file, name) =
            builder.prefix(".laketail").permissions(permissions).tempfile_in(folder)?.into_parts();
        *draft = Some(name);
        Ok((Self(file), Pending(Some(path))))
    }
}

impl Pending {
    pub fn complete(self) -> io::Result<()> {
        let mut draft = DRAFT.lock();
        draft.take().zip(self.0.as_ref()).map_or(Ok(()), |(draft, path)| Ok(draft.persist(path)?))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        DRAFT.lock().take();
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes);
        if matches!(&written, Err(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            CLOSED_BY_READER.store(true, Relaxed);
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
