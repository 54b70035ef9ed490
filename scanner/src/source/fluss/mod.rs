//! A small read-only client of Fluss 0.9 and 1.0.

mod admin;
mod batch;
mod bucketing;
mod client;
mod connection;
mod fault;
mod fetch;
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
mod routes;
mod rows;
mod schemas;
mod table;
mod tokens;
mod types;

pub(crate) use self::admin::{LakeSnapshot, Partition};
pub(crate) use self::kv::SnapshotReader;
pub(crate) use self::leases::{KvSnapshot, Lease};
pub(crate) use self::listing::{databases, suggest_table, tables};
pub(crate) use self::log::LogReader;
pub(crate) use self::offsets::Ends;
pub(crate) use self::table::Table;
