//! Late rows: Fluss 1.0 writes those of all expired partitions to one partition of its own.

use std::sync::Arc;

use crate::columns::positions;
use crate::error::{Result, bail};
use crate::filter::{Extent, Filter, Value};
use crate::host::Context;
use crate::range::Span;
use crate::source::fluss::{FlussTable, LogReader};

pub(super) const HISTORICAL_PARTITION: &str = "__historical__";

/// Fails if a change in `span` belongs to a partition that the filter lets through. A tail is merged
/// within one partition, and this one holds changes of many.
pub(super) fn refuse_late_changes(
    context: &Context,
    table: &Arc<FlussTable>,
    filter: Option<&Filter>,
    span: Span,
) -> Result<()> {
    let mut columns = positions(&table.schema, &table.partition_keys)?;
    columns.sort_unstable();
    let schema = Arc::new(table.schema.project(&columns)?);
    for changes in LogReader::open(context, table.clone(), span, schema)? {
        let rows = changes?.rows;
        let may_match = |row: usize| {
            filter.is_none_or(|filter| {
                filter.may_match(|field| Value::at(rows.column_by_name(field.name())?, row).map(Extent::only))
            })
        };
        let mut until_cancelled = (0..rows.num_rows()).take_while(|_| context.check_cancelled().is_ok());
        let is_needed = until_cancelled.any(may_match);
        context.check_cancelled()?;
        if is_needed {
            bail!(
                Unsupported,
                "the partition {HISTORICAL_PARTITION} has changes for this statement that are not in the \
                     lake; wait for tiering, or filter their partitions out"
            );
        }
    }
    Ok(())
}
