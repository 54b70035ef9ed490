//! Where a Fluss cluster is, and who we are to it.

use std::fmt;
use std::num::NonZeroU16;

use super::{Lookup, keys};
use crate::error::{Result, bail, error};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cluster {
    /// Each is `host:port`.
    pub(crate) servers: Vec<String>,
    pub(crate) login: Option<Login>,
}

/// Credentials for SASL PLAIN.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    pub(crate) username: String,
    pub(crate) password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}

impl Cluster {
    /// `servers` is `host:port[,host:port]`.
    pub(crate) fn parse(servers: &str, options: Lookup<'_>) -> Result<Self> {
        if servers.contains(['@', '?']) {
            // Not echoed, as it may hold a password.
            bail!(InvalidInput, "a server address is `host:port` alone; give credentials as options");
        }
        let servers = servers.split(',').map(parse_address).collect::<Result<_>>()?;
        Ok(Self { servers, login: Login::parse(options)? })
    }
}

fn parse_address(text: &str) -> Result<String> {
    let text = text.trim();
    let is_host = |host: &str| match host.strip_prefix('[') {
        Some(rest) => rest.ends_with(']'),
        None => !host.is_empty() && !host.contains([':', '/', ' ']),
    };
    match text.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<NonZeroU16>().is_ok() => Ok(text.to_owned()),
        _ => bail!(InvalidInput, "`{text}` is not `host:port` with a port from 1 to 65535"),
    }
}

/// Users type the catalog's spelling, and Doris sends the one with `client` doubled.
fn catalog_key(key: &str) -> String {
    key.replacen("client.", "", 1)
}

impl Login {
    /// As users type them.
    pub(crate) fn option_names() -> [String; 4] {
        [keys::SECURITY_PROTOCOL, keys::SASL_MECHANISM, keys::SASL_USERNAME, keys::SASL_PASSWORD]
            .map(catalog_key)
    }

    fn parse(options: Lookup<'_>) -> Result<Option<Self>> {
        let get = |key: &str| options.raw(&catalog_key(key)).or(options.raw(key)).filter(|v| !v.is_empty());
        let word = |key: &str| get(key).map(|value| value.trim().to_ascii_uppercase());

        match word(keys::SECURITY_PROTOCOL).as_deref() {
            Some("SASL") => {}
            None if get(keys::SASL_USERNAME).is_some() => {}
            None | Some("PLAINTEXT") => return Ok(None),
            Some(other) => {
                bail!(Unsupported, "the security protocol `{other}` is neither PLAINTEXT nor SASL")
            }
        }
        if let Some(mechanism) = word(keys::SASL_MECHANISM).filter(|name| name != "PLAIN") {
            bail!(Unsupported, "the SASL mechanism `{mechanism}` is not supported; only PLAIN is");
        }
        let required = |key: &str| {
            get(key)
                .map(str::to_owned)
                .ok_or_else(|| error!(InvalidInput, "SASL needs `{}`", catalog_key(key)))
        };
        Ok(Some(Self { username: required(keys::SASL_USERNAME)?, password: required(keys::SASL_PASSWORD)? }))
    }
}
