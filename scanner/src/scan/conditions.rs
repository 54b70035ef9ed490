//! A range's condition, parsed once for all the ranges of a host that have it at the same time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use arrow::datatypes::SchemaRef;

use super::key_filter::KeyFilter;
use crate::error::Result;
use crate::filter::Filter;
use crate::host::{Context, Reservation};
use crate::range::Wanted;
use crate::sql::{PARSE_BYTES_PER_BYTE, parse_condition};
use crate::sync::Mutex;

/// What a filter takes for each byte of its text, if that is all short numbers.
const FILTER_BYTES_PER_BYTE: usize = 16;

pub(super) struct Condition {
    pub(super) filter: Arc<Filter>,
    pub(super) on_key: Option<KeyFilter>,
    _memory: Reservation,
}

#[derive(PartialEq, Eq, Hash)]
struct Source {
    text: String,
    table: SchemaRef,
    key: Vec<String>,
    times_as_text: bool,
}

/// Locked by the range that parses.
type Slot = tokio::sync::Mutex<Option<Arc<Condition>>>;

#[derive(Default)]
struct Conditions(Mutex<HashMap<Source, Weak<Slot>>>);

/// Keeps a scanner's last conditions for its next range: one for a lake's columns and one for Fluss's.
#[derive(Default)]
struct Recent(Mutex<[Option<Arc<Slot>>; 2]>);

impl Condition {
    /// `None` if the range has none.
    pub(super) fn of(
        context: &Context,
        table: &SchemaRef,
        wanted: &Wanted,
        key: &[String],
    ) -> Result<Option<Arc<Self>>> {
        let Some(text) = &wanted.condition else { return Ok(None) };
        let source = Source {
            text: text.clone(),
            table: table.clone(),
            key: key.to_vec(),
            times_as_text: wanted.times_as_text,
        };
        let slot = context.host.shared::<Conditions>().slot(source);
        drop(context.kept.get::<Recent>().keep(&slot));
        let mut condition = context.queue(slot.lock())?;
        if condition.is_none() {
            *condition = Self::parse(context, text, table, key, wanted.times_as_text)?.map(Arc::new);
        }
        Ok(condition.clone())
    }

    fn parse(
        context: &Context,
        text: &str,
        table: &SchemaRef,
        key: &[String],
        times_as_text: bool,
    ) -> Result<Option<Self>> {
        let mut memory = context.reserve(text.len() * PARSE_BYTES_PER_BYTE)?;
        let conjuncts = parse_condition(text)?;
        context.check_cancelled()?;
        let Some(filter) = Filter::new(&conjuncts, table, times_as_text)?.map(Arc::new) else {
            return Ok(None);
        };
        let on_key = KeyFilter::new(conjuncts, &filter, table, key, times_as_text)?;
        memory.shrink_to(text.len() * FILTER_BYTES_PER_BYTE);
        Ok(Some(Self { filter, on_key, _memory: memory.into_shared() }))
    }
}

impl Conditions {
    fn slot(&self, source: Source) -> Arc<Slot> {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(&source).and_then(Weak::upgrade) {
            return slot;
        }
        slots.retain(|_, slot| slot.strong_count() > 0);
        let slot = Arc::default();
        slots.insert(source, Arc::downgrade(&slot));
        slot
    }
}

impl Recent {
    /// Gives the one that makes way, to be dropped outside the lock.
    fn keep(&self, slot: &Arc<Slot>) -> Option<Arc<Slot>> {
        let mut recent = self.0.lock();
        if recent.iter().flatten().any(|kept| Arc::ptr_eq(kept, slot)) {
            return None;
        }
        recent.rotate_right(1);
        recent[0].replace(slot.clone())
    }
}
