//! Reading and changing a fleet from outside, with no breaker of one's own.

use alloc::{format, string::String};

use super::facts::Override;
use super::overrides::layer;
use super::pool::Report;
use super::record::Record;
use super::{Micros, Request, micros};
use crate::options::{ConfigError, Key, Layer, Unit, Value, find_key, parse};
use crate::registry::Config;
use crate::time::Nanos;
use crate::words::{Mode, State};

const CHECKED_AGAINST: &str = ". This was checked against the overrides and --config, or else the \
    defaults; if the members have other options, add --force";

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shared {
    /// The fleet's state.
    pub state: State,
    /// The time of its last transition, or 0.
    pub epoch: Micros,
    /// The end of its period, or 0.
    pub until: Micros,
    /// How often probes have reopened it.
    pub reopenings: u64,
    /// The leases that have not run out.
    pub probing: u64,
}

impl Shared {
    /// Reads a record, unless it is garbage. An empty one is a closed fleet.
    pub fn read(record: &str, now: Micros) -> Option<Self> {
        let Record { epoch, until, reopenings, leases, .. } = Record::parse(record, now)?;
        let state = match until {
            0 => State::Closed,
            _ if now < until => State::Open,
            _ => State::HalfOpen,
        };
        let probing = leases.iter().filter(|(_, end)| now < *end).count() as u64;
        Some(Self { state, epoch, until, reopenings, probing })
    }
}

/// What one member's report says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vote {
    /// Its own circuit is open.
    pub open_alone: bool,
    /// It counts as failing for the quorum.
    pub failing: bool,
    /// The calls in its window.
    pub calls: u64,
    /// Failures among them.
    pub failures: u64,
}

impl Vote {
    /// Reads a report as the store keeps it, unless it is garbage or has expired.
    pub fn read(report: &str, now: Micros) -> Option<Self> {
        let report = Report::parse(report, now, None).filter(|report| now < report.expires)?;
        let (counts, open_alone, failing) = (report.counts(), report.tripped, report.is_failing());
        Some(Self { open_alone, failing, calls: counts.calls, failures: counts.failures })
    }
}

/// The number that a record starts with, or 0.
pub fn epoch_of(record: &str) -> Micros {
    record.split(' ').next().and_then(|word| word.parse().ok()).unwrap_or(0)
}

/// Whether the member with this id tells the store nothing but its reports.
pub fn is_older_member(id: u64) -> bool {
    id % 2 == 1
}

/// The request that trips the fleet for a period, or with `None` resets it, if `record` still stands.
pub fn order(record: String, now: Micros, trip: Option<Nanos>) -> Request {
    let until = trip.map_or(0, |period| now + micros(period));
    let next = Record::parse(&record, now).unwrap_or_default().next(now, until);
    Request {
        proposal: Some((next.spell(), next.life(now))),
        expected: record,
        ..Request::default()
    }
}

impl Override {
    /// The option that `key` names, as [`Self::key`] spells it.
    pub fn key_for(key: &str) -> Result<&'static str, ConfigError> {
        Ok(find_key(key)?.name())
    }

    /// The mode that it sets, if it does.
    pub fn mode(&self) -> Option<Mode> {
        let mode = layer([self].into_iter()).ok()?.number(Key::Mode)?;
        Mode::ALL.get(mode as usize).copied()
    }
}

/// Checks the overrides that are `added` to the breaker called `name`. With a config, it also checks
/// that they fit its options and those that are `standing`.
pub fn check_overrides(
    name: &str,
    standing: &[Override],
    added: &[Override],
    config: Option<&Config>,
) -> Result<(), ConfigError> {
    let mut together = Layer::default();
    for Override { key, value, .. } in added {
        if parse::is_word(Value::Text(value), "default") {
            let why = format!("{key} cannot be set to \"default\"; give a value, or unset it");
            return Err(ConfigError::new(why));
        }
        together.set(key, Value::Text(value), Unit::Refused)?;
    }
    let Some(config) = config else { return Ok(()) };
    let none = Layer::default();
    let check =
        |top: Layer| Config::resolve_under(Some(config), name, &none, &none, &top).map(drop);
    // Members leave out a standing override that does not fit, so it must not block another.
    let checked = layer(standing.iter().chain(added)).and_then(check).or_else(|error| {
        if layer(standing.iter()).and_then(check).is_ok() { Err(error) } else { check(together) }
    });
    checked.map_err(|error| ConfigError::new(format!("{error}{CHECKED_AGAINST}")))
}
