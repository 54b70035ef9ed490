//! A partition's descriptor: a magic number, a version, a checksum, and a compressed message.

use std::io::Read;

use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use prost::Message;

use crate::error::{Result, bail, error};
use crate::range::Properties;

const MAGIC: &[u8] = b"laketail";
/// Raised whenever a reader of the last version could return other rows for the same bytes.
const VERSION: u16 = 1;
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Some ranges of a statement, and how their rows are put together.
#[derive(Debug, PartialEq)]
pub(super) struct Descriptor {
    /// Of each range's batches.
    pub(super) schema: SchemaRef,
    pub(super) ranges: Vec<Properties>,
    pub(super) limit: Option<u64>,
    pub(super) is_count: bool,
}

#[derive(Message)]
struct Stored {
    /// An Arrow IPC stream without batches.
    #[prost(bytes, tag = "1")]
    schema: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    ranges: Vec<StoredRange>,
    #[prost(uint64, optional, tag = "3")]
    limit: Option<u64>,
    #[prost(bool, tag = "4")]
    is_count: bool,
}

#[derive(Message)]
struct StoredRange {
    #[prost(btree_map = "string, string", tag = "1")]
    entries: Properties,
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).to_le_bytes()
}

impl Descriptor {
    pub(super) fn encode(self) -> Result<Vec<u8>> {
        let schema = StreamWriter::try_new(Vec::new(), &self.schema)?.into_inner()?;
        let ranges = self.ranges.into_iter().map(|entries| StoredRange { entries }).collect();
        let message = Stored { schema, ranges, limit: self.limit, is_count: self.is_count }.encode_to_vec();
        if message.len() > MAX_MESSAGE_BYTES {
            bail!(LimitExceeded, "a partition's ranges take over 256 MiB to describe; allow more partitions");
        }
        let body = zstd::bulk::compress(&message, 1)?;
        Ok([MAGIC, &VERSION.to_le_bytes(), &checksum(&body), &body].concat())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((version, rest)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            bail!(InvalidInput, "the partition descriptor is not one of laketail's");
        };
        match u16::from_le_bytes(*version) {
            VERSION => {}
            other => bail!(
                InvalidInput,
                "the partition descriptor has format version {other}, but this laketail reads version \
                 {VERSION}; install the same build on every node"
            ),
        }
        let body = rest.split_first_chunk().filter(|(stated, body)| **stated == checksum(body));
        let stored = body.and_then(|(_, body)| Self::from_body(body));
        stored.ok_or_else(|| error!(Corrupt, "the partition descriptor is damaged"))
    }

    fn from_body(body: &[u8]) -> Option<Self> {
        let mut message = Vec::new();
        zstd::Decoder::with_buffer(body)
            .ok()?
            .take(MAX_MESSAGE_BYTES as u64 + 1)
            .read_to_end(&mut message)
            .ok()?;
        let stored = Stored::decode(&message[..]).ok().filter(|_| message.len() <= MAX_MESSAGE_BYTES)?;
        Some(Self {
            schema: StreamReader::try_new(&stored.schema[..], None).ok()?.schema(),
            ranges: stored.ranges.into_iter().map(|range| range.entries).collect(),
            limit: stored.limit,
            is_count: stored.is_count,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::columns::types;

    #[test]
    fn a_descriptor_comes_back_whole_or_not_at_all() {
        let ranges = || vec![Properties::new(), Properties::from([("a".into(), String::new())])];
        let descriptor =
            || Descriptor { schema: types::one(), ranges: ranges(), limit: Some(0), is_count: true };
        let bytes = descriptor().encode().unwrap();
        assert_eq!(Descriptor::decode(&bytes).unwrap(), descriptor());
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(Descriptor::decode(&flipped).is_err() && Descriptor::decode(&bytes[..bit / 8]).is_err());
        }
    }
}
