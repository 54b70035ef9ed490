//! Which buckets can hold the rows that a filter passes.

use arrow::datatypes::TimeUnit;
use paimon::spec::{BigIntType, BinaryRow, DataType, Datum};
use prost::encoding::encode_varint;

use super::table::Table;
use super::types::FlussType;
use crate::filter::{Filter, Value};

/// More keys than this reach every bucket anyway.
const MAX_KEYS: usize = 100_000;

impl Table {
    /// Hashes the values of a bucket key, if that can be done. A key's bucket is its hash modulo the bucket count.
    pub(crate) fn key_hasher(&self) -> Option<impl Fn(&[&Value]) -> Option<u32>> {
        // The format decides the hash even for a table that is not tiered.
        let hash = match self.property("table.datalake.format").map(str::to_ascii_lowercase).as_deref() {
            _ if self.bucket_key.is_empty() => return None,
            None | Some("lance") => fluss_hash,
            Some("paimon") => paimon_hash,
            Some(_) => return None,
        };
        let column = |name: &String| self.columns.iter().find(|column| column.field.name() == name);
        let columns: Vec<_> = self.bucket_key.iter().map(column).collect::<Option<_>>()?;
        Some(move |key: &[&Value]| {
            let fields = key.iter().zip(&columns).map(|(value, column)| field(value, &column.fluss_type));
            let fields: Vec<Datum> = fields.collect::<Option<_>>()?;
            Some(hash(&Vec::from_iter(&fields)))
        })
    }

    /// The hashes of the bucket keys that `filter` lists, or `None` if any bucket may hold a passing row.
    pub(crate) fn key_hashes(&self, filter: &Filter) -> Option<Vec<u32>> {
        let hash = self.key_hasher()?;
        let mut keys = vec![Vec::new()];
        for name in &self.bucket_key {
            let choices = filter.only_values(name)?;
            if keys.len() * choices.len() > MAX_KEYS {
                return None;
            }
            keys = keys
                .iter()
                .flat_map(|key| choices.iter().map(move |&choice| [key, &[choice][..]].concat()))
                .collect();
        }
        keys.iter().map(|key| hash(key)).collect()
    }
}

/// `None` for a type of which equal values may have been hashed differently: floats, and those that
/// the log pads or cuts to their declared size. A number out of range wraps, which only adds a bucket.
fn field(value: &Value, fluss_type: &FlussType) -> Option<Datum> {
    use FlussType::*;
    Some(match (value, fluss_type) {
        (Value::Bytes(bytes), Char(_) | String | Bytes) => Datum::Bytes(bytes.clone()),
        (&Value::Number(number), Boolean | TinyInt) => Datum::TinyInt(number as i8),
        (&Value::Number(number), SmallInt) => Datum::SmallInt(number as i16),
        (&Value::Number(number), Int | Date | Time(TimeUnit::Millisecond)) => Datum::Int(number as i32),
        (&Value::Number(number), Decimal { precision: 19.., .. }) => {
            Datum::Decimal { unscaled: number, precision: 38, scale: 0 }
        }
        (&Value::Number(number), BigInt | Decimal { .. } | Timestamp { unit: TimeUnit::Millisecond, .. }) => {
            Datum::Long(number as i64)
        }
        _ => return None,
    })
}

fn paimon_hash(key: &[&Datum]) -> u32 {
    // Only a timestamp's encoding depends on its type, and `field` gives none.
    let any_type = DataType::BigInt(BigIntType::new());
    let fields: Vec<_> = key.iter().map(|&field| (Some(field), &any_type)).collect();
    BinaryRow::from_datums(&fields).hash_code().unsigned_abs()
}

fn fluss_hash(key: &[&Datum]) -> u32 {
    fn with_length(bytes: &[u8], row: &mut Vec<u8>) {
        encode_varint(bytes.len() as u64, row);
        row.extend(bytes);
    }
    let mut row = Vec::new();
    for &field in key {
        match *field {
            Datum::TinyInt(number) => row.extend(number.to_le_bytes()),
            Datum::SmallInt(number) => row.extend(number.to_le_bytes()),
            Datum::Int(number) => encode_varint((number as u32).into(), &mut row),
            Datum::Long(number) => encode_varint(number as u64, &mut row),
            Datum::Decimal { unscaled: number, .. } => {
                let sign_bytes = ((number ^ (number >> 127)).leading_zeros() - 1) / 8;
                with_length(&number.to_be_bytes()[sign_bytes as usize..], &mut row);
            }
            Datum::Bytes(ref bytes) => with_length(bytes, &mut row),
            _ => unreachable!("`field` gives no other datum"),
        }
    }
    (murmur(&murmur(&row, 42).to_le_bytes(), 0) as i32).checked_abs().unwrap_or(0) as u32
}

/// Murmur3, except that each byte after the last whole word is mixed as a signed word of its own.
fn murmur(bytes: &[u8], seed: u32) -> u32 {
    let (words, rest) = bytes.as_chunks();
    let words =
        words.iter().map(|word| u32::from_le_bytes(*word)).chain(rest.iter().map(|&byte| byte as i8 as u32));
    let mixed = words.fold(seed, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let spread = |hash: u32, (shift, factor): (u32, u32)| (hash ^ (hash >> shift)).wrapping_mul(factor);
    [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)].into_iter().fold(mixed ^ bytes.len() as u32, spread)
}
