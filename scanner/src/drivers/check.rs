//! Loads a driver as a range would, and says what it is.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use adbc_core::constants::{ADBC_INFO_DRIVER_NAME, ADBC_INFO_DRIVER_VERSION};
use arrow::array::AsArray;
use arrow::datatypes::UInt32Type;

use super::calls::{Database, Driver};
use super::request::Metadata;
use super::secrets::redact;
use super::stream::Stream;
use super::{registry, threads};
use crate::error::{Result, error};
use crate::host::Context;
use crate::range::{DatabaseOptions, DriverRef, Lookup, Properties, keys};

/// A driver that was allowed, verified and loaded.
#[derive(Debug)]
#[non_exhaustive]
pub struct DriverReport {
    /// With every link followed.
    pub path: PathBuf,
    /// As `driver_checksum` takes it.
    pub md5: String,
    /// As `driver_checksum` takes it, with its prefix.
    pub sha256: String,
    /// The names under `[driver_checksums]` whose digests it was checked against.
    pub pins: Vec<String>,
    /// The function that initialized the driver.
    pub entry_point: String,
    /// The version of ADBC that it implements.
    pub adbc_version: &'static str,
    /// Its name and version. A driver tells them only on a connection, which may need a `uri`.
    pub identity: Result<(String, String)>,
}

pub(crate) fn report_driver(context: &Context, properties: &Properties) -> Result<DriverReport> {
    keys::refuse_unknown(properties)?;
    let (wanted, options) = (DriverRef::parse(Lookup::new(properties))?, DatabaseOptions::parse(properties));
    with_driver(context, wanted, move |loaded| DriverReport {
        path: loaded.path,
        pins: loaded.pins,
        md5: loaded.digests.md5.to_string(),
        sha256: loaded.digests.sha256.to_string(),
        entry_point: loaded.driver.entry_point.clone(),
        adbc_version: loaded.driver.adbc_version,
        identity: identity(loaded.driver, &options).map_err(|error| redact(&error, &options)),
    })
}

/// Fails unless the driver is allowed, has its checksum, and loads.
pub(crate) fn verify_driver(context: &Context, wanted: &DriverRef) -> Result<()> {
    with_driver(context, wanted.clone(), drop)
}

fn with_driver<T: Send + 'static>(
    context: &Context,
    wanted: DriverRef,
    look: impl FnOnce(registry::Loaded) -> T + Send + 'static,
) -> Result<T> {
    let (sender, answer) = tokio::sync::oneshot::channel();
    let (settings, counters) = (context.grants.settings.clone(), context.counters.clone());
    threads::start(move || drop(sender.send(registry::load(&wanted, &settings, &counters).map(look))))?;
    context.wait("waiting for the driver", async {
        answer.await.map_err(|_| error!(Internal, "its thread panicked"))
    })?
}

fn identity(driver: &'static Driver, options: &DatabaseOptions) -> Result<(String, String)> {
    let codes = [ADBC_INFO_DRIVER_NAME, ADBC_INFO_DRIVER_VERSION];
    let connection = Arc::new(Database::open(driver, options)?).connect()?;
    let mut stream = Stream::new(connection.metadata(&Metadata::Info(Some(codes.into())))?)?;
    let mut texts = codes.map(|_| "unknown".to_owned());
    while let Some(batch) = stream.next(&Weak::new())? {
        let columns = || {
            Some((
                batch.columns().first()?.as_primitive_opt::<UInt32Type>()?,
                batch.columns().get(1)?.as_union_opt()?,
            ))
        };
        let (names, values) =
            columns().ok_or_else(|| error!(Corrupt, "the driver's info has another schema than ADBC's"))?;
        for row in 0..names.len() {
            let place = codes.iter().position(|&code| code == names.value(row));
            if let (Some(place), Some(text)) = (place, values.value(row).as_string_opt::<i32>()) {
                texts[place] = text.value(0).to_owned();
            }
        }
    }
    Ok(texts.into())
}
