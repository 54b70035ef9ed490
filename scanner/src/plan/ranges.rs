//! A plan's ranges. They stay typed values, and are printed only when a caller asks for one.

use std::fmt;

use crate::range::{PrintedRange, Properties, Range};

/// The ranges of a [`Plan`](crate::Plan).
#[derive(Clone, Default)]
pub struct Ranges(pub(crate) Vec<Range>);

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
        self.0.get(index).map(Range::print)
    }

    /// Each range in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Properties> {
        self.0.iter().map(Range::print)
    }

    /// All at once, without a copy of the condition in each.
    #[doc(hidden)]
    pub fn printed(&self) -> Vec<PrintedRange> {
        self.0.iter().map(Range::print_apart).collect()
    }
}

/// As printed, and so without their secrets.
impl fmt::Debug for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl IntoIterator for Ranges {
    type Item = Properties;
    type IntoIter = Box<dyn ExactSizeIterator<Item = Properties> + Send>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.0.into_iter().map(|range| range.print()))
    }
}

impl<'a> IntoIterator for &'a Ranges {
    type Item = Properties;
    type IntoIter = Box<dyn ExactSizeIterator<Item = Properties> + Send + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}
