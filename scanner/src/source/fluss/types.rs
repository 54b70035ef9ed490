//! Fluss's schema JSON, and the Arrow types that its columns have.

use arrow::datatypes::{DataType, Field, TimeUnit};
use serde::Deserialize;

use crate::columns::types;

#[derive(Deserialize)]
pub(super) struct SchemaJson {
    columns: Vec<ColumnJson>,
    #[serde(default)]
    pub(super) primary_key: Vec<String>,
}

#[derive(Deserialize)]
struct ColumnJson {
    name: String,
    id: Option<i32>,
    data_type: TypeJson,
}

/// Flat, because serde's tagged enums cannot read numbers when `serde_json` keeps them as text.
#[derive(Deserialize)]
struct TypeJson {
    #[serde(rename = "type")]
    name: String,
    nullable: Option<bool>,
    length: Option<i32>,
    precision: Option<u8>,
    scale: Option<i8>,
    element_type: Option<Box<TypeJson>>,
    key_type: Option<Box<TypeJson>>,
    value_type: Option<Box<TypeJson>>,
    fields: Option<Vec<FieldJson>>,
}

#[derive(Deserialize)]
struct FieldJson {
    name: String,
    field_type: TypeJson,
}

pub(super) struct Column {
    /// Stays the same in every schema of the table.
    pub(super) id: i32,
    /// With the canonical type.
    pub(super) field: Field,
    /// The type of the column's buffers in an Arrow log.
    pub(super) stored: DataType,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Canonical,
    Stored,
}

impl SchemaJson {
    pub(super) fn columns(&self) -> crate::Result<Vec<Column>> {
        let column = |(position, ColumnJson { name, id, data_type }): (i32, &ColumnJson)| {
            let arrow = |form| {
                data_type.arrow(form).ok_or_else(|| {
                    crate::error::error!(
                        Unsupported,
                        "column `{name}` has a {} type that is not known",
                        data_type.name
                    )
                })
            };
            Ok(Column {
                id: id.filter(|&id| id >= 0).unwrap_or(position),
                field: Field::new(name, arrow(Form::Canonical)?, data_type.nullable.unwrap_or(true)),
                stored: arrow(Form::Stored)?,
            })
        };
        (0..).zip(&self.columns).map(column).collect()
    }
}

impl TypeJson {
    fn arrow(&self, form: Form) -> Option<DataType> {
        let precision = self.precision.map(u32::from);
        let child = |json: &Option<Box<Self>>| json.as_ref()?.arrow(form);
        Some(match self.name.as_str() {
            "BOOLEAN" => DataType::Boolean,
            "TINYINT" => DataType::Int8,
            "SMALLINT" => DataType::Int16,
            "INTEGER" => DataType::Int32,
            "BIGINT" => DataType::Int64,
            "FLOAT" => DataType::Float32,
            "DOUBLE" => DataType::Float64,
            "DECIMAL" => DataType::Decimal128(self.precision?, self.scale?),
            "CHAR" | "STRING" => DataType::Utf8,
            "BINARY" if form == Form::Stored => DataType::FixedSizeBinary(self.length.filter(|&n| n > 0)?),
            "BINARY" | "BYTES" => DataType::Binary,
            "DATE" => DataType::Date32,
            "TIME_WITHOUT_TIME_ZONE" if form == Form::Canonical => types::TIME,
            "TIME_WITHOUT_TIME_ZONE" => match types::time_unit(precision?) {
                unit @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(unit),
                unit => DataType::Time64(unit),
            },
            "TIMESTAMP_WITHOUT_TIME_ZONE" => types::timestamp(precision?, false),
            "TIMESTAMP_WITH_LOCAL_TIME_ZONE" => types::timestamp(precision?, true),
            "ARRAY" => types::list(child(&self.element_type)?),
            "MAP" => types::map(child(&self.key_type)?, child(&self.value_type)?),
            "ROW" => {
                let fields = self.fields.as_ref()?.iter();
                let fields = fields.map(|field| Some((field.name.as_str(), field.field_type.arrow(form)?)));
                types::row(fields.collect::<Option<Vec<_>>>()?)
            }
            _ => return None,
        })
    }
}
