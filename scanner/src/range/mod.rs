//! A scan range as a typed value, parsed from and printed to Doris's string maps.

mod adbc;
mod cluster;
pub(crate) mod keys;
mod lookup;
mod parse;
mod print;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

pub(crate) use self::adbc::{AdbcRange, AdbcRequest, DatabaseOptions, DriverRef};
pub(crate) use self::cluster::{Cluster, Login};
pub(crate) use self::lookup::Lookup;
use crate::Result;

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
    /// `None` means every column.
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RangeKind {
    Log { table: TableRef, span: Span },
    PkTail(TailRef),
    Lake(SplitRef),
    LakeSuppress { split: SplitRef, tail: TailRef, key: Vec<String> },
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

/// The changes that a bucket of a primary-key table got after a lake snapshot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TailRef {
    pub(crate) table: TableRef,
    pub(crate) span: Span,
    pub(crate) max_records: Option<u64>,
}

/// A Paimon split, with all that is needed to read it without a catalog.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SplitRef {
    pub(crate) table_path: String,
    pub(crate) schema_id: i64,
    /// The bytes of Paimon's `DataSplit.serialize`.
    pub(crate) split: Vec<u8>,
    pub(crate) options: LakeOptions,
}

/// Paimon catalog and storage options, which may hold secrets.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct LakeOptions(pub(crate) Properties);

impl fmt::Debug for LakeOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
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

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, offsets {}..{}", self.bucket, self.start, self.stop)
    }
}

impl RangeKind {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Log { .. } => "LOG",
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
            Self::Adbc(range) => f.write_str(range.driver.without_credentials()),
            Self::Lake(split) => f.write_str(&split.table_path),
            Self::Log { table, span }
            | Self::PkTail(TailRef { table, span, .. })
            | Self::LakeSuppress { tail: TailRef { table, span, .. }, .. } => {
                write!(f, "{}, {span}", table.name)
            }
        }
    }
}
