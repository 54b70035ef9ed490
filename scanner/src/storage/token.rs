//! Storage credentials that a server hands out for a limited time.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::error::Result;
use crate::host::Slot;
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

    /// The options of the token in `slot`. `renewal` runs only if that is due.
    pub(crate) async fn current(
        slot: &Slot<Self>,
        renewal: impl Future<Output = Result<Self>>,
    ) -> Result<Option<StorageOptions>> {
        let _making = slot.making.lock().await;
        let token = match slot.get().filter(|token| Instant::now() < token.renew_at) {
            Some(token) => token,
            None => slot.set(Box::pin(renewal).await?),
        };
        Ok(token.options.clone())
    }
}
