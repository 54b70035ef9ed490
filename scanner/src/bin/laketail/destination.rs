//! Where output goes.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tempfile::TempPath;

/// Format writers turn I/O errors into text, so a closed pipe is noted where it happens.
static CLOSED_BY_READER: AtomicBool = AtomicBool::new(false);

pub fn was_closed_by_reader() -> bool {
    CLOSED_BY_READER.load(Relaxed)
}

pub struct Stream(File);

/// A file that takes its real name once it is complete, so that a failure destroys nothing.
pub struct Pending(Option<(TempPath, PathBuf)>);

impl Stream {
    /// Not `io::stdout` itself, which would search binary output for line ends.
    pub fn stdout() -> io::Result<Self> {
        Ok(Self(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn open(path: Option<&Path>) -> io::Result<(Self, Pending)> {
        let Some(path) = path else { return Ok((Self::stdout()?, Pending(None))) };
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            return Ok((Self(File::create(path)?), Pending(None)));
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
        let mut builder = tempfile::Builder::new();
        let draft = builder
            .prefix(".laketail")
            .permissions(permissions)
            .tempfile_in(path.parent().unwrap_or(&path))?;
        let (file, draft) = draft.into_parts();
        Ok((Self(file), Pending(Some((draft, path)))))
    }
}

impl Pending {
    pub fn complete(self) -> io::Result<()> {
        self.0.map_or(Ok(()), |(draft, path)| Ok(draft.persist(path)?))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect_err(|error| {
            CLOSED_BY_READER.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Relaxed);
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
