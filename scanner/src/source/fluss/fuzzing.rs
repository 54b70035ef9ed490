//! The fuzzer's entries into the parsers of Fluss's formats.

use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;

use super::batch::LogBatch;
use super::connection::decode_reply;
use super::proto::{FetchLogRequest, GetTableInfoRequest, MetadataRequest};
use super::rows::{Builder, RowFormat, Value};
use super::types::{FlussType, SchemaJson};
use crate::columns::IpcDecoder;
use crate::columns::conform;
use crate::host::{Context, Settings};

pub(crate) use super::kv::fuzz_block as sst_blocks;

/// Read from the first bytes of the input, so that the fuzzer picks types too.
fn fluss_type(input: &mut &[u8], depth: usize) -> FlussType {
    use FlussType::*;
    let choice = input.split_off_first().map_or(0, |&byte| usize::from(byte));
    let unit = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond]
        [choice / 20 % 4];
    let mut child = || fluss_type(input, depth + 1);
    match choice % 20 {
        13 if depth < 4 => Array(child().into()),
        14 if depth < 4 => Map([child(), child()].into()),
        15 if depth < 4 => Row(["a", "b", "c"].map(|name| (name.to_owned(), child())).into()),
        16 => Decimal { precision: 9, scale: 2 },
        17 => Decimal { precision: 30, scale: 2 },
        18 => Time(unit),
        19 => Timestamp { unit, clock: crate::columns::types::Clock::Wall },
        plain => {
            [Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double, Char(2), String, Binary(2), Bytes, Date]
                [plain % 12]
                .clone()
        }
    }
}

pub(crate) fn frames(input: &[u8]) {
    let frame = || Bytes::copy_from_slice(input);
    drop(
        decode_reply::<MetadataRequest>(frame(), 1, "")
            .map(|reply| reply.tablet_servers.iter().map(|node| node.address()).collect::<String>()),
    );
    drop(decode_reply::<FetchLogRequest>(frame(), 1, ""));
    if let Ok(reply) = decode_reply::<GetTableInfoRequest>(frame(), 1, "") {
        drop(serde_json::from_slice::<SchemaJson>(&reply.table_json).map(|schema| schema.columns()));
    }
}

/// Three columns' types, then a log. Checksums are passed over, as they are in a projected fetch.
pub(crate) fn log_batches(mut input: &[u8]) {
    static CONTEXT: std::sync::LazyLock<Context> = std::sync::LazyLock::new(|| {
        Context::alone(Settings { memory_limit: 64 << 20, ..Settings::default() })
    });
    let types = [(); 3].map(|()| fluss_type(&mut input, 0));
    let columns: [(DataType, bool); 3] =
        std::array::from_fn(|column| (types[column].in_arrow_log(), column != 1));
    let (mut log, mut decoder) = (Bytes::copy_from_slice(input), IpcDecoder::counted(&CONTEXT));
    while let Ok(Some(batch)) = LogBatch::take(&mut log) {
        let arrays = decoder.decode(&batch.body, &columns, batch.record_count).unwrap_or_default();
        for (array, fluss_type) in
            arrays.iter().zip(&types).filter_map(|(array, kind)| Some((array.as_ref()?, kind)))
        {
            array.to_data().validate_full().expect("a decoded column is valid");
            drop(conform(array, &fluss_type.canonical()));
        }
    }
}

/// A format and three fields' types, then a row.
pub(crate) fn rows(mut input: &[u8]) {
    let format = if input.split_off_first().is_some_and(|byte| byte % 2 == 1) {
        RowFormat::Indexed
    } else {
        RowFormat::Compacted
    };
    let row = FlussType::Row(["a", "b", "c"].map(|name| (name.to_owned(), fluss_type(&mut input, 0))).into());
    let mut builder = Builder::new(&row);
    if builder.push(Value::Bytes(input), format).is_some()
        && let Ok(array) = builder.finish(&row.canonical())
    {
        array.to_data().validate_full().expect("a finished column is valid");
    }
}
