//! Our storage as the `paimon` crate takes it, and the crate's errors as ours.

use std::fmt;
use std::sync::Arc;

use opendal::Operator;
use paimon::api::RestError;
use paimon::io::{FileIO, FileIOBuilder, FileIOProvider};

use crate::error::{Error, ErrorKind, Result, error};
use crate::storage::{Storage, own_error_in, with_causes};

struct Provider(Storage);

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("laketail's storage")
    }
}

#[async_trait::async_trait]
impl FileIOProvider for Provider {
    async fn create(&self, path: &str) -> paimon::Result<(Operator, String)> {
        let wrapped = |error: Error| paimon::Error::UnexpectedError {
            message: String::new(),
            source: Some(error.into()),
        };
        self.0.client(path).await.map_err(wrapped)
    }
}

pub(super) fn file_io(storage: &Storage) -> Result<FileIO> {
    Ok(FileIOBuilder::new("file").with_provider(Arc::new(Provider(storage.clone()))).build()?)
}

impl From<paimon::Error> for Error {
    fn from(error: paimon::Error) -> Self {
        use paimon::Error as Paimon;
        let own = match &error {
            // A catalog that cannot be reached is not a failure of the storage.
            Paimon::UnexpectedError { message, .. } if message.starts_with("http ") => None,
            // This variant does not give its cause as a source.
            Paimon::UnexpectedError { source: Some(cause), .. } => own_error_in(cause.as_ref()),
            other => own_error_in(other),
        };
        if let Some(own) = own {
            return own.caused_by(error);
        }
        let kind = match &error {
            Paimon::RestApi { source } => return rest_error(source),
            Paimon::UnexpectedError { message, source: Some(cause) } if message.starts_with("http ") => {
                return error!(
                    Unavailable,
                    "the REST catalog cannot be reached: {}",
                    with_causes(cause.as_ref())
                );
            }
            Paimon::TableNotExist { .. }
            | Paimon::DatabaseNotExist { .. }
            | Paimon::ColumnNotExist { .. } => ErrorKind::NotFound,
            Paimon::SnapshotNotExist { .. } => ErrorKind::Stale,
            Paimon::Unsupported { .. } | Paimon::IoUnsupported { .. } => ErrorKind::Unsupported,
            Paimon::ConfigInvalid { .. } | Paimon::IdentifierInvalid { .. } => ErrorKind::InvalidInput,
            _ => ErrorKind::Corrupt,
        };
        Self::new(kind, error.to_string()).caused_by(error)
    }
}

fn rest_error(cause: &RestError) -> Error {
    let kind = match cause {
        RestError::NotAuthorized { .. } | RestError::Forbidden { .. } => ErrorKind::PermissionDenied,
        RestError::NoSuchResource { .. } => ErrorKind::NotFound,
        RestError::BadRequest { .. } => ErrorKind::InvalidInput,
        _ => ErrorKind::Unavailable,
    };
    let is_transient = matches!(cause, RestError::ServiceUnavailable { .. });
    Error::new(kind, format!("the REST catalog answered: {cause}")).with_transient(is_transient)
}
