//! An ADBC range: a query's rows, or one partition's.

use std::sync::Arc;

use super::environment::Environment;
use super::reader::Reader;
use crate::columns::positions;
use crate::drivers::AdbcReader;
use crate::error::{Result, bail};
use crate::range::{AdbcRange, Wanted, keys};

pub(super) fn open(scan: &Environment, range: &AdbcRange, wanted: &Wanted) -> Result<Reader> {
    if wanted.condition.is_some() {
        bail!(
            InvalidInput,
            "`{}` is for Fluss and lake ranges; put the condition in the query",
            keys::CONDITION
        );
    }
    let (schema, batches) =
        AdbcReader::stream(&scan.context, &scan.drivers, &range.target, range.request.clone().into())?;
    let Some(names) = &wanted.columns else { return Ok(Reader { schema, rows: Box::new(batches) }) };
    let picked = positions(&schema, names)?;
    let schema = Arc::new(schema.project(&picked)?);
    Ok(Reader { schema, rows: Box::new(batches.map(move |batch| Ok(batch?.project(&picked)?))) })
}
