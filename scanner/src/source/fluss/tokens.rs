//! Access to Fluss's remote storage, with the credentials that Fluss itself hands out.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures::FutureExt;
use serde::Deserialize;

use super::client::Client;
use super::fault::code;
use super::proto::GetFileSystemSecurityTokenRequest;
use super::table::Table;
use crate::error::{Result, error};
use crate::range::StorageOptions;
use crate::source::storage::{Access, StoredFile};

/// How long an answer stands that states no expiry, such as that there is no token.
const LONGEST_USE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Tokens(tokio::sync::Mutex<Option<Token>>);

struct Token {
    /// `None` if Fluss has no credentials to give.
    options: Option<StorageOptions>,
    renew_at: Instant,
}

#[derive(Deserialize)]
struct Credentials {
    access_key_id: String,
    access_key_secret: String,
    security_token: Option<String>,
}

impl Table {
    /// A KV snapshot's file or a log segment. If Fluss gives no token, the range's own options apply.
    pub(super) fn remote_file(&self, path: &str) -> StoredFile {
        let shared = Arc::new((self.client.clone(), self.storage.clone(), path.to_owned()));
        let access: Access = Arc::new(move || {
            let shared = shared.clone();
            async move {
                let (client, own_options, path) = &*shared;
                let is_local = path.starts_with('/') || path.starts_with("file:");
                let token = if is_local { None } else { client.token().await? };
                client.storage_clients.get(path, token.as_ref().unwrap_or(own_options))
            }
            .boxed()
        });
        StoredFile::new(path, access, self.client.patience.clone())
    }
}

impl Client {
    async fn token(&self) -> Result<Option<StorageOptions>> {
        let mut token = self.tokens.0.lock().await;
        match &*token {
            Some(token) if Instant::now() < token.renew_at => Ok(token.options.clone()),
            _ => Ok(token.insert(self.new_token().await?).options.clone()),
        }
    }

    async fn new_token(&self) -> Result<Token> {
        let request = GetFileSystemSecurityTokenRequest {};
        let response = match self.ask_unless(code::NO_TOKEN, &request).await? {
            Some(response) if !response.token.is_empty() => response,
            Some(_) => return Ok(Token { options: None, renew_at: Instant::now() + LONGEST_USE }),
            // The server could not get one, which may pass.
            None => return Ok(Token { options: None, renew_at: Instant::now() + LONGEST_USE / 60 }),
        };
        // The parser's own message could quote the secret.
        let credentials: Credentials = serde_json::from_slice(&response.token)
            .map_err(|_| error!(Corrupt, "Fluss's storage token is malformed"))?;
        let mut options = StorageOptions::default();
        options.extend(response.addition_info.into_iter().map(|pair| (pair.key, pair.value)));
        options.extend([
            ("s3.access-key", credentials.access_key_id),
            ("s3.secret-key", credentials.access_key_secret),
        ]);
        options.extend(credentials.security_token.map(|token| ("s3.session.token", token)));

        let expiry =
            response.expiration_time.map(|millis| UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64));
        let left = expiry
            .map_or(Duration::MAX, |expiry| expiry.duration_since(SystemTime::now()).unwrap_or_default());
        // Half of its time leaves room for requests under way and for clocks that differ.
        Ok(Token { options: Some(options), renew_at: Instant::now() + LONGEST_USE.min(left / 2) })
    }
}
