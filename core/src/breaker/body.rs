//! A response whose body breaks after its attempt has ended as a success.

use super::permit::{Admission, Permit};
use super::{Breaker, Turn, pause};
use crate::circuit::Verdict;
use crate::event::Event;
use crate::options::Key;
use crate::time::Nanos;
use crate::words::Outcome;

/// Why a body was not read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Broken {
    /// It was cut off or malformed.
    Failed,
    /// A timeout of the client or of the caller passed.
    TimedOut,
    /// The caller gave up, which counts only if the body had stalled.
    Cancelled {
        /// How long the caller had waited for the next piece.
        waited: Nanos,
    },
}

impl Breaker {
    /// Counts a failure, which for the circuit's rules replaces the success that `permit` had.
    pub(crate) fn break_body(
        &mut self,
        permit: Permit,
        how: Broken,
        pause: Nanos,
        turn: &mut Turn,
    ) {
        let now = self.tick(turn);
        let stall = self.settings[Key::Timeout].min(self.settings[Key::AbandonedAfter]);
        let given_up_early = matches!(how, Broken::Cancelled { waited } if waited < stall);
        if given_up_early || !self.counts(permit) {
            return;
        }
        let (timed_out, age) = (how != Broken::Failed, now.saturating_sub(permit.started));
        if timed_out && pause::explains(pause, age) && self.excuses_body_pause(permit) {
            return;
        }
        self.totals.failures += 1;
        self.count_timeout(timed_out);
        self.emit(turn, Event::Failure { duration: now.checked_sub(permit.started), timed_out });
        if permit.in_probe {
            self.circuit.note_failure_inside(permit.ticket);
        }
        // A stream that breaks long after its probe says nothing of that probe.
        let fails_probe = permit.probe
            && self.settings[Key::ReopenAfter] == 1
            && age.saturating_sub(self.settings[Key::ProbeLease]) < stall;
        // A custom state has had this attempt's token back already.
        if permit.admission == Admission::Judged
            && !self.has_custom_state()
            && (permit.ticket >= self.circuit.first_ticket
                || fails_probe && self.circuit.take_back_closing(permit.ticket, now))
        {
            turn.effects.judged = Some(Outcome::Failure);
            self.circuit.take_back_success();
            self.apply_verdict(permit.ticket, Some(Verdict::failure(0)));
        }
        self.finish(turn);
    }
}
