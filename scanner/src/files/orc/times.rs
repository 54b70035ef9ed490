//! The timestamps that do not survive ORC.
//!
//! Paimon hands ORC a wall clock as a `java.sql.Timestamp` in the writer's zone, and ORC stores that
//! instant. The way back is exact only where our calendar and zone rules are those of Java's old classes.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

use crate::error::{Result, bail, error};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// The last year for which daylight saving is known here. Java goes on with it for ever.
const LAST_KNOWN_YEAR: i32 = 2099;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TimeCheck {
    /// Refuses what would differ from Paimon's own reader.
    AsPaimon,
    /// Also refuses a value that two different ones are stored as.
    Strict,
}

pub(super) struct Clock {
    zone: Tz,
    check: TimeCheck,
    /// Before this, Java counts Julian days, or takes a zone's present offset for its local mean time.
    oldest: NaiveDateTime,
}

fn midnight(year: i32, month: u32, day: u32) -> NaiveDateTime {
    NaiveDate::from_ymd_opt(year, month, day).unwrap_or_default().into()
}

fn offset_at(zone: Tz, instant: NaiveDateTime) -> TimeDelta {
    TimeDelta::seconds(zone.offset_from_utc_datetime(&instant).fix().local_minus_utc().into())
}

fn shifted(what: &str) -> Result<()> {
    bail!(
        Unsupported,
        "it has a timestamp {what}, which ORC may have shifted; read with `fluss.union_read.mode=disabled`, or tier to Parquet"
    )
}

impl Clock {
    pub(super) fn new(writer_zone: Option<Tz>, check: TimeCheck) -> Self {
        let zone = writer_zone.unwrap_or(Tz::UTC);
        let is_fixed =
            offset_at(zone, midnight(1500, 1, 1)) == offset_at(zone, midnight(LAST_KNOWN_YEAR, 1, 1));
        Self { zone, check, oldest: if is_fixed { midnight(1582, 10, 25) } else { midnight(1900, 1, 2) } }
    }

    /// ORC's writer stores the second before 1970 as the one after it, if it has milliseconds.
    pub(super) fn check_instant(&self, nanos: i128) -> Result<()> {
        if self.check == TimeCheck::Strict && (1_000_000..NANOS_PER_SECOND).contains(&nanos) {
            return shifted("within the first second of 1970");
        }
        Ok(())
    }

    pub(super) fn check_wall_clock(&self, nanos: i128) -> Result<()> {
        let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok();
        let time =
            seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0)).map(|time| time.naive_utc());
        let time = time.ok_or_else(|| error!(Corrupt, "it has a timestamp outside every calendar"))?;
        if time < self.oldest {
            return shifted(&format!("before {}", self.oldest.date()));
        }
        if time.year() > LAST_KNOWN_YEAR && self.may_be_in_another_season(time) {
            return shifted(&format!("in a daylight-saving season after {LAST_KNOWN_YEAR}"));
        }
        if self.check == TimeCheck::AsPaimon {
            return Ok(());
        }
        let Some(instant) = self.zone.from_local_datetime(&time).earliest().map(|time| time.naive_utc())
        else {
            return Ok(());
        };
        // A time in a gap was moved on by the gap's length, to one that is valid too.
        let offset = time - instant;
        let gap = offset - offset_at(self.zone, instant - TimeDelta::days(1));
        if gap > TimeDelta::zero() && offset_at(self.zone, instant - gap) != offset {
            return shifted(&format!("just after clocks went forward in {} ({time})", self.zone));
        }
        self.check_instant(nanos - i128::from(offset.num_seconds()) * NANOS_PER_SECOND)
    }

    /// Whether Java may have used another offset than the last one known here.
    fn may_be_in_another_season(&self, time: NaiveDateTime) -> bool {
        let last_offset = offset_at(self.zone, midnight(LAST_KNOWN_YEAR + 1, 1, 1));
        let same_day = midnight(LAST_KNOWN_YEAR, 1, 1) + TimeDelta::days(time.ordinal0().into());
        // A change of season moves by up to a week from year to year.
        [-8, 8].into_iter().any(|days| offset_at(self.zone, same_day + TimeDelta::days(days)) != last_offset)
    }
}
