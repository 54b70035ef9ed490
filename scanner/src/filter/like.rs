//! `LIKE`. Arrow's kernel makes a regular expression, which has a size limit and cannot be cancelled.

use arrow::array::{Array, BooleanArray, StringArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;

use crate::error::{Result, error};
use crate::host::Cancellation;

/// Comparisons of a byte between two looks at the cancel flag.
const WORK_PER_STEP: usize = 1 << 20;

/// The stretches between its `%` signs. There is always one.
pub(crate) struct Pattern(Vec<Stretch>);

/// Text, with a `_` between each two of its parts.
struct Stretch {
    parts: Vec<String>,
    /// Of the first part.
    finder: Finder<'static>,
    characters: usize,
}

/// Counts work, and looks at the cancel flag now and then.
struct Effort<'a> {
    cancellation: &'a Cancellation,
    work: usize,
}

impl Effort<'_> {
    /// `None` once cancelled.
    fn spend(&mut self, work: usize) -> Option<()> {
        self.work += work;
        if self.work > WORK_PER_STEP {
            self.cancellation.check().ok()?;
            self.work = 0;
        }
        Some(())
    }
}

impl Pattern {
    pub(crate) fn new(text: &str, escape: Option<char>) -> Result<Self> {
        let (mut stretches, mut parts, mut part) = (Vec::new(), Vec::new(), String::new());
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            if Some(character) == escape {
                part.push(
                    characters
                        .next()
                        .ok_or_else(|| error!(InvalidInput, "the pattern ends with its ESCAPE"))?,
                );
            } else if character == '%' || character == '_' {
                parts.push(std::mem::take(&mut part));
                if character == '%' {
                    stretches.push(Stretch::new(std::mem::take(&mut parts)));
                }
            } else {
                part.push(character);
            }
        }
        parts.push(part);
        stretches.push(Stretch::new(parts));
        Ok(Self(stretches))
    }

    /// What every match starts with.
    pub(super) fn prefix(&self) -> &str {
        &self.0[0].parts[0]
    }

    pub(super) fn matches_each(
        &self,
        texts: &StringArray,
        cancellation: &Cancellation,
    ) -> Result<BooleanArray> {
        let mut effort = Effort { cancellation, work: 0 };
        let matches = BooleanBuffer::collect_bool(texts.len(), |row| {
            self.find(texts.value(row), &mut effort).is_some()
        });
        cancellation.check()?;
        Ok(BooleanArray::new(matches, texts.nulls().cloned()))
    }

    /// For one short value, such as a partition's.
    pub(crate) fn matches(&self, text: &str) -> bool {
        self.find(text, &mut Effort { cancellation: &Cancellation::default(), work: 0 }).is_some()
    }

    /// Taking the earliest place for each stretch leaves the most for those after it.
    fn find(&self, text: &str, effort: &mut Effort<'_>) -> Option<()> {
        let (first, others) = self.0.split_first()?;
        let mut rest = first.strip_from(text)?;
        let Some((last, middle)) = others.split_last() else { return rest.is_empty().then_some(()) };
        for stretch in middle {
            rest = stretch.search(rest, effort)?;
        }
        let end = match last.characters {
            0 => "",
            count => &rest[rest.char_indices().nth_back(count - 1)?.0..],
        };
        last.strip_from(end).map(drop)
    }
}

impl Stretch {
    fn new(parts: Vec<String>) -> Self {
        let characters = parts.iter().map(|part| part.chars().count() + 1).sum::<usize>() - 1;
        Self { finder: Finder::new(&parts[0]).into_owned(), characters, parts }
    }

    /// What follows it, if `text` starts with it.
    fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        let mut rest = text.strip_prefix(self.parts[0].as_str())?;
        for part in &self.parts[1..] {
            rest = after_one_character(rest)?.strip_prefix(part.as_str())?;
        }
        Some(rest)
    }

    /// What follows its first occurrence.
    fn search<'a>(&self, mut text: &'a str, effort: &mut Effort<'_>) -> Option<&'a str> {
        loop {
            effort.spend(1 + self.characters)?;
            text = &text[self.finder.find(text.as_bytes())?..];
            match self.strip_from(text) {
                Some(rest) => return Some(rest),
                None => text = after_one_character(text)?,
            }
        }
    }
}

fn after_one_character(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    characters.next()?;
    Some(characters.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 5000, ..crate::seeded() })]
        #[test]
        fn it_agrees_with_arrow(pattern in "[aé%_]{0,6}", text in "[aéb]{0,7}") {
            let texts = StringArray::from(vec![text.as_str()]);
            let expected = arrow::compute::like(&texts, &StringArray::new_scalar(&pattern)).unwrap();
            prop_assert_eq!(Pattern::new(&pattern, None).unwrap().matches(&text), expected.value(0));
        }
    }
}
