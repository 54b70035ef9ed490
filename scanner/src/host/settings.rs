//! Host settings. No range or option can change them.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;

use super::Checksum;
use crate::error::{Error, Result, bail, error};
use crate::suggest::did_you_mean;

const NAMES: [&str; 6] =
    ["memory_limit", "spill_dir", "stall_timeout", "io_threads", "driver_dirs", "driver_checksums"];
const MAX_STALL_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const CHECKSUM_PREFIX: &str = "driver_checksums.";
const MAX_IO_THREADS: usize = 256;

/// The limits under which a [`Host`](crate::Host) works.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(crate) memory_limit: u64,
    pub(crate) spill_dir: PathBuf,
    pub(crate) stall_timeout: Duration,
    pub(crate) io_threads: NonZeroUsize,
    pub(crate) driver_dirs: Vec<PathBuf>,
    /// By a driver's path or bare name.
    pub(crate) driver_checksums: BTreeMap<String, Checksum>,
}

/// Allows no driver folder; [`Settings::load`] allows the folder that it is given.
impl Default for Settings {
    fn default() -> Self {
        Self {
            memory_limit: machine_memory() / 8,
            // Unlike /tmp, it is never in memory.
            spill_dir: std::env::var_os("TMPDIR")
                .filter(|folder| !folder.is_empty())
                .map_or("/var/tmp".into(), PathBuf::from),
            stall_timeout: Duration::from_secs(60),
            io_threads: NonZeroUsize::new(2).expect("two is not zero"),
            driver_dirs: Vec::new(),
            driver_checksums: BTreeMap::new(),
        }
    }
}

/// The machine's memory, or its container's if that is less.
fn machine_memory() -> u64 {
    // SAFETY: `sysconf` only reads.
    let physical =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 };
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"].iter();
    limits.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).fold(physical, u64::min)
}

fn unknown(name: &str) -> Error {
    let hint = did_you_mean(name, NAMES);
    error!(InvalidInput, "unknown setting `{name}`{hint}; the settings are {}", NAMES.join(", "))
}

impl Settings {
    /// Reads the file that `LAKETAIL_CONFIG` names, or else `laketail.toml` in `home` if it is there.
    /// `home` is the folder of the library or program.
    pub fn load(home: &Path) -> Result<Self> {
        let named = std::env::var_os("LAKETAIL_CONFIG").filter(|name| !name.is_empty());
        let path = named.as_ref().map_or_else(|| home.join("laketail.toml"), PathBuf::from);
        let mut settings = Self { driver_dirs: vec![home.to_owned()], ..Self::default() };
        match std::fs::read_to_string(&path) {
            Ok(text) => settings.apply_toml(&text).map_err(|error| error.during(path.display()))?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && named.is_none() => {}
            Err(cause) => bail!(InvalidInput, "cannot read the settings in {}: {cause}", path.display()),
        }
        Ok(settings)
    }

    fn apply_toml(&mut self, text: &str) -> Result<()> {
        let table: toml::Table = text.parse().map_err(|cause: toml::de::Error| {
            // The parser's own message quotes the line, which may hold a secret.
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start.min(text.len()))];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            error!(
                InvalidInput,
                "line {line} is not valid TOML; write each setting once, as name = \"value\""
            )
        })?;
        if let Some(name) =
            table.keys().find(|name| !NAMES.contains(&name.as_str()) && !name.starts_with(CHECKSUM_PREFIX))
        {
            return Err(unknown(name));
        }
        table.iter().try_for_each(|(name, value)| self.apply(name, value))
    }

    fn apply(&mut self, name: &str, value: &toml::Value) -> Result<()> {
        match value {
            toml::Value::String(text) => self.set(name, text),
            toml::Value::Integer(number) => self.set(name, &number.to_string()),
            toml::Value::Array(folders)
                if name == "driver_dirs" && folders.iter().all(toml::Value::is_str) =>
            {
                self.set_driver_dirs(folders.iter().filter_map(toml::Value::as_str))
            }
            // A file name without quotes is a nest of tables too.
            toml::Value::Table(table) if name.starts_with("driver_checksums") => {
                table.iter().try_for_each(|(key, value)| self.apply(&format!("{name}.{key}"), value))
            }
            other => bail!(InvalidInput, "the setting `{name}` cannot be this {}", other.type_str()),
        }
    }

    fn set_driver_dirs<'a>(&mut self, folders: impl Iterator<Item = &'a str>) -> Result<()> {
        let folders: Vec<PathBuf> =
            folders.map(str::trim).filter(|folder| !folder.is_empty()).map(PathBuf::from).collect();
        if let Some(folder) = folders.iter().find(|folder| folder.is_relative()) {
            bail!(InvalidInput, "the setting `driver_dirs` takes absolute paths, not `{}`", folder.display());
        }
        self.driver_dirs = folders;
        Ok(())
    }

    fn set_driver_checksum(&mut self, driver: &str, checksum: &str) -> Result<()> {
        // An entry that could never match a file would look like a check and be none.
        if driver.contains('/') && !driver.starts_with('/') || driver.split('/').any(|part| part == "..") {
            bail!(
                InvalidInput,
                "`{driver}` in [driver_checksums] is not an absolute path or a bare file name"
            );
        }
        let checksum = checksum
            .parse()
            .map_err(|error: Error| error.during(format_args!("the checksum of {driver}")))?;
        self.driver_checksums.insert(driver.to_owned(), checksum);
        Ok(())
    }

    /// Changes one setting, spelled as in `laketail.toml`. `driver_dirs` is joined by `:`, and a
    /// driver's checksum is named `driver_checksums.PATH`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let value = value.trim();
        let needs = |form: &str| error!(InvalidInput, "the setting `{name}` must be {form}, not `{value}`");
        match name.trim() {
            "memory_limit" => {
                let bytes = value.parse().ok().map(|size: ByteSize| size.as_u64());
                self.memory_limit = bytes.filter(|&n| n > 0).ok_or_else(|| needs("a size such as 2GiB"))?;
            }
            "spill_dir" if Path::new(value).is_absolute() => self.spill_dir = value.into(),
            "spill_dir" => return Err(needs("an absolute path")),
            "stall_timeout" => {
                self.stall_timeout = humantime::parse_duration(value)
                    .ok()
                    .filter(|time| !time.is_zero() && *time <= MAX_STALL_TIMEOUT)
                    .ok_or_else(|| needs("a time such as 60s, up to 24h"))?;
            }
            "io_threads" => {
                let count = value.parse().ok().filter(|n: &NonZeroUsize| n.get() <= MAX_IO_THREADS);
                self.io_threads = count.ok_or_else(|| needs("a number from 1 to 256"))?;
            }
            "driver_dirs" => self.set_driver_dirs(value.split(':'))?,
            name if name.starts_with(CHECKSUM_PREFIX) => {
                self.set_driver_checksum(&name[CHECKSUM_PREFIX.len()..], value)?
            }
            "driver_checksums" => return Err(needs("a table of drivers and their digests")),
            name => return Err(unknown(name)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_editors_save_it() {
        let text =
            "\u{feff}memory_limit = \"512 mib\"\r\n\r\nstall_timeout = \"1m 30s\"\r\nio_threads = 3\r\n";
        let mut settings = Settings::default();
        settings.apply_toml(text).unwrap();
        assert_eq!(settings.memory_limit, 512 << 20);
        assert_eq!(settings.stall_timeout, Duration::from_secs(90));
        assert_eq!(settings.io_threads.get(), 3);
    }

    #[test]
    fn the_reference_has_every_setting_and_its_default() {
        let rows = crate::reference::rows("Host settings");
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.name)), NAMES);
        for (name, default) in rows.iter().filter_map(|row| Some((row.name, row.default?))) {
            let mut settings = Settings::default();
            settings.apply_toml(&format!("{name} = {default}")).unwrap();
            assert_eq!(settings, Settings::default(), "{name}");
        }
    }

    #[test]
    fn the_example_file_sets_every_setting_once_its_lines_are_in_use() {
        let example = include_str!("../../../package/laketail.toml");
        let mut settings = Settings::default();
        settings.apply_toml(example).unwrap();
        assert_eq!(settings, Settings::default());
        let in_use = example.replace("\n#", "\n").replace("\n ", "\n# ");
        settings.apply_toml(&in_use).unwrap();
        assert_eq!(in_use.parse::<toml::Table>().unwrap().len(), NAMES.len());
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (text, named) in [
            ("memory_limt = \"1GiB\"", "`memory_limt` (did you mean `memory_limit`?)"),
            ("[laketail]", "`laketail`"),
            ("[memory_limit]", "`memory_limit` cannot be this table"),
            ("[driver_checksums]\nmemory_limit = \"1GiB\"", "memory_limit"),
            ("memory_limit = \"lots\"", "lots"),
            ("stall_timeout = 60", "such as 60s"),
            ("stall_timeout = \"0s\"", "stall_timeout"),
            ("io_threads = 0", "io_threads"),
            ("driver_dirs = [\"drivers\"]", "absolute"),
            ("[driver_checksums]\nlibx.so = \"12\"", "checksum of libx.so"),
            ("[driver_checksums]\n\"./libx.so\" = \"\"", "./libx.so"),
            ("io_threads = true", "io_threads"),
        ] {
            let error = Settings::default().apply_toml(text).unwrap_err().to_string();
            assert!(error.contains(named), "{text}: {error}");
        }
    }
}
