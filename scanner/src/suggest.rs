//! What a misspelt name may have meant.

const MOST_EDITS: usize = 3;

/// The nearest of `known`, in any letter case: within a few edits, or with more in front of a dot.
pub(crate) fn nearest<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let typed = typed.trim().to_lowercase();
    let most_edits = (typed.chars().count() / 3).clamp(1, MOST_EDITS);
    let edits = |name: &str| match name.to_lowercase() {
        name if name.strip_suffix(&typed).is_some_and(|front| front.ends_with('.')) => Some(most_edits),
        // Counting edits takes the product of the lengths.
        name if name.len().abs_diff(typed.len()) > 4 * most_edits => None,
        name => Some(strsim::osa_distance(&name, &typed)).filter(|&edits| edits <= most_edits),
    };
    let near = known.into_iter().filter_map(|name| Some((edits(name.as_ref())?, name)));
    near.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}

/// To follow the misspelt name in a message. Empty if nothing is near.
pub(crate) fn did_you_mean<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> String {
    nearest(typed, known).map(|name| format!(" (did you mean `{}`?)", name.as_ref())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["id", "amount", "amounts_due", "fluss.union_read.mode"];
        for (typed, meant) in [
            ("amuont", Some("amount")),
            (" AMOUNT", Some("amount")),
            ("amount_due", Some("amounts_due")),
            ("di", Some("id")),
            ("union_read.mode", Some("fluss.union_read.mode")),
            ("price", None),
            ("x", None),
            ("", None),
        ] {
            assert_eq!(nearest(typed, known), meant, "{typed}");
        }
    }
}
