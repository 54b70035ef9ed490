//! Reads of files that were written in an earlier schema of the table.

use std::borrow::Cow;

use arrow::datatypes::Schema;
use paimon::spec::{DataField, DataType, TableSchema};

use super::table::PaimonTable;
use super::table::read_schema;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::storage::wait_for_storage;

/// The schema that a file was written in.
pub(super) struct Written<'a> {
    pub(super) schema: Cow<'a, TableSchema>,
    /// The field there of each wanted column, unless it was added later.
    pub(super) fields: Vec<Option<DataField>>,
}

/// A file is read in its own schema, because the crate loses the row kinds when it maps to another.
pub(super) fn as_written<'a>(
    table: &'a PaimonTable,
    context: &Context,
    id: i64,
    columns: &Schema,
) -> Result<Written<'a>> {
    let schema = if id == table.schema_id() {
        Cow::Borrowed(table.paimon.schema())
    } else {
        Cow::Owned(wait_for_storage(context, read_schema(&table.storage, &table.shape.path, Some(id)))?)
    };
    let mut fields = Vec::new();
    for column in columns.fields() {
        let field = table.paimon_field(column.name())?;
        let old = schema.fields().iter().find(|old| old.id() == field.id());
        if let Some(old) = old
            && !converts_as_in_paimon(old.data_type(), field.data_type())?
        {
            bail!(
                Unsupported,
                "column `{}` was {} in schema {id} and is {} now, which is not a conversion made here; \
                     compact the lake table, so that Paimon rewrites the column",
                field.name(),
                spelled(old.data_type()),
                spelled(field.data_type())
            );
        }
        fields.push(old.cloned());
    }
    Ok(Written { schema, fields })
}

fn spelled(data_type: &DataType) -> String {
    match serde_json::to_value(data_type) {
        Ok(serde_json::Value::String(name)) => name,
        _ => "a nested type".into(),
    }
}

/// Whether each value comes out as from Paimon's own cast, or else is an error. Paimon also cuts and
/// pads strings, and spells times and floats in its own way.
fn converts_as_in_paimon(old: &DataType, new: &DataType) -> Result<bool> {
    use DataType::*;
    let is_integer =
        |data_type: &DataType| matches!(data_type, TinyInt(_) | SmallInt(_) | Int(_) | BigInt(_));
    let is_number = |data_type: &DataType| {
        is_integer(data_type) || matches!(data_type, Float(_) | Double(_) | Decimal(_))
    };
    Ok(match (old, new) {
        _ if old.copy_with_nullable(true)? == new.copy_with_nullable(true)? => true,
        _ if is_number(old) && is_number(new) => true,
        (Boolean(_), _) if is_integer(new) => true,
        (VarChar(_), _) if is_integer(new) => true,
        (Char(old), VarChar(new)) => old.length() <= new.length() as usize,
        (VarChar(old), VarChar(new)) => old.length() <= new.length(),
        (Binary(old), VarBinary(new)) => old.length() <= new.length() as usize,
        (VarBinary(old), VarBinary(new)) => old.length() <= new.length(),
        (VarChar(_), VarBinary(new)) => new.length() == i32::MAX as u32,
        (Boolean(_) | Decimal(_) | Date(_), VarChar(new)) => new.length() == i32::MAX as u32,
        (_, VarChar(new)) if is_integer(old) => new.length() == i32::MAX as u32,
        (Date(_), Timestamp(_)) => true,
        (Time(old), Time(new)) => old.precision() <= new.precision(),
        (Timestamp(old), Timestamp(new)) => old.precision() <= new.precision(),
        (LocalZonedTimestamp(old), LocalZonedTimestamp(new)) => old.precision() <= new.precision(),
        _ => false,
    })
}
