//! The JSON that scripts and the page read. Fields may be added, but never renamed or removed.

use std::collections::BTreeMap;

use libbreaker_core::fleet::Micros;
use libbreaker_core::fleet::full::{self, Change};
use libbreaker_host::operator::{BreakerView, CircuitView, Logged};
use serde::{Serialize, Serializer};

use crate::{status, wording};

/// A time, written in RFC 3339.
pub struct Time(pub Micros);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{:.3}", wording::timestamp(self.0)))
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn remaining_ms(now: Micros, until: Micros) -> u64 {
    until.saturating_sub(now).div_ceil(1000)
}

#[derive(Serialize)]
pub struct Breaker<'a> {
    name: &'a str,
    effective_state: &'static str,
    #[serde(flatten)]
    circuit: Circuit<'a>,
    members: u64,
    modes: &'a BTreeMap<String, u64>,
    older_members: u64,
    overrides: Vec<Override<'a>>,
    refusals: Vec<Refusal<'a>>,
    dry_run: Option<Circuit<'a>>,
}

impl<'a> Breaker<'a> {
    pub fn new(breaker: &'a BreakerView, now: Micros) -> Self {
        let refusals =
            breaker.refusals.iter().map(|(by, reason)| Refusal { by: by.into(), reason });
        Self {
            name: &breaker.name,
            effective_state: status::effective_state(breaker),
            circuit: Circuit::new(&breaker.circuit, now),
            members: breaker.members,
            modes: &breaker.modes,
            older_members: breaker.older,
            overrides: breaker.overrides.iter().map(|one| Override::new(one, now)).collect(),
            refusals: refusals.collect(),
            dry_run: breaker.dry_run.as_ref().map(|circuit| Circuit::new(circuit, now)),
        }
    }
}

#[derive(Serialize)]
struct Circuit<'a> {
    state: &'static str,
    since: Option<Time>,
    until: Option<Time>,
    remaining_ms: Option<u64>,
    reopenings: u64,
    probing: u64,
    cause: Option<Cause<'a>>,
    failing: u64,
    open_alone: u64,
    calls: u64,
    failures: u64,
}

impl<'a> Circuit<'a> {
    fn new(circuit: &'a CircuitView, now: Micros) -> Self {
        Self {
            state: circuit.state.name(),
            since: circuit.since.map(Time),
            until: circuit.until.map(Time),
            remaining_ms: circuit.until.map(|until| remaining_ms(now, until)),
            reopenings: circuit.reopenings,
            probing: circuit.probing,
            cause: circuit.cause.as_ref().map(Cause::from),
            failing: circuit.failing,
            open_alone: circuit.open_alone,
            calls: circuit.calls,
            failures: circuit.failures,
        }
    }
}

#[derive(Serialize)]
struct Cause<'a> {
    rule: &'a str,
    summary: String,
    at: Time,
    calls: u64,
    failures: u64,
    slow: u64,
    in_a_row: u64,
    voters: u64,
    failing: u64,
    error: Option<&'a str>,
    by: Origin<'a>,
    note: Option<&'a str>,
}

impl<'a> From<&'a full::Cause> for Cause<'a> {
    fn from(cause: &'a full::Cause) -> Self {
        Self {
            rule: &cause.rule,
            summary: status::reason(cause),
            at: Time(cause.at),
            calls: cause.calls,
            failures: cause.failures,
            slow: cause.slow,
            in_a_row: cause.in_a_row,
            voters: cause.voters,
            failing: cause.failing,
            error: unless_empty(&cause.error),
            by: (&cause.by).into(),
            note: unless_empty(&cause.note),
        }
    }
}

#[derive(Serialize)]
struct Origin<'a> {
    host: Option<&'a str>,
    pid: u32,
    program: Option<&'a str>,
    user: Option<&'a str>,
}

impl<'a> From<&'a full::Origin> for Origin<'a> {
    fn from(origin: &'a full::Origin) -> Self {
        Self {
            host: unless_empty(&origin.host),
            pid: origin.pid,
            program: unless_empty(&origin.program),
            user: unless_empty(&origin.user),
        }
    }
}

#[derive(Serialize)]
struct Override<'a> {
    key: &'a str,
    value: &'a str,
    at: Time,
    until: Time,
    remaining_ms: u64,
    by: Origin<'a>,
    note: Option<&'a str>,
}

impl<'a> Override<'a> {
    fn new(one: &'a full::Override, now: Micros) -> Self {
        Self {
            key: &one.key,
            value: &one.value,
            at: Time(one.at),
            until: Time(one.until),
            remaining_ms: remaining_ms(now, one.until),
            by: (&one.by).into(),
            note: unless_empty(&one.note),
        }
    }
}

#[derive(Serialize)]
struct Refusal<'a> {
    by: Origin<'a>,
    reason: &'a str,
}

/// An entry of the history.
#[derive(Serialize)]
pub struct Entry<'a> {
    at: Time,
    breaker: &'a str,
    change: Change,
    dry_run: bool,
    until: Option<Time>,
    by: Origin<'a>,
    note: Option<&'a str>,
    cause: Option<Cause<'a>>,
    options: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> From<&'a Logged> for Entry<'a> {
    fn from(entry: &'a Logged) -> Self {
        let options = entry.options.iter().map(|(key, value)| (key.as_str(), unless_empty(value)));
        Self {
            at: Time(entry.at),
            breaker: &entry.breaker,
            change: entry.change,
            dry_run: entry.dry_run,
            until: entry.until.map(Time),
            by: (&entry.by).into(),
            note: unless_empty(&entry.note),
            cause: entry.cause.as_ref().map(Cause::from),
            options: options.collect(),
        }
    }
}
