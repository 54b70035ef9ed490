//! Paimon tables. The `paimon` crate reads manifests and schemas, and merges what we do not.
//! None of its types leaves this folder.

mod access;
mod bounds;
mod data_file;
mod evolution;
mod file_io;
mod harmless;
mod listing;
mod merged;
mod options;
mod prune;
mod rest;
mod snapshots;
mod split_reader;
mod stored;
mod table;
#[cfg(test)]
mod tests;
mod types;
mod values;

pub(crate) use self::access::PaimonAccess;
