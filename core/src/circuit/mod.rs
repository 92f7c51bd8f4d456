//! The circuit: closed, open and half-open, with no timers.
//!
//! Each admitted call takes the next ticket. A generation is a range of tickets, so one comparison
//! tells a late result, and one subtraction how many calls were admitted after another.

mod period;

use alloc::{boxed::Box, vec::Vec};

use crate::adaptive::{Adaptive, Outage};
use crate::chance::Random;
use crate::options::{Key, OFF, Settings};
use crate::rules::Evidence;
use crate::run::Run;
use crate::time::{NEVER, Nanos};
use crate::window::Window;
use crate::words::{Rule, State};

#[derive(Debug)]
pub(crate) struct Circuit {
    phase: Phase,
    pub generation: u64,
    pub first_ticket: u64,
    pub next_ticket: u64,
    /// Calls of this generation that have not been settled.
    unsettled: u64,
    run: Run,
    pub window: Window,
    /// There is one under `adaptive_circuit`.
    pub adaptive: Option<Box<Adaptive>>,
}

#[derive(Debug)]
enum Phase {
    Closed {
        /// [`NEVER`] with no ramp.
        ramp_since: Nanos,
        /// How many probes came just before, if they closed it, and the reopenings until then.
        probes: u16,
        reopenings: u32,
    },
    Open(Box<Open>),
}

/// An open circuit, which is half-open from `until` on.
#[derive(Debug)]
pub(crate) struct Open {
    pub until: Nanos,
    pub rule: Rule,
    /// The figures when it opened.
    pub evidence: Evidence,
    /// They are its fleet's.
    pooled: bool,
    /// Whether a probe has been admitted.
    pub probed: bool,
    reopenings: u32,
    /// A registry has found that the period is over.
    pub over: bool,
    /// The ticket of each running probe, and when it loses its place.
    leases: Vec<(u64, Nanos)>,
    /// Probes that may run beyond the `probes` option: see [`Circuit::add_place`].
    extra_places: u64,
    failed_inside: bool,
    successes: u64,
    failures: u64,
}

/// How a call of the current generation ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    pub failed: bool,
    pub slow: bool,
    /// The wait that the dependency asked for, or 0.
    pub asked: Nanos,
    /// How long it ran, or 0 if that is not known.
    pub took: Nanos,
    /// It was a retry or a hedge.
    pub repeat: bool,
}

impl Verdict {
    pub fn failure(took: Nanos) -> Self {
        Self { failed: true, slow: false, asked: 0, took, repeat: false }
    }

    pub fn fails_probe(self, settings: &Settings) -> bool {
        self.failed || self.slow && settings[Key::SlowCallRate] != OFF
    }
}

impl Circuit {
    pub fn new(settings: &Settings, now: Nanos) -> Self {
        Self {
            phase: Phase::Closed { ramp_since: NEVER, probes: 0, reopenings: 0 },
            generation: 0,
            first_ticket: 0,
            next_ticket: 0,
            unsettled: 0,
            run: Run::default(),
            window: Window::new(settings, now),
            adaptive: (settings[Key::AdaptiveCircuit] == 1).then(Box::default),
        }
    }

    pub fn reconfigure(&mut self, old: &Settings, new: &Settings, now: Nanos) {
        self.window.reconfigure(new, now);
        if new[Key::AdaptiveCircuit] != old[Key::AdaptiveCircuit] {
            self.adaptive = (new[Key::AdaptiveCircuit] == 1).then(Box::default);
            let first_ticket = self.next_ticket;
            self.adaptive.iter_mut().for_each(|it| it.outage = Outage::starting(now, first_ticket));
        }
        self.adaptive.iter_mut().for_each(|it| it.stop_sampling(now));
        // A longer ramp must not revive one that is over.
        if let (None, Phase::Closed { ramp_since, .. }) = (self.ramp(old, now), &mut self.phase) {
            *ramp_since = NEVER;
        }
    }

    pub fn opened(&self) -> Option<&Open> {
        match &self.phase {
            Phase::Closed { .. } => None,
            Phase::Open(open) => Some(open),
        }
    }

    pub fn note_time(&mut self, now: Nanos) {
        if let Phase::Open(open) = &mut self.phase {
            open.over = now >= open.until;
        }
    }

    pub fn state(&self, now: Nanos) -> State {
        match self.opened() {
            None => State::Closed,
            Some(open) if now < open.until => State::Open,
            Some(_) => State::HalfOpen,
        }
    }

    /// How long until the circuit would admit a call, unless it would now.
    pub fn refusal(&self, settings: &Settings, now: Nanos) -> Option<Nanos> {
        let open = self.opened()?;
        if now < open.until {
            return Some(open.until - now);
        }
        let wait = wait_for_lease(open.leases.iter().map(|(_, end)| *end), settings, now)?;
        // A probe that is overdue has failed, which comes well before its lease ends.
        let overdue = self.adaptive.as_ref().and_then(|it| it.hang.overdue_after());
        Some(wait.min(overdue.unwrap_or(NEVER)))
    }

    /// Whether this ticket is that of a probe which is running and has its place.
    pub fn is_probing(&self, ticket: u64, now: Nanos) -> bool {
        self.opened().is_some_and(|open| open.leases.iter().any(|it| it.0 == ticket && now < it.1))
    }

    /// Makes room for one more call beside a running probe, until the circuit changes.
    ///
    /// This is for a probe that failed because this circuit refused a call inside it. Its host
    /// could not tell that the two belong together, so without this no probe would ever succeed.
    pub fn add_place(&mut self, ticket: u64) {
        if let (Phase::Open(open), true) = (&mut self.phase, ticket >= self.first_ticket) {
            open.extra_places += 1;
        }
    }

    /// Whether a place from [`Self::add_place`] is free.
    pub fn has_extra_place(&self, settings: &Settings, now: Nanos) -> bool {
        self.opened().filter(|open| open.extra_places > 0).is_some_and(|open| {
            let running = open.leases.iter().filter(|(_, end)| now < *end).count() as u64;
            (1..settings[Key::Probes].saturating_add(open.extra_places)).contains(&running)
        })
    }

    /// How far the ramp has come, while there is one.
    pub fn ramp(&self, settings: &Settings, now: Nanos) -> Option<Nanos> {
        let Phase::Closed { ramp_since, .. } = self.phase else { return None };
        let length = settings.get(Key::RampUp)?;
        now.checked_sub(ramp_since).filter(|elapsed| *elapsed < length)
    }

    /// The share admitted rises evenly from a tenth to all.
    pub fn ramp_refuses(&self, settings: &Settings, now: Nanos, random: &mut Random) -> bool {
        let length = settings[Key::RampUp];
        self.ramp(settings, now)
            .is_some_and(|done| random.below(length) >= (length + 9 * done) / 10)
    }

    /// Admits a call that [`Self::refusal`] let through, and gives its ticket.
    pub fn admit(&mut self, settings: &Settings, repeat: bool, now: Nanos) -> u64 {
        let ticket = self.next_ticket;
        self.next_ticket += 1;
        self.unsettled += 1;
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.note_time(now);
            adaptive.sampler.in_flight += 1;
            if !adaptive.sampler.skips(ticket, now) {
                adaptive.hang.note_start(ticket, matches!(self.phase, Phase::Open(_)), repeat, now);
            }
        }
        if let Phase::Open(open) = &mut self.phase {
            open.probed = true;
            open.leases.retain(|(_, end)| now < *end);
            open.leases.push((ticket, now.saturating_add(settings[Key::ProbeLease])));
        }
        ticket
    }

    /// Takes over what a host counted on the fast lane of `generation`.
    pub fn absorb(&mut self, generation: u64, admitted: u64, succeeded: u64) {
        self.next_ticket += admitted;
        if generation != self.generation {
            // The fleet changed the circuit while the lane was open, so all these calls are late.
            self.first_ticket += admitted;
            return;
        }
        self.unsettled = (self.unsettled + admitted).saturating_sub(succeeded);
        if succeeded > 0 {
            self.run.add_successes(succeeded);
            self.window.add_successes(succeeded);
            self.adaptive.iter_mut().for_each(|it| it.score.add_successes(succeeded));
        }
    }

    /// Notes that a call has ended, and says whether it belongs to the current generation.
    pub fn leave(&mut self, ticket: u64) -> bool {
        if ticket < self.first_ticket {
            return false;
        }
        self.unsettled = self.unsettled.saturating_sub(1);
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.hang.note_end(ticket);
            adaptive.sampler.note_end(ticket);
        }
        if let Phase::Open(open) = &mut self.phase {
            open.leases.retain(|(holder, _)| *holder != ticket);
        }
        true
    }

    /// Forgets a success of the current generation, which is about to be recorded as a failure.
    pub fn take_back_success(&mut self) {
        if let Phase::Open(open) = &mut self.phase {
            open.successes = open.successes.saturating_sub(1);
        } else {
            self.run.take_back_success();
            self.window.take_back_success();
            self.adaptive.iter_mut().for_each(|it| it.score.take_back_success());
        }
    }

    /// Goes back to half-open if this is the ticket of a probe that helped to close the circuit, and
    /// says whether it is. That probe is about to be recorded as a failure.
    pub fn take_back_closing(&mut self, ticket: u64, now: Nanos) -> bool {
        let Phase::Closed { probes, reopenings, .. } = self.phase else { return false };
        if !(self.first_ticket.saturating_sub(probes.into())..self.first_ticket).contains(&ticket) {
            return false;
        }
        self.open(now, Rule::ReopenAfter, now);
        if let Phase::Open(open) = &mut self.phase {
            open.reopenings = reopenings;
        }
        true
    }

    /// Notes the failure of a call inside a probe. Its ticket is the one after the latest probe's.
    pub fn note_failure_inside(&mut self, ticket: u64) {
        if let (Phase::Open(open), true) = (&mut self.phase, ticket > self.first_ticket) {
            open.failed_inside = true;
        }
    }

    /// Whether such a call has failed since a probe was last judged.
    #[inline]
    pub fn take_failure_inside(&mut self) -> bool {
        let Phase::Open(open) = &mut self.phase else { return false };
        core::mem::take(&mut open.failed_inside)
    }

    /// Judges a call that has just left.
    pub fn record(
        &mut self,
        ticket: u64,
        verdict: Verdict,
        settings: &Settings,
        now: Nanos,
        random: &mut Random,
    ) {
        let close_after = self.close_after(settings);
        let rule = match &mut self.phase {
            Phase::Closed { .. } => self.count_closed(ticket, verdict, settings, now),
            Phase::Open(open) if verdict.fails_probe(settings) => {
                open.failures += 1;
                let spent = open.failures >= settings[Key::ReopenAfter];
                open.reopenings = open.reopenings.saturating_add(spent.into());
                spent.then_some(Rule::ReopenAfter)
            }
            Phase::Open(open) => {
                open.successes += 1;
                if open.successes >= close_after {
                    self.close(settings, now, true);
                }
                return;
            }
        };
        if let Some(rule) = rule {
            self.open_by_rule(rule, verdict, settings, now, random);
        }
    }

    fn count_closed(
        &mut self,
        ticket: u64,
        verdict: Verdict,
        settings: &Settings,
        now: Nanos,
    ) -> Option<Rule> {
        self.window.record(now, verdict.failed, verdict.slow);
        match verdict.failed {
            true => self.run.add_failure(now),
            false => self.run.add_successes(1),
        }
        let overtaken = self.overtaken_by(ticket);
        let scored =
            self.adaptive.as_mut().is_some_and(|it| it.count(ticket, verdict, overtaken, now));
        if !verdict.failed && !verdict.slow {
            return None;
        }
        let given = Evidence { overtaken, ..self.evidence(now) }.rule_met(settings);
        given.or(scored.then_some(Rule::FailureScore))
    }

    /// How many calls that began before this one are still running.
    pub fn overtaken_by(&self, ticket: u64) -> u64 {
        self.unsettled.saturating_sub(self.next_ticket.saturating_sub(ticket).saturating_sub(1))
    }

    pub fn evidence(&self, now: Nanos) -> Evidence {
        let run_age = now - self.run.since;
        Evidence { window: self.window.counts(now), run: self.run.length, run_age, overtaken: 0 }
    }

    /// Opens the circuit, or replaces its period. The doubling carries on.
    pub fn open(&mut self, until: Nanos, rule: Rule, now: Nanos) {
        if let Some(adaptive) = &mut self.adaptive {
            if rule == Rule::Trip {
                adaptive.outage = Outage::starting(until, 0);
            } else if matches!(self.phase, Phase::Closed { .. }) {
                adaptive.begin_outage(now);
            }
            adaptive.outage.first_ticket = self.next_ticket;
        }
        self.phase = Phase::Open(Box::new(Open {
            until,
            rule,
            evidence: self.evidence(now),
            pooled: false,
            probed: false,
            reopenings: self.opened().map_or(0, |open| open.reopenings),
            over: false,
            leases: Vec::new(),
            extra_places: 0,
            failed_inside: false,
            successes: 0,
            failures: 0,
        }));
        self.next_generation();
    }

    /// Gives an open circuit the figures that opened its fleet.
    pub fn replace_evidence(&mut self, evidence: Evidence) {
        if let Phase::Open(open) = &mut self.phase {
            (open.evidence, open.pooled) = (evidence, true);
        }
    }

    pub fn close(&mut self, settings: &Settings, now: Nanos, by_probes: bool) {
        let ramps = by_probes && settings[Key::RampUp] != OFF;
        let probes = if by_probes { self.next_ticket - self.first_ticket } else { 0 };
        self.phase = Phase::Closed {
            ramp_since: if ramps { now } else { NEVER },
            probes: probes.try_into().unwrap_or(u16::MAX),
            reopenings: self.opened().map_or(0, |open| open.reopenings),
        };
        self.window = Window::new(settings, now);
        self.run = Run::default();
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.outage.end(if by_probes { adaptive.threshold() - 1 } else { 0 }, now);
            adaptive.score.clear();
        }
        self.next_generation();
    }

    /// Makes every call admitted so far a late one.
    pub fn next_generation(&mut self) {
        self.generation += 1;
        self.first_ticket = self.next_ticket;
        self.unsettled = 0;
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.hang.clear();
            adaptive.sampler.next = None;
        }
        if let Phase::Open(open) = &mut self.phase {
            open.leases.clear();
        }
    }
}

/// How long until a probe may run, given when each lease ends, unless one may now.
pub(crate) fn wait_for_lease(
    ends: impl Iterator<Item = Nanos>,
    settings: &Settings,
    now: Nanos,
) -> Option<Nanos> {
    let running = ends.filter(|end| now < *end);
    let (count, first) =
        running.fold((0, NEVER), |(count, first), end| (count + 1, end.min(first)));
    (count >= settings[Key::Probes]).then(|| first - now)
}
