//! What a failure of the storage means.

use crate::error::{Error, error};

pub(super) fn cut_short() -> Error {
    error!(Corrupt, "it is cut short")
}

/// What that means is for the caller to say: only a file that was planned can have expired.
fn missing() -> Error {
    error!(NotFound, "there is no such file; its folder may not be mounted here")
}

fn of_io(cause: &std::io::Error) -> Error {
    match cause.kind() {
        std::io::ErrorKind::NotFound => missing(),
        std::io::ErrorKind::UnexpectedEof => cut_short(),
        std::io::ErrorKind::PermissionDenied => error!(PermissionDenied, "{cause}"),
        _ => error!(Unavailable, "{cause}"),
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        of_io(&cause).caused_by(cause)
    }
}

/// An HTTP client names what went wrong, such as a certificate, only in its error's causes.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |cause| cause.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

/// A failure of the storage, or one of ours, wherever a library has wrapped it.
pub(crate) fn own_error_in(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    use opendal::ErrorKind as Storage;
    std::iter::successors(Some(error), |cause| cause.source()).find_map(|cause| {
        let wrapped = cause.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref());
        if let Some(own) = wrapped.and_then(|wrapped| wrapped.downcast_ref::<Error>()) {
            return Some(own.clone());
        }
        if let Some(own) = cause.downcast_ref::<Error>() {
            return Some(own.clone());
        }
        // A decoder's own complaints come as I/O errors too, but without a code of the system's.
        if let Some(io) = cause.downcast_ref::<std::io::Error>().filter(|io| io.raw_os_error().is_some()) {
            return Some(of_io(io));
        }
        let storage: &opendal::Error =
            cause.downcast_ref().or(cause.downcast_ref::<Box<_>>().map(Box::as_ref))?;
        let message = match std::error::Error::source(storage) {
            Some(cause) => format!("{}: {}", storage.message(), with_causes(cause)),
            None => storage.message().to_owned(),
        };
        Some(match storage.kind() {
            Storage::NotFound => missing(),
            Storage::RangeNotSatisfied => cut_short(),
            Storage::PermissionDenied => error!(PermissionDenied, "the storage refused: {message}"),
            Storage::ConfigInvalid => error!(InvalidInput, "the storage options are wrong: {message}"),
            _ => error!(Unavailable, "the storage failed: {message}").with_transient(storage.is_temporary()),
        })
    })
}

impl From<opendal::Error> for Error {
    fn from(cause: opendal::Error) -> Self {
        own_error_in(&cause)
            .unwrap_or_else(|| error!(Unavailable, "the storage failed: {cause}"))
            .caused_by(cause)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use parquet::errors::ParquetError;

    use crate::error::{Error, ErrorKind};

    #[test]
    fn a_failing_disk_is_not_a_damaged_file() {
        let disk = || io::Error::from_raw_os_error(libc::EIO);
        for error in [Error::from(disk()), ParquetError::External(disk().into()).into()] {
            let error = error.during("a range");
            assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Unavailable, true));
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            let found = causes.find_map(|cause| cause.downcast_ref::<io::Error>());
            assert_eq!(found.and_then(io::Error::raw_os_error), Some(libc::EIO));
        }
        let damaged = Error::from(ParquetError::General("a bad page".into()));
        assert_eq!((damaged.kind(), damaged.is_retryable()), (ErrorKind::Corrupt, false));
    }

    #[test]
    fn a_missing_file_is_not_said_to_have_expired() {
        let error = Error::from(io::Error::from_raw_os_error(libc::ENOENT));
        assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::NotFound, false));
        assert!(!error.to_string().contains("expired"));
    }
}
