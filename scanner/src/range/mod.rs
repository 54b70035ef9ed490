//! A scan range as a typed value, parsed from and printed to Doris's string maps.

mod adbc;
mod cluster;
pub(crate) mod keys;
mod lake;
mod login;
mod lookup;
mod parse;
mod print;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use self::adbc::{AdbcRange, AdbcRequest, AdbcTarget, DatabaseOptions, DriverRef};
pub(crate) use self::cluster::Cluster;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use self::lake::fuzz_split_framing;
pub(crate) use self::lake::{Deletions, FileSlice, LakePart, LakeRef};
pub(crate) use self::login::Login;
pub(crate) use self::lookup::{Lookup, decode_name};
pub use self::print::PrintedRange;
pub(crate) use self::storage::StorageOptions;
use crate::columns::TimeStyle;
use crate::error::{Error, Result, bail};

/// A string map: a range, a scan's properties, or options.
pub type Properties = BTreeMap<String, String>;

/// The `LIMIT` of the statement that a range was planned for. A scanner gives at most that many
/// rows from each range, and the caller cuts the total.
pub fn planned_limit(range: &Properties) -> Result<Option<u64>> {
    Lookup::new(range).number(keys::LIMIT, 0)
}

/// Whether an option of this name may hold a secret.
pub(crate) fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["key", "secret", "pass", "pwd", "token", "credential", "auth", "header"]
        .iter()
        .any(|word| name.contains(word))
}

/// Stands for the oldest offset that a bucket still holds.
pub(crate) const EARLIEST: i64 = -2;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Range {
    pub(crate) kind: RangeKind,
    pub(crate) wanted: Wanted,
    pub(crate) limit: Option<u64>,
}

/// Which of a range's columns and rows the caller gets.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Wanted {
    /// `None` means every column.
    pub(crate) columns: Option<Vec<String>>,
    /// What follows `WHERE`.
    pub(crate) condition: Option<Arc<str>>,
    pub(crate) times: TimeStyle,
    /// The one column is the constant of `SELECT 1`.
    pub(crate) selects_one: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RangeKind {
    Log { table: TableRef, span: Span },
    PkFull { snapshot_id: Option<i64>, log: TailRef },
    PkTail(TailRef),
    Lake(LakeRef),
    LakeSuppress { split: LakeRef, tail: TailRef, key: Vec<String> },
    Adbc(AdbcRange),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableName {
    pub(crate) database: String,
    pub(crate) table: String,
}

/// A Fluss table, and what the plan knew about it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableRef {
    pub(crate) cluster: Cluster,
    pub(crate) name: TableName,
    pub(crate) id: Option<i64>,
    pub(crate) created_ms: Option<i64>,
    /// Doris's check: the range fails if the table's schema has moved on.
    pub(crate) live_schema_id: Option<i32>,
    /// Our planner's: rows are read in this schema, whatever the table has by now.
    pub(crate) pinned_schema_id: Option<i32>,
    /// For KV snapshots and remote log segments, if Fluss has no token for them.
    pub(crate) storage: StorageOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    pub(crate) partition: Option<i64>,
    pub(crate) id: i32,
}

/// The offsets `start..stop` of one bucket's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) bucket: Bucket,
    pub(crate) start: i64,
    pub(crate) stop: i64,
}

/// The changes that a bucket of a primary-key table got after a lake or KV snapshot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TailRef {
    pub(crate) table: TableRef,
    pub(crate) span: Span,
    pub(crate) max_records: Option<u64>,
}

impl TableRef {
    /// Whatever table has this name now.
    pub(crate) fn named(cluster: Cluster, name: TableName, storage: StorageOptions) -> Self {
        Self {
            cluster,
            name,
            id: None,
            created_ms: None,
            live_schema_id: None,
            pinned_schema_id: None,
            storage,
        }
    }
}

impl FromStr for TableName {
    type Err = Error;

    /// Fluss allows neither a dot nor a quote in a name, so quotes can only be SQL's.
    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('.').map(|part| part.trim().trim_matches(['"', '`'])).collect();
        match parts[..] {
            [database, table] if !database.is_empty() && !table.is_empty() => {
                Ok(Self { database: database.into(), table: table.into() })
            }
            _ => bail!(InvalidInput, "`{text}` is not DB.TABLE"),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(partition) = self.partition {
            write!(f, "partition {partition}, ")?;
        }
        write!(f, "bucket {}", self.id)
    }
}

impl Span {
    pub(crate) fn holds(&self, offset: i64) -> bool {
        (self.start..self.stop).contains(&offset)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, offsets {}..{}", self.bucket, self.start, self.stop)
    }
}

impl RangeKind {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Log { .. } => "LOG",
            Self::PkFull { .. } => "PK_FULL",
            Self::PkTail(_) => "PK_TAIL",
            Self::Lake(_) => "LAKE",
            Self::LakeSuppress { .. } => "LAKE_SUPPRESS",
            Self::Adbc(_) => "ADBC",
        }
    }
}

impl fmt::Display for RangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} range of ", self.name())?;
        match self {
            Self::Adbc(range) => f.write_str(range.target.driver.without_credentials()),
            Self::Lake(split) => f.write_str(split.table_path.as_deref().unwrap_or("a Paimon table")),
            Self::PkFull { snapshot_id: Some(id), log } => {
                write!(f, "{}, {}, on KV snapshot {id}", log.table.name, log.span)
            }
            Self::Log { table, span }
            | Self::PkFull { log: TailRef { table, span, .. }, .. }
            | Self::PkTail(TailRef { table, span, .. })
            | Self::LakeSuppress { tail: TailRef { table, span, .. }, .. } => {
                write!(f, "{}, {span}", table.name)
            }
        }
    }
}
