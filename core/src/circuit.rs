//! The circuit: closed, open and half-open, with no timers.
//!
//! Each admitted call takes the next ticket. A generation is a range of tickets, so one comparison
//! tells a late result, and one subtraction how many calls were admitted after another.

use alloc::{boxed::Box, vec::Vec};

use crate::chance::Random;
use crate::options::{Key, OFF, Settings};
use crate::rules::{Evidence, period};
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
    run: u64,
    run_since: Nanos,
    pub window: Window,
}

#[derive(Debug)]
enum Phase {
    /// `ramp_since` is [`NEVER`] with no ramp.
    Closed {
        ramp_since: Nanos,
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
    /// Whether a probe has been admitted.
    pub probed: bool,
    reopenings: u32,
    /// The ticket of each running probe, and when it loses its place.
    leases: Vec<(u64, Nanos)>,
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
}

impl Verdict {
    pub fn fails_probe(self, settings: &Settings) -> bool {
        self.failed || self.slow && settings[Key::SlowCallRate] != OFF
    }
}

impl Circuit {
    pub fn new(settings: &Settings, now: Nanos) -> Self {
        Self {
            phase: Phase::Closed { ramp_since: NEVER },
            generation: 0,
            first_ticket: 0,
            next_ticket: 0,
            unsettled: 0,
            run: 0,
            run_since: 0,
            window: Window::new(settings, now),
        }
    }

    pub fn reconfigure(&mut self, old: &Settings, new: &Settings, now: Nanos) {
        self.window.reconfigure(new, now);
        // A longer ramp must not revive one that is over.
        if self.opened().is_none() && self.ramp(old, now).is_none() {
            self.phase = Phase::Closed { ramp_since: NEVER };
        }
    }

    pub fn opened(&self) -> Option<&Open> {
        match &self.phase {
            Phase::Closed { .. } => None,
            Phase::Open(open) => Some(open),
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
        wait_for_lease(open.leases.iter().map(|(_, end)| *end), settings, now)
    }

    /// How far the ramp has come, while there is one.
    pub fn ramp(&self, settings: &Settings, now: Nanos) -> Option<Nanos> {
        let Phase::Closed { ramp_since } = self.phase else { return None };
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
    pub fn admit(&mut self, settings: &Settings, now: Nanos) -> u64 {
        let ticket = self.next_ticket;
        self.next_ticket += 1;
        self.unsettled += 1;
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
            self.run = 0;
            self.window.add_successes(succeeded);
        }
    }

    /// Notes that a call has ended, and says whether it belongs to the current generation.
    pub fn leave(&mut self, ticket: u64) -> bool {
        if ticket < self.first_ticket {
            return false;
        }
        self.unsettled = self.unsettled.saturating_sub(1);
        if let Phase::Open(open) = &mut self.phase {
            open.leases.retain(|(holder, _)| *holder != ticket);
        }
        true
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
        let (rule, reopenings) = match &mut self.phase {
            Phase::Closed { .. } => (self.count_closed(ticket, verdict, settings, now), 0),
            Phase::Open(open) if verdict.fails_probe(settings) => {
                open.failures += 1;
                let spent = open.failures >= settings[Key::ReopenAfter];
                open.reopenings = open.reopenings.saturating_add(spent.into());
                (spent.then_some(Rule::ReopenAfter), open.reopenings)
            }
            Phase::Open(open) => {
                open.successes += 1;
                if open.successes >= settings[Key::CloseAfter] {
                    self.close(settings, now, true);
                }
                return;
            }
        };
        if let Some(rule) = rule {
            let until = now.saturating_add(period(settings, reopenings, verdict.asked, random));
            self.open(until, rule, now);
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
        if self.run == 0 {
            self.run_since = now;
        }
        self.run = if verdict.failed { self.run + 1 } else { 0 };
        if !verdict.failed && !verdict.slow {
            return None;
        }
        Evidence { overtaken: self.overtaken_by(ticket), ..self.evidence(now) }.rule_met(settings)
    }

    /// How many calls that began before this one are still running.
    pub fn overtaken_by(&self, ticket: u64) -> u64 {
        self.unsettled.saturating_sub(self.next_ticket.saturating_sub(ticket).saturating_sub(1))
    }

    pub fn evidence(&self, now: Nanos) -> Evidence {
        let run_age = now - self.run_since;
        Evidence { window: self.window.counts(now), run: self.run, run_age, overtaken: 0 }
    }

    /// Opens the circuit, or replaces its period. The doubling carries on.
    pub fn open(&mut self, until: Nanos, rule: Rule, now: Nanos) {
        self.phase = Phase::Open(Box::new(Open {
            until,
            rule,
            evidence: self.evidence(now),
            probed: false,
            reopenings: self.opened().map_or(0, |open| open.reopenings),
            leases: Vec::new(),
            successes: 0,
            failures: 0,
        }));
        self.next_generation();
    }

    pub fn close(&mut self, settings: &Settings, now: Nanos, by_probes: bool) {
        let ramps = by_probes && settings[Key::RampUp] != OFF;
        self.phase = Phase::Closed { ramp_since: if ramps { now } else { NEVER } };
        self.window = Window::new(settings, now);
        self.run = 0;
        self.next_generation();
    }

    /// Makes every call admitted so far a late one.
    pub fn next_generation(&mut self) {
        self.generation += 1;
        self.first_ticket = self.next_ticket;
        self.unsettled = 0;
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
