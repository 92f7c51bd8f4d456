//! Stops one kind of error from flooding a log. It runs no timer: a quiet period is a time to compare with.

use alloc::{boxed::Box, collections::VecDeque, string::String, vec, vec::Vec};
use core::fmt::Write;

use lru::LruCache;

use crate::field::{Field, Fields, Quoted};
use crate::hash::NameHasher;
use crate::options::{ConfigError, Unit, Value, parse, same_word};
use crate::time::{MINUTE, Nanos};

const MOST_TYPES: usize = 10_000;
const KEYS: [&str; 5] = ["max_count", "quiet_for", "max_timestamps", "error_types", "clock"];

/// The options of a [`LogGuard`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuardOptions {
    max_count: u64,
    quiet_for: Nanos,
    max_timestamps: u64,
    error_types: Option<Vec<String>>,
    /// One bit for each of `KEYS` that was given.
    given: u8,
}

impl Default for GuardOptions {
    fn default() -> Self {
        Self {
            max_count: 5,
            quiet_for: 2 * MINUTE,
            max_timestamps: 10,
            error_types: None,
            given: 0,
        }
    }
}

impl GuardOptions {
    /// Adds one option. A host keeps a clock for itself, and hands a list to [`Self::set_error_types`].
    pub fn set(&mut self, key: &str, value: Value<'_>, unit: Unit) -> Result<(), ConfigError> {
        let index = KEYS.iter().position(|known| same_word(known, key));
        let index = index.ok_or_else(|| ConfigError::unknown_key(key, &KEYS))?;
        if value == Value::Null || parse::is_word(value, "default") {
            return Ok(());
        }
        if self.given & 1 << index != 0 {
            return Err(ConfigError::given_twice(key));
        }
        match index {
            0 => self.max_count = parse::count(key, value, 1, 1_000_000_000)?,
            1 => self.quiet_for = parse::duration(key, value, unit)?,
            2 => self.max_timestamps = parse::count(key, value, 1, 1000)?,
            3 => return Err(parse::refuse(key, value, format_args!("must be a list of types"))),
            _ => return Err(parse::refuse(key, value, format_args!("must be a ManualClock"))),
        }
        self.given |= 1 << index;
        Ok(())
    }

    /// Guards only the types with these names. Others are counted and always log.
    pub fn set_error_types(&mut self, names: Vec<String>) {
        self.error_types = Some(names);
    }

    /// The guarded types, unless all are.
    pub fn error_types(&self) -> Option<&[String]> {
        self.error_types.as_deref()
    }

    /// The effective value of every other option.
    pub fn fields(&self) -> Fields {
        vec![
            (KEYS[0], Field::Count(self.max_count)),
            (KEYS[1], Field::Duration(self.quiet_for)),
            (KEYS[2], Field::Count(self.max_timestamps)),
        ]
    }
}

/// What a [`LogGuard`] has seen of one type of error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ErrorHistory {
    /// Every occurrence.
    pub count: u64,
    /// Those that were not logged.
    pub suppressed: u64,
    /// Whether a quiet period is running.
    pub quiet: bool,
    /// When the latest quiet periods began, oldest first, in Unix milliseconds.
    pub triggered: Vec<u64>,
}

#[derive(Debug, Default)]
struct Record {
    count: u64,
    suppressed: u64,
    /// Suppressed since the last line.
    untold: u64,
    /// Lines in this cycle.
    logged: u64,
    /// When counting starts again. Each line moves this; a quiet period fixes it.
    cycle_ends: Nanos,
    triggered: VecDeque<u64>,
}

/// Decides which occurrences of each type of error to log.
#[derive(Debug)]
pub struct LogGuard {
    options: GuardOptions,
    records: LruCache<Box<str>, Record, NameHasher>,
    now: Nanos,
}

impl LogGuard {
    /// A guard that has seen nothing.
    pub fn new(options: GuardOptions) -> Self {
        Self { options, records: LruCache::unbounded_with_hasher(NameHasher::default()), now: 0 }
    }

    /// Its options.
    pub fn options(&self) -> &GuardOptions {
        &self.options
    }

    /// Counts an occurrence. If it is to be logged, gives how many were suppressed since the last that was.
    pub fn admit(&mut self, error_type: &str, now: Nanos, unix_ms: u64) -> Option<u64> {
        self.now = self.now.max(now);
        if !self.records.contains(error_type) {
            if self.records.len() >= MOST_TYPES {
                self.records.pop_lru();
            }
            self.records.put(error_type.into(), Record::default());
        }
        let (record, options) = (self.records.get_mut(error_type)?, &self.options);
        record.count += 1;
        if options.error_types().is_some_and(|names| names.iter().all(|name| name != error_type)) {
            return Some(0);
        }
        if self.now >= record.cycle_ends {
            record.logged = 0;
        }
        let logs = record.logged < options.max_count;
        if logs || record.untold == 0 {
            record.cycle_ends = self.now.saturating_add(options.quiet_for);
        }
        if logs {
            record.logged += 1;
            return Some(core::mem::take(&mut record.untold));
        }
        if record.untold == 0 {
            if record.triggered.len() as u64 >= options.max_timestamps {
                record.triggered.pop_front();
            }
            record.triggered.push_back(unix_ms);
        }
        record.suppressed += 1;
        record.untold += 1;
        None
    }

    /// The history of each type that is kept, stalest first.
    pub fn snapshot(&self, now: Nanos) -> impl Iterator<Item = (&str, ErrorHistory)> {
        self.records.iter().rev().map(move |(name, record)| {
            let history = ErrorHistory {
                count: record.count,
                suppressed: record.suppressed,
                quiet: record.untold > 0 && self.now.max(now) < record.cycle_ends,
                triggered: record.triggered.iter().copied().collect(),
            };
            (&**name, history)
        })
    }

    /// The snapshot as a JSON object.
    pub fn snapshot_json(&self, now: Nanos) -> String {
        let comma = |index| if index == 0 { "" } else { "," };
        let mut json = String::from("{");
        for (index, (name, history)) in self.snapshot(now).enumerate() {
            let ErrorHistory { count, suppressed, quiet, triggered } = history;
            let (comma_first, name, quiet) = (comma(index), Quoted(name), Field::Flag(quiet));
            let _ = write!(
                json,
                r#"{comma_first}{name}:{{"count":{count},"suppressed":{suppressed},"quiet":{quiet},"triggered":["#
            );
            for (index, time) in triggered.iter().enumerate() {
                let _ = write!(json, "{}{time}", comma(index));
            }
            json.push_str("]}");
        }
        json + "}"
    }
}
