//! What a lake is to the planner and to a scanner, whatever its table format.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};

use crate::columns::{ChangeStream, ticks_per_second};
use crate::error::Result;
use crate::filter::{Filter, Value};
use crate::host::Context;
use crate::merge::{KeyLayout, Keys};
use crate::range::LakeRef;

/// A lake table, for the planner.
pub(crate) trait Lake {
    fn shape(&self) -> &LakeShape;

    /// The splits of the snapshot `id`, or else of the latest. A split gets a range only if `is_wanted`
    /// and its statistics let it match `filter`.
    fn list(
        &self,
        context: &Context,
        id: Option<i64>,
        filter: Option<&Arc<Filter>>,
        is_wanted: &dyn Fn(&Split) -> bool,
    ) -> Result<Listing>;

    /// For a read of `columns` from `splits`.
    fn fidelity(&self, context: &Context, columns: &Schema, splits: &[Split]) -> Result<Fidelity>;
}

/// One range of a lake table, for a scanner.
pub(crate) trait SplitReader: Send {
    fn shape(&self) -> &LakeShape;

    /// `None` for a slice of a file.
    fn bucket(&self) -> Option<i32>;

    /// Whether several of its files may hold a key, and laketail's merge has to pick the newest.
    fn needs_merge(&self) -> bool;

    /// Its files, newest first, if each is in key order and the newest version of a key is the table's.
    fn sorted_files(&self, request: &ReadRequest, key: &KeyLayout) -> Result<Option<Vec<SortedFile>>>;

    /// Its rows in any order, with no key twice.
    fn rows(&self, request: &ReadRequest) -> Result<ChangeStream>;
}

pub(crate) struct LakeShape {
    pub(crate) path: String,
    /// In canonical types, without Fluss's system columns.
    pub(crate) schema: SchemaRef,
    /// The primary key without the partition columns.
    pub(crate) key: Vec<String>,
    pub(crate) partition_keys: Vec<String>,
}

/// The files of one snapshot.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) splits: Vec<Split>,
    /// `None` if Fluss's tiering never wrote to the lake.
    pub(crate) origin: Option<Origin>,
}

/// What a snapshot says of the Fluss table that it comes from.
pub(crate) struct Origin {
    /// Fluss before 0.9 did not record it.
    pub(crate) table_id: Option<i64>,
    pub(crate) committed_ms: i64,
}

/// Files of one bucket that are read together.
pub(crate) struct Split {
    /// In the order of the partition keys.
    pub(crate) partition: Vec<Option<PartitionValue>>,
    pub(crate) bucket: i32,
    /// Below 1 for a lake without fixed buckets.
    pub(crate) bucket_count: i32,
    pub(crate) folder: String,
    pub(crate) rows: u64,
    /// How many records had been written to the bucket, since it was last empty, by its newest file.
    pub(crate) records: i64,
    pub(crate) has_orc_files: bool,
    /// `None` if it need not be read.
    pub(crate) range: Option<LakeRef>,
}

/// Equal for a partition of the lake and one of Fluss exactly if their values are, however each spells them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PartitionValue {
    /// An integer, a boolean, an unscaled decimal, or a date in days.
    Number(i128),
    /// A string or a binary value.
    Bytes(Vec<u8>),
    TimeMillis(i32),
    TimestampNanos(i128),
    FloatBits(u64),
}

impl PartitionValue {
    /// What a column of `data_type` holds. `None` for a type whose rows need not hold exactly this.
    pub(crate) fn in_column(&self, data_type: &DataType) -> Option<Value> {
        match (self, data_type) {
            (Self::Number(number), _) => Some(Value::Number(*number)),
            (Self::Bytes(bytes), _) => Some(Value::Bytes(bytes.clone())),
            (Self::TimestampNanos(nanos), DataType::Timestamp(unit, _)) => {
                Some(Value::Number(nanos.div_euclid((1_000_000_000 / ticks_per_second(*unit)).into())))
            }
            _ => None,
        }
    }
}

/// How far a lake's rows can stand in for Fluss's.
#[derive(Default)]
pub(crate) struct Fidelity {
    /// Why a merge with this lake would give wrong rows.
    pub(crate) disagreement: Option<Reason>,
    /// Why some of its rows may differ, so that Fluss's are better where it has them.
    pub(crate) doubt: Option<Reason>,
    /// Whether Paimon drops its partitions when they are old.
    pub(crate) expires_partitions: bool,
    /// Whether each bucket's sequence numbers count its records from 0.
    pub(crate) counts_records: bool,
}

pub(crate) struct Reason {
    /// Such as `lake-options`.
    pub(crate) label: &'static str,
    pub(crate) text: String,
}

/// What a scanner wants of a split.
pub(crate) struct ReadRequest {
    pub(crate) context: Context,
    pub(crate) columns: SchemaRef,
    /// The string and binary columns at these positions may come as views into a file's pages, so that
    /// the merge copies only what it keeps.
    pub(crate) views: Vec<usize>,
    /// Rows that do not pass it may be left out.
    pub(crate) filter: Option<Arc<Filter>>,
}

/// Changes in ascending key order. The file is opened when the first are asked for.
pub(crate) struct SortedFile {
    pub(crate) name: String,
    /// One key, which is not above any in the file.
    pub(crate) lower_bound: Keys,
    pub(crate) changes: ChangeStream,
}
