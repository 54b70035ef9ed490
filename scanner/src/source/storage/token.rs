//! Storage credentials that a server hands out for a limited time.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::error::Result;
use crate::range::StorageOptions;

pub(crate) struct Token {
    /// `None` if the server has no credentials to give.
    options: Option<StorageOptions>,
    renew_at: Instant,
}

impl Token {
    /// How long an answer stands that states no expiry.
    pub(crate) const LONGEST_USE: Duration = Duration::from_secs(600);

    /// `expires_ms` counts from 1970.
    pub(crate) fn new(options: StorageOptions, expires_ms: Option<i64>) -> Self {
        let expiry = expires_ms.map(|millis| UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64));
        let left = expiry
            .map_or(Duration::MAX, |expiry| expiry.duration_since(SystemTime::now()).unwrap_or_default());
        // Half of its time leaves room for requests under way and for clocks that differ.
        Self { options: Some(options), renew_at: Instant::now() + Self::LONGEST_USE.min(left / 2) }
    }

    pub(crate) fn none_for(time: Duration) -> Self {
        Self { options: None, renew_at: Instant::now() + time }
    }
}

/// The current token of one login.
#[derive(Default)]
pub(crate) struct TokenSlot(tokio::sync::Mutex<Option<Token>>);

impl TokenSlot {
    /// `renewal` runs only if the token is due.
    pub(crate) async fn get(
        &self,
        renewal: impl Future<Output = Result<Token>>,
    ) -> Result<Option<StorageOptions>> {
        let mut token = self.0.lock().await;
        match &*token {
            Some(token) if Instant::now() < token.renew_at => Ok(token.options.clone()),
            _ => Ok(token.insert(Box::pin(renewal).await?).options.clone()),
        }
    }
}
