//! Timeouts that a pause of the host explains, such as a frozen process or a stalled event loop.

use super::Breaker;
use super::permit::Permit;
use crate::time::{MILLISECOND, Nanos, SECOND};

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

/// For bodies, pauses that are closer together than this are in a row.
const APART: Nanos = 60 * SECOND;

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

    /// The same for a body. Its headers counted as a success, so successes cannot tell that pauses
    /// were apart. A minute between them does.
    pub(super) fn excuses_body_pause(&mut self, permit: Permit) -> bool {
        if self.now.saturating_sub(self.pauses.noticed) < APART {
            self.pauses.successes = self.totals.enforced_successes();
        }
        self.excuses_pause(permit)
    }
}
