//! The read calls of ADBC.

use crate::range::AdbcRequest;

/// A question about a database that is answered with rows.
#[derive(Clone, Debug)]
pub enum Metadata {
    /// `GetInfo` with these codes, or else with all.
    Info(Option<Vec<u32>>),
    /// `GetObjects`.
    Objects {
        /// One of the `ADBC_OBJECT_DEPTH` constants.
        depth: i32,
        /// Patterns, as for `LIKE`.
        tables: TablePath,
        /// `None` means every type.
        table_types: Option<Vec<String>>,
        /// A pattern.
        column: Option<String>,
    },
    /// `GetTableTypes`.
    TableTypes,
    /// `GetStatisticNames`.
    StatisticNames,
    /// `GetStatistics` for these patterns, and whether estimates will do.
    Statistics(TablePath, bool),
}

/// A catalog, a schema and a table, each of which may be left out.
pub type TablePath = [Option<String>; 3];

pub(crate) enum Call {
    Query(String),
    ReadPartition(Vec<u8>),
    Metadata(Metadata),
    /// Answered with a schema alone.
    TableSchema(TablePath),
    /// Answered with a schema alone.
    QuerySchema(String),
    /// Answered with a schema and the descriptors.
    Partitions(String),
    /// Answered with one value.
    ConnectionOption(String),
}

impl Call {
    pub(super) fn sql(&self) -> Option<&str> {
        match self {
            Self::Query(sql) | Self::QuerySchema(sql) | Self::Partitions(sql) => Some(sql),
            _ => None,
        }
    }
}

impl From<AdbcRequest> for Call {
    fn from(request: AdbcRequest) -> Self {
        match request {
            AdbcRequest::Sql(sql) => Self::Query(sql),
            AdbcRequest::Partition(descriptor) => Self::ReadPartition(descriptor),
        }
    }
}
