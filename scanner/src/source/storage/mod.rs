//! Files on a local file system, S3 or OSS, for the sources that need them.

mod clients;
mod errors;
mod local;
mod location;
mod read_ahead;
mod token;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use opendal::Operator;

pub(crate) use self::clients::StorageClients;
use self::errors::cut_short;
pub(crate) use self::errors::{own_error_in, with_causes};
pub(crate) use self::local::LocalFile;
pub(crate) use self::location::{Location, Store};
pub(crate) use self::read_ahead::ReadAhead;
pub(crate) use self::token::{Token, TokenSlot};
use crate::error::{Result, error};
use crate::host::{Context, Counter, Counters, Patience};
use crate::range::StorageOptions;

/// Gives options whose credentials are good now. It is asked for every remote request.
pub(crate) type Credentials = Arc<dyn Fn() -> BoxFuture<'static, Result<StorageOptions>> + Send + Sync>;

/// One reader's access to files.
#[derive(Clone)]
pub(crate) struct Storage {
    clients: Arc<StorageClients>,
    patience: Patience,
    counters: Arc<Counters>,
    credentials: Credentials,
}

impl Storage {
    pub(crate) fn new(
        clients: Arc<StorageClients>,
        patience: Patience,
        counters: Arc<Counters>,
        credentials: Credentials,
    ) -> Self {
        Self { clients, patience, counters, credentials }
    }

    pub(crate) fn with_credentials(context: &Context, credentials: Credentials) -> Self {
        Self::new(context.host.shared(), Patience::of(&context.host), context.counters.clone(), credentials)
    }

    pub(crate) fn with_options(context: &Context, options: &StorageOptions) -> Self {
        let options = options.clone();
        Self::with_credentials(context, Arc::new(move || std::future::ready(Ok(options.clone())).boxed()))
    }

    pub(crate) fn file(&self, path: &str) -> StoredFile {
        StoredFile { path: path.into(), storage: self.clone() }
    }

    /// A client for one request about `path`, and what that client calls it.
    pub(crate) async fn client(&self, path: &str) -> Result<(Operator, String)> {
        let location = Location::parse(path)?;
        let options = match location.store {
            Store::Local => StorageOptions::default(),
            Store::S3 | Store::Oss => (self.credentials)().await?,
        };
        self.counters.add(Counter::StorageRequests, 1);
        Ok((self.clients.get(&location, options)?, location.key.to_owned()))
    }
}

/// A file that is read in pieces. It holds nothing open, and every request has retries and a deadline.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub(crate) path: Arc<str>,
    storage: Storage,
}

impl StoredFile {
    pub(crate) fn local_path(&self) -> Option<&Path> {
        let path =
            self.path.strip_prefix("file://").or(self.path.strip_prefix("file:")).unwrap_or(&self.path);
        path.starts_with('/').then(|| Path::new(path))
    }

    /// `None` if the file is on object storage.
    pub(crate) fn open_local(&self) -> Result<Option<LocalFile>> {
        Ok(self.local_path().map(|path| LocalFile::open(path, &self.storage.counters)).transpose()?)
    }

    async fn request<T, F>(&self, request: impl Fn(Operator, String) -> F) -> Result<T>
    where
        F: Future<Output = opendal::Result<T>>,
    {
        let Storage { patience, .. } = &self.storage;
        let attempt = || async {
            let (client, key) = self.storage.client(&self.path).await?;
            let answer = patience.once(request(client, key)).await;
            Ok(answer.ok_or_else(|| error!(Unavailable, "the storage does not answer").passing(true))??)
        };
        patience.retry(attempt).await
    }

    pub(crate) async fn size(&self) -> Result<u64> {
        Ok(self.request(|client, key| async move { client.stat(&key).await }).await?.content_length())
    }

    /// All of `range`, or an error.
    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let range = &range;
        let read =
            |client: Operator, key: String| async move { client.read_with(&key).range(range.clone()).await };
        let bytes = self.request(read).await?.to_bytes();
        self.storage.counters.add(Counter::StorageBytes, bytes.len());
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(cut_short()) }
    }

    /// For small files.
    pub(crate) async fn read_whole(&self) -> Result<Bytes> {
        if let Some(file) = self.open_local()? {
            return Ok(file.read(0, file.size as usize)?);
        }
        let bytes = self.request(|client, key| async move { client.read(&key).await }).await?.to_bytes();
        self.storage.counters.add(Counter::StorageBytes, bytes.len());
        Ok(bytes)
    }
}

/// As [`Context::run`], for requests to the storage.
pub(crate) fn wait_for_storage<T>(context: &Context, requests: impl Future<Output = Result<T>>) -> Result<T> {
    let began = Instant::now();
    let outcome = context.run(requests);
    context.counters.add(Counter::StorageWaitNanos, began.elapsed().as_nanos() as usize);
    outcome
}
