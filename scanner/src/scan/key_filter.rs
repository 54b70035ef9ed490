//! The part of a condition that looks only at the key.
//!
//! All versions of a key pass it or fail it together, in every layer, so a tail need not keep those that fail.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::FilterBuilder;

use crate::columns::Changes;
use crate::error::Result;
use crate::filter::{Filter, FilterSchema};
use crate::host::Cancellation;
use crate::sql::Conjunct;

pub(super) struct KeyFilter {
    filter: Arc<Filter>,
    /// Equal only for filters that pass the same keys of a table.
    pub(super) identity: Arc<str>,
}

impl KeyFilter {
    /// `None` if no part of the condition is such. `whole` is the filter of all `conjuncts`.
    pub(super) fn new(
        conjuncts: Vec<Conjunct>,
        whole: &Arc<Filter>,
        table: &FilterSchema,
        key: &[String],
    ) -> Result<Option<Self>> {
        let is_on_key = |filter: &Filter| filter.columns().all(|column| key.contains(column.name()));
        let (on_key, filter) = if is_on_key(whole) {
            (conjuncts, Some(whole.clone()))
        } else {
            let mut on_key = Vec::new();
            for conjunct in conjuncts.into_iter().filter(|_| !key.is_empty()) {
                if Filter::new(std::slice::from_ref(&conjunct), table)?.iter().all(is_on_key) {
                    on_key.push(conjunct);
                }
            }
            let filter = Filter::new(&on_key, table)?;
            (on_key, filter.map(Arc::new))
        };
        let texts = Vec::from_iter(on_key.iter().map(|conjunct| &conjunct.text));
        Ok(filter.map(|filter| Self {
            filter,
            identity: format!("{texts:?} {:?}", table.seen == table.stored).into(),
        }))
    }

    pub(super) fn apply(
        &self,
        Changes { rows, retractions }: Changes,
        cancellation: &Cancellation,
    ) -> Result<Changes> {
        let passing = FilterBuilder::new(&self.filter.passes(&rows, cancellation)?.into()).optimize().build();
        let retractions = retractions.map(|bits| passing.filter(&BooleanArray::from(bits))).transpose()?;
        Ok(Changes {
            rows: passing.filter_record_batch(&rows)?,
            retractions: retractions.map(|bits| bits.as_boolean().values().clone()),
        })
    }
}
