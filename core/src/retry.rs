//! Whether to retry, and when.

use crate::chance::{Random, Share, WHOLE, scaled};
use crate::options::{Key, OFF, Settings};
use crate::time::Nanos;

const OPENING_BALANCE: Share = 10 * WHOLE;
const LARGEST_BALANCE: Share = 100 * WHOLE;

/// The retries that calls have earned. Calls that only a dry run lets through spend from a second
/// balance, so that the first stays what enforcing would leave.
#[derive(Debug)]
pub(crate) struct Budget([Share; 2]);

impl Budget {
    pub fn new() -> Self {
        Self([OPENING_BALANCE; 2])
    }

    pub fn earn(&mut self, settings: &Settings, calls: u64) {
        let earned = settings[Key::RetryBudget].saturating_mul(calls);
        for balance in &mut self.0 {
            *balance = balance.saturating_add(earned).min(LARGEST_BALANCE);
        }
    }

    pub fn spend(&mut self, settings: &Settings, dry_run_only: bool) -> bool {
        let balance = &mut self.0[usize::from(dry_run_only)];
        let covered = *balance >= WHOLE;
        *balance -= if covered { WHOLE } else { 0 };
        covered || settings[Key::RetryBudget] == OFF
    }
}

/// The delay after so many earlier retries, unless the dependency asked for longer than we would wait.
pub(crate) fn delay(
    settings: &Settings,
    retries: u32,
    asked: Nanos,
    random: &mut Random,
) -> Option<Nanos> {
    let cap = settings[Key::RetryDelayMax];
    let full = grown(settings[Key::RetryDelay], settings[Key::RetryFactor], retries).min(cap);
    (asked <= cap).then(|| asked.max(full - random.part(full, settings[Key::RetryJitter])))
}

/// `base × factor^times`, by repeated squaring.
fn grown(mut base: Nanos, mut factor: Share, mut times: u32) -> Nanos {
    while times > 0 {
        if times % 2 == 1 {
            // A factor that has saturated stands for more than any delay.
            base = if factor == OFF { base.saturating_mul(OFF) } else { scaled(base, factor) };
        }
        (factor, times) = (scaled(factor, factor), times / 2);
    }
    base
}
