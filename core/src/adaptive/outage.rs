//! When to probe, and how many good probes to ask for.

use super::percent;
use crate::time::{MILLISECOND, MINUTE, Nanos, SECOND};

const MOST_PROBES_NEEDED: u64 = 5;
/// An outage that a probe has confirmed is seldom over at once, so it is taken to be this much older.
const CONFIRMED_AGE: Nanos = 8 * SECOND;

/// The current outage, or the latest. It goes on if the circuit opens again soon after closing.
#[derive(Debug, Default)]
pub(crate) struct Outage {
    since: Nanos,
    /// How often it has seemed to be over, and was not.
    relapses: u64,
    /// A probe has failed or the circuit has opened again, so it was no false alarm.
    confirmed: bool,
    /// An opening before this time is a relapse, unless successes have outnumbered failures by `owed`.
    fragile_until: Nanos,
    owed: u64,
    /// When a success last lowered `owed`.
    repaid: Nanos,
    /// A success with this ticket or a later one counts as a good probe, even if it comes late.
    pub first_ticket: u64,
}

impl Outage {
    pub fn starting(since: Nanos, first_ticket: u64) -> Self {
        Self { since, first_ticket, ..Self::default() }
    }

    /// Notes that a closed circuit opens, for trouble that began at `since`.
    pub fn begin(&mut self, since: Nanos, now: Nanos) {
        match now < self.fragile_until && self.owed > 0 {
            true => self.go_on(true),
            false => *self = Self::starting(since, 0),
        }
    }

    /// Notes that the dependency is still failing, and whether it had seemed to be better.
    pub fn go_on(&mut self, relapse: bool) {
        (self.confirmed, self.relapses) = (true, self.relapses + u64::from(relapse));
    }

    /// Notes that the circuit has closed, and how many successes will show that the outage is over.
    pub fn end(&mut self, owed: u64, now: Nanos) {
        (self.fragile_until, self.owed) = (now.saturating_add(MINUTE), owed);
    }

    /// Notes how a call of the closed circuit has ended.
    pub fn note_call(&mut self, failed: bool, started: Nanos, now: Nanos) {
        // Successes overtake failures that are slow, so those still count if they began in time.
        if failed && (self.owed > 0 || started < self.repaid) {
            self.owed += 1;
        } else if !failed && self.owed > 0 {
            (self.owed, self.repaid) = (self.owed - 1, now);
        }
    }

    /// Whether enough successes have followed it.
    pub fn is_over(&self) -> bool {
        self.owed == 0
    }

    pub fn probes_needed(&self) -> u64 {
        (1 + self.relapses).min(MOST_PROBES_NEEDED)
    }

    /// The time from one probe to the next, given the time between calls.
    ///
    /// A probe wastes one call, and a period wastes the calls of its second half if the outage ends
    /// in it. A period that grows with the root of the outage's age keeps those two alike.
    pub fn period(&self, gap: Nanos, now: Nanos) -> Nanos {
        let age = now.saturating_sub(self.since) / MILLISECOND
            + u64::from(self.confirmed) * CONFIRMED_AGE / MILLISECOND;
        let root = (age.saturating_mul(gap) / MILLISECOND).isqrt() * MILLISECOND;
        // Most outages are short, so only those past a minute get the factor that is best for long ones.
        let factor = 130 + (age.saturating_sub(MINUTE / MILLISECOND) / 2_000).min(50);
        // The wait for the next call is part of the time between probes.
        percent(root, factor).saturating_sub(gap / 2)
    }
}
