//! The part of a condition that looks only at the key.
//!
//! All versions of a key pass it or fail it together, in every layer, so a tail need not keep those that fail.

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::FilterBuilder;
use arrow::datatypes::Schema;

use crate::columns::Changes;
use crate::error::Result;
use crate::filter::Filter;
use crate::range::Wanted;
use crate::sql::parse_condition;

pub(super) struct KeyFilter {
    filter: Filter,
    /// Equal only for filters that pass the same keys of a table.
    pub(super) identity: String,
}

impl KeyFilter {
    /// `None` if no part of the condition is such.
    pub(super) fn new(table: &Schema, wanted: &Wanted, key: &[String]) -> Result<Option<Self>> {
        let bind = |conjuncts: &[_]| Filter::new(conjuncts, table, wanted.times_as_text);
        let mut on_key = Vec::new();
        for conjunct in wanted.condition.as_deref().map(parse_condition).transpose()?.unwrap_or_default() {
            let alone = bind(std::slice::from_ref(&conjunct))?;
            if alone.iter().flat_map(Filter::columns).all(|column| key.contains(column.name())) {
                on_key.push(conjunct);
            }
        }
        let texts: Vec<_> = on_key.iter().map(|conjunct| &conjunct.text).collect();
        Ok(bind(&on_key)?
            .map(|filter| Self { filter, identity: format!("{texts:?} {}", wanted.times_as_text) }))
    }

    pub(super) fn apply(&self, Changes { rows, retractions }: Changes) -> Result<Changes> {
        let passing = FilterBuilder::new(&self.filter.passes(&rows)?.into()).optimize().build();
        let retractions = retractions.map(|bits| passing.filter(&BooleanArray::from(bits))).transpose()?;
        Ok(Changes {
            rows: passing.filter_record_batch(&rows)?,
            retractions: retractions.map(|bits| bits.as_boolean().values().clone()),
        })
    }
}
