//! Reading a breaker, which changes only what time alone has brought about.

use alloc::{boxed::Box, string::String};

use super::{Backing, Breaker, Turn};
use crate::options::Key;
use crate::snapshot::{Rejections, Snapshot};
use crate::summary::Summary;
use crate::time::Nanos;
use crate::words::{Mode, Reason, Rule, State};

#[derive(Debug, Default)]
pub(super) struct Totals {
    pub successes: u64,
    pub failures: u64,
    pub timeouts: u64,
    pub ignored: u64,
    pub retries: u64,
    pub fallbacks: u64,
    pub hedges: u64,
    pub injected_failures: u64,
    pub injected_delays: u64,
    /// Successes of calls that enforcing would have rejected.
    pub dry_run_successes: u32,
    /// Boxed, as most breakers never reject.
    rejections: Option<Box<Rejections>>,
}

impl Totals {
    /// The low bits of the number of successes that show the dependency to be alive.
    pub fn enforced_successes(&self) -> u32 {
        (self.successes as u32).wrapping_sub(self.dry_run_successes)
    }

    pub fn count_rejections(&mut self, reason: Reason, dry_run: bool, count: u64) {
        self.rejections.get_or_insert_default()[reason as usize][usize::from(dry_run)] += count;
    }

    fn rejected(&self) -> u64 {
        self.rejections.as_ref().map_or(0, |counts| counts.as_flattened().iter().sum())
    }
}

impl Snapshot {
    /// The part of [`Self::rejected`] that has this reason, and was or was not a dry run.
    pub fn rejected_for(&self, reason: Reason, dry_run: bool) -> u64 {
        self.rejections[reason as usize][usize::from(dry_run)]
    }
}

impl Breaker {
    /// What the state reads.
    pub fn state(&mut self, turn: &mut Turn) -> State {
        self.tick(turn);
        self.look_for_hang(turn);
        self.read(turn).0
    }

    /// The state, and what opened it.
    pub(super) fn read(&mut self, turn: &mut Turn) -> (State, Option<Rule>) {
        let rule = match (self.settings.mode(), &self.backing, self.circuit.opened()) {
            (Mode::ForceClosed | Mode::Disabled, ..) => None,
            (Mode::ForceOpen, ..) => Some(Rule::ForceOpen),
            (_, Backing::Custom { opened: true, .. }, _) => Some(Rule::CustomState),
            (.., Some(open)) => return (self.circuit.state(self.now), Some(open.rule)),
            _ if self.settings[Key::OpenAtCapacity] == 0 => None,
            _ => (self.gate(turn).free_slots() == 0).then_some(Rule::OpenAtCapacity),
        };
        (if rule.is_some() { State::Open } else { State::Closed }, rule)
    }

    /// The state with the figures behind it.
    pub fn summary(&mut self, turn: &mut Turn) -> Summary {
        let now = self.tick(turn);
        let (state, rule) = self.read(turn);
        let opened = self.circuit.opened().filter(|open| Some(open.rule) == rule);
        let evidence = opened.map_or_else(|| self.circuit.evidence(now), |open| open.evidence);
        Summary {
            state,
            rule,
            window_calls: evidence.window.calls,
            window_failures: evidence.window.failures,
            window_slow: evidence.window.slow,
            consecutive_failures: evidence.run,
            in_flight: self.in_flight,
            retry_after: self.retry_after(),
            learned: self.learned(turn),
        }
    }

    /// A full reading.
    pub fn snapshot(&mut self, turn: &mut Turn) -> Snapshot {
        self.tick(turn);
        self.look_for_hang(turn);
        self.gate(turn).serve();
        let summary = self.summary(turn);
        let (evidence, totals) = (self.circuit.evidence(self.now), &self.totals);
        Snapshot {
            name: String::from(&*self.name),
            state: summary.state,
            mode: self.settings.mode(),
            options: self.settings.clone(),
            retry_after: summary.retry_after,
            in_flight: self.in_flight,
            queued: self.bulkhead.queued(),
            consecutive_failures: evidence.run,
            window_calls: evidence.window.calls,
            window_failures: evidence.window.failures,
            window_slow: evidence.window.slow,
            successes: totals.successes,
            failures: totals.failures,
            timeouts: totals.timeouts,
            ignored: totals.ignored,
            rejected: totals.rejected(),
            retries: totals.retries,
            fallbacks: totals.fallbacks,
            hedges: totals.hedges,
            injected_failures: totals.injected_failures,
            injected_delays: totals.injected_delays,
            rule: summary.rule,
            concurrency_limit: summary.concurrency_limit(),
            usual_failure_rate: summary.usual_failure_rate(),
            usual_duration: summary.usual_duration(),
            overdue_after: summary.overdue_after(),
            histograms: self.histograms.clone(),
            rejections: totals.rejections.as_deref().copied().unwrap_or_default(),
        }
    }

    fn retry_after(&self) -> Option<Nanos> {
        self.ask_circuit(self.settings.mode())?.1
    }

    /// The time of its latest visit.
    pub fn last_visit(&self) -> Nanos {
        self.now
    }

    /// Lets [`Self::activity`] know whether an open period is over, and changes nothing else.
    pub fn note_time(&mut self, now: Nanos) {
        self.circuit.note_time(now.max(self.now));
    }

    /// A number that changes with use, if the breaker may be forgotten: it is idle, and is closed or
    /// has been told that its open period is over.
    pub fn activity(&self) -> Option<u64> {
        let busy = self.in_flight + self.bulkhead.used + self.bulkhead.queued() > 0;
        let held_open = self.own.number(Key::Mode) == Some(Mode::ForceOpen as u64)
            || matches!(self.backing, Backing::Custom { opened: true, .. });
        let totals = &self.totals;
        (!busy && !held_open && self.circuit.opened().is_none_or(|open| open.over))
            .then(|| totals.successes + totals.failures + totals.ignored + totals.rejected())
    }
}
