//! Paimon tables: the `paimon` crate reads manifests and schemas, and merges what we do not.

mod avro;
mod bounds;
mod catalog;
mod deletions;
mod evolution;
mod file_io;
mod files;
mod harmless;
mod int96;
mod local_pages;
mod merged;
mod options;
mod orc;
mod page_sizes;
mod pages;
mod parquet;
mod parquet_rows;
mod prune;
mod remote_pages;
mod rest;
mod snapshots;
mod stack;
mod statistics;
mod table;
pub(crate) mod thrift;
mod types;
mod widths;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrow::datatypes::DataType;
pub(crate) use paimon::DataSplit;
pub(crate) use paimon::spec::Datum;

pub(crate) use self::catalog::Listing;
pub(crate) use self::files::DataFile;
pub(crate) use self::options::{Fidelity, Reason, has_orc_files};
pub(crate) use self::orc::TimeCheck;
pub(crate) use self::prune::datum_value;
pub(crate) use self::table::{LakeTable, Part};
use crate::columns::RowStream;

const MAX_BATCH_ROWS: usize = 8192;

/// The canonical type of each column to read, by its name in the file.
type WantedColumns<'a> = HashMap<&'a str, &'a DataType>;

/// The rows of a data file that belong to some of its bytes, in the file's column order.
struct Slice {
    batches: RowStream,
    /// The positions in the file of those rows.
    positions: VecDeque<Range<u64>>,
    /// The number of rows in the whole file.
    file_rows: u64,
}
