//! The fast lane. A quick success can never change a closed circuit, so while nothing else needs
//! each call, a host may admit calls and count their successes by itself. Nor can a refusal change an
//! open one.

use super::{Backing, Breaker, Permit, Report, Turn};
use crate::audience::Audience;
use crate::histogram;
use crate::lane::*;
use crate::options::{Key, OFF};
use crate::protocol::MonitorMethod;
use crate::time::{NEVER, Nanos};
use crate::window::Counts;
use crate::words::{EventKind, Mode, Reason};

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

/// Who must hear of each call from the core, which alone knows the order of its events.
const EACH_CALL: Audience = Audience::NOBODY
    .with(EventKind::Started)
    .with(EventKind::Completed)
    .with_monitor(MonitorMethod::LogSuccess);
/// Who is told how long a call took.
const DURATIONS: Audience = Audience::NOBODY
    .with(EventKind::Success)
    .with(EventKind::Failure)
    .with(EventKind::Ignored)
    .with_monitor(MonitorMethod::LogFailure);
/// Who hears of a call that ends in an error.
const ERRORS: Audience = Audience::NOBODY
    .with(EventKind::Fallback)
    .with(EventKind::Completed)
    .with_monitor(MonitorMethod::LogError);
const REFUSALS: Audience = ERRORS.with(EventKind::Rejected);
const FAILURES: Audience = ERRORS.with(EventKind::Failure).with_monitor(MonitorMethod::LogFailure);

impl Breaker {
    /// The lane as of the last visit, unless something needs to see, time or limit each call.
    #[inline]
    pub fn lane(&self) -> Option<Lane> {
        let Terms {
            generation, first_ticket, next_ticket, successes, until, allowance, flags, ..
        } = self.lane_terms()?;
        let plain = flags & (TAG | LIMITED | HISTOGRAM) == 0 && !self.audience.overlaps(DURATIONS);
        plain.then_some(Lane { generation, first_ticket, next_ticket, successes, until, allowance })
    }

    /// The lane for a host that can also keep to limits, time calls and tell of their success.
    #[doc(hidden)]
    #[inline]
    pub fn lane_terms(&self) -> Option<Terms> {
        let (settings, circuit) = (&self.settings, &self.circuit);
        let latest = match &self.backing {
            Backing::Memory => NEVER,
            backing => backing.member()?.lane_until(self.now, settings)?,
        };
        let (most, quick) = (settings[Key::MaxConcurrent], settings[Key::SlowCall]);
        let heard = self.audience.hears(EventKind::Success);
        let clear = circuit.opened().is_none()
            && self.decides_alone()
            && !self.audience.overlaps(EACH_CALL)
            && settings[Key::RateLimit] & settings[Key::HedgeAfter] == OFF
            && !self.injects()
            && (most == OFF || settings[Key::OpenAtCapacity] == 0)
            // Events that wait come before a success.
            && !(heard && self.outbox.is_some())
            && circuit.ramp(settings, self.now).is_none();
        if !clear {
            return None;
        }
        let unsampled = self.adapts();
        let (last_ticket, next_sample) = if unsampled { self.next_sample()? } else { (OFF, NEVER) };
        let sampled_since = circuit.adaptive.as_ref().map_or(0, |it| it.sampler.since);
        let allowance = self.lane_allowance();
        let histogram = settings[Key::Histogram] == 1;
        let timed = histogram || quick & allowance != NEVER || self.audience.overlaps(DURATIONS);
        let permit = Permit { watched: quick != OFF, unsampled, ..Permit::on_lane(0, 0, None) };
        let flag = |flag, on: bool| flag * u64::from(on);
        let (next_ticket, successes) = (circuit.next_ticket, self.totals.enforced_successes());
        let free = most.min(u32::MAX.into()) as i64 - self.bulkhead.used as i64;
        Some(Terms {
            generation: circuit.generation,
            next_ticket,
            successes,
            first_ticket: circuit.first_ticket.max(sampled_since),
            until: circuit.window.steady_until().min(latest).min(next_sample),
            slots: next_ticket as i64 - i64::from(successes) + free,
            last_ticket,
            quick,
            allowance,
            flags: permit.to_parts()[2]
                | OPEN
                | flag(LIMITED, most != OFF || unsampled)
                | flag(EXPIRES, unsampled)
                | flag(TIMED, timed)
                | flag(TIME_LIMIT, allowance != NEVER)
                | flag(HISTOGRAM, histogram)
                | flag(HEARD, heard)
                | flag(PLAIN_FAILURES, self.has_plain_failures()),
        })
    }

    /// The time that the first attempt of a call with no timeout or command of its own is allowed.
    #[doc(hidden)]
    #[inline]
    pub fn lane_allowance(&self) -> Nanos {
        self.settings[Key::Timeout].min(self.settings[Key::Deadline])
    }

    /// What a host may answer calls with while the circuit is open, unless something needs to see each.
    /// A call with a command or a timeout of its own must go to the core.
    #[doc(hidden)]
    #[inline]
    pub fn lane_refusal(&self) -> Option<Refusal> {
        let open = self.circuit.opened()?;
        let clear = self.now < open.until
            && matches!(self.backing, Backing::Memory | Backing::Fleet(_))
            && self.decides_alone()
            && !self.adapts()
            && !self.audience.overlaps(REFUSALS)
            // The host has yet to be told to drop an earlier opening's cause.
            && !(self.cause_kept && self.cause_changed)
            && self.outbox.is_none();
        let Counts { calls, failures, slow } = open.evidence.window;
        let figures = [calls, failures, slow, open.evidence.run, self.in_flight];
        clear.then(|| Refusal::new(self.now, open.until, open.rule, figures))
    }

    /// Ends a call from the lane whose first attempt has failed, with no task, if it has no retries and
    /// nobody hears of it. Otherwise this is false, and nothing has happened. A change of state leaves
    /// its event in the turn. It is for a host that keeps no failure as the cause of an opening.
    #[doc(hidden)]
    #[inline]
    pub fn fail_on_lane(
        &mut self,
        permit: Permit,
        allowance: Nanos,
        retry_after: Option<Nanos>,
        falls_back: bool,
        turn: &mut Turn,
    ) -> bool {
        let in_time = self.tick(turn).saturating_sub(permit.started) < allowance;
        let plain = in_time && self.has_plain_failures();
        if plain {
            self.settle(permit, Report::Failure { retry_after, retry: false }, turn);
            self.totals.fallbacks += u64::from(falls_back);
        }
        plain
    }

    #[inline]
    fn has_plain_failures(&self) -> bool {
        self.settings[Key::Retries] == 0 && !self.audience.overlaps(FAILURES)
    }

    /// Whether the circuit and the breaker's own slots decide, and nobody waits for them.
    #[inline]
    fn decides_alone(&self) -> bool {
        self.settings[Key::Mode] == Mode::Enforce as u64
            && self.shared.is_none()
            && self.bulkhead.queued() == 0
    }

    #[inline]
    fn adapts(&self) -> bool {
        self.settings[Key::AdaptiveCircuit] | self.settings[Key::AdaptiveLimit] != 0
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
        if let Some(adaptive) = &mut self.circuit.adaptive {
            let sampler = &mut adaptive.sampler;
            sampler.skipped += admitted;
            sampler.in_flight = (sampler.in_flight + admitted).saturating_sub(succeeded);
            self.note_untimed_successes(succeeded);
        }
        self.series(None);
        self.budget.earn(&self.settings, admitted);
        self.totals.successes += succeeded;
        self.in_flight = (self.in_flight + admitted).saturating_sub(succeeded);
        self.bulkhead.used = (self.bulkhead.used + admitted).saturating_sub(succeeded);
    }

    /// Takes over the durations of successes that a host has counted.
    #[doc(hidden)]
    pub fn absorb_durations(&mut self, durations: &Durations) {
        let series = histogram::series(&mut self.histograms, None);
        self.histograms[usize::from(series)].add(durations);
    }

    /// Takes over how many calls a host has answered with a [`Refusal`], and how many of those had a
    /// fallback.
    #[doc(hidden)]
    pub fn absorb_refusals(&mut self, refused: u64, fallbacks: u64) {
        if refused > 0 {
            self.series(None);
            self.budget.earn(&self.settings, refused);
            self.totals.count_rejections(Reason::Open, false, refused);
            self.totals.fallbacks += fallbacks;
        }
    }
}
