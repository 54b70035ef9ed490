//! Paimon tables: the `paimon` crate reads manifests and schemas, and merges what we do not.

mod bounds;
mod catalog;
mod files;
mod options;
mod parquet;
mod table;
mod types;

pub(crate) use paimon::DataSplit;
pub(crate) use paimon::spec::Datum;

pub(crate) use self::table::LakeTable;
use crate::error::{Error, ErrorKind};

impl From<paimon::Error> for Error {
    fn from(error: paimon::Error) -> Self {
        use paimon::Error as Paimon;
        let mut message = error.to_string();
        let mut cause = std::error::Error::source(&error);
        while let Some(inner) = cause {
            let text = inner.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            cause = inner.source();
        }
        let kind = match error {
            Paimon::TableNotExist { .. }
            | Paimon::DatabaseNotExist { .. }
            | Paimon::ColumnNotExist { .. } => ErrorKind::NotFound,
            Paimon::SnapshotNotExist { .. } => ErrorKind::Stale,
            Paimon::Unsupported { .. } | Paimon::IoUnsupported { .. } => ErrorKind::Unsupported,
            Paimon::ConfigInvalid { .. } | Paimon::IdentifierInvalid { .. } => ErrorKind::InvalidInput,
            Paimon::IoUnexpected { .. } | Paimon::RestApi { .. } => ErrorKind::Unavailable,
            _ => ErrorKind::Corrupt,
        };
        Self::new(kind, message)
    }
}
