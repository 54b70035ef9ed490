//! Bytes to Arrow. No source knows another.

pub(crate) mod adbc;
pub(crate) mod fluss;
pub(crate) mod lake;
