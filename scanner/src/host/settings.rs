//! Host settings. No range or option can change them.

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;

use crate::error::{Result, bail, error};

const MAX_STALL_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const MAX_IO_THREADS: usize = 256;

/// The limits under which a [`Host`](crate::Host) works.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(crate) memory_limit: u64,
    pub(crate) stall_timeout: Duration,
    pub(crate) io_threads: NonZeroUsize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            memory_limit: ByteSize::gib(2).as_u64(),
            stall_timeout: Duration::from_secs(60),
            io_threads: NonZeroUsize::new(2).expect("two is not zero"),
        }
    }
}

impl Settings {
    /// Reads the file that `LAKETAIL_CONFIG` names, or else `laketail.toml` in `home` if it is there.
    /// `home` is the folder of the library or program.
    pub fn load(home: &Path) -> Result<Self> {
        let named = std::env::var_os("LAKETAIL_CONFIG").filter(|name| !name.is_empty());
        let path = named.as_ref().map_or_else(|| home.join("laketail.toml"), PathBuf::from);
        match std::fs::read_to_string(&path) {
            Ok(text) => Self::from_toml(&text).map_err(|error| error.during(path.display())),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && named.is_none() => Ok(Self::default()),
            Err(cause) => bail!(InvalidInput, "cannot read the settings in {}: {cause}", path.display()),
        }
    }

    fn from_toml(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|cause| error!(InvalidInput, "{cause}"))?;
        let mut settings = Self::default();
        for (name, value) in &table {
            match value {
                toml::Value::String(text) => settings.set(name, text)?,
                toml::Value::Integer(number) => settings.set(name, &number.to_string())?,
                other => bail!(InvalidInput, "the setting `{name}` cannot be a {}", other.type_str()),
            }
        }
        Ok(settings)
    }

    /// Changes one setting, spelled as in `laketail.toml`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let value = value.trim();
        let needs = |form: &str| error!(InvalidInput, "the setting `{name}` must be {form}, not `{value}`");
        match name.trim() {
            "memory_limit" => {
                let bytes = value.parse().ok().map(|size: ByteSize| size.as_u64());
                self.memory_limit = bytes.filter(|&n| n > 0).ok_or_else(|| needs("a size such as 2GiB"))?;
            }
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
            _ => bail!(
                InvalidInput,
                "unknown setting `{name}`; the settings are memory_limit, stall_timeout and io_threads"
            ),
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
        let settings = Settings::from_toml(text).unwrap();
        assert_eq!(settings.memory_limit, 512 << 20);
        assert_eq!(settings.stall_timeout, Duration::from_secs(90));
        assert_eq!(settings.io_threads.get(), 3);
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (text, named) in [
            ("memory_limt = \"1GiB\"", "memory_limt"),
            ("memory_limit = \"lots\"", "lots"),
            ("stall_timeout = 60", "such as 60s"),
            ("stall_timeout = \"0s\"", "stall_timeout"),
            ("io_threads = 0", "io_threads"),
            ("io_threads = true", "io_threads"),
        ] {
            let error = Settings::from_toml(text).unwrap_err().to_string();
            assert!(error.contains(named), "{text}: {error}");
        }
    }
}
