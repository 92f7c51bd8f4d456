//! One attempt of a whole call: its start, what it counts as, and whether a retry follows.

use super::call::{Answer, Call, Stage};
use super::permit::{Admission, Counted, Permit, Report};
use super::{Breaker, Turn};
use crate::chance::Random;
use crate::protocol::Injection;
use crate::retry;
use crate::time::{NEVER, Nanos};
use crate::words::Status;

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub number: u32,
    pub permit: Permit,
    pub until: Nanos,
    /// The end of an injected delay, or 0 once the host may run the attempt.
    pub held_until: Nanos,
    pub injection: Injection,
    /// The queue used up part of the deadline, so running out is not the dependency's fault alone.
    pub shortened: bool,
    pub first_item: Option<Nanos>,
    /// The host was paused for so long that this would explain a timeout.
    pub paused: bool,
}

impl Attempt {
    #[inline]
    pub fn new(number: u32, permit: Permit, until: Nanos, shortened: bool) -> Self {
        let injection = Injection::None;
        Self {
            number,
            permit,
            until,
            held_until: 0,
            injection,
            shortened,
            first_item: None,
            paused: false,
        }
    }
}

impl Call {
    /// Makes this the attempt that the next report is about.
    #[inline]
    pub(super) fn run(&mut self, attempt: Attempt) {
        let Attempt { until, permit, .. } = attempt;
        self.allowed = if until == NEVER { NEVER } else { until.saturating_sub(permit.started) };
        self.stage = Stage::Running(attempt);
    }
}

impl Report {
    /// If it is one that may be retried: whether that is wanted, and the wait that was asked for.
    #[inline]
    pub(super) fn failure(self) -> Option<(bool, Nanos)> {
        match self {
            Self::Failure { retry_after, retry } | Self::Refused { retry_after, retry, .. } => {
                Some((retry, retry_after.unwrap_or(0)))
            }
            Self::TimedOut { retry, .. } => Some((retry, 0)),
            Self::Success | Self::Ignored | Self::Cancelled { .. } => None,
        }
    }
}

impl Breaker {
    /// Starts an attempt that has been let in.
    #[inline]
    pub(super) fn start_attempt(
        &mut self,
        call: &mut Call,
        has_token: bool,
        queued: bool,
        turn: &mut Turn,
    ) {
        call.attempts += 1;
        let in_probe = call.in_probe && call.admission == Admission::Judged;
        let admission = if in_probe { Admission::Unjudged } else { call.admission };
        let permit = Permit {
            in_probe,
            ..self.admit(admission, call.series, has_token, call.attempts > 1, turn)
        };
        let own_limit = self.now.saturating_add(call.timeout);
        let until = own_limit.min(call.deadline);
        call.run(Attempt::new(call.attempts, permit, until, queued && until < own_limit));
        if self.injects() {
            self.inject(call, turn);
        }
    }

    /// Counts an attempt that has ended.
    #[inline]
    pub(super) fn end_attempt(
        &mut self,
        call: &mut Call,
        attempt: Attempt,
        report: Report,
        turn: &mut Turn,
    ) {
        let Attempt { permit, until, shortened, first_item, paused, injection, .. } = attempt;
        let answered = first_item.unwrap_or(self.now);
        let cancelled = matches!(report, Report::Cancelled { .. });
        let timed_out = matches!(report, Report::TimedOut { .. });
        // A target that ended before it could be stopped has timed out too, but its own value or
        // error stands.
        let late = answered >= until && !matches!(report, Report::Refused { .. });
        let counted = match () {
            () if cancelled && first_item.is_some() => Counted::Ignored,
            () if !late && !timed_out => self.count_as(permit, report),
            () if shortened => self.count_as(permit, Report::Cancelled { timed_out: false }),
            () => Counted::Timeout,
        };
        let excused = paused
            && counted == Counted::Timeout
            && (report == Report::Success || self.excuses_pause(permit));
        let counted = if excused { Counted::Ignored } else { counted };
        let keeps_slot = matches!(report, Report::TimedOut { runs_on: true, .. })
            && injection == Injection::None
            && permit.admission.holds_slot()
            && permit.ticket >= self.oldest_ticket
            && self.gate(turn).has_limit();
        call.overrun = keeps_slot.then(|| self.now.saturating_add(call.allowed));
        call.target_duration += self.now.saturating_sub(permit.started);
        self.record(permit, counted, answered, keeps_slot, turn);
    }

    /// Carries on once no attempt is running, and the last has ended with this report.
    #[inline]
    pub(super) fn retry_or_end(&mut self, call: &mut Call, report: Report, turn: &mut Turn) {
        let ending = match report {
            Report::Success => (Status::Ok, Answer::Target),
            Report::Cancelled { .. } => (Status::Cancelled, Answer::Target),
            Report::TimedOut { .. } => (Status::TimedOut, Answer::Timeout),
            _ => (Status::Failed, Answer::Target),
        };
        let failure = report.failure();
        match failure.and_then(|(retry, asked)| self.backoff(call, asked, retry)) {
            Some(delay) => {
                (call.last, call.delay) = (Some(ending), delay);
                call.stage = Stage::Backoff { until: self.now + delay };
            }
            None => self.end(call, ending, failure.is_some(), None, turn),
        }
    }

    /// The delay before the next attempt, if there is to be one.
    fn backoff(&mut self, call: &Call, asked: Nanos, wanted: bool) -> Option<Nanos> {
        if !wanted || !call.may_retry() || call.impatient && asked > 0 {
            return None;
        }
        let dry_run_only = call.admission == Admission::DryRunOnly;
        let spare = &mut self.spare_random();
        let random = if dry_run_only { spare } else { &mut self.random };
        let retries = call.attempts - u32::from(call.hedges) - 1;
        let delay = match call.impatient {
            true => 0,
            false => retry::delay(&self.settings, retries, asked, random)?,
        };
        let in_time = self.now.saturating_add(delay) < call.deadline;
        (in_time && self.budget.spend(&self.settings, dry_run_only)).then_some(delay)
    }

    /// A generator for calls that only a dry run lets in, so that the others draw the same random
    /// numbers as under `enforce`.
    pub(super) fn spare_random(&self) -> Random {
        Random(self.random.0 ^ self.now ^ self.totals.failures)
    }
}
