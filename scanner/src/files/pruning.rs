//! What a filter may rule out of a file before the merge.

use std::sync::Arc;

use arrow::datatypes::Field;

use crate::filter::{Extent, Filter};

/// A filter, and the columns by which it may rule out a file's rows before the merge.
pub(crate) struct Pruning {
    pub(crate) filter: Arc<Filter>,
    /// `None` means all.
    pub(crate) columns: Option<Vec<String>>,
}

impl Pruning {
    /// Statistics leave NaN out, so those of floats are not used.
    pub(crate) fn may_match(&self, mut extent: impl FnMut(&Field) -> Option<Extent>) -> bool {
        let is_usable = |field: &Field| {
            let is_allowed = self.columns.as_ref().is_none_or(|columns| columns.contains(field.name()));
            is_allowed && !field.data_type().is_floating() && !field.data_type().is_nested()
        };
        self.filter.may_match(|field| if is_usable(field) { extent(field) } else { None })
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &Field> {
        self.filter.columns()
    }
}
