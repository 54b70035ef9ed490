//! What a path or URL names.

use crate::error::{Result, bail};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Store {
    Local,
    S3,
    Oss,
}

pub(crate) struct Location<'a> {
    pub(crate) store: Store,
    /// Empty for a local file.
    pub(super) bucket: &'a str,
    /// From the root, with no `/` in front.
    pub(super) key: &'a str,
}

impl<'a> Location<'a> {
    pub(crate) fn parse(path: &'a str) -> Result<Self> {
        let (scheme, rest) = match path.split_once(":/") {
            Some(parts) if !path.starts_with('/') => parts,
            _ if path.starts_with('/') => ("file", path),
            _ => bail!(InvalidInput, "`{path}` is neither an absolute path nor a URL"),
        };
        let rest = rest.trim_start_matches('/');
        let store = match scheme.to_ascii_lowercase().as_str() {
            "file" => return Ok(Self { store: Store::Local, bucket: "", key: rest }),
            "s3" | "s3a" => Store::S3,
            "oss" => Store::Oss,
            "hdfs" | "viewfs" => {
                bail!(Unsupported, "{path} is on HDFS, which is not supported; local files, S3 and OSS are")
            }
            _ => bail!(Unsupported, "the storage `{scheme}` is not supported; local files, S3 and OSS are"),
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        // The name becomes part of a host name, so nothing else may pass for one.
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            bail!(InvalidInput, "a path on {scheme} must start with a bucket's name");
        }
        Ok(Self { store, bucket, key })
    }
}
