//! A plan's ranges, which share their conditions rather than each holding a copy.

use std::sync::Arc;

use crate::range::{Properties, keys};

/// The ranges of a [`Plan`](crate::Plan). Each is put together when it is asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges(pub(crate) Vec<SharedRange>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SharedRange {
    pub(crate) own: Properties,
    pub(crate) condition: Option<Arc<str>>,
}

impl SharedRange {
    pub(crate) fn into_whole(mut self) -> Properties {
        self.own.extend(self.condition.map(|text| (keys::CONDITION.to_owned(), text.to_string())));
        self.own
    }
}

impl Ranges {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The range at `index`.
    pub fn get(&self, index: usize) -> Option<Properties> {
        self.0.get(index).cloned().map(SharedRange::into_whole)
    }

    /// Each range in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Properties> {
        self.0.iter().cloned().map(SharedRange::into_whole)
    }

    /// Each range's keys and values. A value that ranges share has the same address in each.
    pub fn entries(&self) -> impl Iterator<Item = Vec<(&str, &str)>> {
        self.0.iter().map(|SharedRange { own, condition }| {
            let own = own.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            own.chain(condition.as_deref().map(|text| (keys::CONDITION, text))).collect()
        })
    }
}

impl From<Vec<Properties>> for Ranges {
    fn from(ranges: Vec<Properties>) -> Self {
        Self(ranges.into_iter().map(|own| SharedRange { own, condition: None }).collect())
    }
}

impl IntoIterator for Ranges {
    type Item = Properties;
    type IntoIter = Box<dyn ExactSizeIterator<Item = Properties> + Send>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.0.into_iter().map(SharedRange::into_whole))
    }
}

impl<'a> IntoIterator for &'a Ranges {
    type Item = Properties;
    type IntoIter = Box<dyn ExactSizeIterator<Item = Properties> + Send + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}
