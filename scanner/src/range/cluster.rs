//! Where a Fluss cluster is, and who we are to it.

use std::num::NonZeroU16;

use super::{Login, Lookup, StorageOptions, keys};
use crate::error::{Result, bail};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cluster {
    /// Each is `host:port`.
    pub(crate) servers: Vec<String>,
    pub(crate) login: Option<Login>,
    /// The address of Fluss's remote storage, if the user names one apart from the lake's.
    pub(crate) storage: StorageOptions,
}

impl Cluster {
    /// `servers` is `host:port[,host:port]`.
    pub(crate) fn parse(servers: &str, options: Lookup<'_>) -> Result<Self> {
        if servers.contains(['@', '?']) {
            // Not echoed, as it may hold a password.
            bail!(InvalidInput, "a server address is `host:port` alone; give credentials as options");
        }
        let listed = servers.trim().trim_end_matches(',').split(',');
        let mut storage = StorageOptions::default();
        for prefix in [keys::CLIENT_STORAGE_PREFIX, &keys::as_typed(keys::CLIENT_STORAGE_PREFIX)] {
            let named = options.all().keys();
            storage.extend(named.filter_map(|key| Some((key.strip_prefix(prefix)?, options.text(key)?))));
        }
        Ok(Self {
            servers: listed.map(parse_address).collect::<Result<_>>()?,
            login: Login::parse(options)?,
            storage: storage.place(),
        })
    }
}

fn parse_address(text: &str) -> Result<String> {
    // Fluss's own client takes a listener's name in front, as a server's settings have it.
    let text = text.split_once("://").map_or(text, |(_listener, address)| address).trim();
    let is_host = |host: &str| match host.strip_prefix('[') {
        Some(rest) => rest.ends_with(']'),
        None => !host.is_empty() && !host.contains([':', '/', ' ']),
    };
    match text.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<NonZeroU16>().is_ok() => Ok(text.to_owned()),
        _ => bail!(InvalidInput, "`{text}` is not `host:port` with a port from 1 to 65535"),
    }
}
