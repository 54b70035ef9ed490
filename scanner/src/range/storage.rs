//! Options for the lake's catalog and for object storage, in Paimon's names whichever way they were spelled.

use std::fmt;

use super::{Lookup, Properties, is_secret, keys};
use crate::suggest::nearest;

/// Paimon's name of each storage option, and how a BE gets it.
const BE_PROPERTIES: [(&str, &str); 8] = [
    ("s3.access-key", "AWS_ACCESS_KEY"),
    ("s3.secret-key", "AWS_SECRET_KEY"),
    ("s3.session.token", "AWS_TOKEN"),
    ("s3.endpoint", "AWS_ENDPOINT"),
    ("s3.region", "AWS_REGION"),
    ("s3.path-style-access", "use_path_style"),
    ("s3.assumed.role.arn", "AWS_ROLE_ARN"),
    ("s3.assumed.role.externalId", "AWS_EXTERNAL_ID"),
];
const CREDENTIALS_PROVIDER: &str = "AWS_CREDENTIALS_PROVIDER_TYPE";
const S3_PREFIXES: [&str; 3] = ["s3.", "s3a.", "fs.s3a."];

/// Where requests go, and so where credentials go.
const ENDPOINTS: [&str; 2] = ["s3.endpoint", "fs.oss.endpoint"];
/// How requests are addressed there.
const ADDRESSING: [&str; 2] = ["s3.region", "s3.path-style-access"];
/// The storage options that a BE has no name for.
const OTHER_STORAGE_OPTIONS: [&str; 9] = [
    "s3.anonymous",
    "s3.assumed.role.session.name",
    "s3.sse-c.algorithm",
    "s3.sse-c.key",
    "s3.sse-c.key.md5",
    "fs.oss.endpoint",
    "fs.oss.accessKeyId",
    "fs.oss.accessKeySecret",
    "fs.oss.securityToken",
];
const PUBLIC_CATALOG_OPTIONS: [&str; 9] = [
    "metastore",
    "warehouse",
    "uri",
    "prefix",
    "token.provider",
    "data-token.enabled",
    "dlf.region",
    "dlf.signing-algorithm",
    "dlf.oss-endpoint",
];
/// Any of these logs in to a REST catalog.
const CATALOG_LOGINS: [&str; 4] = ["token", "dlf.access-key-id", "dlf.token-loader", "dlf.token-path"];
const OTHER_CATALOG_OPTIONS: [&str; 4] =
    ["dlf.access-key-secret", "dlf.security-token", "dlf.token-ecs-metadata-url", "dlf.token-ecs-role-name"];
/// Sent with each request to a REST catalog.
const CATALOG_PREFIXES: [&str; 2] = ["header.", "user-agent."];

fn storage_names() -> impl Iterator<Item = &'static str> {
    BE_PROPERTIES.iter().map(|&(name, _)| name).chain(OTHER_STORAGE_OPTIONS)
}

fn all_names() -> impl Iterator<Item = &'static str> {
    storage_names().chain(PUBLIC_CATALOG_OPTIONS).chain(CATALOG_LOGINS).chain(OTHER_CATALOG_OPTIONS)
}

/// They may hold secrets.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct StorageOptions(pub(crate) Properties);

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl StorageOptions {
    /// As a BE gets them.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        BE_PROPERTIES.iter().map(|&(_, name)| name).chain([CREDENTIALS_PROVIDER])
    }

    /// Whether an option with this name after `fluss.lake.paimon.` has any effect here.
    pub(crate) fn is_known(name: &str) -> bool {
        let name = paimon_name(name);
        all_names().any(|known| known == name)
            || CATALOG_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    pub(crate) fn nearest_name(name: &str) -> Option<&'static str> {
        nearest(&paimon_name(name), all_names())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn only(&self, keeps: impl Fn(&str, &str) -> bool) -> Self {
        let kept = self.0.iter().filter(|(name, value)| keeps(name, value));
        Self(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// The options that say where the storage is.
    pub(crate) fn place(&self) -> Self {
        self.only(|name, _| ENDPOINTS.contains(&name) || ADDRESSING.contains(&name))
    }

    pub(crate) fn endpoints(&self) -> Self {
        self.only(|name, _| ENDPOINTS.contains(&name))
    }

    /// The options that cannot send a request to another server.
    pub(crate) fn harmless(&self) -> Self {
        let is_word = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        self.only(|name, value| (ADDRESSING.contains(&name) || name == "s3.anonymous") && is_word(value))
    }

    /// A URL may hold a password in front of its `@`.
    pub(crate) fn public_for_storage(&self) -> Self {
        self.only(|name, value| {
            storage_names().any(|known| known == name) && !is_secret(name) && !value.contains('@')
        })
    }

    pub(super) fn public_for_catalog(&self) -> Self {
        self.only(|name, value| PUBLIC_CATALOG_OPTIONS.contains(&name) && !value.contains(['@', '?']))
    }

    pub(crate) fn has_catalog_login(&self) -> bool {
        CATALOG_LOGINS.iter().any(|name| self.0.contains_key(*name))
    }

    /// `fluss.lake.paimon.*` outranks a BE's storage properties.
    pub(crate) fn parse(properties: &Properties) -> Self {
        let (map, mut options) = (Lookup::new(properties), Self::default());
        options.extend(BE_PROPERTIES.iter().filter_map(|&(name, key)| Some((name, map.text(key)?))));
        if map.text(CREDENTIALS_PROVIDER).is_some_and(|provider| provider.eq_ignore_ascii_case("anonymous")) {
            options.extend([("s3.anonymous", "true")]);
        }
        options.extend(
            properties
                .keys()
                .filter_map(|key| Some((key.strip_prefix(keys::LAKE_OPTION_PREFIX)?, map.text(key)?))),
        );
        options
    }

    /// Later options replace earlier ones, also if they are spelled differently.
    pub(crate) fn extend<N: AsRef<str>, V: Into<String>>(
        &mut self,
        options: impl IntoIterator<Item = (N, V)>,
    ) {
        self.0.extend(options.into_iter().map(|(name, value)| (paimon_name(name.as_ref()), value.into())));
    }
}

fn paimon_name(name: &str) -> String {
    if name == "oss.endpoint" {
        return format!("fs.{name}");
    }
    let Some(rest) = S3_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        return name.to_owned();
    };
    let dotted = format!("s3.{}", rest.replace('-', ".")).replace("s3.endpoint.region", "s3.region");
    let known = BE_PROPERTIES.iter().find(|(known, _)| known.replace('-', ".") == dotted);
    known.map_or_else(|| format!("s3.{rest}"), |(known, _)| (*known).to_owned())
}
