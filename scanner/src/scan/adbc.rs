//! An ADBC range: a query's rows, or one partition's.

use std::sync::Arc;

use super::Reader;
use crate::columns::positions;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::range::{AdbcRange, Wanted, keys};
use crate::source::adbc::AdbcReader;

pub(super) fn open(context: &Context, range: &AdbcRange, wanted: &Wanted) -> Result<Reader> {
    if wanted.condition.is_some() {
        bail!(
            InvalidInput,
            "`{}` is for Fluss and lake ranges; put the condition in the query",
            keys::CONDITION
        );
    }
    let (schema, batches) = AdbcReader::stream(context, &range.target, range.request.clone().into())?;
    let Some(names) = &wanted.columns else { return Ok(Reader { schema, rows: Box::new(batches) }) };
    let picked = positions(&schema, names)?;
    let schema = Arc::new(schema.project(&picked)?);
    Ok(Reader { schema, rows: Box::new(batches.map(move |batch| Ok(batch?.project(&picked)?))) })
}
