//! The fast lane. A quick success can never change a closed circuit, so while nothing else needs
//! each call, a host may admit calls and count their successes by itself.

use super::{Backing, Breaker};
use crate::options::{Key, OFF};
use crate::time::{NEVER, Nanos};
use crate::window::Counts;
use crate::words::Mode;

/// What a host needs to admit calls by itself. It holds until the host's next visit, before which the host
/// must hand in its [`Tally`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// To be named in the tally.
    pub generation: u64,
    /// Only successes with this ticket or a later one may be counted.
    pub first_ticket: u64,
    /// The ticket of the next call. Each call takes one more.
    pub next_ticket: u64,
    /// The low bits of the total of successes.
    pub successes: u32,
    /// Only successes that end before this time may be counted. Admitting needs no clock.
    pub until: Nanos,
    /// The time that a whole call's first attempt is allowed, or `NEVER`. One that takes as long is
    /// no quick success. Calls with a timeout or command of their own stay off the lane.
    pub allowance: Nanos,
}

/// What a host has counted on a [`Lane`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// The lane's generation.
    pub generation: u64,
    /// Calls admitted.
    pub admitted: u64,
    /// Quick successes.
    pub succeeded: u64,
}

impl Breaker {
    /// The lane as of the last visit, unless something needs to see each call.
    #[inline]
    pub fn lane(&self) -> Option<Lane> {
        let (settings, circuit) = (&self.settings, &self.circuit);
        let latest = match &self.backing {
            Backing::Memory => NEVER,
            backing => backing.member()?.lane_until(self.now, settings)?,
        };
        let clear = circuit.opened().is_none()
            && !self.audience.needs_each_call()
            && settings.mode() == Mode::Enforce
            && settings[Key::MaxConcurrent] & settings[Key::RateLimit] & settings[Key::SlowCall]
                == OFF
            && settings[Key::HedgeAfter]
                & settings[Key::InjectFailureRate]
                & settings[Key::InjectDelay]
                == OFF
            && settings[Key::Histogram]
                | settings[Key::AdaptiveCircuit]
                | settings[Key::AdaptiveLimit]
                == 0
            && self.shared.is_none()
            && self.bulkhead.queued() == 0
            && circuit.ramp(settings, self.now).is_none();
        clear.then(|| Lane {
            generation: circuit.generation,
            first_ticket: circuit.first_ticket,
            next_ticket: circuit.next_ticket,
            successes: self.totals.enforced_successes(),
            until: circuit.window.steady_until().min(latest),
            allowance: settings[Key::Timeout].min(settings[Key::Deadline]),
        })
    }

    /// Takes over a host's counts.
    #[inline]
    pub fn absorb(&mut self, Tally { generation, admitted, succeeded }: Tally) {
        if admitted == 0 && succeeded == 0 {
            return;
        }
        self.circuit.absorb(generation, admitted, succeeded);
        let counted = generation == self.circuit.generation;
        if let Some(member) = self.backing.member_mut().filter(|_| counted) {
            let counts = Counts { calls: succeeded, ..Counts::default() };
            match succeeded {
                0 => member.note_start(self.now, &self.settings),
                _ => member.note_calls(counts, self.now, &self.settings),
            }
        }
        self.budget.earn(&self.settings, admitted);
        self.totals.successes += succeeded;
        self.in_flight = (self.in_flight + admitted).saturating_sub(succeeded);
        self.bulkhead.used = (self.bulkhead.used + admitted).saturating_sub(succeeded);
    }
}
