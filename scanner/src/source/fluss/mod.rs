//! A small read-only client of Fluss 0.9 and 1.0.

mod admin;
mod batch;
mod bucketing;
mod client;
mod connection;
mod definitions;
mod fault;
mod fetch;
mod fetch_request;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod idle;
mod kv;
mod leases;
mod listing;
mod log;
mod offsets;
mod prefetch;
mod proto;
mod records;
mod remote;
mod route;
mod routes;
mod rows;
mod schemas;
mod table;
mod tokens;
mod types;

pub(crate) use self::admin::{
    LakeSnapshot, Partition, check_read_permission, lake_snapshot, list_partitions,
};
pub(crate) use self::bucketing::{key_hasher, key_hashes};
pub(crate) use self::client::Clients;
pub(crate) use self::definitions::Definitions;
pub(crate) use self::kv::SnapshotReader;
pub(crate) use self::leases::{KvSnapshot, Lease, latest_kv_snapshots, lease};
pub(crate) use self::listing::{databases, tables};
pub(crate) use self::log::LogReader;
pub(crate) use self::offsets::{Ends, log_spans};
pub(crate) use self::table::FlussTable;
