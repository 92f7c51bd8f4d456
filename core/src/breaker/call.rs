//! The driver of a whole call: fallback, deadline, retry, circuit, bulkhead, timeout, target.
//!
//! It says what comes next as a [`Step`]. [`crate::protocol`] puts everything else that a call
//! involves in order around those steps.

use core::task::Waker;

use super::admission::{Entry, entry_mode};
use super::attempt::Attempt;
use super::pause;
use super::permit::{Admission, Permit, Report};
use super::{Breaker, Turn};
use crate::bulkhead::{Place, Progress};
use crate::event::Event;
use crate::options::Key;
use crate::protocol::Injection;
use crate::summary::Rejection;
use crate::time::{NEVER, Nanos};
use crate::words::{Form, Mode, Status};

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
    /// Run the target, unless [`Call::injection`] says otherwise, then [`Breaker::report`].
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
    pub(super) stage: Stage,
    pub(super) mode: Mode,
    pub(super) admission: Admission,
    pub(super) form: Form,
    pub(super) fallback: bool,
    pub(super) impatient: bool,
    /// Its next attempt is part of a running probe.
    pub(crate) in_probe: bool,
    pub(super) series: u8,
    pub(super) attempts: u32,
    /// How many of those were hedges.
    pub(super) hedges: u8,
    /// Its own or its command's `retries` is 0, which says that it is not safe to repeat.
    pub(super) runs_once: bool,
    pub(super) retries: u32,
    /// How the last attempt ended, for when there is no other.
    pub(super) last: Option<(Status, Answer)>,
    pub(super) began: Nanos,
    pub(super) ended: Nanos,
    pub(super) deadline: Nanos,
    pub(super) timeout: Nanos,
    pub(super) allowed: Nanos,
    pub(super) delay: Nanos,
    pub(super) target_duration: Nanos,
    pub(super) overrun: Option<Nanos>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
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

impl Call {
    /// How many attempts have started.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether a failure of the running attempt could be retried, so that `retry_if` matters.
    pub fn may_retry(&self) -> bool {
        self.attempts - u32::from(self.hedges) <= self.retries
    }

    /// The permit of the running attempt.
    pub fn permit(&self) -> Option<Permit> {
        let Stage::Running(attempt) = &self.stage else { return None };
        Some(attempt.permit)
    }

    /// What to do in place of running the target.
    #[inline]
    pub fn injection(&self) -> Injection {
        let Stage::Running(attempt) = &self.stage else { return Injection::None };
        attempt.injection
    }

    /// The number of the running attempt, or else of the latest.
    #[inline]
    pub(crate) fn attempt(&self) -> u32 {
        let Stage::Running(attempt) = &self.stage else { return self.attempts };
        attempt.number
    }

    /// Gives the call its own `retries`, before its first attempt ends.
    pub(crate) fn set_retries(&mut self, retries: u32) {
        if self.mode != Mode::Disabled {
            (self.retries, self.runs_once) = (retries, retries == 0);
        }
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
    pub(super) fn step(&self, now: Nanos) -> Step {
        match self.stage {
            Stage::Running(Attempt { held_until: until @ 1.., .. }) => {
                Step::Wait { until, delay: true }
            }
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
        call.stage = Stage::Running(Attempt::new(1, permit, until, false));
        (call.attempts, call.allowed) = (1, allowance);
        call
    }

    #[inline]
    fn new_call(&mut self, plan: Plan<'_>, mode: Mode, began: Nanos) -> Call {
        let series = self.series(plan.command);
        let command = plan.command.and_then(|name| self.config.as_ref()?.command(&self.name, name));
        let option = |key| command.and_then(|it| it.number(key)).unwrap_or(self.settings[key]);
        let timeout = plan.timeout.unwrap_or_else(|| option(Key::Timeout));
        let (timeout, deadline, retries) = match mode {
            Mode::Disabled => (NEVER, NEVER, 0),
            _ => (timeout, self.settings[Key::Deadline], option(Key::Retries) as u32),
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
            hedges: 0,
            runs_once: command.and_then(|it| it.number(Key::Retries)) == Some(0),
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
            (Stage::Running(attempt), _) if now >= attempt.held_until => {
                call.stage = Stage::Running(Attempt { held_until: 0, ..attempt });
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
            Stage::Running(attempt) => {
                self.end_attempt(call, attempt, report, turn);
                self.retry_or_end(call, report, turn);
            }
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
        if latest == NEVER && call.admission != Admission::DryRunOnly {
            self.note_arrival(turn);
        }
        let seeks = call.admission != Admission::DryRunOnly;
        let claim = if seeks { self.seek_lease(mode, !call.impatient) } else { None };
        let claim = claim.filter(|_| !call.impatient);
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
        if call.attempts > 0 {
            self.totals.retries += 1;
            self.emit(turn, Event::Retry { attempt: call.attempts + 1, delay: call.delay });
        }
        self.start_attempt(call, has_token, queued, turn);
    }

    #[inline]
    pub(super) fn end(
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
