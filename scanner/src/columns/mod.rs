//! The one schema that lake and log share, and the rows that sources hand to the merge.
//!
//! A canonical type keeps only what both Fluss and Paimon record about a column, so a lake range
//! and a log range agree without asking each other.

mod conform;
mod convert;
mod expanded;
mod ipc;
pub(crate) mod types;
mod validate;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, Fields, Schema, SchemaRef};

pub(crate) use self::conform::{assemble, conform};
pub(crate) use self::convert::{relabel, ticks_per_second};
pub(crate) use self::expanded::expanded_bytes;
pub use self::ipc::IpcDecoder;
pub(crate) use self::validate::{build_checked, validate};
use crate::error::{Result, error};
use crate::suggest::did_you_mean;

/// Rows of a change log or of a lake file.
pub struct Changes {
    /// The rows, in canonical types. Strings that only pass through the merge may be views.
    pub rows: RecordBatch,
    /// Set for each row that removes its key. `None` if no row does.
    pub retractions: Option<BooleanBuffer>,
}

/// A source of [`Changes`].
pub type ChangeStream = Box<dyn Iterator<Item = Result<Changes>> + Send>;

/// A source of finished rows.
pub type RowStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A stream that is opened when its first item is asked for.
pub(crate) fn deferred<T, I>(
    open: impl FnOnce() -> Result<I> + Send + 'static,
) -> Box<dyn Iterator<Item = Result<T>> + Send>
where
    T: Send + 'static,
    I: Iterator<Item = Result<T>> + Send + 'static,
{
    Box::new(std::iter::once_with(open).flat_map(|opened| {
        let failure = opened.as_ref().err().cloned().map(Err);
        opened.into_iter().flatten().chain(failure)
    }))
}

/// The same items, with `held` kept for as long as the stream is.
pub(crate) fn holding<I: Iterator>(items: I, held: impl Send) -> impl Iterator<Item = I::Item> {
    items.inspect(move |_| {
        let _captured = &held;
    })
}

/// A batch that has a row count even with no columns.
pub(crate) fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

pub(crate) fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// The one field that `name` spells in another letter case, or else `name` itself.
pub(crate) fn spelled_as_in<'a>(fields: &'a Fields, name: &'a str) -> &'a str {
    let lower = name.to_lowercase();
    let mut alike = fields.iter().filter(|field| field.name().to_lowercase() == lower);
    match (alike.next(), alike.next()) {
        (Some(only), None) => only.name(),
        _ => name,
    }
}

/// Where each of `names` is in `schema`.
pub(crate) fn positions<S: AsRef<str>>(schema: &Schema, names: &[S]) -> Result<Vec<usize>> {
    let position = |name: &str| {
        let find = |name: &str| schema.fields().find(name).map(|(position, _)| position);
        find(name).or_else(|| find(name.trim())).ok_or_else(|| {
            let known = self::names(schema);
            let hint = did_you_mean(name, &known);
            error!(NotFound, "unknown column `{name}`{hint}; the columns are {}", known.join(", "))
        })
    };
    names.iter().map(|name| position(name.as_ref())).collect()
}

/// The values of a fixed-width column, whatever its logical type.
pub(crate) fn fixed_values<T: ArrowNativeType>(column: &ArrayRef) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// How a caller gets times of day and durations. Doris has no type for them, and takes text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum TimeStyle {
    #[default]
    Native,
    Text,
}
