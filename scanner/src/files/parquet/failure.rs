//! Carries an error past the `parquet` crate's decoder.

use std::sync::Arc;

use parquet::errors::ParquetError;

use crate::error::{Error, error};
use crate::storage::own_error_in;
use crate::sync::Mutex;

/// The decoder turns errors into text, so the real one is kept here.
#[derive(Clone, Default)]
pub(super) struct Failure(Arc<Mutex<Option<Error>>>);

impl Failure {
    pub(super) fn keep(&self, error: Error) -> ParquetError {
        ParquetError::General(self.0.lock().insert(error).to_string())
    }

    pub(super) fn or(&self, error: impl Into<Error>) -> Error {
        self.0.lock().take().unwrap_or_else(|| error.into())
    }
}

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        own_error_in(&cause).unwrap_or_else(|| error!(Corrupt, "{cause}")).caused_by(cause)
    }
}
