//! Failures, and the exit status of each.

use laketail::{Error, ErrorKind};

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("the lake and Fluss differ in {0}")]
pub struct Disagreement(pub String);

pub fn bad_input(message: impl Into<String>) -> Failure {
    Error::new(ErrorKind::InvalidInput, message).into()
}

pub fn exit_status(failure: &Failure) -> u8 {
    match failure.downcast_ref().map(Error::kind) {
        // As for bad usage.
        Some(ErrorKind::InvalidInput) => 2,
        None if failure.is::<Disagreement>() => 3,
        Some(ErrorKind::NotFound) => 4,
        Some(ErrorKind::PermissionDenied) => 5,
        Some(ErrorKind::Unavailable) => 6,
        Some(ErrorKind::Stale) => 7,
        Some(ErrorKind::Corrupt) => 8,
        Some(ErrorKind::LimitExceeded) => 9,
        Some(ErrorKind::Unsupported) => 10,
        Some(ErrorKind::Cancelled | ErrorKind::Internal) | None => 1,
    }
}
