//! `LOG`: every record of a span, whatever its change type.

use super::Reader;
use crate::columns::Selection;
use crate::error::Result;
use crate::host::Context;
use crate::range::{Span, TableRef};
use crate::source::fluss::{LogReader, Table};

pub(super) fn open(
    context: &Context,
    table: &TableRef,
    span: Span,
    columns: Option<&[String]>,
) -> Result<Reader> {
    let table = Table::open_to_fetch(context, table)?;
    let selection = Selection::new(&table.schema, columns, &[])?;
    let schema = selection.output_schema()?;
    let log = LogReader::open(context, table, span, selection.read)?;
    Ok(Reader {
        schema,
        rows: Box::new(log.map(move |changes| Ok(changes?.rows.project(&selection.output)?))),
    })
}
