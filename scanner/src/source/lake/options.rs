//! What a lake table's options mean for merging.

use super::LakeTable;

/// With any of these set, the lake's row for a key need not be the one written last.
const OVERRIDES_NEWEST: [&str; 5] = [
    "sequence.field",
    "rowkind.field",
    "record-level.expire-time",
    "ignore-delete",
    "deduplicate.ignore-delete",
];

impl LakeTable {
    fn option(&self, name: &str) -> Option<&str> {
        let value = self.paimon.schema().options().get(name)?.trim();
        (!value.is_empty() && !value.eq_ignore_ascii_case("false")).then_some(value)
    }

    /// Why this lake may not hold the rows that Fluss does, if there is a reason.
    pub(crate) fn disagreement(&self) -> Option<String> {
        if self.key.is_empty() {
            return None;
        }
        if let Some(name) = OVERRIDES_NEWEST.into_iter().find(|name| self.option(name).is_some()) {
            return Some(format!("the lake table sets `{name}`"));
        }
        if let Some(engine) =
            self.option("merge-engine").filter(|name| !name.eq_ignore_ascii_case("deduplicate"))
        {
            return Some(format!("the lake table's merge engine is `{engine}`"));
        }
        let mut fields = self.schema.fields().iter();
        let float =
            fields.find(|field| field.data_type().is_floating() && self.key.contains(field.name()))?;
        Some(format!(
            "the key column `{}` is a float, which Fluss and Paimon compare differently",
            float.name()
        ))
    }

    /// Whether each file is sorted by key, and the newest version of a key is the table's.
    pub(crate) fn has_sorted_runs(&self) -> bool {
        !self.key.is_empty()
            && self.disagreement().is_none()
            && self.option("pk-clustering-override").is_none()
    }
}
