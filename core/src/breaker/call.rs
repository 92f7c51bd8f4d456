//! The driver of a whole call: fallback, deadline, retry, circuit, bulkhead, timeout, target.
//!
//! It says what comes next as a [`Step`]. [`crate::protocol`] puts everything else that a call
//! involves in order around those steps.

use core::task::Waker;

use super::admission::{Entry, entry_mode};
use super::pause;
use super::permit::{Admission, Counted, Permit, Report};
use super::{Breaker, Turn};
use crate::bulkhead::{Place, Progress};
use crate::chance::Random;
use crate::event::Event;
use crate::options::{Key, OFF};
use crate::summary::Rejection;
use crate::time::{NEVER, Nanos};
use crate::words::{Form, Mode, Status};
use crate::{histogram, retry};

/// What the caller asks of one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan<'a> {
    /// The call's own timeout. 0 has already expired, and [`NEVER`] is none.
    pub timeout: Option<Nanos>,
    /// The label of this kind of call.
    pub command: Option<&'a str>,
    /// There is a fallback.
    pub fallback: bool,
    /// The caller gets a result rather than an error, and so no fallback.
    pub returning: bool,
    /// The host cannot wait: the call never queues, and retries at once or not at all.
    pub impatient: bool,
}

/// What a host does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run the target, then [`Breaker::report`].
    Run {
        /// When the attempt times out, or [`NEVER`].
        until: Nanos,
    },
    /// Call [`Breaker::resume`] at `until`, or sooner if woken. Coming early does no harm.
    Wait {
        /// May be now, or [`NEVER`].
        until: Nanos,
        /// Only time is waited for, so a blocking host moves a manual clock there.
        delay: bool,
    },
    /// The call is over.
    Done(Done),
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Done {
    /// Its status.
    pub status: Status,
    /// What the caller, or the fallback, gets.
    pub answer: Answer,
    /// The fallback is to run. It has been counted.
    pub fallback: bool,
}

/// What a call ends with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The last attempt's value or error as it is, or the caller's cancellation.
    Target,
    /// A timeout error, after [`Call::allowed`].
    Timeout,
    /// The error for [`Call::rejection`].
    Rejection,
}

/// The state of one call, which its host holds.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    stage: Stage,
    mode: Mode,
    admission: Admission,
    form: Form,
    fallback: bool,
    impatient: bool,
    /// Its next attempt is part of a running probe.
    pub(crate) in_probe: bool,
    series: u8,
    attempts: u32,
    retries: u32,
    /// How the last attempt ended, for when there is no other.
    last: Option<(Status, Answer)>,
    began: Nanos,
    ended: Nanos,
    deadline: Nanos,
    timeout: Nanos,
    allowed: Nanos,
    delay: Nanos,
    target_duration: Nanos,
    overrun: Option<Nanos>,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Queued(Place),
    Running(Attempt),
    Backoff {
        until: Nanos,
    },
    /// It would be a probe, and waits for the fleet's lease.
    Claiming {
        until: Nanos,
    },
    Over(Done, Option<Rejection>),
}

#[derive(Clone, Copy, Debug)]
struct Attempt {
    permit: Permit,
    until: Nanos,
    /// The queue used up part of the deadline, so running out is not the dependency's fault alone.
    shortened: bool,
    first_item: Option<Nanos>,
    /// The host was paused for so long that this would explain a timeout.
    paused: bool,
}

impl Attempt {
    #[inline]
    fn new(permit: Permit, until: Nanos, shortened: bool) -> Self {
        Self { permit, until, shortened, first_item: None, paused: false }
    }
}

impl Call {
    /// How many attempts have started.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether a failure of the running attempt could be retried, so that `retry_if` matters.
    pub fn may_retry(&self) -> bool {
        self.attempts <= self.retries
    }

    /// The permit of the running attempt.
    pub fn permit(&self) -> Option<Permit> {
        let Stage::Running(attempt) = &self.stage else { return None };
        Some(attempt.permit)
    }

    /// The time that the latest attempt was allowed, if it had a limit.
    pub fn allowed(&self) -> Option<Nanos> {
        Some(self.allowed).filter(|allowed| *allowed != NEVER)
    }

    /// How long the call took, once it is over.
    pub fn elapsed(&self) -> Nanos {
        self.ended.saturating_sub(self.began)
    }

    /// The rejection that ended it.
    pub fn rejection(&self) -> Option<Rejection> {
        self.borrow_rejection().copied()
    }

    #[inline]
    pub(crate) fn borrow_rejection(&self) -> Option<&Rejection> {
        let Stage::Over(_, rejection) = &self.stage else { return None };
        rejection.as_ref()
    }

    /// The mode that it began under.
    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    /// After a timeout whose target runs on: until when it may keep its slot. The host then calls
    /// [`Breaker::end_overrun`] once, at that time or when the target ends.
    pub fn take_overrun(&mut self) -> Option<Nanos> {
        self.overrun.take()
    }

    /// Notes a stream's first item. From then on timeout, slowness, retry and fallback do not
    /// apply, and cancelling is neutral.
    pub fn first_item(&mut self, now: Nanos) {
        if let Stage::Running(attempt) = &mut self.stage {
            attempt.first_item = Some(now);
            (self.retries, self.fallback) = (0, false);
        }
    }

    /// Notes the host's longest pause during the running attempt, which is about to end at `now`.
    pub(crate) fn note_pause(&mut self, pause: Nanos, now: Nanos) {
        if let Stage::Running(attempt) = &mut self.stage {
            let time = self.allowed.min(now.saturating_sub(attempt.permit.started));
            attempt.paused = pause::explains(pause, time);
        }
    }

    #[inline]
    fn entry_mode(&self) -> Mode {
        entry_mode(self.mode, self.in_probe)
    }

    #[inline]
    fn step(&self, now: Nanos) -> Step {
        match self.stage {
            Stage::Running(attempt) => Step::Run { until: attempt.until },
            Stage::Backoff { until } => Step::Wait { until, delay: true },
            Stage::Over(done, _) => Step::Done(done),
            // The first `resume` brings the waker.
            Stage::Queued(_) | Stage::Claiming { .. } => Step::Wait { until: now, delay: false },
        }
    }
}

impl Breaker {
    /// Starts a whole call.
    pub fn begin(&mut self, plan: Plan<'_>, turn: &mut Turn) -> (Call, Step) {
        let mut call = self.plan_call(plan, turn);
        let step = self.begin_planned(&mut call, turn);
        (call, step)
    }

    #[inline]
    pub(crate) fn plan_call(&mut self, plan: Plan<'_>, turn: &Turn) -> Call {
        let now = self.tick(turn);
        self.new_call(plan, self.settings.mode(), now)
    }

    #[inline]
    pub(crate) fn begin_planned(&mut self, call: &mut Call, turn: &mut Turn) -> Step {
        if call.timeout == 0 {
            self.end(call, (Status::TimedOut, Answer::Timeout), true, None, turn);
        } else {
            self.budget.earn(&self.settings, 1);
            self.attempt(call, NEVER, turn);
        }
        call.step(self.now)
    }

    /// Makes a running [`Call`] of one that was admitted on the lane, with the lane's `allowance`,
    /// and has not ended in a quick success.
    #[inline]
    pub fn adopt(&mut self, permit: Permit, allowance: Nanos, plan: Plan<'_>, turn: &Turn) -> Call {
        let began = permit.started.min(self.tick(turn));
        let mut call = self.new_call(plan, Mode::Enforce, began);
        let until = permit.started.saturating_add(allowance);
        call.stage = Stage::Running(Attempt::new(permit, until, false));
        (call.attempts, call.allowed) = (1, allowance);
        call
    }

    #[inline]
    fn new_call(&mut self, plan: Plan<'_>, mode: Mode, began: Nanos) -> Call {
        let of_command = || self.config.as_ref()?.command_timeout(&self.name, plan.command?);
        let timeout = plan.timeout.or_else(of_command).unwrap_or(self.settings[Key::Timeout]);
        let (timeout, deadline, retries) = match mode {
            Mode::Disabled => (NEVER, NEVER, 0),
            _ => (timeout, self.settings[Key::Deadline], self.settings[Key::Retries] as u32),
        };
        let series = match self.settings[Key::Histogram] {
            0 => 0,
            _ => histogram::series(&mut self.histograms, plan.command),
        };
        Call {
            stage: Stage::Backoff { until: began },
            mode,
            admission: Admission::under(mode),
            form: if plan.returning { Form::Return } else { Form::Throw },
            fallback: plan.fallback && !plan.returning,
            impatient: plan.impatient,
            in_probe: false,
            series,
            attempts: 0,
            retries,
            last: None,
            began,
            ended: began,
            deadline: began.saturating_add(deadline),
            timeout,
            allowed: timeout.min(deadline),
            delay: 0,
            target_duration: 0,
            overrun: None,
        }
    }

    /// Carries on after a [`Step::Wait`]. `waker` is woken if the next wait ends early.
    pub fn resume(&mut self, call: &mut Call, waker: &Waker, turn: &mut Turn) -> Step {
        let now = self.tick(turn);
        match (call.stage, call.last) {
            (Stage::Backoff { .. }, Some(last)) if now >= call.deadline => {
                self.end(call, last, true, None, turn);
            }
            (Stage::Backoff { until }, _) if now >= until => self.attempt(call, NEVER, turn),
            (Stage::Claiming { until }, _) => {
                self.attempt(call, until, turn);
                if let (Stage::Claiming { until }, Some(member)) =
                    (call.stage, self.backing.member_mut())
                {
                    member.await_lease(waker);
                    return Step::Wait { until, delay: false };
                }
            }
            (Stage::Queued(place), _) => {
                let progress = self.gate(turn).look(place, waker);
                if let Progress::Waiting { until, delay } = progress {
                    return Step::Wait { until, delay };
                }
                let entry = self.leave_queue(place, progress, call.entry_mode(), turn);
                self.enter(call, entry, true, turn);
            }
            _ => {}
        }
        call.step(now)
    }

    /// Whether [`Self::resume`] may now do more than go on waiting.
    pub(crate) fn wait_is_over(&mut self, call: &Call, waker: &Waker, turn: &mut Turn) -> bool {
        let now = self.tick(turn);
        match call.stage {
            Stage::Queued(place) => {
                !matches!(self.gate(turn).look(place, waker), Progress::Waiting { .. })
            }
            Stage::Backoff { until } => now >= until.min(call.deadline),
            Stage::Claiming { .. } => true,
            Stage::Running(_) | Stage::Over(..) => false,
        }
    }

    /// Says how the running attempt ended. A call that is waiting can only be cancelled.
    #[inline]
    pub fn report(&mut self, call: &mut Call, report: Report, turn: &mut Turn) -> Step {
        let now = self.tick(turn);
        match call.stage {
            Stage::Running(attempt) => self.conclude(call, attempt, report, turn),
            Stage::Over(..) => {}
            waiting => {
                if let Stage::Queued(place) = waiting {
                    self.gate(turn).leave(place, false);
                    self.finish(turn);
                }
                self.end(call, (Status::Cancelled, Answer::Target), false, None, turn);
            }
        }
        call.step(now)
    }

    /// Asks for admission, waiting for a fleet's lease until `latest` at most.
    fn attempt(&mut self, call: &mut Call, latest: Nanos, turn: &mut Turn) {
        let mode = call.entry_mode();
        let claim = self.seek_lease(mode, !call.impatient).filter(|_| !call.impatient);
        let until = claim.map_or(0, |until| until.min(latest).min(call.deadline));
        if self.now < until {
            return call.stage = Stage::Claiming { until };
        }
        // `enforce` would have ended this call at its first rejection, so it meets no other.
        let waits = !call.impatient && call.mode != Mode::DryRun;
        let entry = match call.admission {
            Admission::DryRunOnly => Entry::ADMITTED,
            _ => self.arrive(mode, waits.then_some(call.deadline), turn),
        };
        self.enter(call, entry, false, turn);
    }

    fn enter(&mut self, call: &mut Call, entry: Entry, queued: bool, turn: &mut Turn) {
        let has_token = matches!(entry, Entry::Admitted { has_token: true });
        match entry {
            Entry::Admitted { .. } => {}
            Entry::Queued(place) => return call.stage = Stage::Queued(place),
            Entry::Refused(refusal) => {
                let rejection = self.reject(refusal, call.mode, turn);
                if call.mode != Mode::DryRun {
                    let last = call.last.unwrap_or((Status::Rejected, Answer::Rejection));
                    return self.end(call, last, true, Some(rejection), turn);
                }
                call.admission = Admission::DryRunOnly;
            }
        }
        call.attempts += 1;
        if call.attempts > 1 {
            self.totals.retries += 1;
            self.emit(turn, Event::Retry { attempt: call.attempts, delay: call.delay });
        }
        let in_probe = call.in_probe && call.admission == Admission::Judged;
        let admission = if in_probe { Admission::Unjudged } else { call.admission };
        let permit = Permit { in_probe, ..self.admit(admission, call.series, has_token, turn) };
        let own_limit = self.now.saturating_add(call.timeout);
        let until = own_limit.min(call.deadline);
        call.allowed = if until == NEVER { NEVER } else { until.saturating_sub(self.now) };
        let shortened = queued && until < own_limit;
        call.stage = Stage::Running(Attempt::new(permit, until, shortened));
    }

    fn conclude(&mut self, call: &mut Call, attempt: Attempt, report: Report, turn: &mut Turn) {
        let Attempt { permit, until, shortened, first_item, paused } = attempt;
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
            && permit.admission.holds_slot()
            && permit.ticket >= self.oldest_ticket
            && self.gate(turn).limits()[Key::MaxConcurrent] != OFF;
        call.overrun = keeps_slot.then(|| self.now.saturating_add(call.allowed));
        call.target_duration += self.now.saturating_sub(permit.started);
        self.record(permit, counted, answered, keeps_slot, turn);

        let (ending, failure) = match report {
            Report::Success => ((Status::Ok, Answer::Target), None),
            Report::Ignored => ((Status::Failed, Answer::Target), None),
            Report::Cancelled { .. } => ((Status::Cancelled, Answer::Target), None),
            Report::Failure { retry_after, retry } | Report::Refused { retry_after, retry, .. } => {
                ((Status::Failed, Answer::Target), Some((retry, retry_after.unwrap_or(0))))
            }
            Report::TimedOut { retry, .. } => {
                ((Status::TimedOut, Answer::Timeout), Some((retry, 0)))
            }
        };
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
        // Use a spare generator, so that `dry_run` draws the same random numbers as `enforce`.
        let spare = &mut Random(self.random.0 ^ self.now ^ self.totals.failures);
        let random = if dry_run_only { spare } else { &mut self.random };
        let delay = match call.impatient {
            true => 0,
            false => retry::delay(&self.settings, call.attempts, asked, random)?,
        };
        let in_time = self.now.saturating_add(delay) < call.deadline;
        (in_time && self.budget.spend(&self.settings, dry_run_only)).then_some(delay)
    }

    #[inline]
    fn end(
        &mut self,
        call: &mut Call,
        (status, answer): (Status, Answer),
        failed: bool,
        rejection: Option<Rejection>,
        turn: &mut Turn,
    ) {
        let fallback = failed && call.fallback;
        call.ended = self.now;
        call.stage = Stage::Over(Done { status, answer, fallback }, rejection);
        if call.mode == Mode::Disabled {
            return;
        }
        if fallback {
            self.count_fallback(turn);
        }
        let Call { target_duration, attempts, form, .. } = *call;
        let duration = call.elapsed();
        self.emit(turn, Event::Completed { status, duration, target_duration, attempts, form });
    }
}
