//! A time zone's offsets, as the host gives them. A BE's JVM has the rules that Doris's own scanner uses.

use std::ops::Range;

use crate::error::{Result, bail};

/// After 400 years both dates and weekdays repeat, and so does every yearly rule.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;
/// 2100-01-01, after which zones change by yearly rules alone.
const CYCLE_START: i64 = 4_102_444_800;
const MAX_OFFSET_SECONDS: i64 = 18 * 3600;

/// The offsets from UTC of a time zone. The default is UTC.
#[derive(Clone, Debug, Default)]
pub struct Zone {
    first_offset: i64,
    changes: Vec<[i64; 2]>,
}

impl Zone {
    /// `changes` are pairs of a second since 1970 and the offset from then on, in seconds. They are in
    /// order and complete until the year 2500.
    pub fn new(first_offset: i64, changes: Vec<[i64; 2]>) -> Result<Self> {
        let mut offsets = changes.iter().map(|change| change[1]).chain([first_offset]);
        let is_offset = |offset| (-MAX_OFFSET_SECONDS..=MAX_OFFSET_SECONDS).contains(&offset);
        if !changes.is_sorted() || !offsets.all(is_offset) {
            bail!(InvalidInput, "a time zone's changes must be in order, with offsets of up to 18 hours");
        }
        Ok(Self { first_offset, changes })
    }

    /// A function from an instant to its wall clock, both in seconds since 1970.
    pub(super) fn wall_clock(&self) -> impl FnMut(i64) -> i64 {
        // Neighbouring rows mostly fall between the same two changes.
        let (mut period, mut offset) = (0..0, 0);
        move |second| {
            let alike = match second {
                ..CYCLE_START => second,
                _ => CYCLE_START + (second - CYCLE_START) % CYCLE_SECONDS,
            };
            if !period.contains(&alike) {
                (period, offset) = self.period(alike);
            }
            second.saturating_add(offset)
        }
    }

    fn period(&self, second: i64) -> (Range<i64>, i64) {
        let (past, future) =
            self.changes.split_at(self.changes.partition_point(|change| change[0] <= second));
        let [start, offset] = past.last().copied().unwrap_or([i64::MIN, self.first_offset]);
        (start..future.first().map_or(i64::MAX, |change| change[0]), offset)
    }
}
