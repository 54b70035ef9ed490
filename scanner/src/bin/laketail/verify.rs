//! `laketail verify`.

use std::io::Write;

use laketail::{Difference, Verification};

use crate::destination;
use crate::failure::{Disagreement, Failure};

pub fn report(found: &Verification) -> Result<(), Failure> {
    let mut out = destination::Stream::stdout()?;
    for Difference { key, lake_rows, fluss_rows, .. } in &found.differences {
        let how = match (lake_rows, fluss_rows) {
            (0, _) => "only in Fluss".to_owned(),
            (_, 0) => "only in the lake".to_owned(),
            (1, 1) => "the values differ".to_owned(),
            _ => format!("{lake_rows} rows in the lake, and {fluss_rows} in Fluss"),
        };
        writeln!(out, "{}: {how}", key.escape_debug())?;
    }
    match found.differences.len() {
        0 => Ok(writeln!(out, "{} rows in {} buckets agree", found.rows, found.buckets)?),
        1 if !found.has_more => Err(Disagreement("1 key".into()).into()),
        count => {
            Err(Disagreement(format!("{}{count} keys", if found.has_more { "more than " } else { "" }))
                .into())
        }
    }
}
