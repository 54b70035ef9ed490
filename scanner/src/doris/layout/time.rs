//! Dates and times as Doris packs them. `None` stands for a value that Doris cannot hold.

const DAY_SECONDS: u64 = 86_400;
/// From 0000-01-01, Doris's first day, to 1970-01-01 and to 10000-01-01.
const DAYS_TO_1970: i64 = 719_528;
const DAYS: u64 = 3_652_425;
const V1_DATE: u64 = 2 << 1;
const V1_DATETIME: u64 = 3 << 1;

/// Ticks since 1970 as ticks since Doris's first day, which divide faster for having no sign.
#[inline]
fn since_first_day(ticks: i64, per_day: u64) -> Option<u64> {
    Some(ticks.wrapping_add(DAYS_TO_1970 * per_day as i64) as u64).filter(|&ticks| ticks < DAYS * per_day)
}

/// By Neri and Schneider's method, which has no branch and takes half the time of `chrono`'s.
#[inline]
fn year_month_day(day: u64) -> [u64; 3] {
    // Years start in March, so that a leap day comes last, and are counted from the year -400.
    let quarters = 4 * (day as u32 + 146_097 - 60) + 3;
    let (century, of_century) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (year, of_year) = (100 * century + of_century / 1461, of_century % 1461 / 4);
    let (scaled, is_next_year) = (2141 * of_year + 197_913, u32::from(of_year >= 306));
    [year + is_next_year - 400, (scaled >> 16) - 12 * is_next_year, (scaled & 0xffff) / 2141 + 1]
        .map(u64::from)
}

#[inline]
fn day_and_clock(seconds: i64) -> Option<(u64, [u64; 3])> {
    let seconds = since_first_day(seconds, DAY_SECONDS)?;
    let of_day = (seconds % DAY_SECONDS) as u32;
    Some((seconds / DAY_SECONDS, [of_day / 3600, of_day / 60 % 60, of_day % 60].map(u64::from)))
}

#[inline]
fn v2_day(day: u64) -> u64 {
    let [year, month, day] = year_month_day(day);
    year << 9 | month << 5 | day
}

#[inline]
pub(super) fn date_v2(days: i64) -> Option<u32> {
    Some(v2_day(since_first_day(days, 1)?) as u32)
}

#[inline]
pub(super) fn datetime_v2(seconds: i64, nanos: u32) -> Option<u64> {
    let (day, [hour, minute, second]) = day_and_clock(seconds)?;
    Some(v2_day(day) << 37 | hour << 32 | minute << 26 | second << 20 | u64::from(nanos / 1000))
}

fn v1_day(day: u64) -> u64 {
    let [year, month, day] = year_month_day(day);
    year << 48 | month << 40 | day << 32
}

pub(super) fn date_v1(days: i64) -> Option<u64> {
    Some(v1_day(since_first_day(days, 1)?) | V1_DATE)
}

pub(super) fn datetime_v1(seconds: i64, _nanos: u32) -> Option<u64> {
    let (day, [hour, minute, second]) = day_and_clock(seconds)?;
    Some(v1_day(day) | hour << 24 | minute << 16 | second << 4 | V1_DATETIME)
}

pub(super) fn timestamp_ns(seconds: i64, nanos: u32) -> Option<u64> {
    let total = i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    i64::try_from(total).ok().map(i64::cast_unsigned)
}
