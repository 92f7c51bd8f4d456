//! The core's log guard, with a clock and a lock.

use std::collections::BTreeMap;
use std::time::Duration;

use libbreaker_core::log_guard::{self, ErrorHistory, GuardOptions};
use libbreaker_core::options::{Unit, Value};

use crate::options::nanos;
use crate::{ConfigError, ManualClock, Setting, setting};
use libbreaker_host::{Guarded, Rank, Time};

/// Stops one type of error from flooding a log: after `max_count` lines, that type is quiet for
/// `quiet_for`. A type is any name you choose, such as [`std::any::type_name_of_val`] of the error.
///
/// ```
/// use libbreaker::{LogGuard, LogGuardOptions};
///
/// let guard = LogGuard::new(LogGuardOptions::new().max_count(2))?;
/// let lines = (0..100).filter(|_| guard.should_log("ConnectionRefused")).count();
/// assert_eq!(lines, 2);
/// # Ok::<(), libbreaker::ConfigError>(())
/// ```
#[derive(Debug)]
pub struct LogGuard {
    guard: Guarded<log_guard::LogGuard>,
    time: Time,
}

impl LogGuard {
    /// A guard that has seen nothing.
    pub fn new(options: LogGuardOptions) -> Result<Self, ConfigError> {
        let guard = Guarded::new(Rank::Leaf, log_guard::LogGuard::new(options.checked?));
        Ok(Self { guard, time: options.time })
    }

    /// Counts an occurrence, and says whether to log it.
    pub fn should_log(&self, error_type: &str) -> bool {
        self.check(error_type).is_some()
    }

    /// As [`Self::should_log`], but a yes says how many were suppressed since the last line.
    pub fn check(&self, error_type: &str) -> Option<u64> {
        let (now, unix_ms) = (self.time.now(), self.time.unix_ms());
        self.guard.with(|guard| guard.admit(error_type, now, unix_ms))
    }

    /// The effective `max_count`, `quiet_for` and `max_timestamps`.
    pub fn options(&self) -> BTreeMap<&'static str, Setting> {
        setting::settings(self.guard.with(|guard| guard.options().fields()))
    }

    /// What it has seen, by type.
    pub fn snapshot(&self) -> BTreeMap<String, ErrorHistory> {
        let now = self.time.now();
        self.guard
            .with(|guard| guard.snapshot(now).map(|(name, seen)| (name.into(), seen)).collect())
    }
}

/// The options of a [`LogGuard`].
#[derive(Clone, Debug)]
#[must_use]
pub struct LogGuardOptions {
    checked: Result<GuardOptions, ConfigError>,
    time: Time,
}

impl LogGuardOptions {
    /// No options.
    pub fn new() -> Self {
        Self { checked: Ok(GuardOptions::default()), time: Time::System }
    }

    /// The lines that each type gets before it goes quiet.
    pub fn max_count(self, count: u32) -> Self {
        self.put("max_count", Value::Number(&count.to_string()))
    }

    /// How long it then stays quiet.
    pub fn quiet_for(self, length: Duration) -> Self {
        self.put("quiet_for", Value::Duration(nanos(length)))
    }

    /// The quiet periods that a snapshot lists for each type.
    pub fn max_timestamps(self, count: u32) -> Self {
        self.put("max_timestamps", Value::Number(&count.to_string()))
    }

    /// Guards only these types. Others are counted and always log.
    pub fn error_types(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        if let Ok(options) = &mut self.checked {
            options.set_error_types(names.into_iter().map(Into::into).collect());
        }
        self
    }

    /// Runs the guard on a clock that tests advance.
    pub fn clock(self, clock: &ManualClock) -> Self {
        Self { time: Time::Manual(clock.clone()), ..self }
    }

    fn put(self, key: &str, value: Value<'_>) -> Self {
        let set =
            |mut options: GuardOptions| options.set(key, value, Unit::Refused).map(|()| options);
        Self { checked: self.checked.and_then(set), ..self }
    }
}

impl Default for LogGuardOptions {
    fn default() -> Self {
        Self::new()
    }
}
