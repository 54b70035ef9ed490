//! Why a call failed, and whether trying again can help.

use crate::error::{Error, ErrorKind, error};

/// Error codes of the protocol.
pub(super) mod code {
    /// Among much else, a coordinator that is starting, and a tiering commit that races a lookup.
    pub const UNKNOWN: i32 = -1;
    pub const NETWORK: i32 = 1;
    pub const CORRUPT_MESSAGE: i32 = 3;
    pub const NO_DATABASE: i32 = 4;
    pub const NO_TABLE: i32 = 7;
    pub const NO_SCHEMA: i32 = 9;
    pub const LOG_STORAGE: i32 = 10;
    pub const KV_STORAGE: i32 = 11;
    pub const NOT_LEADER: i32 = 12;
    pub const INVALID_TABLE: i32 = 15;
    pub const OFFSET_OUT_OF_RANGE: i32 = 19;
    pub const UNKNOWN_BUCKET: i32 = 21;
    pub const FENCED_EPOCH: i32 = 24;
    pub const TIMED_OUT: i32 = 25;
    pub const STORAGE: i32 = 26;
    pub const NO_TOKEN: i32 = 30;
    pub const BAD_PROJECTION: i32 = 34;
    pub const NO_PARTITION: i32 = 36;
    pub const NO_KV_SNAPSHOT: i32 = 41;
    pub const NO_LEADER: i32 = 44;
    pub const AUTHENTICATION: i32 = 46;
    pub const AUTHORIZATION: i32 = 48;
    pub const RETRY_AUTHENTICATION: i32 = 51;
    pub const NO_LAKE_SNAPSHOT: i32 = 53;
    pub const NOT_COORDINATOR: i32 = 65;
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// Nothing accepts connections at an address.
    #[error("{0}")]
    Unreachable(String),
    /// A state that may pass, such as a lost connection or a bucket with no leader.
    #[error("{0}")]
    Transient(String),
    #[error("{message} (Fluss error {code})")]
    Server { code: i32, message: String },
    #[error(transparent)]
    Final(#[from] Error),
}

impl Fault {
    /// The fault in a response's error fields, if they hold one.
    pub(super) fn check(code: Option<i32>, message: Option<&str>) -> Result<(), Self> {
        match code {
            None | Some(0) => Ok(()),
            Some(code) => Err(Self::server(code, message)),
        }
    }

    pub(super) fn server(code: i32, message: Option<&str>) -> Self {
        // A Java stack trace may follow the first line.
        let message = message.and_then(|text| text.lines().next()).unwrap_or("the server refused");
        Self::Server { code, message: message.to_owned() }
    }

    pub(super) fn code(&self) -> Option<i32> {
        match self {
            Self::Server { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(super) fn is_transient(&self) -> bool {
        use code::*;
        match self {
            Self::Unreachable(_) | Self::Transient(_) => true,
            Self::Server { code, .. } => [
                UNKNOWN,
                NETWORK,
                LOG_STORAGE,
                KV_STORAGE,
                NOT_LEADER,
                UNKNOWN_BUCKET,
                FENCED_EPOCH,
                TIMED_OUT,
                STORAGE,
                NO_LEADER,
                RETRY_AUTHENTICATION,
                NOT_COORDINATOR,
            ]
            .contains(code),
            Self::Final(_) => false,
        }
    }

    pub(super) fn malformed(what: impl std::fmt::Display) -> Self {
        Self::Final(error!(Corrupt, "malformed Fluss response: {what}"))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        use code::*;
        let kind = match fault {
            Fault::Final(error) => return error,
            _ => match fault.code() {
                Some(NO_DATABASE | NO_TABLE | NO_SCHEMA | NO_PARTITION) => {
                    return error!(Stale, "{fault}; plan the query again");
                }
                Some(INVALID_TABLE) => ErrorKind::InvalidInput,
                Some(AUTHENTICATION | AUTHORIZATION) => ErrorKind::PermissionDenied,
                Some(CORRUPT_MESSAGE) => ErrorKind::Corrupt,
                _ => ErrorKind::Unavailable,
            },
        };
        Self::new(kind, fault.to_string()).with_transient(fault.is_transient())
    }
}
