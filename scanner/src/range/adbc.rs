//! A range of Doris's `adbc` catalog.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Lookup, Properties, is_secret, keys};
use crate::error::{Result, bail};
use crate::host::Checksum;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AdbcRange {
    pub(crate) target: AdbcTarget,
    pub(crate) request: AdbcRequest,
}

/// A database, and the driver that opens it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AdbcTarget {
    pub(crate) driver: DriverRef,
    pub(crate) options: DatabaseOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DriverRef {
    /// An absolute path, a `file://` URL or a bare name.
    pub(crate) location: String,
    pub(crate) checksum: Option<Checksum>,
    pub(crate) entry_point: Option<String>,
}

/// In the order in which Doris sets them. They may hold secrets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct DatabaseOptions(pub(crate) Vec<(String, String)>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AdbcRequest {
    Sql(String),
    Partition(Vec<u8>),
}

impl fmt::Debug for DatabaseOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

impl DriverRef {
    /// For messages. A URL to download from, which is refused, may hold a password.
    pub(super) fn without_credentials(&self) -> &str {
        match self.location.rsplit_once('@') {
            Some((before, after)) if before.contains("://") => after,
            _ => &self.location,
        }
    }

    pub(crate) fn parse(map: Lookup<'_>) -> Result<Self> {
        let location = map.text(keys::DRIVER_URL).filter(|_| map.text(keys::DRIVER_PATH).is_none());
        let checksum = map.text(keys::DRIVER_CHECKSUM).map(str::parse).transpose();
        Ok(Self {
            location: location.map_or_else(|| map.required(keys::DRIVER_PATH), Ok)?.to_owned(),
            checksum: checksum
                .map_err(|error: crate::Error| error.during(format_args!("`{}`", keys::DRIVER_CHECKSUM)))?,
            entry_point: map.text(keys::DRIVER_ENTRY_POINT).map(str::to_owned),
        })
    }
}

impl DatabaseOptions {
    pub(crate) fn parse(properties: &Properties) -> Self {
        let named = [keys::URI, keys::USERNAME, keys::PASSWORD].map(|key| properties.get_key_value(key));
        let named = named.into_iter().flatten().filter(|(_, value)| !value.is_empty());
        let prefixed = properties.iter().filter(|(key, _)| key.starts_with(keys::ADBC_OPTION_PREFIX));
        Self(named.chain(prefixed).map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl AdbcRange {
    pub(super) fn parse(properties: &Properties) -> Result<Self> {
        let map = Lookup::new(properties);
        let driver = DriverRef::parse(map)?;
        map.required(keys::URI)?;
        let request = match (map.text(keys::QUERY_SQL), map.text(keys::PARTITION_DESCRIPTOR)) {
            (Some(sql), None) => AdbcRequest::Sql(sql.to_owned()),
            (None, Some(_)) => AdbcRequest::Partition(map.base64(keys::PARTITION_DESCRIPTOR)?),
            _ => bail!(
                InvalidInput,
                "an ADBC range needs exactly one of `{}` and `{}`",
                keys::QUERY_SQL,
                keys::PARTITION_DESCRIPTOR
            ),
        };
        Ok(Self { target: AdbcTarget { driver, options: DatabaseOptions::parse(properties) }, request })
    }

    /// Without `uri`, which may hold a password in any syntax.
    pub(super) fn entries(&self) -> Vec<(&str, String)> {
        let DriverRef { location, checksum, entry_point } = &self.target.driver;
        let mut entries = vec![(keys::DRIVER_PATH, location.clone())];
        entries.extend(checksum.map(|checksum| (keys::DRIVER_CHECKSUM, checksum.to_string())));
        entries.extend(entry_point.clone().map(|name| (keys::DRIVER_ENTRY_POINT, name)));
        entries.push(match &self.request {
            AdbcRequest::Sql(sql) => (keys::QUERY_SQL, sql.clone()),
            AdbcRequest::Partition(bytes) => (keys::PARTITION_DESCRIPTOR, BASE64_STANDARD.encode(bytes)),
        });
        let public = self.target.options.0.iter().filter(|(name, _)| name != keys::URI && !is_secret(name));
        entries.extend(public.map(|(name, value)| (name.as_str(), value.clone())));
        entries
    }
}
