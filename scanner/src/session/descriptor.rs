//! A partition's descriptor: a magic number, a version, a checksum, and a compressed message.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use prost::Message;

use crate::columns::types;
use crate::error::{Result, bail, error};
use crate::range::{PrintedRange, Properties};

const MAGIC: &[u8] = b"laketail";
/// Raised whenever a reader of the last version could return other rows for the same bytes.
const VERSION: u16 = 2;
/// It has each range's condition among its entries, and is otherwise the same.
const FIRST_VERSION: u16 = 1;
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Some ranges of a statement, and how their rows are put together.
#[derive(Debug, PartialEq)]
pub(super) struct Descriptor {
    /// Of each range's batches.
    pub(super) schema: SchemaRef,
    pub(super) ranges: Vec<PrintedRange>,
    pub(super) limit: Option<u64>,
    pub(super) is_count: bool,
}

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = "1")]
    columns: Vec<StoredField>,
    #[prost(message, repeated, tag = "2")]
    ranges: Vec<StoredRange>,
    #[prost(uint64, optional, tag = "3")]
    limit: Option<u64>,
    #[prost(bool, tag = "4")]
    is_count: bool,
    #[prost(string, repeated, tag = "5")]
    conditions: Vec<String>,
}

#[derive(Message)]
struct StoredRange {
    #[prost(btree_map = "string, string", tag = "1")]
    entries: Properties,
    /// A position in `conditions`.
    #[prost(uint64, optional, tag = "2")]
    condition: Option<u64>,
}

/// Not Arrow's IPC form, whose reader panics on a schema that it does not know.
#[derive(Message)]
struct StoredField {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bool, tag = "2")]
    is_nullable: bool,
    /// `list`, `map`, `row`, or how Arrow prints a type that is not nested.
    #[prost(string, tag = "3")]
    kind: String,
    #[prost(message, repeated, tag = "4")]
    children: Vec<StoredField>,
}

impl StoredField {
    /// `field` has a canonical type.
    fn new(field: &Arc<Field>) -> Self {
        let (kind, children) = match field.data_type() {
            DataType::List(element) => ("list".into(), vec![Self::new(element)]),
            DataType::Map(entry, _) => ("map".into(), Self::new(entry).children),
            DataType::Struct(fields) => ("row".into(), fields.iter().map(Self::new).collect()),
            other => (other.to_string(), Vec::new()),
        };
        Self { name: field.name().clone(), is_nullable: field.is_nullable(), kind, children }
    }

    fn data_type(&self) -> Option<DataType> {
        Some(match (self.kind.as_str(), &self.children[..]) {
            ("list", [element]) => types::list(element.data_type()?),
            ("map", [key, value]) => types::map(key.data_type()?, value.data_type()?),
            ("row", fields) => types::row(
                fields
                    .iter()
                    .map(|field| Some((&*field.name, field.data_type()?)))
                    .collect::<Option<Vec<_>>>()?,
            ),
            // Arrow's parser recurses without a limit.
            (leaf, []) if leaf.len() < 64 => leaf.parse().ok()?,
            _ => return None,
        })
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).to_le_bytes()
}

impl Descriptor {
    pub(super) fn encode(self) -> Result<Vec<u8>> {
        let columns = self.schema.fields().iter().map(StoredField::new).collect();
        let (mut ranges, mut conditions, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
        for PrintedRange { own, condition } in &self.ranges {
            let mut position = None;
            if let Some(text) = condition {
                position = Some(*positions.entry(text.as_ptr()).or_insert(conditions.len() as u64));
                if positions.len() > conditions.len() {
                    conditions.push(text.to_string());
                }
            }
            ranges.push(StoredRange { entries: own.clone(), condition: position });
        }
        let message = Stored { columns, ranges, limit: self.limit, is_count: self.is_count, conditions }
            .encode_to_vec();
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
            FIRST_VERSION..=VERSION => {}
            other => bail!(
                InvalidInput,
                "the partition descriptor has format version {other}, but this laketail reads versions \
                 {FIRST_VERSION} to {VERSION}; install the same build on every node"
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
        Self::from_message(&message).filter(|_| message.len() <= MAX_MESSAGE_BYTES)
    }

    fn from_message(message: &[u8]) -> Option<Self> {
        let stored = Stored::decode(message).ok()?;
        let field =
            |column: &StoredField| Some(Field::new(&column.name, column.data_type()?, column.is_nullable));
        let conditions: Vec<Arc<str>> = stored.conditions.into_iter().map(Arc::from).collect();
        let range = |StoredRange { entries, condition }| {
            let condition = match condition {
                Some(position) => Some(conditions.get(position as usize)?.clone()),
                None => None,
            };
            Some(PrintedRange { own: entries, condition })
        };
        Some(Self {
            schema: Arc::new(Schema::new(stored.columns.iter().map(field).collect::<Option<Vec<_>>>()?)),
            ranges: stored.ranges.into_iter().map(range).collect::<Option<_>>()?,
            limit: stored.limit,
            is_count: stored.is_count,
        })
    }
}

/// As a descriptor, and as the message inside one.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn fuzz(input: &[u8]) {
    let whole = Descriptor::decode(input).ok().or_else(|| Descriptor::from_body(input));
    if let Some(descriptor) = whole.or_else(|| Descriptor::from_message(input)) {
        let ranges = descriptor.ranges.clone();
        let again = Descriptor::decode(&descriptor.encode().expect("it is small"));
        assert_eq!(again.expect("what was encoded decodes").ranges, ranges);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_whole() {
        // What laketail 0.1.0 wrote for `SELECT id FROM db.t0 WHERE id < 5`.
        let Descriptor { schema, ranges, .. } =
            Descriptor::decode(include_bytes!("../../../fuzz/corpus/descriptors/version-1")).unwrap();
        let range = &ranges[0].own;
        assert_eq!((schema.field(0).name().as_str(), ranges.len()), ("id", 1));
        assert_eq!((&*range["fluss.range_type"], &*range["laketail.where"]), ("PK_FULL", "id < 5"));
    }

    #[test]
    fn version_1_of_a_lake_is_read_whole() {
        let stored = Descriptor::decode(include_bytes!("../../testdata/0.1.0/lake-descriptor")).unwrap();
        let kinds = stored.ranges.iter().map(|range| range.own["fluss.range_type"].as_str());
        assert_eq!(Vec::from_iter(kinds), ["LAKE_SUPPRESS", "PK_TAIL"]);
        assert!(stored.ranges[0].own.contains_key("lake.split"));
    }

    #[test]
    fn a_descriptor_comes_back_whole_or_not_at_all() {
        let filtered =
            PrintedRange { own: [("a".into(), String::new())].into(), condition: Some("a = 1".into()) };
        let ranges = || vec![PrintedRange::default(), filtered.clone(), filtered.clone()];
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
