//! The one error type.

use std::fmt::Display;
use std::sync::Arc;

use arrow::error::ArrowError;

/// What went wrong, coarsely enough for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A range, option, setting or statement is malformed, or a call came out of order.
    InvalidInput,
    /// A database, table, column or driver does not exist. A scanner says `Stale` instead.
    NotFound,
    /// The input is valid, but laketail cannot read it.
    Unsupported,
    /// Authentication or authorization failed, or a driver is not the allowed one.
    PermissionDenied,
    /// A server or the storage failed, or stayed silent for `stall_timeout`; or other open ranges leave no
    /// memory for a new one. The range may be opened again later.
    Unavailable,
    /// What was planned is no longer there. Planning again may succeed.
    Stale,
    /// Stored or received bytes are damaged.
    Corrupt,
    /// A cap or the memory limit was passed.
    LimitExceeded,
    /// The scan was cancelled.
    Cancelled,
    /// A fault in laketail itself.
    Internal,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    is_transient: bool,
    /// Its text is in `message` too.
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

// Not derived, which would give the `Arc` as the source, and a caller could not downcast that.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// The result of a laketail call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_transient: false, source: None }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same statement may succeed later, once it is planned and read again.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Stale)
    }

    /// Keeps the failure of a library or of the system that this one reports.
    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// For a caller that knows what the failure means.
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts what was being done in front of the message.
    pub fn during(self, what: impl Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Says whether the same request may succeed in a moment.
    pub(crate) fn with_transient(self, is_transient: bool) -> Self {
        Self { is_transient, ..self }
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.is_transient
    }
}

/// Arrow kernels get only arrays that came from outside, so a refusal points at the data.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let is_overflow = matches!(error, ArrowError::OffsetOverflowError(_));
        Self::new(if is_overflow { ErrorKind::LimitExceeded } else { ErrorKind::Corrupt }, error.to_string())
            .caused_by(error)
    }
}

/// An [`Error`] of the named kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of the named kind with a formatted message.
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::error!($($arguments)+).into())
    };
}

pub(crate) use {bail, error};
