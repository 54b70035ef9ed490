//! The column lists that a BE adds to a range's keys.

use crate::doris::layout::{FieldNames, Type};
use crate::error::{Result, bail, error};
use crate::range::{Lookup, keys};

const TYPES: &str = "columns_types";
const TYPES_BASE64: &str = "columns_types_base64";

/// The type of each required column, in order.
pub(crate) fn column_types(map: Lookup<'_>) -> Result<Vec<Type>> {
    let is_encoded = map.text(TYPES_BASE64).is_some();
    if is_encoded != map.text(keys::COLUMNS_BASE64).is_some() {
        bail!(InvalidInput, "`{}` and `{TYPES_BASE64}` must be given together", keys::COLUMNS_BASE64);
    }
    let names = map.names(keys::COLUMNS, keys::COLUMNS_BASE64)?;
    let names = names.ok_or_else(|| error!(InvalidInput, "the key `{}` is missing", keys::COLUMNS))?;
    let (key, field_names, texts) = if is_encoded {
        (TYPES_BASE64, FieldNames::Encoded, map.names(TYPES, TYPES_BASE64)?)
    } else {
        (TYPES, FieldNames::Plain, map.text(TYPES).map(|list| list.split('#').map(str::to_owned).collect()))
    };
    let texts = texts.unwrap_or_default();
    if texts.len() != names.len() {
        bail!(InvalidInput, "`{key}` has {} types for {} columns", texts.len(), names.len());
    }
    let parse = |(text, name): (&String, &String)| {
        Type::parse(text, field_names).map_err(|error| super::in_column(error, name))
    };
    texts.iter().zip(&names).map(parse).collect()
}
