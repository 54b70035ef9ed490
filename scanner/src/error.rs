//! The one error type.

use std::fmt::Display;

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
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    may_pass: bool,
}

/// The result of a laketail call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), may_pass: false }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts what was being done in front of the message.
    pub fn during(self, what: impl Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Says whether the same request may succeed in a moment.
    pub(crate) fn passing(self, may_pass: bool) -> Self {
        Self { may_pass, ..self }
    }

    pub(crate) fn may_pass(&self) -> bool {
        self.may_pass
    }
}

/// Arrow kernels get only arrays that came from outside, so a refusal points at the data.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let is_overflow = matches!(error, ArrowError::OffsetOverflowError(_));
        Self::new(if is_overflow { ErrorKind::LimitExceeded } else { ErrorKind::Corrupt }, error.to_string())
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
