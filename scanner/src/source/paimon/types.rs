//! Paimon's types as canonical Arrow types.

use arrow::datatypes::{DataType, Field};
use paimon::spec::{DataField, DataType as PaimonType};

use crate::columns::types;
use crate::error::Result;

pub(super) fn field(field: &DataField) -> Result<Field> {
    Ok(Field::new(field.name(), canonical(field.data_type())?, field.data_type().is_nullable()))
}

fn canonical(paimon: &PaimonType) -> Result<DataType> {
    Ok(match paimon {
        PaimonType::Time(_) => types::TIME,
        PaimonType::Timestamp(timestamp) => {
            types::timestamp(types::time_unit(timestamp.precision()), types::Clock::Wall)
        }
        PaimonType::LocalZonedTimestamp(timestamp) => {
            types::timestamp(types::time_unit(timestamp.precision()), types::Clock::Utc)
        }
        PaimonType::Array(array) => types::list(canonical(array.element_type())?),
        PaimonType::Map(map) => types::map(canonical(map.key_type())?, canonical(map.value_type())?),
        PaimonType::Row(row) => {
            let fields = row.fields().iter().map(|field| Ok((field.name(), canonical(field.data_type())?)));
            types::row(fields.collect::<Result<Vec<_>>>()?)
        }
        other => paimon::arrow::paimon_type_to_arrow(other)?,
    })
}
