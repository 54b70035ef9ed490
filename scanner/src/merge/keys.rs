//! Keys of any types as one value a row, ordered as Paimon orders them.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BinaryBuilder, Decimal128Array, Int64Array,
    PrimitiveArray, PrimitiveBuilder, RecordBatch, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, Schema};
use arrow::row::{RowConverter, SortField};

use crate::columns::fixed_values;
use crate::error::{Result, bail};
use crate::host::Cancellation;

/// Turns the key columns of a batch into `Keys`. Equal column types give comparable keys.
#[derive(Clone)]
pub struct KeyLayout {
    columns: Vec<usize>,
    encoding: Encoding,
}

#[derive(Clone)]
enum Encoding {
    /// Integers, and what is stored as one, side by side in this many bits.
    Packed(u32),
    /// One string or binary column, as it is.
    Bytes,
    /// Arrow's row format.
    Rows(Arc<RowConverter>),
}

fn packed_bits(data_type: &DataType) -> Option<u32> {
    match data_type {
        DataType::Decimal128(..=18, _) => Some(64),
        _ if data_type.is_floating() => None,
        _ => data_type.primitive_width().map(|bytes| 8 * bytes as u32),
    }
}

impl KeyLayout {
    /// `columns` are the positions in `schema` of the key's columns, in key order.
    pub fn new(schema: &Schema, columns: &[usize]) -> Result<Self> {
        let types: Vec<&DataType> = columns.iter().map(|&column| schema.field(column).data_type()).collect();
        let encoding = match (&types[..], types.iter().copied().map(packed_bits).sum()) {
            ([], _) => bail!(InvalidInput, "the table has no primary key"),
            (_, Some(bits @ ..=128)) => Encoding::Packed(bits),
            ([DataType::Utf8 | DataType::Binary], _) => Encoding::Bytes,
            _ => Encoding::Rows(Arc::new(RowConverter::new(
                types.into_iter().cloned().map(SortField::new).collect(),
            )?)),
        };
        Ok(Self { columns: columns.to_vec(), encoding })
    }

    pub(crate) fn keys(&self, rows: &RecordBatch) -> Result<Keys> {
        self.encode(&self.columns.iter().map(|&column| rows.column(column).clone()).collect::<Vec<_>>())
    }

    /// The keys of `columns`, which are the key's columns alone.
    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Keys> {
        if columns.iter().any(|column| column.null_count() > 0) {
            bail!(Corrupt, "a key is null");
        }
        Ok(match (&self.encoding, columns) {
            (Encoding::Packed(_), [column]) if column.data_type().primitive_width() == Some(8) => {
                Keys::Narrow(Int64Array::new(fixed_values(column), None))
            }
            (Encoding::Packed(..=64), _) => {
                Keys::Narrow(pack(columns).into_iter().map(|key| key as i64).collect::<Vec<_>>().into())
            }
            (Encoding::Packed(_), _) => Keys::Wide(pack(columns).into()),
            (Encoding::Bytes, _) => Keys::Bytes(match columns[0].as_string_opt::<i32>() {
                Some(strings) => strings.clone().into(),
                None => columns[0].as_binary().clone(),
            }),
            (Encoding::Rows(converter), _) => {
                Keys::Bytes(converter.convert_columns(columns)?.try_into_binary()?)
            }
        })
    }
}

/// The first column keeps its sign, and the others are shifted up to be positive, so that the
/// packed numbers sort as the columns do.
fn pack(columns: &[ArrayRef]) -> Vec<i128> {
    fn append<T: Copy + Into<i128>>(keys: &mut Vec<i128>, values: &[T], bits: u32) {
        if keys.is_empty() {
            return keys.extend(values.iter().map(|&value| value.into()));
        }
        for (key, &value) in keys.iter_mut().zip(values) {
            *key = (*key << bits) | value.into().wrapping_add(1 << (bits - 1));
        }
    }
    let mut keys = Vec::new();
    for column in columns {
        let bits = packed_bits(column.data_type()).unwrap_or(128);
        match column.data_type().primitive_width() {
            Some(1) => append(&mut keys, &fixed_values::<i8>(column), bits),
            Some(2) => append(&mut keys, &fixed_values::<i16>(column), bits),
            Some(4) => append(&mut keys, &fixed_values::<i32>(column), bits),
            Some(8) => append(&mut keys, &fixed_values::<i64>(column), bits),
            _ => append(&mut keys, &fixed_values::<i128>(column), bits),
        }
    }
    keys
}

/// One key a row, in the narrowest form that holds it.
#[derive(Clone, Debug)]
pub enum Keys {
    Narrow(Int64Array),
    Wide(Decimal128Array),
    Bytes(BinaryArray),
}

/// A key of one of the forms of [`Keys`]. Inner loops are compiled once for each.
pub(super) trait Key<'a>: Copy + Ord + Hash {
    /// Reads the key of a row. Keys of one merge share a [`KeyLayout`], and so a form.
    fn reader(keys: &'a Keys) -> impl Fn(usize) -> Self + Copy + 'a;
}

/// Evaluates `$body` with `$key` naming the [`Key`] type of `$keys`.
macro_rules! with_key_type {
    ($keys:expr, $key:ident => $body:expr) => {
        match $keys {
            $crate::merge::Keys::Narrow(_) => {
                type $key<'a> = i64;
                $body
            }
            $crate::merge::Keys::Wide(_) => {
                type $key<'a> = i128;
                $body
            }
            $crate::merge::Keys::Bytes(_) => {
                type $key<'a> = $crate::merge::keys::BytesKey<'a>;
                $body
            }
        }
    };
}
pub(super) use with_key_type;

impl<'a> Key<'a> for i64 {
    fn reader(keys: &'a Keys) -> impl Fn(usize) -> Self + Copy + 'a {
        let values: &[i64] = keys.array().as_primitive::<Int64Type>().values();
        move |row| values[row]
    }
}

impl<'a> Key<'a> for i128 {
    fn reader(keys: &'a Keys) -> impl Fn(usize) -> Self + Copy + 'a {
        let values: &[i128] = keys.array().as_primitive::<Decimal128Type>().values();
        move |row| values[row]
    }
}

#[derive(Clone, Copy, Eq)]
pub(super) struct BytesKey<'a>(&'a [u8]);

impl<'a> Key<'a> for BytesKey<'a> {
    fn reader(keys: &'a Keys) -> impl Fn(usize) -> Self + Copy + 'a {
        let array = keys.array().as_binary::<i32>();
        let (offsets, bytes) = (array.value_offsets(), array.value_data());
        move |row| BytesKey(&bytes[offsets[row] as usize..offsets[row + 1] as usize])
    }
}

impl Ord for BytesKey<'_> {
    /// Bytewise order. Keys are short, so words compared in line beat a call to `memcmp`.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let shared = self.0.len().min(other.0.len());
        let (left, right) = (&self.0[..shared], &other.0[..shared]);
        let (Some(left_end), Some(right_end)) = (left.last_chunk(), right.last_chunk()) else {
            return self.0.iter().cmp(other.0);
        };
        let order = |a: &[u8; 8], b: &[u8; 8]| u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
        for (a, b) in left[..shared - 1].as_chunks().0.iter().zip(right[..shared - 1].as_chunks().0) {
            if a != b {
                return order(a, b);
            }
        }
        // The last word may overlap the one before it, which is equal.
        order(left_end, right_end).then(self.0.len().cmp(&other.0.len()))
    }
}

impl PartialEq for BytesKey<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Hash for BytesKey<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl PartialOrd for BytesKey<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A key of any form, for the few comparisons that are made once a batch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AnyKey {
    Number(i128),
    Bytes(Vec<u8>),
}

impl Keys {
    pub(super) fn array(&self) -> &dyn Array {
        match self {
            Self::Narrow(array) => array,
            Self::Wide(array) => array,
            Self::Bytes(array) => array,
        }
    }

    fn same_form(&self, array: &dyn Array) -> Self {
        match self {
            Self::Narrow(_) => Self::Narrow(array.as_primitive().clone()),
            Self::Wide(_) => Self::Wide(array.as_primitive().clone()),
            Self::Bytes(_) => Self::Bytes(array.as_binary().clone()),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.array().len()
    }

    pub(super) fn at(&self, row: usize) -> AnyKey {
        match self {
            Self::Narrow(array) => AnyKey::Number(array.value(row).into()),
            Self::Wide(array) => AnyKey::Number(array.value(row)),
            Self::Bytes(array) => AnyKey::Bytes(array.value(row).to_vec()),
        }
    }

    /// The key of one row, alone.
    pub fn row(&self, row: usize) -> Self {
        self.same_form(&self.array().slice(row, 1))
    }

    pub(super) fn is_strictly_ascending(&self) -> bool {
        with_key_type!(self, K => {
            let key = K::reader(self);
            (1..self.len()).fold(true, |ascends, row| ascends & (key(row - 1) < key(row)))
        })
    }

    pub(crate) fn take(&self, rows: Vec<u32>) -> Result<Self> {
        Ok(self.same_form(&take(self.array(), &UInt32Array::from(rows), None)?))
    }

    /// `None` if there are no parts. Arrow's `concat` cannot be cancelled, and a tail has many megabytes of keys.
    pub(super) fn concat(parts: &[Self], cancellation: &Cancellation) -> Result<Option<Self>> {
        fn numbers<'a, T: ArrowPrimitiveType>(
            mut arrays: impl Iterator<Item = Result<&'a dyn Array>>,
            rows: usize,
        ) -> Result<PrimitiveArray<T>> {
            let mut all = PrimitiveBuilder::with_capacity(rows);
            arrays.try_for_each(|array| array.map(|array| all.append_array(array.as_primitive())))?;
            Ok(all.finish())
        }
        let arrays = parts.iter().map(|part| cancellation.check().map(|()| part.array()));
        let rows = parts.iter().map(Self::len).sum();
        Ok(Some(match parts {
            [] => return Ok(None),
            [only] => only.clone(),
            [Self::Narrow(_), ..] => Self::Narrow(numbers(arrays, rows)?),
            [Self::Wide(_), ..] => Self::Wide(numbers(arrays, rows)?),
            [Self::Bytes(_), ..] => {
                let offsets = parts.iter().map(|part| part.array().as_binary::<i32>().offsets());
                let bytes = offsets.map(|offsets| (offsets[offsets.len() - 1] - offsets[0]) as usize).sum();
                let mut all = BinaryBuilder::with_capacity(rows, bytes);
                for array in arrays {
                    all.append_array(array?.as_binary())?;
                }
                Self::Bytes(all.finish())
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::BytesKey;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn byte_keys_compare_as_slices_do(
            start in vec(any::<u8>(), 0..30),
            ends in proptest::array::uniform2(vec(prop_oneof![Just(0u8), Just(1), Just(255)], 0..10)),
        ) {
            let [left, right] = ends.map(|end| [start.clone(), end].concat());
            prop_assert_eq!(BytesKey(&left).cmp(&BytesKey(&right)), left.cmp(&right));
            prop_assert!(BytesKey(&left) == BytesKey(&left.clone()));
        }
    }
}
