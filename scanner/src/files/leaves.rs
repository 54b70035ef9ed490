//! Gives the values of a file's columns the types that their table says they have.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};

use super::WantedColumns;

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
