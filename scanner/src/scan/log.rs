//! `LOG`: every record of a span, whatever its change type.

use super::environment::Environment;
use super::reader::Reader;
use super::selection::Selection;
use crate::error::Result;
use crate::range::{Span, TableRef, Wanted};
use crate::source::fluss::LogReader;

pub(super) fn open(scan: &Environment, table: &TableRef, span: Span, wanted: &Wanted) -> Result<Reader> {
    let table = scan.host.sources.fluss_tables.get(&scan.context, table)?;
    let selection = Selection::new(scan, &table.schema, wanted, &[])?;
    let schema = selection.output_schema()?;
    let log = LogReader::open(&scan.context, table, span, selection.read.clone())?;
    Ok(Reader { schema, rows: Box::new(log.map(move |changes| selection.of_rows(changes?.rows))) })
}
