//! Decoding alone, with Arrow's own readers: no network, no checksum of a log batch, and no merge.

use std::collections::HashMap;
use std::fs::{self, File};

use arrow::buffer::Buffer;
use arrow::ipc::reader::read_record_batch;
use arrow::ipc::root_as_message;
use bytes::Buf;
use laketail::{Host, Properties, Scanner, Settings};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::tally::Tally;
use crate::{Request, Result, paimon_peer};

/// The header of an append-only log batch of version 0.
const BATCH_HEADER_BYTES: usize = 48;

/// The asked columns of every lake file. A count decodes the key, as a merge must.
pub fn parquet(request: &Request) -> Result<Tally> {
    let files = paimon_peer::files(request)?;
    let names = request.columns.iter().chain(&request.key).map(String::as_str);
    let mut tally = Tally::start(request);
    for file in files {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(file.path)?)?;
        let mask = ProjectionMask::columns(builder.parquet_schema(), names.clone());
        for batch in builder.with_projection(mask).with_batch_size(8192).build()? {
            tally.add(&batch?);
        }
    }
    Ok(tally)
}

/// Every batch of the server's segment files, which are already in memory.
pub fn ipc(request: &Request) -> Result<Tally> {
    let schema =
        Scanner::new(&Host::new(Settings::default())?, Properties::new()).open(&request.ranges[0])?;
    let segments = request.segments.iter().map(|path| Ok(Buffer::from_vec(fs::read(path)?)));
    let segments = segments.collect::<Result<Vec<_>>>()?;
    let mut tally = Tally::start(request);
    for segment in &segments {
        let length_at = |position: usize| (&segment[position..]).get_u32_le() as usize;
        let mut start = 0;
        while start < segment.len() {
            let metadata = start + BATCH_HEADER_BYTES + 8;
            let body = metadata + length_at(metadata - 4);
            let message = root_as_message(&segment[metadata..body]).map_err(|error| error.to_string())?;
            let header = message.header_as_record_batch().ok_or("not a record batch")?;
            let no_dictionaries = HashMap::new();
            tally.add(&read_record_batch(
                &segment.slice(body),
                header,
                schema.clone(),
                &no_dictionaries,
                None,
                &message.version(),
            )?);
            start += 12 + length_at(start + 8);
        }
    }
    // Freeing the segments is not decoding.
    Ok(tally.stopped())
}
