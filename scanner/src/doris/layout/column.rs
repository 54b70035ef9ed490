//! Writes an Arrow column as the Doris type that was asked for, sharing its buffers where the layouts agree.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DECIMAL128_MAX_PRECISION, DataType, Fields, TimeUnit};

use super::memory::{Memory, address, byte_per_bit};
use super::time;
use super::types::Type;
use super::zone::Zone;
use crate::columns::{conform, spelled_as_in};
use crate::error::{Result, bail, error};

/// How one source column becomes one Doris column.
pub(crate) enum DorisColumn {
    Boolean,
    /// Doris's layout is that of this Arrow type.
    Number(DataType),
    Decimal32(DataType),
    Decimal64(DataType),
    String,
    Varbinary,
    DateV1,
    DateV2,
    DateTimeV1(Clock),
    DateTimeV2(Clock),
    TimestampNs(Clock),
    Array(Box<DorisColumn>),
    Map(Box<[DorisColumn; 2]>),
    /// With the source's position of each field.
    Struct(Vec<(usize, DorisColumn)>),
}

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    unit: TimeUnit,
    /// Whether the values are instants, to be shown in the query's zone.
    is_shifted: bool,
}

impl DorisColumn {
    pub(crate) fn new(source: &DataType, wanted: &Type) -> Result<Self> {
        use DataType::*;
        let clock = |unit: &TimeUnit, is_shifted| Clock { unit: *unit, is_shifted };
        Ok(match (wanted, source) {
            (Type::Boolean, Boolean) => Self::Boolean,
            (Type::Integer { bytes }, _) if source.is_integer() => Self::Number(match bytes {
                1 => Int8,
                2 => Int16,
                4 => Int32,
                8 => Int64,
                _ => Decimal128(DECIMAL128_MAX_PRECISION, 0),
            }),
            (Type::Float { bytes: 4 }, Float32) => Self::Number(Float32),
            (Type::Float { bytes: 8 }, Float32 | Float64) => Self::Number(Float64),
            (&Type::Decimal { bytes, precision, scale }, Decimal128(..)) => match bytes {
                4 => Self::Decimal32(Decimal128(precision, scale)),
                8 => Self::Decimal64(Decimal128(precision, scale)),
                _ => Self::Number(Decimal128(precision, scale)),
            },
            (Type::String, Utf8 | Binary) => Self::String,
            (Type::Varbinary, Utf8 | Binary) => Self::Varbinary,
            (Type::DateV1, Date32) => Self::DateV1,
            (Type::DateV2, Date32) => Self::DateV2,
            (Type::DateTimeV1, Timestamp(unit, zone)) => Self::DateTimeV1(clock(unit, zone.is_some())),
            (Type::DateTimeV2, Timestamp(unit, zone)) => Self::DateTimeV2(clock(unit, zone.is_some())),
            (Type::TimestampNs, Timestamp(unit, zone)) => Self::TimestampNs(clock(unit, zone.is_some())),
            (Type::TimestampTz, Timestamp(unit, Some(_))) => Self::DateTimeV2(clock(unit, false)),
            (Type::Array(wanted), List(element)) => {
                Self::Array(Self::new(element.data_type(), wanted)?.into())
            }
            (Type::Map(key, value), Map(entry, _))
                if let Struct(halves) = entry.data_type()
                    && let [keys, values] = &halves[..] =>
            {
                Self::Map([Self::new(keys.data_type(), key)?, Self::new(values.data_type(), value)?].into())
            }
            (Type::Struct(wanted), Struct(fields)) => Self::Struct(
                wanted
                    .iter()
                    .map(|(name, wanted)| Self::field(fields, name, wanted))
                    .collect::<Result<_>>()?,
            ),
            _ => bail!(
                Stale,
                "its type is {source}, which is not the one that Doris asks for; refresh the table in Doris"
            ),
        })
    }

    fn field(fields: &Fields, name: &str, wanted: &Type) -> Result<(usize, Self)> {
        let found = fields.find(spelled_as_in(fields, name));
        let (position, field) = found.ok_or_else(|| error!(NotFound, "it has no field `{name}`"))?;
        let column = Self::new(field.data_type(), wanted);
        Ok((position, column.map_err(|error| error.during(format_args!("field `{name}`")))?))
    }

    /// `outer` has the nulls of the structs around `array`, under which Doris expects null fields.
    pub(crate) fn write(
        &self,
        array: &ArrayRef,
        outer: Option<&NullBuffer>,
        zone: &Zone,
        memory: &mut Memory,
    ) -> Result<()> {
        let nulls = NullBuffer::union(outer, array.nulls()).filter(|nulls| nulls.null_count() > 0);
        let nulls = nulls.as_ref();
        memory.add_null_map(nulls, array.len());
        let last = match self {
            Self::Boolean => byte_per_bit(array.as_boolean().values()),
            Self::Number(layout) => values(&conform(array, layout)?),
            Self::Decimal32(wide) => each(&conform(array, wide)?, nulls, |n: i128| i32::try_from(n).ok())?,
            Self::Decimal64(wide) => each(&conform(array, wide)?, nulls, |n: i128| i64::try_from(n).ok())?,
            Self::DateV1 => each(array, nulls, |days: i32| time::date_v1(days.into()))?,
            Self::DateV2 => each(array, nulls, |days: i32| time::date_v2(days.into()))?,
            Self::DateTimeV1(clock) => clock.read(array, nulls, zone, time::datetime_v1)?,
            Self::DateTimeV2(clock) => clock.read(array, nulls, zone, time::datetime_v2)?,
            Self::TimestampNs(clock) => clock.read(array, nulls, zone, time::timestamp_ns)?,
            Self::String => {
                let (offsets, bytes) = byte_strings(array);
                let shared = || offsets.inner().inner().slice(size_of::<i32>());
                memory.add(if offsets[0] == 0 { shared() } else { end_offsets::<i32>(offsets) });
                bytes.slice(offsets[0] as usize)
            }
            Self::Varbinary => {
                let (offsets, bytes) = byte_strings(array);
                memory.keep(bytes.clone());
                let entry = |ends: &[i32]| [(ends[1] - ends[0]) as u64, address(bytes) + ends[0] as u64];
                Buffer::from_vec(offsets.windows(2).map(entry).collect::<Vec<_>>().into_flattened())
            }
            Self::Array(element) => {
                let list = array.as_list::<i32>();
                return write_lists(list.offsets(), [(&**element, list.values())], zone, memory);
            }
            Self::Map(halves) => {
                let map = array.as_map();
                return write_lists(map.offsets(), halves.iter().zip(map.entries().columns()), zone, memory);
            }
            Self::Struct(fields) => {
                return fields.iter().try_for_each(|(position, field)| {
                    field.write(array.as_struct().column(*position), nulls, zone, memory)
                });
            }
        };
        memory.add(last);
        Ok(())
    }
}

impl Clock {
    fn read(
        self,
        array: &ArrayRef,
        nulls: Option<&NullBuffer>,
        zone: &Zone,
        pack: impl Fn(i64, u32) -> Option<u64>,
    ) -> Result<Buffer> {
        let mut wall_clock = zone.wall_clock();
        each(array, nulls, |ticks: i64| {
            // A division by a constant is several times faster, so each unit has its own.
            let split = |per_second: i64| {
                (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * (1_000_000_000 / per_second))
            };
            let (seconds, nanos) = match self.unit {
                TimeUnit::Second => split(1),
                TimeUnit::Millisecond => split(1_000),
                TimeUnit::Microsecond => split(1_000_000),
                TimeUnit::Nanosecond => split(1_000_000_000),
            };
            pack(if self.is_shifted { wall_clock(seconds) } else { seconds }, nanos as u32)
        })
    }
}

/// The values of a primitive array, whose buffer starts at its first row.
fn values(array: &ArrayRef) -> Buffer {
    array.to_data().buffers()[0].clone()
}

/// A null row may hold anything, and is converted as 0: Doris computes on it too, so it must be valid.
fn each<T: ArrowNativeType, U: ArrowNativeType>(
    array: &ArrayRef,
    nulls: Option<&NullBuffer>,
    mut convert: impl FnMut(T) -> Option<U>,
) -> Result<Buffer> {
    let mut converted = vec![U::default(); array.len()];
    let values = ScalarBuffer::<T>::from(values(array));
    for (row, (slot, &value)) in converted.iter_mut().zip(values.iter()).enumerate() {
        let value = if nulls.is_some_and(|nulls| nulls.is_null(row)) { T::default() } else { value };
        let Some(fitting) = convert(value) else {
            bail!(
                Unsupported,
                "the {} value {value:?} is beyond the range of its Doris type",
                array.data_type()
            )
        };
        *slot = fitting;
    }
    Ok(Buffer::from_vec(converted))
}

fn byte_strings(array: &ArrayRef) -> (&OffsetBuffer<i32>, &Buffer) {
    match array.as_string_opt::<i32>() {
        Some(texts) => (texts.offsets(), texts.values()),
        None => (array.as_binary::<i32>().offsets(), array.as_binary::<i32>().values()),
    }
}

/// Where each row ends, from 0. That 0 stays just before them, so that the last of no rows ends there.
fn end_offsets<O: ArrowNativeType + From<i32>>(offsets: &[i32]) -> Buffer {
    let start = offsets[0];
    Buffer::from_vec(offsets.iter().map(|end| O::from(end - start)).collect()).slice(size_of::<O>())
}

fn write_lists<'a>(
    offsets: &[i32],
    children: impl IntoIterator<Item = (&'a DorisColumn, &'a ArrayRef)>,
    zone: &Zone,
    memory: &mut Memory,
) -> Result<()> {
    memory.add(end_offsets::<i64>(offsets));
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    children
        .into_iter()
        .try_for_each(|(child, all)| child.write(&all.slice(start, end - start), None, zone, memory))
}
