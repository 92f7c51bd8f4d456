//! Timeouts that a pause of the host explains, such as a frozen process or a stalled event loop.

use super::Breaker;
use super::permit::Permit;
use crate::time::{MILLISECOND, Nanos};

/// How often a host with a timer checks that it is still running, while an attempt has a limit. The
/// time by which a check comes late is a pause.
pub const PAUSE_CHECK: Nanos = 25 * MILLISECOND;

/// The same for a host that needs a timer for each attempt, where long ones must not cost many checks.
pub fn pause_check(allowed: Nanos) -> Nanos {
    PAUSE_CHECK.max(allowed / 16)
}

/// Any busy machine has shorter pauses than this.
const SHORTEST: Nanos = 100 * MILLISECOND;

/// More pauses than this with no success between them are steady lag, which must not hide a hang.
const MOST_IN_A_ROW: u8 = 2;

/// The pauses that have made attempts time out since the last success.
#[derive(Debug, Default)]
pub(super) struct Pauses {
    in_a_row: u8,
    /// The low bits of the total of successes at the latest.
    successes: u32,
    /// When the latest was noticed. Attempts that began before then were in that same pause.
    noticed: Nanos,
}

/// Whether a pause took enough of an attempt's time to be the reason that it ran out.
pub(super) fn explains(pause: Nanos, time: Nanos) -> bool {
    pause >= SHORTEST.max(time / 2)
}

impl Breaker {
    /// Whether to spare the dependency an attempt that timed out in a pause with no answer.
    pub(super) fn excuses_pause(&mut self, permit: Permit) -> bool {
        let (pauses, successes) = (&mut self.pauses, self.totals.enforced_successes());
        if permit.started >= pauses.noticed {
            let before = if pauses.successes == successes { pauses.in_a_row } else { 0 };
            *pauses = Pauses { in_a_row: before.saturating_add(1), successes, noticed: self.now };
        }
        pauses.in_a_row <= MOST_IN_A_ROW
    }
}
