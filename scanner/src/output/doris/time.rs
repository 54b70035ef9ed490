//! Dates and times as Doris packs them. `None` stands for a value that Doris cannot hold.

use chrono::{Datelike, NaiveDate};

const DAY_SECONDS: i64 = 86_400;
const V1_DATE: u64 = 2 << 1;
const V1_DATETIME: u64 = 3 << 1;

fn year_month_day(days: i64) -> Option<[u64; 3]> {
    let date = NaiveDate::from_epoch_days(days.try_into().ok()?)?;
    (0..=9999).contains(&date.year()).then(|| [date.year() as u64, date.month().into(), date.day().into()])
}

fn hour_minute_second(seconds: i64) -> [u64; 3] {
    let of_day = seconds.rem_euclid(DAY_SECONDS) as u64;
    [of_day / 3600, of_day / 60 % 60, of_day % 60]
}

pub(super) fn date_v2(days: i64) -> Option<u32> {
    let [year, month, day] = year_month_day(days)?;
    Some((year << 9 | month << 5 | day) as u32)
}

pub(super) fn datetime_v2(seconds: i64, nanos: u32) -> Option<u64> {
    let date = u64::from(date_v2(seconds.div_euclid(DAY_SECONDS))?);
    let [hour, minute, second] = hour_minute_second(seconds);
    Some(date << 37 | hour << 32 | minute << 26 | second << 20 | u64::from(nanos / 1000))
}

fn v1_day(days: i64) -> Option<u64> {
    let [year, month, day] = year_month_day(days)?;
    Some(year << 48 | month << 40 | day << 32)
}

pub(super) fn date_v1(days: i64) -> Option<u64> {
    Some(v1_day(days)? | V1_DATE)
}

pub(super) fn datetime_v1(seconds: i64, _nanos: u32) -> Option<u64> {
    let [hour, minute, second] = hour_minute_second(seconds);
    Some(v1_day(seconds.div_euclid(DAY_SECONDS))? | hour << 24 | minute << 16 | second << 4 | V1_DATETIME)
}

pub(super) fn timestamp_ns(seconds: i64, nanos: u32) -> Option<u64> {
    let total = i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    i64::try_from(total).ok().map(i64::cast_unsigned)
}
