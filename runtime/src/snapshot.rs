//! Readings, in Rust's own types.

use std::collections::BTreeMap;
use std::time::Duration;

use libbreaker_core::{Field, Fields, WHOLE};

use crate::{Mode, State};

/// A reading of a breaker. Nothing lowers a total.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The breaker's name.
    pub name: String,
    /// Its state.
    pub state: State,
    /// Its mode.
    pub mode: Mode,
    /// The effective value of every option.
    pub options: BTreeMap<&'static str, Setting>,
    /// That of a rejection for being open, now.
    pub retry_after: Option<Duration>,
    /// Attempts running.
    pub in_flight: u64,
    /// Calls that wait for a slot or the rate limit.
    pub queued: u64,
    /// Failures since the last success.
    pub consecutive_failures: u64,
    /// Calls in the window.
    pub window_calls: u64,
    /// Failures among them.
    pub window_failures: u64,
    /// Slow calls among them.
    pub window_slow: u64,
    /// The total of successful attempts.
    pub successes: u64,
    /// The total of failed attempts, timeouts included.
    pub failures: u64,
    /// The total of attempts that timed out.
    pub timeouts: u64,
    /// The total of attempts that counted for nothing.
    pub ignored: u64,
    /// The total of rejections, those of a dry run included.
    pub rejected: u64,
    /// The total of attempts after a call's first.
    pub retries: u64,
    /// The total of fallbacks used.
    pub fallbacks: u64,
}

impl Snapshot {
    pub(crate) fn new(reading: libbreaker_core::Snapshot) -> Self {
        Self {
            name: reading.name,
            state: reading.state,
            mode: reading.mode,
            options: settings(reading.options.fields()),
            retry_after: reading.retry_after.map(Duration::from_nanos),
            in_flight: reading.in_flight,
            queued: reading.queued,
            consecutive_failures: reading.consecutive_failures,
            window_calls: reading.window_calls,
            window_failures: reading.window_failures,
            window_slow: reading.window_slow,
            successes: reading.successes,
            failures: reading.failures,
            timeouts: reading.timeouts,
            ignored: reading.ignored,
            rejected: reading.rejected,
            retries: reading.retries,
            fallbacks: reading.fallbacks,
        }
    }
}

/// A reading of a registry.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegistrySnapshot {
    /// Its breakers, by name.
    pub breakers: BTreeMap<String, Snapshot>,
    /// Its shared bulkheads, by name.
    pub bulkheads: BTreeMap<String, BulkheadSnapshot>,
}

/// A reading of a shared bulkhead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BulkheadSnapshot {
    /// Slots taken.
    pub in_flight: u64,
    /// Calls waiting.
    pub queued: u64,
    /// Its `max_concurrent`, `max_queue`, `max_wait` and `shed_above`.
    pub options: BTreeMap<&'static str, Setting>,
}

impl BulkheadSnapshot {
    pub(crate) fn new(reading: &libbreaker_core::BulkheadSnapshot) -> Self {
        let options = reading.fields().into_iter().find_map(|(_, field)| match field {
            Field::Table(options) => Some(settings(options)),
            _ => None,
        });
        Self {
            in_flight: reading.in_flight,
            queued: reading.queued,
            options: options.unwrap_or_default(),
        }
    }
}

/// The effective value of an option.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Setting {
    /// It is off.
    Off,
    /// Yes or no.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// A length of time.
    Duration(Duration),
    /// A share, from 0 to 1.
    Share(f64),
    /// A word, a name or a rate.
    Text(String),
}

pub(crate) fn settings(options: Fields) -> BTreeMap<&'static str, Setting> {
    let setting = |field| match field {
        Field::Null => Setting::Off,
        Field::Flag(flag) => Setting::Flag(flag),
        Field::Count(count) => Setting::Count(count),
        Field::Duration(length) => Setting::Duration(Duration::from_nanos(length)),
        Field::Share(share) => Setting::Share(share as f64 / WHOLE as f64),
        text => Setting::Text(text.to_string()),
    };
    options.into_iter().map(|(key, field)| (key, setting(field))).collect()
}
