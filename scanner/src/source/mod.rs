//! Bytes to Arrow. No source knows another; `storage` serves them with files.

pub(crate) mod adbc;
pub(crate) mod fluss;
pub(crate) mod lake;
mod storage;
