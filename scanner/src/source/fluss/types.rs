//! Fluss's schema JSON, its types, and the Arrow types that they have.

use arrow::datatypes::{DataType, Field, TimeUnit};
use serde::Deserialize;

use crate::columns::types;
use crate::error::{Result, bail, error};

const MAX_NESTING: usize = 32;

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

#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub(super) enum FlussType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal { precision: u8, scale: i8 },
    Char(usize),
    String,
    Binary(usize),
    Bytes,
    Date,
    Time(TimeUnit),
    Timestamp { unit: TimeUnit, clock: types::Clock },
    Array(Box<Self>),
    Map(Box<[Self; 2]>),
    Row(Vec<(String, Self)>),
}

#[derive(Clone)]
pub(super) struct FlussColumn {
    /// Stays the same in every schema of the table.
    pub(super) id: i32,
    pub(super) fluss_type: FlussType,
    /// Such as `TIMESTAMP(2)`.
    pub(super) declared: String,
    /// With the canonical type.
    pub(super) field: Field,
}

impl SchemaJson {
    pub(super) fn columns(&self) -> Result<Vec<FlussColumn>> {
        let column = |(position, ColumnJson { name, id, data_type }): (i32, &ColumnJson)| {
            let unknown =
                || error!(Unsupported, "column `{name}` has a {} type that is not known", data_type.name);
            let fluss_type = data_type.parse().ok_or_else(unknown)?;
            if fluss_type.depth() > MAX_NESTING {
                bail!(LimitExceeded, "column `{name}` is nested more than {MAX_NESTING} deep");
            }
            let field = Field::new(name, fluss_type.canonical(), data_type.nullable.unwrap_or(true));
            Ok(FlussColumn {
                id: id.filter(|&id| id >= 0).unwrap_or(position),
                fluss_type,
                declared: data_type.declared(),
                field,
            })
        };
        (0..).zip(&self.columns).map(column).collect()
    }
}

impl TypeJson {
    fn declared(&self) -> String {
        let name = match self.name.as_str() {
            "INTEGER" => "INT",
            "TIMESTAMP_WITH_LOCAL_TIME_ZONE" => "TIMESTAMP_LTZ",
            other => other.trim_end_matches("_WITHOUT_TIME_ZONE"),
        };
        let sizes = [self.length, self.precision.map(i32::from), self.scale.map(i32::from)];
        let sizes: Vec<_> = sizes.iter().flatten().map(i32::to_string).collect();
        let children = [&self.element_type, &self.key_type, &self.value_type].into_iter().flatten();
        let part =
            |json: &Self| json.declared() + if json.nullable == Some(false) { " NOT NULL" } else { "" };
        let fields =
            self.fields.iter().flatten().map(|field| format!("{} {}", field.name, part(&field.field_type)));
        let parts: Vec<_> = children.map(|child| part(child)).chain(fields).collect();
        match (&sizes[..], &parts[..]) {
            ([], []) => name.to_owned(),
            (_, []) => format!("{name}({})", sizes.join(", ")),
            _ => format!("{name}<{}>", parts.join(", ")),
        }
    }

    fn parse(&self) -> Option<FlussType> {
        use FlussType::*;
        let unit = || Some(types::time_unit(self.precision?.into()));
        let length = || usize::try_from(self.length?).ok().filter(|&length| length > 0);
        let child = |json: &Option<Box<Self>>| json.as_ref()?.parse();
        Some(match self.name.as_str() {
            "BOOLEAN" => Boolean,
            "TINYINT" => TinyInt,
            "SMALLINT" => SmallInt,
            "INTEGER" => Int,
            "BIGINT" => BigInt,
            "FLOAT" => Float,
            "DOUBLE" => Double,
            "DECIMAL" => Decimal { precision: self.precision?, scale: self.scale? },
            "CHAR" => Char(length()?),
            "STRING" => String,
            "BINARY" => Binary(length()?),
            "BYTES" => Bytes,
            "DATE" => Date,
            "TIME_WITHOUT_TIME_ZONE" => Time(unit()?),
            "TIMESTAMP_WITHOUT_TIME_ZONE" => Timestamp { unit: unit()?, clock: types::Clock::Wall },
            "TIMESTAMP_WITH_LOCAL_TIME_ZONE" => Timestamp { unit: unit()?, clock: types::Clock::Utc },
            "ARRAY" => Array(child(&self.element_type)?.into()),
            "MAP" => Map([child(&self.key_type)?, child(&self.value_type)?].into()),
            "ROW" => {
                let fields = self.fields.as_ref()?.iter();
                Row(fields
                    .map(|field| Some((field.name.clone(), field.field_type.parse()?)))
                    .collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Canonical,
    InArrowLog,
}

impl FlussType {
    pub(super) fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(element) => vec![element],
            Self::Map(halves) => halves.iter().collect(),
            Self::Row(fields) => fields.iter().map(|(_, field)| field).collect(),
            _ => Vec::new(),
        }
    }

    fn depth(&self) -> usize {
        self.children().into_iter().map(|child| 1 + child.depth()).max().unwrap_or(0)
    }

    pub(super) fn canonical(&self) -> DataType {
        self.arrow(Form::Canonical)
    }

    /// The type of its buffers in an Arrow log.
    pub(super) fn in_arrow_log(&self) -> DataType {
        self.arrow(Form::InArrowLog)
    }

    fn arrow(&self, form: Form) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale),
            Self::Char(_) | Self::String => DataType::Utf8,
            Self::Binary(length) if form == Form::InArrowLog => DataType::FixedSizeBinary(*length as i32),
            Self::Binary(_) | Self::Bytes => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time(_) if form == Form::Canonical => types::TIME,
            Self::Time(unit @ (TimeUnit::Second | TimeUnit::Millisecond)) => DataType::Time32(*unit),
            Self::Time(unit) => DataType::Time64(*unit),
            Self::Timestamp { unit, clock } => types::timestamp(*unit, *clock),
            Self::Array(element) => types::list(element.arrow(form)),
            Self::Map(halves) => types::map(halves[0].arrow(form), halves[1].arrow(form)),
            Self::Row(fields) => {
                types::row(fields.iter().map(|(name, field)| (name.as_str(), field.arrow(form))))
            }
        }
    }
}
