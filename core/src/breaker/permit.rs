//! Permits, and what settling one does.

use super::{Backing, Breaker, Turn};
use crate::circuit::Verdict;
use crate::event::Event;
use crate::options::Key;
use crate::time::{NEVER, Nanos};
use crate::words::{Mode, Outcome};

/// An admitted attempt. It is a plain value, so the host must see that it is settled only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permit {
    pub(super) ticket: u64,
    /// [`NEVER`] if it was admitted on the fast lane without a look at the clock.
    pub(super) started: Nanos,
    /// The low bits of the total of successes when it started.
    pub(super) successes: u32,
    pub(super) admission: Admission,
    /// Whether `slow_call` was set when it started.
    pub(super) watched: bool,
    /// Which histogram it goes to.
    pub(super) series: u8,
    /// Whether the circuit admitted it as a probe, or a custom state as a health check.
    pub(super) probe: bool,
    /// Whether it was made inside a probe.
    pub(super) in_probe: bool,
    /// Whether it has an injected delay or failure.
    pub(super) injected: bool,
    /// Whether it is a retry or a hedge.
    pub(super) repeat: bool,
    /// Whether the adaptive options only count it, and do not learn from its time.
    pub(super) unsampled: bool,
}

/// How a call is treated, as the mode at its start decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// It holds a slot, and the circuit judges its outcome.
    Judged,
    /// It holds a slot and touches no rule.
    Unjudged,
    /// `enforce` would have rejected it, so it shows in the totals and nowhere else.
    DryRunOnly,
    /// The breaker is disabled.
    Uncounted,
}

impl Admission {
    pub fn under(mode: Mode) -> Self {
        match mode {
            Mode::Disabled => Self::Uncounted,
            Mode::ForceClosed => Self::Unjudged,
            _ => Self::Judged,
        }
    }

    pub fn holds_slot(self) -> bool {
        matches!(self, Self::Judged | Self::Unjudged)
    }
}

impl Permit {
    /// The permit of a call that a host admitted on the [`Lane`](super::Lane), given the ticket
    /// that it took and the lane's `successes` plus those counted since. Without `started`, a
    /// cancellation of it is never taken for a timeout.
    #[inline]
    pub fn on_lane(ticket: u64, successes: u32, started: Option<Nanos>) -> Self {
        let started = started.unwrap_or(NEVER);
        let admission = Admission::Judged;
        Self {
            ticket,
            started,
            successes,
            admission,
            watched: false,
            series: 0,
            probe: false,
            in_probe: false,
            injected: false,
            repeat: false,
            unsampled: false,
        }
    }

    /// The ticket, if the circuit or a custom state judges this attempt. Only then may its success
    /// be counted on the lane.
    #[inline]
    pub fn ticket(&self) -> Option<u64> {
        (self.admission == Admission::Judged).then_some(self.ticket)
    }

    /// The ticket, if this attempt is a probe. A host hands it to the calls that are made inside the
    /// attempt: see [`Task::set_probe`](crate::protocol::Task::set_probe).
    #[inline]
    pub fn probe(&self) -> Option<u64> {
        self.probe.then_some(self.ticket)
    }

    /// The permit as numbers: its ticket, its start, and a tag of 48 bits.
    #[inline]
    pub fn to_parts(self) -> [u64; 3] {
        let flags = u64::from(self.unsampled) << 7
            | u64::from(self.repeat) << 6
            | u64::from(self.injected) << 5
            | u64::from(self.in_probe) << 4
            | u64::from(self.probe) << 3
            | u64::from(self.watched) << 2
            | self.admission as u64;
        let tag = u64::from(self.successes) << 16 | u64::from(self.series) << 8 | flags;
        [self.ticket, self.started, tag]
    }

    /// The reverse of [`Self::to_parts`].
    #[inline]
    pub fn from_parts([ticket, started, tag]: [u64; 3]) -> Self {
        let admission = match tag & 3 {
            0 => Admission::Judged,
            1 => Admission::Unjudged,
            2 => Admission::DryRunOnly,
            _ => Admission::Uncounted,
        };
        let (successes, series) = ((tag >> 16) as u32, (tag >> 8) as u8);
        Self {
            ticket,
            started,
            successes,
            admission,
            watched: tag & 4 != 0,
            series,
            probe: tag & 8 != 0,
            in_probe: tag & 16 != 0,
            injected: tag & 32 != 0,
            repeat: tag & 64 != 0,
            unsampled: tag & 128 != 0,
        }
    }
}

/// How an attempt ended, as the host saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The target gave a value.
    Success,
    /// The target gave an error, or a value that `fail_if` took for one.
    Failure {
        /// The wait that the dependency asked for.
        retry_after: Option<Nanos>,
        /// False if `retry_if`, or the nature of the call, rules out a retry.
        retry: bool,
    },
    /// `ignore` matched, a classifier threw, the call was misused or the permit was dropped.
    Ignored,
    /// The attempt's time ran out, and the caller will not see its result.
    TimedOut {
        /// As for a failure.
        retry: bool,
        /// The target may still be running: see [`Call::take_overrun`](super::Call::take_overrun).
        runs_on: bool,
    },
    /// The caller gave up.
    Cancelled {
        /// Its reason was a timeout of its own.
        timed_out: bool,
    },
    /// The target failed on the caller's side, as with a breaker's rejection or a full pool of
    /// connections. It is counted as ignored, and is retried and falls back as a failure does.
    Refused {
        /// The wait that the error asks for. It delays a retry, and never lengthens an open period.
        retry_after: Option<Nanos>,
        /// As for a failure.
        retry: bool,
        /// The error is this same breaker's rejection for being open.
        own: bool,
    },
}

/// What an attempt counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counted {
    Success,
    Failure {
        asked: Nanos,
    },
    Timeout,
    Ignored,
    /// As `Ignored`, but `adaptive_limit` takes it for a caller's own timeout.
    GivenUp,
}

impl Breaker {
    /// Settles a permit from [`Self::start`] or from the lane.
    pub fn settle(&mut self, permit: Permit, report: Report, turn: &mut Turn) {
        let now = self.tick(turn);
        let counted = self.count_as(permit, report);
        self.record(permit, counted, now, false, turn);
    }

    /// Notes that the caller of [`Self::start`] used a fallback.
    pub fn record_fallback(&mut self, turn: &mut Turn) {
        if self.settings.mode() != Mode::Disabled {
            self.count_fallback(turn);
        }
    }

    pub(super) fn count_fallback(&mut self, turn: &mut Turn) {
        self.totals.fallbacks += 1;
        self.emit(turn, Event::Fallback);
    }

    /// Frees the slot of a target that ran on after its timeout.
    pub fn end_overrun(&mut self, turn: &mut Turn) {
        self.tick(turn);
        self.gate(turn).free_slot();
        self.finish(turn);
    }

    pub(super) fn count_as(&mut self, permit: Permit, report: Report) -> Counted {
        match report {
            Report::Refused { own, .. } => {
                if own && permit.probe {
                    self.circuit.add_place(permit.ticket);
                }
                Counted::Ignored
            }
            Report::Success => Counted::Success,
            Report::Failure { retry_after, .. } => {
                Counted::Failure { asked: retry_after.unwrap_or(0) }
            }
            Report::TimedOut { .. } | Report::Cancelled { timed_out: true } => Counted::Timeout,
            Report::Cancelled { .. } if self.seems_hung(permit) => Counted::Timeout,
            Report::Cancelled { .. } => Counted::GivenUp,
            Report::Ignored => Counted::Ignored,
        }
    }

    /// Whether the attempt has run for `abandoned_after` while no call succeeded.
    fn seems_hung(&self, permit: Permit) -> bool {
        let learned = self.circuit.adaptive.as_ref().and_then(|it| it.hang.abandoned_after());
        let learned = learned.filter(|_| self.settings.given(Key::AbandonedAfter).is_none());
        self.now.saturating_sub(permit.started)
            >= self.settings[Key::AbandonedAfter].min(learned.unwrap_or(NEVER))
            && self.totals.enforced_successes() == permit.successes
    }

    /// Whether the permit shows in this breaker's totals.
    #[inline]
    pub(super) fn counts(&self, permit: Permit) -> bool {
        permit.admission != Admission::Uncounted && permit.ticket >= self.oldest_ticket
    }

    /// Settles an attempt that answered at `answered`, which for a stream is before its end.
    pub(super) fn record(
        &mut self,
        permit: Permit,
        counted: Counted,
        answered: Nanos,
        keeps_slot: bool,
        turn: &mut Turn,
    ) {
        if !self.counts(permit) {
            return;
        }
        self.in_flight = self.in_flight.saturating_sub(1);
        self.circuit.adaptive.iter_mut().for_each(|it| it.note_time(self.now));
        let unsampled = permit.unsampled && counted == Counted::Success;
        let as_on_lane = unsampled && self.next_sample().is_some();
        if as_on_lane {
            self.bulkhead.used = self.bulkhead.used.saturating_sub(1);
        } else if permit.admission.holds_slot() && !keeps_slot {
            self.gate(turn).free_slot();
        }

        let duration = self.now.checked_sub(permit.started);
        let timed_out = counted == Counted::Timeout;
        let (outcome, total) = match counted {
            Counted::Success => (Outcome::Success, &mut self.totals.successes),
            Counted::Ignored | Counted::GivenUp => (Outcome::Ignored, &mut self.totals.ignored),
            _ => (Outcome::Failure, &mut self.totals.failures),
        };
        *total += 1;
        let dry_run_only = permit.admission == Admission::DryRunOnly && outcome == Outcome::Success;
        self.totals.dry_run_successes =
            self.totals.dry_run_successes.wrapping_add(dry_run_only.into());
        self.count_timeout(timed_out);
        match outcome {
            Outcome::Success => self.emit(turn, Event::Success { duration }),
            Outcome::Ignored => self.emit(turn, Event::Ignored { duration }),
            Outcome::Failure if permit.injected => {
                self.emit(turn, Event::InjectedFailure { duration, timed_out })
            }
            Outcome::Failure => self.emit(turn, Event::Failure { duration, timed_out }),
        }

        let took = answered.checked_sub(permit.started).filter(|_| outcome != Outcome::Ignored);
        if let Some(took) = took.filter(|_| self.settings[Key::Histogram] == 1) {
            self.observe_duration(permit.series, took);
        }
        let telling = took.or(duration.filter(|_| counted == Counted::GivenUp));
        if as_on_lane || unsampled && took.is_none() {
            self.note_untimed_successes(1);
        } else if let Some(took) = telling.filter(|_| permit.admission.holds_slot()) {
            self.learn(permit, outcome != Outcome::Success, took, turn);
        }
        if permit.admission == Admission::Judged {
            let verdict = (outcome != Outcome::Ignored).then(|| Verdict {
                // A fallback or a `catch` may have hidden the inner call's failure from the probe.
                failed: (permit.probe
                    && permit.ticket >= self.circuit.first_ticket
                    && self.circuit.take_failure_inside())
                    || (outcome == Outcome::Failure),
                slow: permit.watched && took >= Some(self.settings[Key::SlowCall]),
                asked: if let Counted::Failure { asked } = counted { asked } else { 0 },
                took: took.unwrap_or(0),
                repeat: permit.repeat,
            });
            turn.effects.judged = Some(outcome);
            self.judge(permit.ticket, verdict);
        } else if permit.in_probe && outcome == Outcome::Failure {
            self.circuit.note_failure_inside(permit.ticket);
        }
        self.finish(turn);
    }

    #[inline]
    pub(super) fn count_timeout(&mut self, timed_out: bool) {
        if timed_out {
            self.totals.timeouts += 1;
            self.note_error_type("timeout");
        }
    }

    /// The position of a command's histogram, which is added if need be.
    #[inline]
    pub(super) fn series(&mut self, command: Option<&str>) -> u8 {
        match self.settings[Key::Histogram] {
            0 => 0,
            _ => crate::histogram::series(&mut self.histograms, command),
        }
    }

    fn observe_duration(&mut self, series: u8, took: Nanos) {
        self.series(None);
        if let Some(histogram) = self.histograms.get_mut(usize::from(series)) {
            histogram.observe(took);
        }
    }

    fn judge(&mut self, ticket: u64, verdict: Option<Verdict>) {
        let current = self.circuit.leave(ticket);
        if let Backing::Custom { probe, .. } = &mut self.backing {
            probe.take_if(|probe| probe.0 == ticket);
        } else if current || self.answers_late(ticket, verdict) {
            self.apply_verdict(ticket, verdict);
        }
    }

    /// Tells the circuit, and its storage or fleet, about an attempt of the current generation.
    #[inline]
    pub(super) fn apply_verdict(&mut self, ticket: u64, verdict: Option<Verdict>) {
        let Self { circuit, settings, backing, now, .. } = self;
        let (probe, overtaken) = (circuit.opened().is_some(), circuit.overtaken_by(ticket));
        if let Some(verdict) = verdict {
            circuit.record(ticket, verdict, settings, *now, &mut self.random);
        }
        let open = circuit.opened().is_some();
        if let (Backing::Storage(storage), Some(verdict)) = (&mut *backing, verdict) {
            if verdict.failed || probe && verdict.fails_probe(settings) {
                storage.note_failure(*now);
            } else if probe && !open {
                storage.note_closed();
            }
        } else if let Some(member) = backing.member_mut() {
            if probe {
                member.note_probe(ticket, verdict, !open, *now, settings);
            } else if let Some(verdict) = verdict {
                member.note_call(verdict, overtaken, open, *now, settings);
            }
        }
    }
}
