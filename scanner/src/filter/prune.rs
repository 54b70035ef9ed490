//! Rules out partitions, buckets, files and pages from what is known of their values.

use arrow::datatypes::Field;

use super::{Filter, Operand, Test, Value};
use crate::sql::with_stack;

/// What is known of one column in some rows.
#[derive(Clone)]
pub(crate) struct Extent {
    /// No value is below the first or above the second. `None` if all are null.
    pub(crate) bounds: Option<(Value, Value)>,
    pub(crate) may_be_null: bool,
}

impl Extent {
    pub(crate) fn only(value: Value) -> Self {
        Self { bounds: Some((value.clone(), value)), may_be_null: false }
    }
}

impl Filter {
    /// False only if no row can pass. `extent` gives `None` for a column that may hold anything.
    pub(crate) fn may_match(&self, mut extent: impl FnMut(&Field) -> Option<Extent>) -> bool {
        let extents =
            self.columns.iter().map(|column| extent(&column.stored).filter(|_| column.is_as_stored()));
        self.test.may_be(true, &extents.collect::<Vec<_>>())
    }

    /// The only values that a passing row can have in the column `name`, if the filter lists them.
    pub(crate) fn only_values(&self, name: &str) -> Option<Vec<&Value>> {
        let is_it = |column: &super::FilterColumn| column.stored.name() == name && column.is_as_stored();
        self.test.only_values(self.columns.iter().position(is_it)?)
    }
}

impl super::FilterColumn {
    pub(super) fn is_as_stored(&self) -> bool {
        *self.stored.data_type() == self.seen
    }
}

impl Test {
    fn may_be(&self, truth: bool, extents: &[Option<Extent>]) -> bool {
        let given = |column: &usize, may_be: &dyn Fn(&Value, &Value) -> bool| {
            let known = extents[*column].as_ref();
            known.is_none_or(|extent| extent.bounds.as_ref().is_some_and(|(min, max)| may_be(min, max)))
        };
        match self {
            Self::Constant(constant) => *constant == Some(truth),
            Self::Not(test) => with_stack(|| test.may_be(!truth, extents)),
            Self::All(tests) | Self::Any(tests) if matches!(self, Self::All(_)) == truth => {
                with_stack(|| tests.iter().all(|test| test.may_be(truth, extents)))
            }
            Self::All(tests) | Self::Any(tests) => {
                with_stack(|| tests.iter().any(|test| test.may_be(truth, extents)))
            }
            Self::IsNull(Operand::Column(column)) if truth => {
                extents[*column].as_ref().is_none_or(|extent| extent.may_be_null)
            }
            Self::IsNull(Operand::Column(column)) => given(column, &|_, _| true),
            Self::Member(Operand::Column(column), set) => {
                given(column, &|min, max| set.may_hold(min, max, truth))
            }
            Self::Like { column, pattern, starts } => given(column, &|min, max| match min {
                Value::Bytes(only) if min == max => pattern.matches(&String::from_utf8_lossy(only)) == truth,
                _ => !truth || starts.may_hold(min, max, true),
            }),
            _ => true,
        }
    }

    fn only_values(&self, column: usize) -> Option<Vec<&Value>> {
        with_stack(|| match self {
            Self::Member(Operand::Column(own), set) if *own == column => set.members(),
            Self::All(tests) => tests.iter().filter_map(|test| test.only_values(column)).min_by_key(Vec::len),
            Self::Any(tests) => {
                Some(tests.iter().map(|test| test.only_values(column)).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        })
    }
}
