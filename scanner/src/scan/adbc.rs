//! An ADBC range: a query's rows, or one partition's.

use std::sync::Arc;

use super::Reader;
use crate::columns::positions;
use crate::error::Result;
use crate::host::Context;
use crate::range::AdbcRange;
use crate::source::adbc::AdbcReader;

pub(super) fn open(context: &Context, range: &AdbcRange, columns: Option<&[String]>) -> Result<Reader> {
    let (schema, batches) = AdbcReader::open(context, range)?;
    let Some(names) = columns else { return Ok(Reader { schema, rows: Box::new(batches) }) };
    let picked = positions(&schema, names)?;
    let schema = Arc::new(schema.project(&picked)?);
    Ok(Reader { schema, rows: Box::new(batches.map(move |batch| Ok(batch?.project(&picked)?))) })
}
