//! `laketail driver`.

use std::io::Write;
use std::path::{Path, PathBuf};

use laketail::{Host, Properties};

use crate::destination;
use crate::failure::Failure;

pub fn check(host: &Host, path: String, mut range: Properties) -> Result<(), Failure> {
    range.insert("driver_path".into(), path);
    let report = laketail::check_driver(host, &range)?;
    let (name, version) = report.identity.unwrap_or_else(|error| {
        (format!("unknown without a connection; try --option uri=... ({error})"), "unknown".into())
    });
    let mut out = destination::Stream::stdout()?;
    for (label, value) in [
        ("path", report.path.display().to_string()),
        ("md5", report.md5),
        ("sha256", report.sha256),
        ("pinned by", if report.pins.is_empty() { "nothing".into() } else { report.pins.join(", ") }),
        ("entry point", report.entry_point),
        ("ADBC", report.adbc_version.into()),
        ("name", name),
        ("version", version),
    ] {
        writeln!(out, "{label:<12} {value}")?;
    }
    Ok(())
}

/// `home` is the program's folder. The library lies in it after a build, and in `../lib` in a package.
pub fn print_manifest(home: &Path, library: Option<PathBuf>) -> Result<(), Failure> {
    let beside = [home.join("../lib/liblaketail.so")].into_iter().find(|path| path.exists());
    let library = library.or(beside).unwrap_or_else(|| home.join("liblaketail.so"));
    let real =
        library.canonicalize().map_err(|cause| format!("cannot find {}: {cause}", library.display()))?;
    // A JSON string is a TOML string too.
    let shared = serde_json::to_string(&real)?;
    Ok(write!(
        destination::Stream::stdout()?,
        include_str!("manifest.toml"),
        version = env!("CARGO_PKG_VERSION"),
        shared = shared
    )?)
}
