//! A range's condition, parsed once for all the ranges of a host that have it.

use std::sync::Arc;
use std::time::Duration;

use super::key_filter::KeyFilter;
use crate::error::{Result, error};
use crate::filter::{Filter, FilterSchema};
use crate::host::{Cache, Caches, Context, Lifetime, Reservation};
use crate::sql::{PARSE_BYTES_PER_BYTE, parse_condition};

/// What a filter takes for each byte of its text, if that is all short numbers.
const FILTER_BYTES_PER_BYTE: usize = 16;
/// Long enough for the next range of a query to start.
const KEEP_UNUSED: Duration = Duration::from_secs(2);

pub(super) struct Condition {
    pub(super) filter: Arc<Filter>,
    pub(super) on_key: Option<KeyFilter>,
    _memory: Reservation,
}

/// A condition's text, its table, and the key columns that are read.
type ConditionKey = (Arc<str>, FilterSchema, Vec<String>);

pub(super) struct Conditions(Arc<Cache<ConditionKey, Condition>>);

impl Conditions {
    pub(super) fn new(caches: &Caches) -> Self {
        Self(caches.add(Cache::within_budget(Lifetime::SinceLastUse(KEEP_UNUSED), |_| true)))
    }

    pub(super) fn get(
        &self,
        context: &Context,
        text: &Arc<str>,
        table: &FilterSchema,
        key: &[String],
    ) -> Result<Arc<Condition>> {
        let slot = self.0.slot((text.clone(), table.clone(), key.to_vec()));
        context.get_or_make(&slot, || parse(context, text, table, key))
    }
}

fn parse(context: &Context, text: &str, table: &FilterSchema, key: &[String]) -> Result<Condition> {
    let mut memory = context.reserve(text.len() * PARSE_BYTES_PER_BYTE)?;
    let conjuncts = parse_condition(text)?;
    context.check_cancelled()?;
    let filter = Arc::new(
        Filter::new(&conjuncts, table)?.ok_or_else(|| error!(InvalidInput, "the condition is empty"))?,
    );
    let on_key = KeyFilter::new(conjuncts, &filter, table, key)?;
    memory.shrink_to(text.len() * FILTER_BYTES_PER_BYTE);
    Ok(Condition { filter, on_key, _memory: memory.into_shared() })
}
