//! Files on a local file system, S3 or OSS, for the sources that need them.

mod local;
mod read_ahead;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use paimon::io::{FileIO, FileRead};
use parking_lot::Mutex;

pub(crate) use self::local::read_local;
pub(crate) use self::read_ahead::ReadAhead;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::host::{Host, Patience};
use crate::range::StorageOptions;

/// The map is emptied at this size, so that clients with expired tokens do not pile up in it.
const MAX_CLIENTS: usize = 256;
/// Doris passes the keys for every object store under S3's names.
const OSS_OPTIONS: [(&str, &str); 4] = [
    ("fs.oss.accessKeyId", "s3.access-key"),
    ("fs.oss.accessKeySecret", "s3.secret-key"),
    ("fs.oss.securityToken", "s3.session.token"),
    ("fs.oss.endpoint", "s3.endpoint"),
];

/// A host's storage clients, kept for their connections.
#[derive(Default)]
pub(crate) struct StorageClients(Mutex<HashMap<(String, StorageOptions), FileIO>>);

impl StorageClients {
    /// A client for the storage that holds `path`.
    pub(crate) fn get(&self, path: &str, options: &StorageOptions) -> Result<FileIO> {
        let key = (scheme(path)?, options.clone());
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        check_certificate_store(path)?;
        let client = FileIO::from_path(path)?.with_props(paimon_options(path, options)?).build()?;
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

fn scheme(path: &str) -> Result<String> {
    let scheme =
        path.split_once(":/").filter(|_| !path.starts_with('/')).map_or("file", |(scheme, _)| scheme);
    match scheme.to_ascii_lowercase().as_str() {
        known @ ("file" | "s3" | "s3a" | "oss") => Ok(known.to_owned()),
        "hdfs" | "viewfs" => {
            bail!(Unsupported, "{path} is on HDFS, which is not supported; local files, S3 and OSS are")
        }
        _ => bail!(Unsupported, "the storage `{scheme}` is not supported; local files, S3 and OSS are"),
    }
}

/// The one client for object storage panics without one, even for plain HTTP, and for good.
pub(crate) fn check_certificate_store(path: &str) -> Result<()> {
    static WAS_FOUND: OnceLock<()> = OnceLock::new();
    if scheme(path)? != "file" && WAS_FOUND.get().is_none() {
        if rustls_native_certs::load_native_certs().certs.is_empty() {
            bail!(
                Unavailable,
                "S3 and OSS need the host's certificates; install ca-certificates, or set SSL_CERT_FILE"
            );
        }
        WAS_FOUND.get_or_init(|| ());
    }
    Ok(())
}

/// `options` as the `paimon` crate needs them for `path`.
pub(crate) fn paimon_options(path: &str, options: &StorageOptions) -> Result<HashMap<String, String>> {
    let mut options: HashMap<String, String> = options.0.clone().into_iter().collect();
    if scheme(path)? == "oss" {
        for (oss, s3) in OSS_OPTIONS {
            if let Some(value) = options.get(s3).cloned() {
                options.entry(oss.into()).or_insert(value);
            }
        }
    }
    // As in Hadoop's client, an endpoint that is given needs no region.
    if options.contains_key("s3.endpoint") {
        options.entry("s3.region".into()).or_insert_with(|| "us-east-1".into());
    }
    Ok(options)
}

/// Gives a client whose credentials are good now. It is asked for every request.
pub(crate) type Access = Arc<dyn Fn() -> BoxFuture<'static, Result<FileIO>> + Send + Sync>;

/// A file that is read in pieces. It holds nothing open, and every request has retries and a deadline.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub(crate) path: Arc<str>,
    access: Access,
    patience: Patience,
}

impl StoredFile {
    pub(crate) fn new(path: &str, access: Access, patience: Patience) -> Self {
        Self { path: path.into(), access, patience }
    }

    pub(crate) fn with_client(host: &Host, path: &str, client: FileIO) -> Self {
        Self::new(path, Arc::new(move || std::future::ready(Ok(client.clone())).boxed()), Patience::of(host))
    }

    pub(crate) fn local_path(&self) -> Option<&Path> {
        let path =
            self.path.strip_prefix("file://").or(self.path.strip_prefix("file:")).unwrap_or(&self.path);
        path.starts_with('/').then(|| Path::new(path))
    }

    async fn request<T, F>(&self, request: impl Fn(FileIO) -> F) -> Result<T>
    where
        F: Future<Output = paimon::Result<T>>,
    {
        let attempt = || async {
            let answer = self.patience.once(request((self.access)().await?)).await;
            Ok(answer.ok_or_else(|| error!(Unavailable, "the storage does not answer").passing(true))??)
        };
        self.patience.retry(attempt).await
    }

    pub(crate) async fn size(&self) -> Result<u64> {
        Ok(self.request(|client| async move { client.get_status(&self.path).await }).await?.size)
    }

    /// All of `range`, or an error.
    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let range = &range;
        let read = |client: FileIO| async move {
            client.new_input(&self.path)?.reader().await?.read(range.clone()).await
        };
        let bytes = self.request(read).await?;
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(cut_short()) }
    }
}

fn cut_short() -> Error {
    error!(Corrupt, "it is cut short")
}

fn gone() -> Error {
    error!(Stale, "it is gone; it may have expired, so plan the query again")
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::NotFound => gone(),
            std::io::ErrorKind::UnexpectedEof => cut_short(),
            std::io::ErrorKind::PermissionDenied => error!(PermissionDenied, "{cause}"),
            _ => error!(Unavailable, "{cause}"),
        }
    }
}

/// A failure of the storage, or one of ours, wherever a library has wrapped it.
pub(crate) fn own_error_in(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    use opendal::ErrorKind as Storage;
    std::iter::successors(Some(error), |cause| cause.source()).find_map(|cause| {
        let wrapped = cause.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref());
        if let Some(own) = wrapped.and_then(|wrapped| wrapped.downcast_ref::<Error>()) {
            return Some(own.clone());
        }
        let storage: &opendal::Error =
            cause.downcast_ref().or(cause.downcast_ref::<Box<_>>().map(Box::as_ref))?;
        let causes = std::iter::successors(std::error::Error::source(storage), |cause| cause.source());
        let message =
            causes.fold(storage.message().to_owned(), |message, cause| format!("{message}: {cause}"));
        Some(match storage.kind() {
            Storage::NotFound => gone(),
            Storage::RangeNotSatisfied => cut_short(),
            Storage::PermissionDenied => error!(PermissionDenied, "the storage refused: {message}"),
            Storage::ConfigInvalid => error!(InvalidInput, "the storage options are wrong: {message}"),
            _ => error!(Unavailable, "the storage failed: {message}").passing(storage.is_temporary()),
        })
    })
}

impl From<paimon::Error> for Error {
    fn from(error: paimon::Error) -> Self {
        use paimon::Error as Paimon;
        if let Some(own) = own_error_in(&error) {
            return own;
        }
        let kind = match &error {
            Paimon::TableNotExist { .. }
            | Paimon::DatabaseNotExist { .. }
            | Paimon::ColumnNotExist { .. } => ErrorKind::NotFound,
            Paimon::SnapshotNotExist { .. } => ErrorKind::Stale,
            Paimon::Unsupported { .. } | Paimon::IoUnsupported { .. } => ErrorKind::Unsupported,
            Paimon::ConfigInvalid { .. } | Paimon::IdentifierInvalid { .. } => ErrorKind::InvalidInput,
            Paimon::RestApi { .. } => ErrorKind::Unavailable,
            _ => ErrorKind::Corrupt,
        };
        Self::new(kind, error.to_string())
    }
}
