//! Bytes to Arrow. No source knows another.

pub(crate) mod fluss;
pub(crate) mod lake;
pub(crate) mod paimon;
