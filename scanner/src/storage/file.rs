//! A file by its URL.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use opendal::Operator;

use super::access::Storage;
use super::errors::cut_short;
use super::local::LocalFile;
use crate::error::{Result, error};
use crate::host::{Context, Counter};

/// A file that is read in pieces. It holds nothing open, and every request has retries and a deadline.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub(crate) path: Arc<str>,
    storage: Storage,
}

impl StoredFile {
    pub(crate) fn new(storage: &Storage, path: &str) -> Self {
        Self { path: path.into(), storage: storage.clone() }
    }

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
        let retry_policy = &self.storage.retry_policy;
        let attempt = || async {
            let (client, key) = self.storage.client(&self.path).await?;
            let answer = retry_policy.once(request(client, key)).await;
            Ok(answer
                .ok_or_else(|| error!(Unavailable, "the storage does not answer").with_transient(true))??)
        };
        retry_policy.retry(attempt).await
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
