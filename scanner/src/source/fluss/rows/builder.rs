//! The Arrow buffers of one column, filled a value at a time.

use arrow::array::{ArrayData, ArrayRef, NullBufferBuilder, make_array};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::{DataType, TimeUnit};

use super::fields::{Fields, RowFormat, RowShape, Value, for_each_element};
use crate::columns::build_checked;
use crate::columns::ticks_per_second;
use crate::error::Result;
use crate::source::fluss::types::FlussType;

pub(in crate::source::fluss) struct Builder {
    fluss_type: FlussType,
    /// Of a value, or 0 if the column has offsets or only children.
    width: usize,
    nulls: NullBufferBuilder,
    values: Vec<u8>,
    offsets: Vec<i32>,
    children: Vec<Self>,
    /// Of a nested row.
    shape: RowShape,
}

impl Builder {
    pub(in crate::source::fluss) fn new(fluss_type: &FlussType) -> Self {
        let children = fluss_type.children();
        Self {
            width: fluss_type
                .canonical()
                .primitive_width()
                .unwrap_or((*fluss_type == FlussType::Boolean).into()),
            fluss_type: fluss_type.clone(),
            nulls: NullBufferBuilder::new(0),
            values: Vec::new(),
            offsets: vec![0],
            shape: RowShape::of(children.iter().copied()),
            children: children.into_iter().map(Self::new).collect(),
        }
    }

    #[inline(always)]
    pub(in crate::source::fluss) fn push(&mut self, value: Value<'_>, format: RowFormat) -> Option<()> {
        use FlussType::*;
        match (value, &self.fluss_type) {
            (Value::Word(word), BigInt | Double) => self.values.extend_from_slice(&word.to_le_bytes()),
            (Value::Word(word), Int | Float | Date) => {
                self.values.extend_from_slice(&(word as i32).to_le_bytes())
            }
            (Value::Bytes(bytes), Char(_) | String | Binary(_) | Bytes) => {
                self.values.extend_from_slice(bytes);
                self.offsets.push(self.values.len().try_into().ok()?);
            }
            (Value::Null, _) => {
                self.push_null();
                return Some(());
            }
            _ => self.push_other(value, format)?,
        }
        self.nulls.append_non_null();
        Some(())
    }

    /// Times are cut to their precision as an Arrow log cuts them, so that both give the same value.
    fn push_other(&mut self, value: Value<'_>, format: RowFormat) -> Option<()> {
        let number: i128 = match (value, &self.fluss_type) {
            (Value::Word(millis), FlussType::Time(TimeUnit::Second)) => (millis - millis % 1000).into(),
            (Value::Word(word), _) => word.into(),
            (Value::Timestamp { millis, nanos }, FlussType::Timestamp { unit, .. }) => {
                let per_second = i128::from(ticks_per_second(*unit));
                let ticks =
                    i128::from(millis) * per_second / 1000 + i128::from(nanos) * per_second / 1_000_000_000;
                i64::try_from(ticks).ok()?.into()
            }
            (Value::Bytes(bytes @ [first, ..]), FlussType::Decimal { .. }) if bytes.len() <= 16 => bytes
                .iter()
                .fold(i128::from(first.cast_signed() >> 7), |number, &byte| number << 8 | i128::from(byte)),
            (Value::Bytes(bytes), _) => return self.push_nested(bytes, format),
            _ => return None,
        };
        self.values.extend_from_slice(&number.to_le_bytes()[..self.width]);
        Some(())
    }

    fn push_nested(&mut self, mut bytes: &[u8], format: RowFormat) -> Option<()> {
        let mut push_array = |child: usize, array, element| {
            for_each_element(array, element, |value| self.children[child].push(value, format))
        };
        match &self.fluss_type {
            FlussType::Array(element) => push_array(0, bytes, element)?,
            FlussType::Map(halves) => {
                let key_bytes = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
                push_array(0, bytes.split_off(..key_bytes as usize)?, &halves[0])?;
                push_array(1, bytes, &halves[1])?;
            }
            FlussType::Row(fields) => {
                let mut cursor = Fields::new(bytes, self.shape, format)?;
                let mut children = self.children.iter_mut().zip(fields).enumerate();
                return children.try_for_each(|(position, (child, (_, field)))| {
                    child.push(cursor.next(position, field)?, format)
                });
            }
            _ => return None,
        }
        let end = self.children[0].nulls.len();
        self.offsets.push(
            end.try_into().ok().filter(|_| self.children.iter().all(|child| child.nulls.len() == end))?,
        );
        Some(())
    }

    pub(super) fn push_null(&mut self) {
        self.nulls.append_null();
        match self.fluss_type {
            FlussType::Row(_) => self.children.iter_mut().for_each(Self::push_null),
            _ if self.width > 0 => self.values.resize(self.values.len() + self.width, 0),
            _ => self.offsets.push(self.offsets[self.offsets.len() - 1]),
        }
    }

    /// Empties the builder.
    pub(in crate::source::fluss) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        self.finish_data(data_type).map(make_array)
    }

    fn finish_data(&mut self, data_type: &DataType) -> Result<ArrayData> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        let (values, offsets) = (take_with_room(&mut self.values), take_with_room(&mut self.offsets));
        self.offsets.push(0);
        let mut children = self.children.iter_mut();
        let mut finish_children = |fields: &[arrow::datatypes::FieldRef]| -> Result<Vec<ArrayData>> {
            fields
                .iter()
                .zip(&mut children)
                .map(|(field, child)| child.finish_data(field.data_type()))
                .collect()
        };
        let (buffers, children) = match data_type {
            DataType::Boolean => {
                (vec![BooleanBuffer::collect_bool(rows, |row| values[row] != 0).into_inner()], Vec::new())
            }
            DataType::Utf8 | DataType::Binary => (vec![offsets, values], Vec::new()),
            DataType::List(element) => (vec![offsets], finish_children(std::slice::from_ref(element))?),
            DataType::Struct(fields) => (Vec::new(), finish_children(fields)?),
            DataType::Map(entry, _) => {
                let halves = if let DataType::Struct(fields) = entry.data_type() {
                    finish_children(fields)?
                } else {
                    Vec::new()
                };
                let entries = ArrayData::builder(entry.data_type().clone())
                    .len(halves.first().map_or(0, ArrayData::len));
                (vec![offsets], vec![build_checked(entries.child_data(halves))?])
            }
            _ => (vec![values], Vec::new()),
        };
        let array = ArrayData::builder(data_type.clone())
            .len(rows)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children);
        build_checked(array)
    }
}

/// Leaves room for a next batch of about the same size.
fn take_with_room<T: arrow::datatypes::ArrowNativeType>(values: &mut Vec<T>) -> Buffer {
    let room = Vec::with_capacity(values.len() + values.len() / 16);
    Buffer::from_vec(std::mem::replace(values, room))
}
