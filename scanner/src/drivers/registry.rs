//! The process's drivers. Only successes are remembered, and no lock is shared between two drivers.

use std::fs::Metadata;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use adbc_ffi::FFI_AdbcDriverInitFunc;
use libloading::os::unix::Library;

use super::calls::Driver;
use super::image::{Digests, Image};
use super::resolve::DriverFile;
use super::threads;
use crate::error::{Result, bail, error};
use crate::host::{Cache, Checksum, Counter, Counters, Settings};
use crate::process::PerProcess;
use crate::range::DriverRef;

const DEFAULT_ENTRY_POINT: &str = "AdbcDriverInit";
/// Above the kernel's clock tick, within which two changes to a file get the same time.
const CLOCK_TICK: Duration = Duration::from_millis(20);

static FILES: PerProcess<Cache<FileVersion, (Digests, &'static Library)>> = PerProcess::new();
static LIBRARIES: PerProcess<Cache<Digests, &'static Library>> = PerProcess::new();
/// By the entry points asked for, which saves a look-up under the loader's one lock.
static CHOICES: PerProcess<Cache<(Digests, Vec<String>), &'static Driver>> = PerProcess::new();
static DRIVERS: PerProcess<Cache<(Digests, String), &'static Driver>> = PerProcess::new();

pub(super) struct Loaded {
    pub(super) driver: &'static Driver,
    pub(super) path: PathBuf,
    pub(super) digests: Digests,
    /// The names under `[driver_checksums]` that applied.
    pub(super) pins: Vec<String>,
}

/// Checks the host's rules on every call, since hosts of one process may differ in them.
pub(super) fn load(wanted: &DriverRef, settings: &Settings, counters: &Counters) -> Result<Loaded> {
    let DriverFile { file, path, pinned } = DriverFile::open(&wanted.location, settings)?;
    let verify = |digests: Digests| -> Result<Digests> {
        let from_range = wanted.checksum.iter().map(|digest| ("driver_checksum", digest));
        for (source, expected) in
            pinned.iter().map(|(_, digest)| ("[driver_checksums]", digest)).chain(from_range)
        {
            let actual = if matches!(expected, Checksum::Md5(_)) { digests.md5 } else { digests.sha256 };
            if actual != *expected {
                bail!(
                    PermissionDenied,
                    "{} has the checksum {actual}, but {source} expects {expected}",
                    path.display()
                );
            }
        }
        Ok(digests)
    };

    let metadata = file.metadata().map_err(|cause| error!(Unavailable, "{}: {cause}", path.display()))?;
    let (digests, library) = get_or_make(FILES.get(), FileVersion::of(&metadata), || {
        wait_out_the_clock_tick(&metadata);
        counters.add(Counter::DriversHashed, 1);
        let image = Image::of(&file)?;
        let digests = verify(image.digests)?;
        let library = get_or_make(LIBRARIES.get(), digests, || {
            let library = image.load()?;
            threads::finish_before_exit();
            Ok(library)
        })?;
        Ok((digests, library))
    })?;
    verify(digests)?;

    let names = match &wanted.entry_point {
        Some(name) => vec![name.clone()],
        None => vec![inferred_entry_point(&path), DEFAULT_ENTRY_POINT.to_owned()],
    };
    let driver = get_or_make(CHOICES.get(), (digests, names.clone()), || {
        // SAFETY: an ADBC entry point has this type, and the library is never unloaded.
        let find = |name: &String| unsafe {
            library.get::<Option<FFI_AdbcDriverInitFunc>>(name.as_str()).ok().and_then(|init| *init)
        };
        let (name, init) = names.iter().find_map(|name| Some((name, find(name)?))).ok_or_else(|| {
            error!(
                NotFound,
                "{} has no entry point {}; name one in `driver_entrypoint`",
                path.display(),
                names.join(" or ")
            )
        })?;
        get_or_make(DRIVERS.get(), (digests, name.clone()), || Driver::initialize(name, init))
    })?;
    Ok(Loaded { driver, path, digests, pins: pinned.into_iter().map(|(name, _)| name).collect() })
}

/// As the ADBC driver manager: `libfoo_bar.so.1` gives `AdbcFooBarInit`.
fn inferred_entry_point(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    let words: String = stem.strip_prefix("lib").unwrap_or(stem).split(['_', '-']).map(capitalized).collect();
    format!("Adbc{}Init", words.strip_prefix("Adbc").unwrap_or(&words))
}

/// Differs after any change to a file: unlike the modification time, the change time cannot be set.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl FileVersion {
    fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Makes sure that a change after the file is read gets a later time than the one on record.
fn wait_out_the_clock_tick(file: &Metadata) {
    let changed = UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    std::thread::sleep(CLOCK_TICK.saturating_sub(changed.elapsed().unwrap_or(CLOCK_TICK)));
}

/// Making a value holds up only those who want the same one.
fn get_or_make<K: Eq + Hash, V: Copy>(
    cache: &Cache<K, V>,
    key: K,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let slot = cache.slot(key);
    let _making = slot.making.blocking_lock();
    Ok(*slot.get_or_make(make)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_points_are_inferred_as_the_driver_manager_does() {
        for (file, expected) in [
            ("/d/libfoo_bar.so.1", "AdbcFooBarInit"),
            ("/d/libadbc_driver_sqlite.so", "AdbcDriverSqliteInit"),
            ("/d/my-SQL.x.so", "AdbcMySQLInit"),
        ] {
            assert_eq!(inferred_entry_point(Path::new(file)), expected);
        }
    }
}
