//! Bytes by URL: files on a local file system, S3 or OSS.

mod access;
mod clients;
mod errors;
mod file;
mod local;
mod location;
mod sequential;
mod token;

pub(crate) use self::access::Storage;
pub(crate) use self::clients::StorageClients;
pub(crate) use self::errors::{own_error_in, with_causes};
pub(crate) use self::file::{StoredFile, wait_for_storage};
pub(crate) use self::local::LocalFile;
pub(crate) use self::sequential::SequentialReader;
pub(crate) use self::token::Token;
