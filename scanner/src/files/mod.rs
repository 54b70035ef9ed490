//! Parquet, ORC and Avro files and deletion bitmaps. Nothing here knows a table format.

pub(crate) mod avro;
mod damage;
mod deletions;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod leaves;
pub(crate) mod orc;
pub(crate) mod parquet;
mod pruning;
mod stack;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrow::datatypes::DataType;

pub(crate) use self::damage::decoding;
pub(crate) use self::deletions::DeletionVector;
pub(crate) use self::pruning::Pruning;
pub(crate) use self::stack::StackNeed;
use crate::columns::RowStream;

pub(crate) const MAX_BATCH_ROWS: usize = 8192;

/// The canonical type of each column to read, by its name in the file.
pub(crate) type WantedColumns<'a> = HashMap<&'a str, &'a DataType>;

/// The rows of a data file that belong to some of its bytes, in the file's column order.
pub(crate) struct Slice {
    pub(crate) batches: RowStream,
    /// The positions in the file of those rows.
    pub(crate) positions: VecDeque<Range<u64>>,
    /// The number of rows in the whole file.
    pub(crate) file_rows: u64,
}
