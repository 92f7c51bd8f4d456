//! Failures and delays that are injected, to rehearse trouble.

use super::call::{Call, Stage};
use super::permit::Admission;
use super::{Breaker, Turn};
use crate::chance::Random;
use crate::event::Event;
use crate::options::{Key, OFF};
use crate::protocol::Injection;

impl Breaker {
    #[inline]
    pub(super) fn injects(&self) -> bool {
        self.settings[Key::InjectFailureRate] & self.settings[Key::InjectDelay] != OFF
    }

    /// Lets chance give the attempt that has just started a delay, a failure or both.
    #[cold]
    pub(super) fn inject(&mut self, call: &mut Call, turn: &mut Turn) {
        let Stage::Running(attempt) = &mut call.stage else { return };
        // The totals tell apart the calls that a dry run lets in at one moment.
        let count = self.totals.successes.wrapping_add(self.in_flight << 32);
        let spare = &mut Random(self.spare_random().below(OFF) ^ count);
        let random = match attempt.permit.admission {
            Admission::Uncounted => return,
            Admission::DryRunOnly => spare,
            _ => &mut self.random,
        };
        let settings = &self.settings;
        let delay = settings.get(Key::InjectDelay).filter(|_| !call.impatient);
        let delay = delay.filter(|_| random.picks(settings[Key::InjectDelayRate])).unwrap_or(0);
        let mut fails = settings.get(Key::InjectFailureRate).is_some_and(|rate| random.picks(rate));
        if delay == 0 && !fails {
            return;
        }
        if delay > 0 {
            attempt.held_until = self.now.saturating_add(delay).min(attempt.until);
        }
        if delay > 0 && attempt.held_until == attempt.until {
            (attempt.injection, fails) = (Injection::Timeout, false);
        } else if fails {
            attempt.injection = Injection::Failure;
        }
        attempt.permit.injected = true;
        self.totals.injected_delays += u64::from(delay > 0);
        self.totals.injected_failures += u64::from(fails);
        self.emit(turn, Event::Injected { delay, fails });
    }
}
