//! Paimon's types as canonical Arrow types.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use paimon::spec::{DataField, DataType as PaimonType};

use super::WantedColumns;
use crate::columns::types;
use crate::error::Result;

pub(super) fn field(field: &DataField) -> Result<Field> {
    Ok(Field::new(field.name(), canonical(field.data_type())?, field.data_type().is_nullable()))
}

fn canonical(paimon: &PaimonType) -> Result<DataType> {
    Ok(match paimon {
        PaimonType::Time(_) => types::TIME,
        PaimonType::Timestamp(timestamp) => types::timestamp(types::time_unit(timestamp.precision()), false),
        PaimonType::LocalZonedTimestamp(timestamp) => {
            types::timestamp(types::time_unit(timestamp.precision()), true)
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

/// A file's fields, in which `leaf` may retype each value that is not nested, given its canonical type.
/// The formats have fewer types than Paimon, so only the table knows what some of them mean.
pub(super) fn with_leaves(
    stored: &Schema,
    columns: &WantedColumns<'_>,
    leaf: fn(&DataType, &DataType) -> Option<DataType>,
) -> Vec<FieldRef> {
    fn retype(
        stored: &FieldRef,
        canonical: &DataType,
        leaf: fn(&DataType, &DataType) -> Option<DataType>,
    ) -> FieldRef {
        use DataType::{List, Map, Struct};
        let child = |stored: &FieldRef, wanted: &FieldRef| retype(stored, wanted.data_type(), leaf);
        let data_type = match (stored.data_type(), canonical) {
            (List(element), List(wanted)) => List(child(element, wanted)),
            (Map(entry, is_sorted), Map(wanted, _)) => Map(child(entry, wanted), *is_sorted),
            (Struct(fields), Struct(wanted)) if fields.len() == wanted.len() => {
                Struct(fields.iter().zip(wanted).map(|(field, wanted)| child(field, wanted)).collect())
            }
            (other, _) => leaf(other, canonical).unwrap_or_else(|| other.clone()),
        };
        Arc::new(stored.as_ref().clone().with_data_type(data_type))
    }
    let field = |field: &FieldRef| {
        columns
            .get(field.name().as_str())
            .map_or_else(|| field.clone(), |canonical| retype(field, canonical, leaf))
    };
    stored.fields().iter().map(field).collect()
}
