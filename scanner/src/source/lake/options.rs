//! What a lake table's options mean for merging.

use super::LakeTable;

/// With any of these set, the lake's row for a key need not be the one written last.
const OVERRIDES_NEWEST: [&str; 3] = ["sequence.field", "rowkind.field", "record-level.expire-time"];
const IGNORES_DELETES: [&str; 2] = ["ignore-delete", "deduplicate.ignore-delete"];

impl LakeTable {
    fn option(&self, name: &str) -> Option<&str> {
        let value = self.paimon.schema().options().get(name)?.trim();
        (!value.is_empty() && !value.eq_ignore_ascii_case("false")).then_some(value)
    }

    /// Why this lake may not hold the rows that Fluss does, if there is a reason: in a word, and in full.
    pub(crate) fn disagreement(&self) -> Option<(&'static str, String)> {
        let ignores_deletes = || ("lake-options", "the lake table sets `ignore-delete`".into());
        self.why_not_newest()
            .or_else(|| self.ignores_deletes().then(ignores_deletes))
            .filter(|_| !self.key.is_empty())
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
