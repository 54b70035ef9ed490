//! Which buckets can hold the rows that a filter passes.

use arrow::datatypes::TimeUnit;
use prost::encoding::encode_varint;

use super::table::FlussTable;
use super::types::FlussType;
use crate::filter::{Filter, Value};

/// More keys than this reach every bucket anyway.
const MAX_KEYS: usize = 100_000;

/// A part of a bucket key, by how it is encoded.
enum KeyField {
    TinyInt(i8),
    SmallInt(i16),
    Int(i32),
    Long(i64),
    WideDecimal(i128),
    Bytes(Vec<u8>),
}

/// Hashes the values of a bucket key, if that can be done. A key's bucket is its hash modulo the bucket count.
pub(crate) fn key_hasher(table: &FlussTable) -> Option<impl Fn(&[&Value]) -> Option<u32>> {
    // The format decides the hash even for a table that is not tiered.
    let hash = match table.property("table.datalake.format").map(str::to_ascii_lowercase).as_deref() {
        _ if table.bucket_key.is_empty() => return None,
        None | Some("lance") => fluss_hash,
        Some("paimon") => paimon_hash,
        Some(_) => return None,
    };
    let column = |name: &String| table.columns.iter().find(|column| column.field.name() == name);
    let columns: Vec<_> = table.bucket_key.iter().map(column).collect::<Option<_>>()?;
    Some(move |key: &[&Value]| {
        let fields = key.iter().zip(&columns).map(|(value, column)| field(value, &column.fluss_type));
        let fields: Vec<KeyField> = fields.collect::<Option<_>>()?;
        Some(hash(&Vec::from_iter(&fields)))
    })
}

/// The hashes of the bucket keys that `filter` lists, or `None` if any bucket may hold a passing row.
pub(crate) fn key_hashes(table: &FlussTable, filter: &Filter) -> Option<Vec<u32>> {
    let hash = key_hasher(table)?;
    let mut keys = vec![Vec::new()];
    for name in &table.bucket_key {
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

/// `None` for a type of which equal values may have been hashed differently: floats, and those that
/// the log pads or cuts to their declared size. A number out of range wraps, which only adds a bucket.
fn field(value: &Value, fluss_type: &FlussType) -> Option<KeyField> {
    use FlussType::*;
    Some(match (value, fluss_type) {
        (Value::Bytes(bytes), Char(_) | String | Bytes) => KeyField::Bytes(bytes.clone()),
        (&Value::Number(number), Boolean | TinyInt) => KeyField::TinyInt(number as i8),
        (&Value::Number(number), SmallInt) => KeyField::SmallInt(number as i16),
        (&Value::Number(number), Int | Date | Time(TimeUnit::Millisecond)) => KeyField::Int(number as i32),
        (&Value::Number(number), Decimal { precision: 19.., .. }) => KeyField::WideDecimal(number),
        (&Value::Number(number), BigInt | Decimal { .. } | Timestamp { unit: TimeUnit::Millisecond, .. }) => {
            KeyField::Long(number as i64)
        }
        _ => return None,
    })
}

/// As Java's `BigInteger` gives them.
fn shortest_bytes(number: i128) -> Vec<u8> {
    let sign_bytes = ((number ^ (number >> 127)).leading_zeros() - 1) / 8;
    number.to_be_bytes()[sign_bytes as usize..].to_vec()
}

/// For a table with a Paimon lake, Fluss hashes the key as a row of Paimon's: a header with the null
/// bits, a word for each field, and then the values that do not fit in theirs.
fn paimon_hash(key: &[&KeyField]) -> u32 {
    const WORD: usize = 8;
    let header = (key.len() + 8).div_ceil(64) * WORD;
    let mut row = vec![0; header + key.len() * WORD];
    for (position, &field) in key.iter().enumerate() {
        let mut append = |bytes: &[u8], room: usize| {
            let offset = row.len();
            row.extend(bytes);
            row.resize(offset + room, 0);
            (offset as u64) << 32 | bytes.len() as u64
        };
        let word = match *field {
            KeyField::TinyInt(number) => u64::from(number as u8),
            KeyField::SmallInt(number) => u64::from(number as u16),
            KeyField::Int(number) => u64::from(number as u32),
            KeyField::Long(number) => number as u64,
            KeyField::WideDecimal(number) => append(&shortest_bytes(number), 2 * WORD),
            KeyField::Bytes(ref bytes) if bytes.len() < WORD => {
                let mut word = [0; WORD];
                word[..bytes.len()].copy_from_slice(bytes);
                word[WORD - 1] = 0x80 | bytes.len() as u8;
                u64::from_le_bytes(word)
            }
            KeyField::Bytes(ref bytes) => append(bytes, bytes.len().next_multiple_of(WORD)),
        };
        row[header + position * WORD..][..WORD].copy_from_slice(&word.to_le_bytes());
    }
    (murmur(&row, 42) as i32).unsigned_abs()
}

fn fluss_hash(key: &[&KeyField]) -> u32 {
    fn with_length(bytes: &[u8], row: &mut Vec<u8>) {
        encode_varint(bytes.len() as u64, row);
        row.extend(bytes);
    }
    let mut row = Vec::new();
    for &field in key {
        match *field {
            KeyField::TinyInt(number) => row.extend(number.to_le_bytes()),
            KeyField::SmallInt(number) => row.extend(number.to_le_bytes()),
            KeyField::Int(number) => encode_varint((number as u32).into(), &mut row),
            KeyField::Long(number) => encode_varint(number as u64, &mut row),
            KeyField::WideDecimal(number) => with_length(&shortest_bytes(number), &mut row),
            KeyField::Bytes(ref bytes) => with_length(bytes, &mut row),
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
