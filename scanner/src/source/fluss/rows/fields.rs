//! Finds the values in a row or an array. `None` means that the bytes do not fit the type.

use arrow::datatypes::TimeUnit;

use crate::source::fluss::types::FlussType;

/// Decimals of up to this many digits are stored as a 64-bit integer.
const SMALL_DECIMAL: u8 = 18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::source::fluss) enum RowFormat {
    /// Integers and lengths are varints.
    Compacted,
    /// Integers have their full width, and lengths stand in the header.
    Indexed,
}

#[derive(Clone, Copy)]
pub(in crate::source::fluss) enum Value<'a> {
    Null,
    /// A boolean, an integer, a small decimal, or the bits of a float.
    Word(i64),
    Timestamp {
        millis: i64,
        nanos: i32,
    },
    Bytes(&'a [u8]),
}

/// The sizes of the two parts of a row's header.
#[derive(Clone, Copy, Default)]
pub(super) struct RowShape {
    null_bytes: usize,
    length_bytes: usize,
}

impl RowShape {
    pub(super) fn of<'a>(types: impl ExactSizeIterator<Item = &'a FlussType>) -> Self {
        use FlussType::*;
        let null_bytes = types.len().div_ceil(8);
        let is_variable = |fluss_type: &&FlussType| match fluss_type {
            Decimal { precision, .. } => *precision > SMALL_DECIMAL,
            other => matches!(other, String | Bytes | Array(_) | Map(_) | Row(_)),
        };
        Self { null_bytes, length_bytes: 4 * types.filter(is_variable).count() }
    }
}

fn has_nanos(unit: TimeUnit) -> bool {
    matches!(unit, TimeUnit::Microsecond | TimeUnit::Nanosecond)
}

fn is_set(bits: &[u8], position: usize) -> bool {
    bits[position / 8] & (1 << (position % 8)) != 0
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

/// LEB128, with no zigzag. It is RocksDB's varint too.
#[inline(always)]
pub(in crate::source::fluss) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some(value);
        }
    }
    None
}

/// The fields of one row, which must be read in order.
pub(super) struct Fields<'a> {
    format: RowFormat,
    nulls: &'a [u8],
    lengths: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn new(mut row: &'a [u8], shape: RowShape, format: RowFormat) -> Option<Self> {
        let nulls = row.split_off(..shape.null_bytes)?;
        let lengths = row.split_off(..if format == RowFormat::Indexed { shape.length_bytes } else { 0 })?;
        Some(Self { format, nulls, lengths, rest: row })
    }

    #[inline(always)]
    pub(super) fn next(&mut self, position: usize, fluss_type: &FlussType) -> Option<Value<'a>> {
        use FlussType::*;
        if is_set(self.nulls, position) {
            return Some(Value::Null);
        }
        Some(match fluss_type {
            Boolean | TinyInt => Value::Word(i8::from_le_bytes(take(&mut self.rest)?).into()),
            SmallInt => Value::Word(i16::from_le_bytes(take(&mut self.rest)?).into()),
            Int | Date | Time(_) => Value::Word(self.int()?.into()),
            BigInt | Decimal { precision: ..=SMALL_DECIMAL, .. } => Value::Word(self.long()?),
            Float => Value::Word(i32::from_le_bytes(take(&mut self.rest)?).into()),
            Double => Value::Word(i64::from_le_bytes(take(&mut self.rest)?)),
            Timestamp { unit, .. } => Value::Timestamp {
                millis: self.long()?,
                nanos: if has_nanos(*unit) { self.int()? } else { 0 },
            },
            Char(length) if self.format == RowFormat::Indexed => {
                let padded = self.rest.split_off(..*length)?;
                Value::Bytes(&padded[..padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
            }
            Binary(length) if self.format == RowFormat::Indexed => {
                Value::Bytes(self.rest.split_off(..*length)?)
            }
            _ => {
                let length = match self.format {
                    RowFormat::Compacted => varint(&mut self.rest)? as usize,
                    RowFormat::Indexed => u32::from_le_bytes(take(&mut self.lengths)?) as usize,
                };
                Value::Bytes(self.rest.split_off(..length)?)
            }
        })
    }

    #[inline(always)]
    fn int(&mut self) -> Option<i32> {
        match self.format {
            RowFormat::Compacted => varint(&mut self.rest).map(|bits| bits as i32),
            RowFormat::Indexed => take(&mut self.rest).map(i32::from_le_bytes),
        }
    }

    #[inline(always)]
    fn long(&mut self) -> Option<i64> {
        match self.format {
            RowFormat::Compacted => varint(&mut self.rest).map(|bits| bits as i64),
            RowFormat::Indexed => take(&mut self.rest).map(i64::from_le_bytes),
        }
    }
}

/// Passes on each element of an array, which is laid out alike in both formats: a count, null bits,
/// a slot for each element, and what the slots point to.
pub(super) fn for_each_element<'a>(
    array: &'a [u8],
    element: &FlussType,
    mut visit: impl FnMut(Value<'a>) -> Option<()>,
) -> Option<()> {
    use FlussType::*;
    let mut rest = array;
    let count = u32::from_le_bytes(take(&mut rest)?) as usize;
    let nulls = rest.split_off(..4 * count.div_ceil(32))?;
    let width = match element {
        Boolean | TinyInt => 1,
        SmallInt => 2,
        Int | Float | Date | Time(_) => 4,
        _ => 8,
    };
    // Slots that all pointed at the same bytes could make a small row decode to a huge one.
    let mut unclaimed = rest.len();
    for (position, slot) in rest.get(..count * width)?.chunks_exact(width).enumerate() {
        let word = slot.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte));
        let (offset, low) = ((word >> 32) as u32 as usize, word as u32);
        visit(match element {
            _ if is_set(nulls, position) => Value::Null,
            Timestamp { unit, .. } if has_nanos(*unit) => Value::Timestamp {
                millis: i64::from_le_bytes(*array.get(offset..)?.first_chunk()?),
                nanos: low as i32,
            },
            Timestamp { .. } => Value::Timestamp { millis: word, nanos: 0 },
            // Up to seven bytes sit in the slot itself, marked by its top bit.
            Char(_) | String | Binary(_) | Bytes if word < 0 => {
                Value::Bytes(slot[..7].get(..usize::from(slot[7] & 0x7f))?)
            }
            Char(_)
            | String
            | Binary(_)
            | Bytes
            | Array(_)
            | Map(_)
            | Row(_)
            | Decimal { precision: 19.., .. } => {
                unclaimed = unclaimed.checked_sub(low as usize)?;
                Value::Bytes(array.get(offset..)?.get(..low as usize)?)
            }
            _ => Value::Word(word),
        })?;
    }
    Some(())
}
