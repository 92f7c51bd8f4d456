//! When a closed circuit opens, and what lengthens its period. A fleet applies the same rules to pooled counts.

use crate::chance::{Random, reaches};
use crate::options::{Key, Settings};
use crate::time::Nanos;
use crate::window::Counts;
use crate::words::Rule;

/// The failures in a row that `failing_for` needs, so that a few slow ones do not meet it.
const SHORTEST_RUN: u64 = 10;

/// What the rules look at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Evidence {
    pub window: Counts,
    /// Failures since the last success.
    pub run: u64,
    /// The age of the first of them.
    pub run_age: Nanos,
    /// Older calls that are still running. Failures tend to return first, so these count as
    /// successes until they end.
    pub overtaken: u64,
}

impl Evidence {
    pub fn rule_met(&self, settings: &Settings) -> Option<Rule> {
        let Counts { calls, failures, slow } = self.window;
        let enough = calls >= settings[Key::MinCalls];
        let with_doubt = |count: u64| count.saturating_add(self.overtaken);
        if self.run >= settings[Key::ConsecutiveFailures] {
            Some(Rule::ConsecutiveFailures)
        } else if failures >= settings[Key::FailureCount] {
            Some(Rule::FailureCount)
        } else if enough && reaches(failures, with_doubt(calls), settings[Key::FailureRate]) {
            Some(Rule::FailureRate)
        } else if self.run >= with_doubt(SHORTEST_RUN) && self.run_age >= settings[Key::FailingFor]
        {
            Some(Rule::FailingFor)
        } else if enough && reaches(slow, calls, settings[Key::SlowCallRate]) {
            Some(Rule::SlowCallRate)
        } else {
            None
        }
    }
}

/// An open period with its jitter, or the wait that the dependency asked for if that is longer.
pub(crate) fn stretched(
    period: Nanos,
    settings: &Settings,
    asked: Nanos,
    random: &mut Random,
) -> Nanos {
    let period = period + random.part(period, settings[Key::OpenJitter]);
    period.max(asked.min(settings[Key::RetryAfterMax]))
}
