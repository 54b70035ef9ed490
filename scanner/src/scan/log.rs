//! `LOG`: every record of a span, whatever its change type.

use super::Reader;
use super::selection::Selection;
use crate::error::Result;
use crate::host::Context;
use crate::range::{Span, TableRef, Wanted};
use crate::source::fluss::{LogReader, Table};

pub(super) fn open(context: &Context, table: &TableRef, span: Span, wanted: &Wanted) -> Result<Reader> {
    let table = Table::open_to_fetch(context, table)?;
    let selection = Selection::new(context, &table.schema, wanted, &[])?;
    let schema = selection.output_schema()?;
    let log = LogReader::open(context, table, span, selection.read.clone())?;
    Ok(Reader { schema, rows: Box::new(log.map(move |changes| selection.of_rows(changes?.rows))) })
}
