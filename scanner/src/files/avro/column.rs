//! Avro's binary values, collected into one Arrow column.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int64Array, ListArray, MapArray, NullBufferBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Buf;
use serde_json::Value as Json;

use crate::columns::{conform, relabel};
use crate::error::{Result, bail, error};

pub(super) struct ColumnBuilder {
    /// The branch of its union that stands for null, if it may be null.
    null_branch: Option<i64>,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Booleans(Vec<bool>),
    /// Avro writes an `int` and a `long` alike.
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Bytes {
        lengths: Vec<usize>,
        bytes: Vec<u8>,
    },
    /// A map is written as an array of pairs is.
    Arrays {
        lengths: Vec<usize>,
        items: Box<ColumnBuilder>,
    },
    Records(Vec<ColumnBuilder>),
}

/// A zigzag varint.
pub(super) fn long(input: &mut &[u8]) -> Option<i64> {
    let zigzag = prost::encoding::decode_varint(input).ok()?;
    Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

impl ColumnBuilder {
    /// One for each field of a record's schema. `None` if it has a type that Paimon does not write.
    pub(super) fn for_fields(record: &Json) -> Option<Vec<(String, Self)>> {
        let fields = record["fields"].as_array().filter(|fields| !fields.is_empty())?;
        fields
            .iter()
            .map(|field| Some((field["name"].as_str()?.to_owned(), Self::new(&field["type"])?)))
            .collect()
    }

    fn new(schema: &Json) -> Option<Self> {
        if let Json::Array(branches) = schema {
            let null = branches.iter().position(|branch| branch == "null").filter(|_| branches.len() == 2)?;
            return Some(Self { null_branch: Some(null as i64), ..Self::new(&branches[1 - null])? });
        }
        let strings = || Values::Bytes { lengths: Vec::new(), bytes: Vec::new() };
        let arrays = |items| Values::Arrays { lengths: Vec::new(), items: Box::new(items) };
        Some(Self::of(match schema.as_str().or(schema["type"].as_str())? {
            "boolean" => Values::Booleans(Vec::new()),
            "int" | "long" => Values::Longs(Vec::new()),
            "float" => Values::Floats(Vec::new()),
            "double" => Values::Doubles(Vec::new()),
            "string" | "bytes" => strings(),
            "array" => arrays(Self::new(&schema["items"])?),
            "map" => {
                arrays(Self::of(Values::Records(vec![Self::of(strings()), Self::new(&schema["values"])?])))
            }
            "record" => {
                Values::Records(Self::for_fields(schema)?.into_iter().map(|(_, field)| field).collect())
            }
            _ => return None,
        }))
    }

    fn of(values: Values) -> Self {
        Self { null_branch: None, nulls: NullBufferBuilder::new(0), values }
    }

    /// Takes one value off `input`. `None` if it is not all there.
    pub(super) fn push(&mut self, input: &mut &[u8]) -> Option<()> {
        if self.null_branch.is_some() && self.null_branch == Some(long(input)?) {
            self.push_null();
            return Some(());
        }
        self.nulls.append_non_null();
        match &mut self.values {
            Values::Booleans(values) => values.push(input.try_get_u8().ok()? != 0),
            Values::Longs(values) => values.push(long(input)?),
            Values::Floats(values) => values.push(input.try_get_f32_le().ok()?),
            Values::Doubles(values) => values.push(input.try_get_f64_le().ok()?),
            Values::Bytes { lengths, bytes } => {
                let length = long(input)?.try_into().ok()?;
                bytes.extend_from_slice(input.split_off(..length)?);
                lengths.push(length);
            }
            Values::Arrays { lengths, items } => {
                let before = items.nulls.len();
                // Items come in counted groups. A negative count is followed by the group's size.
                loop {
                    let count = long(input)?;
                    if count == 0 {
                        break;
                    }
                    if count < 0 {
                        long(input)?;
                    }
                    (0..count.unsigned_abs()).try_for_each(|_| items.push(input))?;
                }
                lengths.push(items.nulls.len() - before);
            }
            Values::Records(fields) => fields.iter_mut().try_for_each(|field| field.push(input))?,
        }
        Some(())
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Booleans(values) => values.push(false),
            Values::Longs(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
            Values::Doubles(values) => values.push(0.0),
            Values::Bytes { lengths, .. } | Values::Arrays { lengths, .. } => lengths.push(0),
            Values::Records(fields) => fields.iter_mut().for_each(Self::push_null),
        }
    }

    /// Drops what was pushed, for a column that is not wanted.
    pub(super) fn clear(&mut self) {
        self.nulls = NullBufferBuilder::new(0);
        match &mut self.values {
            Values::Booleans(values) => *values = Vec::new(),
            Values::Longs(values) => *values = Vec::new(),
            Values::Floats(values) => *values = Vec::new(),
            Values::Doubles(values) => *values = Vec::new(),
            Values::Bytes { lengths, bytes } => (*lengths, *bytes) = Default::default(),
            Values::Arrays { lengths, items } => {
                *lengths = Vec::new();
                items.clear();
            }
            Values::Records(fields) => fields.iter_mut().for_each(Self::clear),
        }
    }

    /// What was pushed, as the canonical type that it was written from.
    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        let stored: ArrayRef = match (&mut self.values, data_type) {
            (Values::Booleans(values), _) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            (Values::Floats(values), _) => Arc::new(Float32Array::new(take(values).into(), nulls)),
            (Values::Doubles(values), _) => Arc::new(Float64Array::new(take(values).into(), nulls)),
            (Values::Longs(values), _) => labelled(Int64Array::new(take(values).into(), nulls), data_type)?,
            (Values::Bytes { lengths, bytes }, _) => {
                let binary = BinaryArray::try_new(offsets(lengths)?, take(bytes).into(), nulls)?;
                match data_type {
                    DataType::Decimal128(..) => decimals(&binary, data_type)?,
                    _ => Arc::new(binary),
                }
            }
            (Values::Arrays { lengths, items }, DataType::List(element)) => {
                let items = items.finish(element.data_type())?;
                Arc::new(ListArray::try_new(element.clone(), offsets(lengths)?, items, nulls)?)
            }
            (Values::Arrays { lengths, items }, DataType::Map(entry, _)) => {
                let entries = items.finish(entry.data_type())?.as_struct().clone();
                Arc::new(MapArray::try_new(entry.clone(), offsets(lengths)?, entries, nulls, false)?)
            }
            (Values::Records(columns), DataType::Struct(fields)) if columns.len() == fields.len() => {
                let columns =
                    columns.iter_mut().zip(fields).map(|(column, field)| column.finish(field.data_type()));
                Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, nulls)?)
            }
            _ => bail!(Corrupt, "it is not stored as {data_type}"),
        };
        conform(&stored, data_type)
    }
}

fn offsets(lengths: &mut Vec<usize>) -> Result<OffsetBuffer<i32>> {
    if i32::try_from(lengths.iter().sum::<usize>()).is_err() {
        bail!(LimitExceeded, "a block holds more than the 2 GiB that 32-bit offsets can address");
    }
    Ok(OffsetBuffer::from_lengths(take(lengths)))
}

/// Paimon writes a timestamp of up to three digits in milliseconds, and a finer one in microseconds.
fn labelled(longs: Int64Array, data_type: &DataType) -> Result<ArrayRef> {
    match data_type {
        DataType::Timestamp(unit, zone) => {
            let unit = *unit.clamp(&TimeUnit::Millisecond, &TimeUnit::Microsecond);
            relabel(&longs, &DataType::Timestamp(unit, zone.clone()))
        }
        DataType::Date32 | DataType::Time32(_) => {
            relabel(&conform(&(Arc::new(longs) as _), &DataType::Int32)?, data_type)
        }
        _ => Ok(Arc::new(longs)),
    }
}

/// From big-endian two's complement.
fn decimals(binary: &BinaryArray, data_type: &DataType) -> Result<ArrayRef> {
    let unscaled = |row: usize| {
        let bytes = Some(binary.value(row)).filter(|bytes| bytes.len() <= 16)?;
        let sign = bytes.first().map_or(0, |first| i128::from(first.cast_signed() >> 7));
        Some(bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte)))
    };
    let values: Option<Vec<i128>> = (0..binary.len()).map(unscaled).collect();
    let values = values.ok_or_else(|| error!(Corrupt, "a decimal has more than 16 bytes"))?;
    Ok(Arc::new(
        Decimal128Array::new(values.into(), binary.nulls().cloned()).with_data_type(data_type.clone()),
    ))
}
