//! The dates, time zones and formats of the module `time`.
//!
//! Moments are converted through civil times, because jiff's timestamps end before the last day of 9999, which
//! certificates, cookies and databases use for "never".

use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::fmt::{friendly, rfc2822};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::ValueRef;

use crate::abi::{Utf8, natives};

/// The fields of a script's `Date`, from `year` to `ms`.
type DateFields = (i64, i64, i64, i64, i64, i64, i64);

const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
const YEARS: &str = "the years -9999 to 9999";
const NS_PER_MS: i32 = 1_000_000;

/// The forms that are in UTC or give their offset, and that the crate's own parsers refuse on some or all days.
const ABSOLUTE_PATTERNS: [&str; 8] = [
    // These are the HTTP dates of RFC 9110, section 5.6.7, and those of cookies.
    "%a, %d %b %Y %T GMT",
    "%A, %d-%b-%y %T GMT",
    "%a, %d-%b-%Y %T GMT",
    "%a, %d-%b-%y %T GMT",
    "%a, %d %b %Y %T %z",
    "%F %T%.f UTC",
    "%F %T%.f %z",
    "%F %T%.f %:z",
];

/// The zones whose offset RFC 2822 gives, and `UTC`. The crate takes any other name as UTC too.
const KNOWN_ZONES: [&str; 12] = ["UT", "UTC", "GMT", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];

/// The third form of an HTTP date, which names no zone.
const ASCTIME_PATTERN: &str = "%a %b %e %T %Y";

/// A moment whose fields all have their full width, so that it reads back in every pattern that can be parsed at all.
const SAMPLE_MS: i64 = 1_732_400_156_789;

fn invalid(message: String) -> Failure {
    Failure::new("value", message)
}

fn find_zone(name: &str) -> Fallible<TimeZone> {
    match name {
        "UTC" => Ok(TimeZone::UTC),
        "local" => Ok(TimeZone::system()),
        _ => TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            invalid(format!("unknown time zone `{name:.100}`: use `UTC`, `local` or a name such as `Europe/Berlin`"))
        }),
    }
}

/// Returns what the zone's clocks show at a moment, and their offset.
fn to_civil(ms: i64, zone: &TimeZone) -> Fallible<(DateTime, Offset)> {
    let nearest = if ms < 0 { Timestamp::MIN } else { Timestamp::MAX };
    let offset = zone.to_offset(Timestamp::from_millisecond(ms).unwrap_or(nearest));
    let since_epoch = SignedDuration::from_millis(ms.saturating_add(i64::from(offset.seconds()) * 1000));
    let time = EPOCH.checked_add(since_epoch).map_err(|_| invalid(format!("the moment {ms} is outside {YEARS}")))?;
    Ok((time, offset))
}

/// Returns the moment at which clocks with this offset show `time`, rounded down.
fn moment_at_offset(time: DateTime, offset: Offset) -> i64 {
    time.duration_since(EPOCH).as_nanos().div_euclid(NS_PER_MS.into()) as i64 - i64::from(offset.seconds()) * 1000
}

/// A time that the zone's clocks skip or repeat has the offset from before that change, as in RFC 5545.
fn moment_in_zone(time: DateTime, zone: &TimeZone) -> i64 {
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(time).offset();
    moment_at_offset(time, offset)
}

fn to_fields(time: DateTime) -> DateFields {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i64::from);
    (time.year().into(), month, day, hour, minute, second, time.millisecond().into())
}

/// Converts a script's `Date`, whose fields may hold any numbers.
fn from_date(date: ValueRef<'_>) -> Fallible<DateTime> {
    let field = |index: usize, name: &str, least: i16, most: i16| match date.words()[index] as i64 {
        value if (least.into()..=most.into()).contains(&value) => Ok(value as i16),
        value => Err(invalid(format!("the date's `{name}` is {value}, but must be from {least} to {most}"))),
    };
    let year = field(0, "year", -9999, 9999)?;
    let month = field(1, "month", 1, 12)? as i8;
    let day = field(2, "day", 1, civil::date(year, month, 1).days_in_month().into())? as i8;
    Ok(civil::date(year, month, day).at(
        field(3, "hour", 0, 23)? as i8,
        field(4, "minute", 0, 59)? as i8,
        field(5, "second", 0, 59)? as i8,
        i32::from(field(6, "ms", 0, 999)?) * NS_PER_MS,
    ))
}

fn add(date: ValueRef<'_>, span: Result<Span, jiff::Error>, count: i64, unit: &str) -> Fallible<DateFields> {
    let time = from_date(date)?;
    let sum = span.and_then(|span| time.checked_add(span));
    sum.map(to_fields).map_err(|_| invalid(format!("adding {count} {unit} to {} leaves {YEARS}", time.date())))
}

fn bad_pattern(operation: &str, pattern: &str, error: &jiff::Error) -> Failure {
    // The crate's message is a chain that ends with the cause.
    let message = error.to_string();
    let cause = message.rsplit_once(": ").map_or(&*message, |(_, cause)| cause);
    invalid(format!("cannot {operation} a time with the pattern `{pattern:.100}`: {cause}"))
}

fn break_down(ms: i64, zone: &TimeZone) -> Fallible<BrokenDownTime> {
    let (time, offset) = to_civil(ms, zone)?;
    let Ok(moment) = Timestamp::from_millisecond(ms) else {
        let mut parts = BrokenDownTime::from(time);
        parts.set_offset(Some(offset));
        return Ok(parts);
    };
    let mut parts = BrokenDownTime::from(&moment.to_zoned_datetime(zone.clone()));
    // `%s` rounds down before 1970 too, as the other fields do.
    parts.set_timestamp(Timestamp::from_second(ms.div_euclid(1000)).ok());
    Ok(parts)
}

fn write(parts: &BrokenDownTime, pattern: &str) -> Result<String, jiff::Error> {
    parts.to_string_with_config(&Config::new().custom(PosixCustom::new()), pattern)
}

fn read(text: &str, pattern: &str, zone: &TimeZone) -> Result<i64, jiff::Error> {
    let mut parts = BrokenDownTime::parse(pattern, text)?;
    if let Some(moment) = parts.timestamp() {
        return Ok(moment.as_millisecond() + i64::from(parts.subsec_nanosecond().unwrap_or(0) / NS_PER_MS));
    }
    // The crate's `%Y` takes fewer than four digits, which would make 24 of the year in `01/02/24`.
    if let Some(year @ 0..1000) = parts.year().or(parts.iso_week_year())
        && !text.contains(&format!("{year:04}"))
    {
        return Err(jiff::Error::from_args(format_args!("a year has four digits")));
    }
    if !names_a_day(&parts) {
        parts.set_month(parts.month().or(Some(1)))?;
        parts.set_day(Some(1))?;
    }
    let time = parts.to_datetime()?;
    Ok(match (parts.offset(), parts.iana_time_zone()) {
        (Some(offset), _) => moment_at_offset(time, offset),
        (None, Some(name)) => moment_in_zone(time, &TimeZone::get(name)?),
        (None, None) => moment_in_zone(time, zone),
    })
}

fn names_a_day(parts: &BrokenDownTime) -> bool {
    let week = parts.iso_week().or(parts.sunday_based_week()).or(parts.monday_based_week());
    parts.day().is_some() || parts.day_of_year().is_some() || parts.weekday().is_some() || week.is_some()
}

/// The crate's errors do not tell a bad pattern from a text that does not fit. A bad one cannot read what it writes.
fn check_readable(pattern: &str) -> Fallible<()> {
    let sample = write(&break_down(SAMPLE_MS, &TimeZone::UTC)?, pattern);
    match sample.and_then(|sample| read(&sample, pattern, &TimeZone::UTC)) {
        Ok(_) => Ok(()),
        Err(error) => Err(bad_pattern("parse", pattern, &error)),
    }
}

fn read_rfc_3339(text: &str, zone: &TimeZone) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
    Some(match pieces.to_numeric_offset() {
        Some(offset) => moment_at_offset(time, offset),
        None => moment_in_zone(time, pieces.to_time_zone().ok()?.as_ref().unwrap_or(zone)),
    })
}

/// An abbreviation such as `CET` or `IST` may stand for several zones, so it counts only if `zone` has it at that time.
fn read_rfc_2822(text: &str, zone: &TimeZone) -> Option<i64> {
    let moment = rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    let name = text.split('(').next()?.split_whitespace().next_back()?;
    if name.starts_with(['+', '-']) || KNOWN_ZONES.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        return Some(moment.as_millisecond());
    }
    let time = zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(moment));
    let has_name = |moment: &Timestamp| zone.to_offset_info(*moment).abbreviation().eq_ignore_ascii_case(name);
    [time.earlier(), time.later()].into_iter().flatten().find(has_name).map(Timestamp::as_millisecond)
}

fn read_standard_form(text: &str, zone: &TimeZone) -> Option<i64> {
    read_rfc_3339(text, zone)
        .or_else(|| read_rfc_2822(text, zone))
        .or_else(|| ABSOLUTE_PATTERNS.iter().find_map(|pattern| read(text, pattern, &TimeZone::UTC).ok()))
        .or_else(|| read(text, ASCTIME_PATTERN, zone).ok())
}

natives!(
    #[native("time.iso")]
    fn iso(ms: i64, zone: &str) -> Fallible<Utf8> {
        let (time, offset) = to_civil(ms, &find_zone(zone)?)?;
        let time = DateTimePrinter::new().precision(Some(3)).datetime_to_string(&time);
        if zone == "UTC" {
            return Utf8::new(time + "Z");
        }
        // The crate leaves out minutes of zero, which RFC 3339 needs.
        let minutes = if offset.seconds() % 3600 == 0 { ":00" } else { "" };
        Utf8::new(format!("{time}{offset}{minutes}"))
    }

    #[native("time.format")]
    fn format(ms: i64, pattern: &str, zone: &str) -> Fallible<Utf8> {
        let parts = break_down(ms, &find_zone(zone)?)?;
        Utf8::new(write(&parts, pattern).map_err(|error| bad_pattern("format", pattern, &error))?)
    }

    #[native("time.parse")]
    fn parse(text: &str, pattern: &str, zone: &str) -> Fallible<Option<i64>> {
        let zone = find_zone(zone)?;
        if pattern.is_empty() {
            return Ok(read_standard_form(text.trim(), &zone));
        }
        match read(text, pattern, &zone) {
            Ok(ms) => Ok(Some(ms)),
            Err(_) => check_readable(pattern).map(|()| None),
        }
    }

    #[native("time.parse_duration")]
    fn parse_duration(text: &str) -> Option<i64> {
        // Zero is the same in every unit.
        if text == "0" {
            return Some(0);
        }
        let span = friendly::SpanParser::new().parse_span(text).ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_millis().try_into().ok()
    }

    #[native("time.date")]
    fn date(ms: i64, zone: &str) -> Fallible<DateFields> {
        Ok(to_fields(to_civil(ms, &find_zone(zone)?)?.0))
    }

    #[native("time.Date.to_unix_ms")]
    fn to_unix_ms(date: ValueRef<'_>, zone: &str) -> Fallible<i64> {
        Ok(moment_in_zone(from_date(date)?, &find_zone(zone)?))
    }

    #[native("time.Date.weekday")]
    fn weekday(date: ValueRef<'_>) -> Fallible<i64> {
        Ok(from_date(date)?.weekday().to_monday_one_offset().into())
    }

    #[native("time.Date.add_days")]
    fn add_days(date: ValueRef<'_>, count: i64) -> Fallible<DateFields> {
        add(date, Span::new().try_days(count), count, "days")
    }

    #[native("time.Date.add_months")]
    fn add_months(date: ValueRef<'_>, count: i64) -> Fallible<DateFields> {
        add(date, Span::new().try_months(count), count, "months")
    }
);
