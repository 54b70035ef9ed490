//! What a lake table's options mean for its rows.

use arrow::datatypes::{DataType, Field, Schema};
use futures::{StreamExt, stream};
use paimon::spec::{DataType as PaimonType, TableSchema};

use super::harmless::{is_harmless, is_on};
use super::table::PaimonTable;
use super::table::read_schema;
use crate::error::{ErrorKind, Result, bail};
use crate::host::Context;
use crate::source::lake::{Fidelity, Reason, Split};

/// With any of these set, the lake's row for a key need not be the one written last.
const OVERRIDES_NEWEST: [&str; 4] =
    ["sequence.field", "sequence.snapshot-ordering", "rowkind.field", "record-level.expire-time"];
/// One option and its aliases.
const IGNORES_DELETES: [&str; 4] =
    ["ignore-delete", "deduplicate.ignore-delete", "first-row.ignore-delete", "partial-update.ignore-delete"];
const SCHEMAS_AT_ONCE: usize = 16;

const LEGACY_INSTANTS: &str = "orc.timestamp-ltz.legacy.type";

fn because(label: &'static str, text: String) -> Option<Reason> {
    Some(Reason { label, text })
}

/// Whether the column, or a part of it, has such a type.
fn holds(column: &Field, is_such: impl Fn(&DataType) -> bool) -> bool {
    Schema::new([column.clone().into()]).flattened_fields().iter().any(|part| is_such(part.data_type()))
}

fn holds_char(data_type: &PaimonType) -> bool {
    match data_type {
        PaimonType::Array(array) => holds_char(array.element_type()),
        PaimonType::Map(map) => holds_char(map.key_type()) || holds_char(map.value_type()),
        PaimonType::Row(row) => row.fields().iter().any(|field| holds_char(field.data_type())),
        leaf => matches!(leaf, PaimonType::Char(_)),
    }
}

/// Unless told otherwise, Paimon shifts the instants in an ORC file by the writer's zone, and records no zone.
pub(super) fn check_orc_instants(written: &TableSchema, columns: &Schema) -> Result<()> {
    let legacy = written.options().get(LEGACY_INSTANTS);
    let is_instant = |data_type: &DataType| matches!(data_type, DataType::Timestamp(_, Some(_)));
    let zoned = columns.fields().iter().find(|column| holds(column, is_instant));
    if let Some(column) =
        zoned.filter(|_| legacy.is_none_or(|value| !value.trim().eq_ignore_ascii_case("false")))
    {
        bail!(
            Unsupported,
            "the TIMESTAMP_LTZ in column `{}` is shifted by its writer's unrecorded zone, as the lake is ORC without `{LEGACY_INSTANTS}=false`",
            column.name()
        );
    }
    Ok(())
}

fn option_value<'a>(table: &'a PaimonTable, name: &str) -> Option<&'a str> {
    table.paimon.schema().options().get(name).map(|value| value.trim()).filter(|value| is_on(value))
}

/// For a read of `columns` from `splits`.
pub(super) fn fidelity(
    table: &PaimonTable,
    context: &Context,
    columns: &Schema,
    splits: &[Split],
) -> Result<Fidelity> {
    // An option that was removed has still had its effect on the rows written under it.
    let schemas = all_schemas(table, context)?;
    let options = || schemas.iter().flat_map(TableSchema::options);
    let was_ever =
        |name: &str, is_such: fn(&str) -> bool| options().any(|(own, value)| own == name && is_such(value));
    let harmful =
        options().filter(|(name, value)| !is_harmless(name, value)).min().and_then(|(name, value)| {
            because("lake-options", format!("the lake table has had `{name}` set to `{value}`"))
        });
    let has_orc = splits.iter().any(|split| split.has_orc_files);
    let orc_doubt = why_orc_values_differ(table, columns).filter(|_| has_orc);
    let (disagreement, doubt) = if table.shape.key.is_empty() {
        (None, harmful.or(orc_doubt))
    } else {
        let orc_keys = why_orc_merge_differs(table, columns).filter(|_| has_orc);
        (harmful.or_else(|| float_key(table)).or(orc_keys), orc_doubt)
    };
    Ok(Fidelity {
        disagreement,
        doubt,
        expires_partitions: was_ever("partition.expiration-time", is_on),
        counts_records: !was_ever("write.sequence-number-init-mode", |mode| {
            !mode.eq_ignore_ascii_case("scan")
        }),
    })
}

/// The current one, and the earlier ones that the lake still has.
fn all_schemas(table: &PaimonTable, context: &Context) -> Result<Vec<TableSchema>> {
    let reads =
        stream::iter(0..table.schema_id()).map(|id| read_schema(&table.storage, &table.shape.path, Some(id)));
    let mut earlier: Vec<_> = context.run(async { Ok(reads.buffered(SCHEMAS_AT_ONCE).collect().await) })?;
    earlier.retain(|read| !matches!(read, Err(missing) if missing.kind() == ErrorKind::NotFound));
    earlier.into_iter().chain([Ok(table.paimon.schema().clone())]).collect()
}

fn why_orc_merge_differs(table: &PaimonTable, columns: &Schema) -> Option<Reason> {
    let is_char = |name: &&String| table.paimon_field(name).is_ok_and(|field| holds_char(field.data_type()));
    if let Some(name) = table.shape.key.iter().find(is_char) {
        return because("key-type", format!("ORC drops the trailing spaces of the CHAR key `{name}`"));
    }
    let shifted = check_orc_instants(table.paimon.schema(), &with_key(table, columns)).err()?;
    because("lake-options", shifted.to_string())
}

fn why_orc_values_differ(table: &PaimonTable, columns: &Schema) -> Option<Reason> {
    let is_timestamp = |data_type: &DataType| matches!(data_type, DataType::Timestamp(..));
    with_key(table, columns).fields().iter().find_map(|column| {
        let name = column.name();
        if holds(column, is_timestamp) {
            because("lake-values", format!("ORC shifts some timestamps, and column `{name}` has timestamps"))
        } else if holds_char(table.paimon_field(name).ok()?.data_type()) {
            because("lake-values", format!("ORC drops the trailing spaces of the CHAR in column `{name}`"))
        } else {
            None
        }
    })
}

fn with_key(table: &PaimonTable, columns: &Schema) -> Schema {
    let key = table.shape.schema.fields().iter().filter(|field| table.shape.key.contains(field.name()));
    Schema::new(Vec::from_iter(key.chain(columns.fields()).cloned()))
}

/// Paimon's releases order floats differently.
fn float_key(table: &PaimonTable) -> Option<Reason> {
    let mut fields = table.shape.schema.fields().iter();
    let float =
        fields.find(|field| field.data_type().is_floating() && table.shape.key.contains(field.name()))?;
    because("key-type", format!("the lake's key column `{}` is a float", float.name()))
}

/// Fluss's tiering writes deletes to such a table all the same, and the `paimon` crate would apply them.
pub(super) fn ignores_deletes(table: &PaimonTable) -> bool {
    IGNORES_DELETES.iter().any(|name| option_value(table, name).is_some())
}

/// Whether each file is sorted by key, and the newest version of a key is the table's.
pub(super) fn has_sorted_runs(table: &PaimonTable) -> bool {
    !table.shape.key.is_empty()
        && OVERRIDES_NEWEST.iter().all(|name| option_value(table, name).is_none())
        && option_value(table, "merge-engine").is_none_or(|engine| engine.eq_ignore_ascii_case("deduplicate"))
        && float_key(table).is_none()
        && option_value(table, "pk-clustering-override").is_none()
}
