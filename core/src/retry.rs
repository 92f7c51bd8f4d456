//! Whether to retry, and when.

use crate::chance::{Random, Share, WHOLE};
use crate::options::{Key, OFF, Settings};
use crate::rules::doubled;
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

/// The delay after so many attempts, unless the dependency asked for longer than we would wait.
pub(crate) fn delay(
    settings: &Settings,
    attempts: u32,
    asked: Nanos,
    random: &mut Random,
) -> Option<Nanos> {
    let cap = settings[Key::RetryDelayMax];
    let full = doubled(settings[Key::RetryDelay], attempts.saturating_sub(1), cap);
    (asked <= cap).then(|| asked.max(full - random.part(full, settings[Key::RetryJitter])))
}
