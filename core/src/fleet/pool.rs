//! Whether the members' reports, taken together, open the fleet.

use alloc::{string::String, vec::Vec};

use super::facts::Cause;
use super::log::horizon;
use super::member::HEARTBEAT;
use super::{Micros, micros, numbers};
use crate::chance::{WHOLE, reaches};
use crate::options::{Key, Settings};
use crate::rules::Evidence;
use crate::window::Counts;
use crate::words::Rule;

/// A tripped member that has missed this many heartbeats is no longer syncing.
const MISSED_BEATS: u64 = 3;

/// One member's report as of now, with times as ages.
pub(super) struct Report {
    pub expires: Micros,
    pub tripped: bool,
    overtaken: u64,
    last_success: Micros,
    slices: Vec<(Micros, Counts)>,
}

impl Report {
    /// With no `horizon`, its slices count for as long as the report itself is kept.
    pub fn parse(text: &str, now: Micros, horizon: Option<Micros>) -> Option<Self> {
        let numbers = numbers(text)?;
        let (&[stored, expires, tripped, overtaken, success], rest) =
            numbers.split_first_chunk()?;
        let (slices, []) = rest.as_chunks::<4>() else { return None };
        let age = now.saturating_sub(stored);
        let horizon = horizon.unwrap_or(expires.saturating_sub(stored));
        let slices = slices.iter().map(|&[before, calls, failures, slow]| {
            (age + before, Counts { calls, failures: failures.min(calls), slow: slow.min(calls) })
        });
        Some(Self {
            expires,
            tripped: tripped == 1 && age < micros(MISSED_BEATS * HEARTBEAT),
            overtaken,
            last_success: success.checked_sub(1).map_or(Micros::MAX, |before| age + before),
            slices: slices.filter(|(age, _)| *age < horizon).collect(),
        })
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.slices.iter().for_each(|(_, slice)| counts.add(*slice));
        counts
    }

    pub fn is_failing(&self) -> bool {
        let counts = self.counts();
        self.tripped || counts.failures > 0 && reaches(counts.failures, counts.calls, WHOLE / 2)
    }
}

/// Why the fleet opens, if it does. Reports that cannot be read count for nothing. Under
/// `adaptive_circuit`, the pooled score that opens it is `threshold`. `own` has opened the reader's circuit.
pub(super) fn opens(
    reports: &[String],
    now: Micros,
    settings: &Settings,
    threshold: Option<u64>,
    own: Option<(Rule, Evidence)>,
) -> Option<Cause> {
    let horizon = Some(micros(horizon(settings)));
    let reports = reports.iter().filter_map(|text| Report::parse(text, now, horizon));
    let voters: Vec<_> =
        reports.filter(|voter| voter.tripped || !voter.slices.is_empty()).collect();
    let failing = voters.iter().filter(|voter| voter.is_failing()).count() as u64;
    let (quorum, (evidence, score)) = (settings[Key::Quorum], pooled(&voters, settings));
    if quorum != 0 && !(failing >= 2 && reaches(failing, voters.len() as u64, quorum)) {
        return None;
    }
    let scored = threshold.is_some_and(|threshold| score >= threshold);
    let met = evidence.rule_met(settings).or(scored.then_some(Rule::FailureScore));
    // A member may have opened on calls that have left the window since.
    let tripped =
        voters.iter().any(|it| it.tripped).then(|| own.unwrap_or((Rule::Fleet, evidence)));
    let (rule, evidence) = met.map(|rule| (rule, evidence)).or(tripped)?;
    let Counts { calls, failures, slow } = evidence.window;
    let (rule, voters, in_a_row) = (rule.name().into(), voters.len() as u64, evidence.run);
    Some(Cause { rule, calls, failures, slow, in_a_row, voters, failing, ..Cause::default() })
}

/// The evidence of all the voters together, and its score.
fn pooled(voters: &[Report], settings: &Settings) -> (Evidence, u64) {
    let last_success = voters.iter().map(|voter| voter.last_success).min().unwrap_or(Micros::MAX);
    let mut slices: Vec<_> = voters.iter().flat_map(|voter| &voter.slices).collect();
    slices.sort_unstable_by_key(|(age, _)| *age);
    let overtaken = voters.iter().fold(0u64, |sum, voter| sum.saturating_add(voter.overtaken));
    let mut evidence = Evidence { overtaken, ..Evidence::default() };
    let score = slices.iter().rev().fold(0u64, |score, (_, counts)| {
        score.saturating_add(2 * counts.failures).saturating_sub(counts.calls)
    });
    for &(age, counts) in slices {
        if evidence.window.calls < settings[Key::WindowCalls] {
            evidence.window.add(counts);
        }
        if age < last_success && counts.failures > 0 {
            evidence.run = evidence.run.saturating_add(counts.failures);
            evidence.run_age = age * 1000;
        }
    }
    (evidence, score.saturating_sub(overtaken))
}
