//! From what a range calls its driver to an open file that the host allows.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Result, bail, error};
use crate::host::{Checksum, Settings};

pub(super) struct DriverFile {
    pub(super) file: File,
    /// With every link followed.
    pub(super) path: PathBuf,
    /// What the host's settings say that its digest is, and under which name.
    pub(super) pinned: Vec<(String, Checksum)>,
}

impl DriverFile {
    pub(super) fn open(location: &str, settings: &Settings) -> Result<Self> {
        let written = absolute_path(location, &settings.driver_dirs)?;
        let unreadable = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => error!(NotFound, "there is no file {}", written.display()),
            _ => error!(Unavailable, "cannot read {}: {cause}", written.display()),
        };
        let path = fs::canonicalize(&written).map_err(unreadable)?;
        if !is_allowed(&path, &settings.driver_dirs) {
            bail!(
                PermissionDenied,
                "{} is outside driver_dirs, which is {:?}",
                path.display(),
                settings.driver_dirs
            );
        }

        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        let file =
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).map_err(unreadable)?;
        if !file.metadata().map_err(unreadable)?.is_file() {
            bail!(InvalidInput, "{} is not a file", path.display());
        }
        // A part of the path could have been made a link since it was checked.
        if fs::read_link(descriptor_path(&file)).map_err(unreadable)? != path {
            bail!(Stale, "{} was replaced while it was being opened", path.display());
        }

        let names_it = |name: &str| {
            [&written, &path]
                .iter()
                .any(|known| known.as_os_str() == name || known.file_name() == Some(name.as_ref()))
                || absolute_path(name, &settings.driver_dirs)
                    .is_ok_and(|named| fs::canonicalize(named).is_ok_and(|real| real == path))
        };
        let mut pinned = Vec::new();
        for (name, digest) in &settings.driver_checksums {
            if names_it(name) {
                pinned.push((name.clone(), *digest));
            } else if !names_a_driver(name, &settings.driver_dirs) {
                // It may be this very driver's pin, misspelt.
                bail!(
                    PermissionDenied,
                    "`{name}` in [driver_checksums] matches no file in driver_dirs, so no driver is loaded; correct or remove it"
                );
            }
        }
        Ok(Self { pinned, file, path })
    }
}

/// `real` has every link followed.
fn is_allowed(real: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| fs::canonicalize(folder).is_ok_and(|folder| real.starts_with(folder)))
}

/// `pin` is an absolute path, or the name of a file in or below one of `folders`.
fn names_a_driver(pin: &str, folders: &[PathBuf]) -> bool {
    let is_driver =
        |path: &Path| fs::canonicalize(path).is_ok_and(|real| real.is_file() && is_allowed(&real, folders));
    if pin.starts_with('/') {
        return is_driver(Path::new(pin));
    }
    let mut unsearched = VecDeque::from(folders.to_vec());
    while let Some(folder) = unsearched.pop_front() {
        if is_driver(&folder.join(pin)) {
            return true;
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        unsearched.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    false
}

pub(super) fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The forms are those of Doris's `driver_url`.
fn absolute_path(location: &str, folders: &[PathBuf]) -> Result<PathBuf> {
    let path = if location.starts_with('/') {
        PathBuf::from(location)
    } else if let Some((scheme, rest)) = location.split_once("://") {
        file_url_path(scheme, rest)?
    } else {
        in_one_folder(location, folders)?
    };
    if path.components().any(|part| part == Component::ParentDir) {
        bail!(PermissionDenied, "a driver's path may not hold `..`, as {} does", path.display());
    }
    Ok(path)
}

/// Not a URL parser's work: that would resolve `..` before it could be refused.
fn file_url_path(scheme: &str, rest: &str) -> Result<PathBuf> {
    if !scheme.eq_ignore_ascii_case("file") {
        bail!(InvalidInput, "a driver must be a local file, and `{scheme}://` is not downloaded");
    }
    if !rest.starts_with('/') || rest.contains(['?', '#']) {
        bail!(InvalidInput, "a driver's URL must be `file:///path`, with no host, query or fragment");
    }
    let path = percent_encoding::percent_decode_str(rest).decode_utf8();
    Ok(path.map_err(|_| error!(InvalidInput, "a driver's URL must decode to UTF-8"))?.as_ref().into())
}

fn in_one_folder(name: &str, folders: &[PathBuf]) -> Result<PathBuf> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !stem.ends_with(".so") || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        bail!(
            InvalidInput,
            "`{name}` is not an absolute path, a file:// URL, or a bare name such as libdriver.so"
        );
    }
    let mut found = folders.iter().map(|folder| folder.join(name)).filter(|path| path.exists());
    match (found.next(), found.next()) {
        (Some(path), None) => Ok(path),
        (None, _) => bail!(NotFound, "there is no {name} in driver_dirs, which is {folders:?}"),
        (Some(first), Some(second)) => {
            bail!(InvalidInput, "{name} could be {} or {}", first.display(), second.display())
        }
    }
}
