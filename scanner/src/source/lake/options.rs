//! What a lake table's options mean for its rows.

use arrow::datatypes::{DataType, Schema};
use paimon::spec::DataType as PaimonType;

use super::{DataSplit, LakeTable};
use crate::error::{Result, bail};

/// With any of these set, the lake's row for a key need not be the one written last.
const OVERRIDES_NEWEST: [&str; 3] = ["sequence.field", "rowkind.field", "record-level.expire-time"];
const IGNORES_DELETES: [&str; 2] = ["ignore-delete", "deduplicate.ignore-delete"];

const LEGACY_INSTANTS: &str = "orc.timestamp-ltz.legacy.type";

/// The table's format may have changed since a file was written.
pub(super) fn has_orc_files(split: &DataSplit) -> bool {
    split.data_files().iter().any(|file| file.file_name.ends_with(".orc"))
}

/// Unless told otherwise, Paimon shifts the instants in an ORC file by the writer's zone, and records no zone.
pub(super) fn check_orc_instants(written: &paimon::Table, columns: &Schema) -> Result<()> {
    let legacy = written.schema().options().get(LEGACY_INSTANTS);
    let zoned = columns.fields().iter().find(|column| {
        let parts = Schema::new([(*column).clone()]);
        parts
            .flattened_fields()
            .iter()
            .any(|part| matches!(part.data_type(), DataType::Timestamp(_, Some(_))))
    });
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

impl LakeTable {
    fn option(&self, name: &str) -> Option<&str> {
        let value = self.paimon.schema().options().get(name)?.trim();
        (!value.is_empty() && !value.eq_ignore_ascii_case("false")).then_some(value)
    }

    /// Why this lake may not hold the rows that Fluss does, if there is a reason: in a word, and in full.
    pub(crate) fn disagreement(
        &self,
        columns: &Schema,
        splits: &[DataSplit],
    ) -> Option<(&'static str, String)> {
        let ignores_deletes = || ("lake-options", "the lake table sets `ignore-delete`".into());
        self.why_not_newest()
            .or_else(|| self.ignores_deletes().then(ignores_deletes))
            .or_else(|| self.why_orc_differs(columns).filter(|_| splits.iter().any(has_orc_files)))
            .filter(|_| !self.key.is_empty())
    }

    fn why_orc_differs(&self, columns: &Schema) -> Option<(&'static str, String)> {
        let mut fields = self.paimon.schema().fields().iter();
        let is_key = |name: &str| self.key.iter().any(|key| key == name);
        if let Some(field) =
            fields.find(|field| matches!(field.data_type(), PaimonType::Char(_)) && is_key(field.name()))
        {
            return Some((
                "key-type",
                format!("ORC drops the trailing spaces of the CHAR key `{}`", field.name()),
            ));
        }
        let read = self.schema.fields().iter().filter(|field| is_key(field.name())).chain(columns.fields());
        let shifted = check_orc_instants(&self.paimon, &Schema::new(Vec::from_iter(read.cloned()))).err()?;
        Some(("lake-options", shifted.to_string()))
    }

    fn why_not_newest(&self) -> Option<(&'static str, String)> {
        if let Some(name) = OVERRIDES_NEWEST.into_iter().find(|name| self.option(name).is_some()) {
            return Some(("lake-options", format!("the lake table sets `{name}`")));
        }
        if let Some(engine) =
            self.option("merge-engine").filter(|name| !name.eq_ignore_ascii_case("deduplicate"))
        {
            return Some(("lake-options", format!("the lake table's merge engine is `{engine}`")));
        }
        let mut fields = self.schema.fields().iter();
        let float =
            fields.find(|field| field.data_type().is_floating() && self.key.contains(field.name()))?;
        Some(("key-type", format!("the lake's key column `{}` is a float", float.name())))
    }

    /// Fluss's tiering writes deletes to such a table all the same, and the `paimon` crate would apply them.
    pub(crate) fn ignores_deletes(&self) -> bool {
        IGNORES_DELETES.iter().any(|name| self.option(name).is_some())
    }

    /// Whether each file is sorted by key, and the newest version of a key is the table's.
    pub(crate) fn has_sorted_runs(&self) -> bool {
        !self.key.is_empty()
            && self.why_not_newest().is_none()
            && self.option("pk-clustering-override").is_none()
    }
}
