//! A fleet as an operator sees it. Times are microseconds since 1970, on the store's clock.

use std::collections::BTreeMap;

use libbreaker_core::State;
use libbreaker_core::fleet::Micros;
use libbreaker_core::fleet::full::{Cause, Origin, Override};

/// A reading of a fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// The store's time.
    pub now: Micros,
    /// The registries that are connected. Those of older releases are not among them.
    pub processes: u64,
    /// The breakers, by name.
    pub breakers: Vec<BreakerView>,
    /// The store held something that libbreaker did not write, which is left out.
    pub garbage: bool,
}

/// The breakers of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BreakerView {
    /// The name.
    pub name: String,
    /// What the enforcing members share.
    pub circuit: CircuitView,
    /// What the members in `dry_run` share, if there are any, or if that is open by itself.
    pub dry_run: Option<CircuitView>,
    /// The processes that have the breaker now.
    pub members: u64,
    /// How many of them are in each mode, with any override.
    pub modes: BTreeMap<String, u64>,
    /// How many of them are of an older release, which gives no mode and takes no overrides. These
    /// are seen only while they make calls and the fleet is closed.
    pub older: u64,
    /// The overrides that are in force, oldest first.
    pub overrides: Vec<Override>,
    /// The members that could not apply an override, each with its reason.
    pub refusals: Vec<(Origin, String)>,
}

/// A shared circuit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CircuitView {
    /// Its state. It is half-open once the period is over.
    pub state: State,
    /// When it last opened, reopened or closed, if the store remembers that.
    pub since: Option<Micros>,
    /// The end of the period, unless it is closed.
    pub until: Option<Micros>,
    /// How often probes have reopened it.
    pub reopenings: u64,
    /// Probes that hold a lease now.
    pub probing: u64,
    /// Why it is not closed. A member of an older release leaves none.
    pub cause: Option<Cause>,
    /// The members that are failing. This and the next three are 0 unless it is closed.
    pub failing: u64,
    /// Those of them that are open only for themselves.
    pub open_alone: u64,
    /// The pooled calls in the members' windows.
    pub calls: u64,
    /// Failures among them.
    pub failures: u64,
}
