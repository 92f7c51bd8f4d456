//! What a store keeps beside a record: why it changed, and which options are overridden.

use alloc::{string::String, vec::Vec};

use super::record::Record;
use super::{Micros, Reply, Request};
use crate::rules::Evidence;
use crate::window::Counts;
use crate::words::Rule;

/// The process, and the person, behind a change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "fleet", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct Origin {
    /// The machine's name.
    pub host: String,
    /// The process id. The core leaves it 0, and the host then fills in the whole origin.
    pub pid: u32,
    /// The name of the executable.
    pub program: String,
    /// The user's name, as the environment gives it, or else the user's number.
    pub user: String,
}

/// Why a fleet is open. It stays the same while probes fail.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "fleet", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct Cause {
    /// The epoch that it explains. Older releases change a record and leave its cause behind.
    pub epoch: Micros,
    /// When the fleet opened.
    pub at: Micros,
    /// The name of a [`Rule`]. `fleet` means that another member had opened its own circuit.
    pub rule: String,
    /// The pooled calls in the window. This and the next five are 0 for a trip.
    pub calls: u64,
    /// Failures among them.
    pub failures: u64,
    /// Slow calls among them.
    pub slow: u64,
    /// Failures since the last success of any member.
    pub in_a_row: u64,
    /// The members that had a vote.
    pub voters: u64,
    /// Those of them that were failing.
    pub failing: u64,
    /// The type of the last error, or empty. Never its message.
    pub error: String,
    /// Who opened it.
    pub by: Origin,
    /// What they gave as their reason.
    pub note: String,
}

impl Cause {
    /// The rule that a member reports after so many reopenings, as a breaker on its own would.
    pub(super) fn rule_after(&self, reopenings: u64) -> Rule {
        match Rule::ALL.iter().find(|rule| rule.name() == self.rule) {
            Some(rule @ (Rule::FailureScore | Rule::Hang)) => *rule,
            _ if reopenings > 0 => Rule::ReopenAfter,
            rule => rule.copied().unwrap_or(Rule::Fleet),
        }
    }

    /// The pooled figures, if there are any.
    pub(super) fn evidence(&self) -> Option<Evidence> {
        let window = Counts { calls: self.calls, failures: self.failures, slow: self.slow };
        (self.voters > 0).then_some(Evidence { window, run: self.in_a_row, ..Evidence::default() })
    }
}

/// One option that holds for every member, over all other layers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "fleet", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct Override {
    /// The option's name.
    pub key: String,
    /// Its value, as an environment variable would give it.
    pub value: String,
    /// When it was set.
    pub at: Micros,
    /// When it ends.
    pub until: Micros,
    /// Who set it.
    pub by: Origin,
    /// What they gave as their reason.
    pub note: String,
}

/// A kind of entry in a fleet's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "fleet", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "fleet", serde(rename_all = "snake_case"))]
pub enum Change {
    /// A rule opened the fleet.
    Opened,
    /// Probes failed.
    Reopened,
    /// Probes succeeded.
    Closed,
    /// Someone opened it.
    Tripped,
    /// Someone closed it.
    Reset,
    /// Someone overrode options.
    Set,
    /// Someone removed overrides.
    Unset,
}

/// All that a store holds of one name, apart from reports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The record; empty for none.
    pub record: String,
    /// The cause that was last stored beside it.
    pub cause: Option<Cause>,
    /// The record that members in `dry_run` keep among themselves. Only they are given it.
    pub dry_record: String,
    /// Its cause.
    pub dry_cause: Option<Cause>,
    /// The overrides, oldest first. Some may have ended. Removing them leaves an empty list, so
    /// with `None` either there were none or the store has lost them.
    pub overrides: Option<Vec<Override>>,
}

impl Entry {
    /// The overrides that have not ended.
    pub fn in_force(&self, now: Micros) -> impl Iterator<Item = &Override> + Clone {
        self.overrides.iter().flatten().filter(move |one| now < one.until)
    }

    /// Whether a new breaker would do anything else for knowing this.
    pub fn stands(&self, now: Micros) -> bool {
        let is_open = |text| Record::parse(text, now).is_some_and(|record| record.is_open());
        is_open(&self.record) || is_open(&self.dry_record) || self.in_force(now).next().is_some()
    }
}

/// A [`Request`], and what goes under the store's other keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FullRequest {
    /// The request.
    pub request: Request,
    /// It is about the record and reports of the members in `dry_run`.
    pub dry_run: bool,
    /// To be kept beside the proposal, if that is taken.
    pub cause: Option<Cause>,
    /// To be added to the history then, with the end of the new period or 0.
    pub change: Option<(Change, Micros)>,
    /// The member is new, or what [`Breaker::fleet_status`](crate::Breaker::fleet_status) gives has changed.
    pub introduces: bool,
}

/// The answer to a [`FullRequest`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FullReply {
    /// The store's time.
    pub now: Micros,
    /// What it holds, after any swap.
    pub entry: Entry,
    /// As in a [`Reply`].
    pub swapped: bool,
    /// As in a [`Reply`].
    pub reports: Vec<String>,
    /// As in a [`Reply`].
    pub garbage: bool,
    /// What else is wrong with the store, although it answered.
    pub trouble: Option<String>,
}

impl From<Reply> for FullReply {
    fn from(Reply { now, record, swapped, reports, garbage }: Reply) -> Self {
        let entry = Entry { record, ..Entry::default() };
        Self { now, entry, swapped, reports, garbage, trouble: None }
    }
}
