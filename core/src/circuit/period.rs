//! How long the circuit stays open, and how many good probes close it.

use super::{Circuit, Phase, Verdict};
use crate::chance::Random;
use crate::options::{Key, Settings};
use crate::rules::stretched;
use crate::time::{MILLISECOND, Nanos};
use crate::words::Rule;

/// The shortest period that `adaptive_circuit` picks.
const SHORTEST_PERIOD: Nanos = 100 * MILLISECOND;

impl Circuit {
    /// Opens the circuit for the period that follows this verdict.
    pub fn open_by_rule(
        &mut self,
        rule: Rule,
        verdict: Verdict,
        settings: &Settings,
        now: Nanos,
        random: &mut Random,
    ) {
        let before = self.opened().map(|open| (open.reopenings, open.successes));
        let first_ticket = self.adaptive.as_ref().map(|it| it.outage.first_ticket);
        // The reason that `adaptive_circuit` found stays the reason while its probes fail.
        let found =
            self.opened().filter(|open| matches!(open.rule, Rule::FailureScore | Rule::Hang));
        let found = found.map(|open| (open.rule, open.evidence));
        let pooled = self.opened().filter(|open| open.pooled).map(|open| open.evidence);
        self.open(now, rule, now);
        pooled.into_iter().for_each(|evidence| self.replace_evidence(evidence));
        if let (Some(adaptive), Some((_, good_probes))) = (&mut self.adaptive, before) {
            adaptive.outage.go_on(good_probes > 0);
            // A late answer must not cut short a wait that the dependency has asked for.
            if verdict.asked == 0 {
                adaptive.outage.first_ticket = first_ticket.unwrap_or(0);
            }
        }
        let (reopenings, probed_for) = before.map_or((0, 0), |(count, _)| (count, verdict.took));
        let length = self.period(settings, reopenings, probed_for, now);
        if let Phase::Open(open) = &mut self.phase {
            (open.rule, open.evidence) = found.unwrap_or((open.rule, open.evidence));
            open.until = now.saturating_add(stretched(length, settings, verdict.asked, random));
        }
    }

    /// The open period after so many reopenings, if the last probe ran for `probed_for`.
    pub fn period(
        &self,
        settings: &Settings,
        reopenings: u32,
        probed_for: Nanos,
        now: Nanos,
    ) -> Nanos {
        let period = match &self.adaptive {
            None => settings[Key::OpenFor].saturating_mul(1 << reopenings.min(63)),
            Some(adaptive) => {
                let shortest = settings.given(Key::OpenFor).unwrap_or(SHORTEST_PERIOD);
                adaptive.period(now).saturating_sub(probed_for).max(shortest)
            }
        };
        period.min(settings[Key::OpenForMax])
    }

    /// How many good probes close the circuit.
    pub fn close_after(&self, settings: &Settings) -> u64 {
        match &self.adaptive {
            Some(adaptive) if settings.given(Key::CloseAfter).is_none() => {
                adaptive.outage.probes_needed()
            }
            _ => settings[Key::CloseAfter],
        }
    }
}
