//! Times, counts and people, as the command words them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use libbreaker_core::fleet::Micros;
use libbreaker_core::fleet::full::Origin;

/// A time beyond the calendar's end, which only garbage gives, becomes that end.
pub fn timestamp(time: Micros) -> Timestamp {
    let time = i64::try_from(time).ok().and_then(|time| Timestamp::from_microsecond(time).ok());
    time.unwrap_or(Timestamp::MAX)
}

/// `2026-03-01 03:12:45 CET`, in the machine's time zone.
pub fn moment(time: Micros) -> String {
    timestamp(time).to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

/// `2026-03-01 03:12:45 CET (in 20min)`, or `(3s ago)`.
pub fn moment_from(now: Micros, time: Micros) -> String {
    if time > now {
        format!("{} (in {})", moment(time), length(time - now))
    } else {
        format!("{} ({} ago)", moment(time), length(now - time))
    }
}

/// A length of time in its two largest units, rounded up to a second: `1h 20min`.
pub fn length(length: Micros) -> String {
    let seconds = length.div_ceil(1_000_000);
    let (large, unit, small, part) = match seconds {
        ..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, "min", seconds % 60, "s"),
        3600..86_400 => (seconds / 3600, "h", seconds / 60 % 60, "min"),
        _ => (seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    };
    if small == 0 { format!("{large}{unit}") } else { format!("{large}{unit} {small}{part}") }
}

/// `1 member`, `2 members`.
pub fn count(number: u64, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

/// `ada@web-1 (gunicorn, pid 4242)`, or as much of it as is known.
pub fn who(Origin { host, pid, program, user }: &Origin) -> String {
    let host = if host.is_empty() { "an unknown host" } else { host };
    let user = if user.is_empty() { String::new() } else { format!("{user}@") };
    match (program.as_str(), pid) {
        (_, 0) => format!("{user}{host}"),
        ("", _) => format!("{user}{host} (pid {pid})"),
        _ => format!("{user}{host} ({program}, pid {pid})"),
    }
}

/// `timeout=2s retries=1`. A key with no value stands alone.
pub fn options<'a>(options: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let spell = |(key, value): (&String, &String)| {
        if value.is_empty() { key.clone() } else { format!("{key}={value}") }
    };
    options.map(spell).collect::<Vec<_>>().join(" ")
}
