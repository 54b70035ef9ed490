//! Options for the lake's catalog and for object storage, in Paimon's names whichever way they were spelled.

use std::fmt;

use super::{Lookup, Properties, keys};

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
    let Some(rest) = S3_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        return name.to_owned();
    };
    let dotted = format!("s3.{}", rest.replace('-', ".")).replace("s3.endpoint.region", "s3.region");
    let known = BE_PROPERTIES.iter().find(|(known, _)| known.replace('-', ".") == dotted);
    known.map_or_else(|| format!("s3.{rest}"), |(known, _)| (*known).to_owned())
}
