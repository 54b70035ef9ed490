//! The `paimon` crate's own reader, at its fastest settings. It reads no tail.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use paimon::catalog::Identifier;
use paimon::io::FileIO;
use paimon::spec::{Datum, PredicateBuilder};
use paimon::table::SchemaManager;
use paimon::{DataSplit, Table};
use serde::Serialize;

use crate::tally::Tally;
use crate::{Request, Result};

#[derive(Serialize)]
pub struct LakeFile {
    pub path: String,
    min_sequence: i64,
    max_sequence: i64,
    has_deletes: bool,
}

fn splits(request: &Request) -> Result<Vec<DataSplit>> {
    let encoded = request.ranges.iter().filter_map(|range| range.get("lake.split"));
    encoded.map(|text| Ok(DataSplit::deserialize(&BASE64_STANDARD.decode(text)?)?)).collect()
}

pub fn files(request: &Request) -> Result<Vec<LakeFile>> {
    let mut files = Vec::new();
    for split in splits(request)? {
        files.extend(split.data_files().iter().map(|file| LakeFile {
            path: split.data_file_path(file),
            min_sequence: file.min_sequence_number,
            max_sequence: file.max_sequence_number,
            has_deletes: file.delete_row_count != Some(0),
        }));
    }
    Ok(files)
}

pub fn read(request: &Request) -> Result<Tally> {
    let (path, splits) = (&request.ranges[0]["lake.table_path"], splits(request)?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let storage = request.ranges[0]
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("fluss.lake.paimon.")?, value)));
        let io = FileIO::from_path(path)?.with_props(storage).build()?;
        let schema = SchemaManager::new(io.clone(), path.clone()).latest().await?.ok_or("no schema")?;
        let schema = schema.copy_with_options(HashMap::from([
            ("read.batch-size".into(), request.limit.map_or(8192, |_| 1024).to_string()),
            (
                "read.parquet.row-group.parallelism".into(),
                if path.starts_with("s3") { "8" } else { "1" }.into(),
            ),
        ]));
        let table =
            Table::from_resolved_schema(io, Identifier::new("db", "table"), path.clone(), schema, "main")?;
        let columns: Vec<&str> = request.columns.iter().map(String::as_str).collect();

        let mut tally = Tally::start(request);
        let mut builder = table.new_read_builder();
        if let Some((column, low, high)) = &request.between {
            builder.with_filter(PredicateBuilder::new(table.schema().fields()).between(
                column,
                Datum::Long(*low),
                Datum::Long(*high),
            )?);
        }
        let mut batches = builder.with_projection(&columns)?.new_read()?.to_arrow(&splits)?;
        let limit = request.limit.unwrap_or(usize::MAX);
        while tally.rows() < limit
            && let Some(batch) = batches.try_next().await?
        {
            tally.add(&batch.slice(0, batch.num_rows().min(limit - tally.rows())));
        }
        Ok(tally)
    })
}
