//! The order of a task's work: hear the custom state or storage, act, tell them what happened, and
//! only then let the listeners and the monitor hear.

use alloc::boxed::Box;
use core::borrow::Borrow;
use core::task::Waker;

use super::input::Input;
use super::instruction::Instruction;
use super::task::{Extras, Question, Subject, Task};
use super::words::{ErrorSource, StateMethod, StorageMethod};
use crate::breaker::Hedging;
use crate::options::Key;
use crate::{Breaker, Call, Outcome, Plan, Report, State, Step, StorageJob, StorageReply, Turn};

/// The most storage jobs that one input causes: a read before it, a write, and a read after it.
const OWN_JOBS: u8 = 3;

impl Breaker {
    /// Takes a task's next input, and leaves its instructions in the task. The host then wakes the
    /// turn's wakers. `unix_ms`, the time of day, matters only to a breaker with a custom storage.
    ///
    /// False means that the input is not one that the task can take now, and nothing has happened.
    /// That is also the answer to the late result of an attempt that has been given up.
    #[inline]
    pub fn drive(
        &mut self,
        task: &mut Task,
        input: impl Borrow<Input>,
        unix_ms: u64,
        turn: &mut Turn,
    ) -> bool {
        let input = input.borrow();
        if !task.expects(input) {
            return false;
        }
        task.forget_told_events();
        let simple = task.question.is_none()
            && self.outbox.is_none()
            && !(self.has_custom_state() || self.has_storage())
            && !matches!(input, Input::Abandon | Input::Stored { .. });
        (task.audience, task.bulkhead) = (self.audience(), self.settings().shared_bulkhead());
        let driver = &mut Driver { breaker: self, task, unix_ms, turn };
        if simple {
            // What `take` comes to for most visits, at a fraction of its cost.
            driver.apply(input);
            driver.end_list();
        } else {
            driver.take(input.clone());
        }
        true
    }
}

impl Task<'_> {
    #[cold]
    pub(super) fn stop_attempt(&mut self) {
        let Subject::Call(call, _) = &mut self.subject else { return };
        let (overrun, attempt) = (call.take_overrun(), self.attempt());
        self.instruct(Instruction::Cancel { attempt });
        if let Some(until) = overrun {
            self.instruct(Instruction::HoldSlot { attempt, until });
        }
    }

    /// Whether the task is part of a probe that is still running.
    #[inline]
    fn in_probe(&self, breaker: &mut Breaker, turn: &Turn) -> bool {
        let probe = self.extras.as_ref().and_then(|extras| extras.probe);
        probe.is_some_and(|ticket| breaker.is_probing(ticket, turn))
    }

    #[inline]
    fn expects(&self, input: &Input) -> bool {
        let under_way = || match self.subject {
            Subject::Call(_, step) => !matches!(step, Step::Done(_)),
            ref subject => matches!(subject, Subject::Lane(..)),
        };
        match (input, self.question) {
            (Input::Abandon, _)
            | (Input::Answer(_), Some(Question::Lock | Question::State(_)))
            | (Input::Later, Some(Question::Storage(..)))
            | (Input::Confirm, Some(Question::Confirm)) => true,
            (Input::Stored { method, .. }, Some(Question::Storage(asked, _))) => *method == asked,
            (Input::Answer(_) | Input::Later | Input::Confirm, _) | (_, Some(_)) => false,
            (Input::Begin, None) => matches!(self.subject, Subject::Planned),
            (Input::Resume | Input::Cancel { .. }, None) => under_way(),
            (Input::Ended { attempt, .. }, None) => self.is_running(*attempt),
            (_, None) => matches!(self.subject, Subject::Nothing),
        }
    }
}

/// One visit of a task to its breaker.
pub(super) struct Driver<'a, 'task, 'turn> {
    pub breaker: &'a mut Breaker,
    pub task: &'a mut Task<'task>,
    pub turn: &'a mut Turn<'turn>,
    unix_ms: u64,
}

impl Driver<'_, '_, '_> {
    #[inline(never)]
    fn take(&mut self, input: Input) {
        self.collect_kept();
        match (input, self.task.question.take()) {
            (Input::Answer(said), Some(Question::State(method))) => self.answered(method, said),
            (Input::Answer(locked), _) => self.locked(locked == Some(true)),
            (Input::Stored { method, reply }, _) => {
                self.stored(method, reply);
                self.carry_on();
            }
            (Input::Later, _) => self.carry_on(),
            (Input::Confirm, _) => self.confirmed(),
            (Input::Abandon, question) => self.abandon(question),
            (input, _) => self.prepare(input),
        }
    }

    /// Acts on the input at once, unless a custom state or storage must be heard first.
    fn prepare(&mut self, input: Input) {
        let custom = self.breaker.has_custom_state();
        if !(custom || self.breaker.has_storage()) || self.goes_on_alone(&input) {
            return self.act(input);
        }
        if custom {
            (self.task.extras().pending, self.task.question) = (Some(input), Some(Question::Lock));
        } else if input.needs_current_state() {
            self.task.extras().pending = Some(input);
            self.carry_on();
        } else {
            self.act(input);
        }
    }

    /// Whether nothing that a custom state or storage could say would matter to this input.
    fn goes_on_alone(&mut self, input: &Input) -> bool {
        match (input, &self.task.subject) {
            // A state may give out its health checks one by one, so a call that only goes on
            // waiting must not ask for one.
            (Input::Resume, Subject::Call(call, _)) => {
                !self.breaker.wait_is_over(call, waker(&self.task.extras), self.turn)
            }
            _ => matches!(input, Input::Resume | Input::Deliver | Input::ReleaseSlot),
        }
    }

    fn locked(&mut self, held: bool) {
        self.task.holds_state = held;
        match self.task.pending() {
            Some(Input::Reset) if held => {
                self.tell_state(StateMethod::Reset, ErrorSource::None);
                self.task.question = Some(Question::State(StateMethod::IsOpened));
            }
            Some(input) if held && input.needs_current_state() => {
                self.task.question = Some(Question::State(StateMethod::IsOpened));
            }
            _ => self.carry_on(),
        }
    }

    /// A state that throws is taken as closed, and as refusing nothing.
    fn answered(&mut self, method: StateMethod, said: Option<bool>) {
        let admits = self.task.pending().is_some_and(Input::admits)
            && !self.task.in_probe(self.breaker, self.turn);
        let (opened, refusing) = match method {
            StateMethod::IsOpened if said == Some(true) && admits => {
                self.task.question = Some(Question::State(StateMethod::CanPerformHealthCheck));
                return;
            }
            StateMethod::IsOpened => (said == Some(true), false),
            _ => (true, said == Some(false)),
        };
        self.breaker.observe(opened, refusing, self.turn);
        self.collect();
        self.carry_on();
    }

    fn stored(&mut self, method: StorageMethod, reply: StorageReply) {
        let failed = matches!(reply, StorageReply::Error(_));
        let job = match method {
            StorageMethod::Fail => StorageJob::Fail(0),
            StorageMethod::Clear => StorageJob::Clear,
            StorageMethod::Read => StorageJob::Read(0),
        };
        self.breaker.storage_reply(job, reply, self.unix_ms, self.turn);
        self.collect();
        if failed {
            // The host holds one error of the storage, which the next job could replace.
            self.task.events.released = self.task.events.before_the_end();
        }
    }

    fn abandon(&mut self, question: Option<Question>) {
        if let Some(Question::Storage(method, _)) = question {
            let message = "a call to the storage was interrupted";
            self.stored(method, StorageReply::Error(message.into()));
        }
        let task = &mut *self.task;
        task.extras().first.retain(|first| {
            !matches!(first, Instruction::TellState { .. } | Instruction::UnlockState)
        });
        task.holds_state = false;
        let ignore =
            Input::Ended { attempt: task.call().map_or(1, Call::attempt), report: Report::Ignored };
        // An ending that was reported still counts, but nobody is left to run a retry.
        let mut reported = task.extras().pending.take().filter(Input::settles);
        if let Some(Input::Ended {
            report:
                Report::Failure { retry, .. }
                | Report::TimedOut { retry, .. }
                | Report::Refused { retry, .. },
            ..
        }) = &mut reported
        {
            *retry = false;
        }
        let endings = [reported, Some(ignore)];
        let cancel = Input::Cancel { timed_out: false };
        match endings.into_iter().flatten().chain([cancel]).find(|input| task.expects(input)) {
            Some(ending) => self.prepare(ending),
            None => self.carry_on(),
        }
    }

    /// Does the storage's jobs, then any input that waits for them, and then ends the list.
    fn carry_on(&mut self) {
        if let Some(job) = self.next_job() {
            self.task.question = Some(match job {
                StorageJob::Fail(at) => Question::Storage(StorageMethod::Fail, at),
                StorageJob::Clear => Question::Storage(StorageMethod::Clear, 0),
                StorageJob::Read(since) => Question::Storage(StorageMethod::Read, since),
            });
        } else if let Some(input) = self.task.extras.as_mut().and_then(|it| it.pending.take()) {
            self.act(input);
        } else {
            if core::mem::take(&mut self.task.holds_state) {
                self.task.instruct(Instruction::UnlockState);
            }
            if let Some(extras) = &mut self.task.extras {
                extras.jobs = 0;
            }
            self.end_list();
        }
    }

    /// Other threads may add jobs faster than a slow storage does them. So once a task has done
    /// its own and has been at it for a `sync_interval`, it leaves the rest to the next task.
    fn next_job(&mut self) -> Option<StorageJob> {
        let (now, share) = (self.turn.now, self.breaker.settings()[Key::SyncInterval]);
        let has_done_enough = |extras: &Extras| {
            extras.jobs >= OWN_JOBS && now.saturating_sub(extras.first_job) >= share
        };
        if self.task.extras.as_deref().is_some_and(has_done_enough) {
            return None;
        }
        let job = self.breaker.storage_job(self.unix_ms, self.turn)?;
        let extras = self.task.extras();
        if extras.jobs == 0 {
            extras.first_job = now;
        }
        extras.jobs = extras.jobs.saturating_add(1);
        Some(job)
    }

    /// Lets the user's code run, now that no custom state is locked.
    #[inline]
    fn end_list(&mut self) {
        if self.breaker.cause_changed {
            self.replace_cause();
        }
        let task = &mut *self.task;
        if task.extras.as_mut().is_some_and(|extras| core::mem::take(&mut extras.stops)) {
            task.stop_attempt();
        }
        task.events.released = task.events.list.len();
        task.question = task.delivering.then_some(Question::Confirm);
    }

    /// Has the host keep the failure that has just opened the circuit, or drop the one that it has.
    #[cold]
    fn replace_cause(&mut self) {
        let Self { breaker, task, turn, .. } = self;
        let keeps = task.judged == Some(Outcome::Failure) && breaker.state(turn) != State::Closed;
        breaker.cause_changed = false;
        if core::mem::replace(&mut breaker.cause_kept, keeps) || keeps {
            let error = if keeps { task.error_of_failure() } else { ErrorSource::None };
            task.instruct(Instruction::KeepCause { attempt: task.attempt(), error });
        }
    }

    fn act(&mut self, input: Input) {
        let before = self.task.attempt();
        self.apply(&input);
        if self.task.holds_state {
            if self.task.rejection().is_some() || matches!(input, Input::Summarize) {
                self.tell_state(StateMethod::GetSummary, ErrorSource::None);
            }
            let tracked = self.track_attempt(self.task.attempt() > before);
            let falls_back = self.task.ending().is_some_and(|ending| ending.fallback);
            if falls_back || matches!(input, Input::RecordFallback) {
                self.tell_state(StateMethod::TrackFallback, self.task.error_of_call());
            }
            if tracked {
                return self.task.question = Some(Question::State(StateMethod::IsOpened));
            }
        }
        self.carry_on();
    }

    /// Makes the change to the breaker that the input asks for.
    fn apply(&mut self, input: &Input) {
        let Self { breaker, task, turn, .. } = self;
        (turn.effects.judged, task.made) = (None, false);
        if let Subject::Lane(permit, allowance) = task.subject {
            let plan = Plan { command: task.command.as_deref(), ..task.plan };
            let until = permit.to_parts()[1].saturating_add(allowance);
            let mut call = breaker.adopt(permit, allowance, plan, turn);
            task.retries.into_iter().for_each(|retries| call.set_retries(retries));
            task.subject = Subject::Call(call, Step::Run { until });
        }
        let in_probe = task.in_probe(breaker, turn);
        if let (Some(extras), Subject::Call(call, _)) = (&mut task.extras, &mut task.subject) {
            call.in_probe = in_probe;
            if core::mem::take(&mut extras.allowed_late) && breaker.hedges(call) {
                extras.hedging.get_or_insert_default();
            }
            if extras.hedging.is_some() {
                return self.apply_hedged(input);
            }
            call.note_pause(core::mem::take(&mut extras.pause), turn.now);
        }
        let mut stops = false;
        match (input, &mut task.subject) {
            (&Input::Ended { report, .. }, Subject::Call(call, step)) => {
                task.gave_value = matches!(report, Report::Success);
                stops = matches!(report, Report::TimedOut { .. });
                *step = breaker.report(call, report, turn);
            }
            (&Input::Ended { report, .. }, Subject::Permit(permit)) => {
                breaker.settle(*permit, report, turn);
                task.subject = Subject::Settled;
            }
            (&Input::Cancel { timed_out }, Subject::Call(call, step)) => {
                stops = matches!(step, Step::Run { .. });
                *step = breaker.report(call, Report::Cancelled { timed_out }, turn);
            }
            (Input::Resume, Subject::Call(call, step @ Step::Wait { .. })) => {
                *step = breaker.resume(call, waker(&task.extras), turn);
            }
            (Input::Resume, Subject::Call(call, _)) => breaker.note_first_item(call, turn),
            (Input::Begin, subject) => {
                let plan = Plan { command: task.command.as_deref(), ..task.plan };
                // Made in place and then begun, as moving a call would cost as much as beginning it.
                *subject = Subject::Call(breaker.plan_call(plan, turn), Step::Run { until: 0 });
                if let Subject::Call(call, step) = subject {
                    call.in_probe = in_probe;
                    task.retries.into_iter().for_each(|retries| call.set_retries(retries));
                    *step = breaker.begin_planned(call, turn);
                    if task.may_hedge && breaker.hedges(call) {
                        let hedging =
                            task.extras.get_or_insert_default().hedging.insert(Hedging::default());
                        *step = breaker.step_hedged(call, hedging, false, turn);
                    }
                }
            }
            (Input::Start, subject) => {
                *subject =
                    breaker.start_in(in_probe, turn).map_or_else(Subject::Refused, Subject::Permit);
            }
            (Input::Read | Input::Summarize, _) => _ = breaker.state(turn),
            (Input::Reset, _) => breaker.reset(turn),
            (Input::Trip(period), _) => breaker.trip(*period, turn),
            (Input::RecordFallback, _) => {
                breaker.record_fallback(turn);
                task.logs_error = task.monitors_errors(breaker.settings().mode());
            }
            (&Input::BodyBroke { permit, how }, _) => {
                let pause = task.extras.as_ref().map_or(0, |extras| extras.pause);
                breaker.break_body(permit, how, pause, turn);
            }
            (Input::ReleaseSlot, _) => breaker.end_overrun(turn),
            _ => {}
        }
        task.judged = turn.effects.judged;
        if stops {
            task.extras().stops = true;
        }
        self.collect();
    }

    /// Tells the custom state of an attempt that has ended or started, and says whether one has.
    fn track_attempt(&mut self, started: bool) -> bool {
        let judges = self.task.permit().is_some_and(|permit| permit.ticket().is_some());
        let (method, error) = match self.task.judged {
            Some(Outcome::Success) => (StateMethod::TrackSuccess, ErrorSource::None),
            Some(Outcome::Failure) => (StateMethod::TrackFailure, self.task.error_of_failure()),
            Some(Outcome::Ignored) => (StateMethod::TrackIgnored, ErrorSource::None),
            None if started && judges => (StateMethod::TrackStart, ErrorSource::None),
            None => return false,
        };
        self.tell_state(method, error);
        true
    }

    fn tell_state(&mut self, method: StateMethod, error: ErrorSource) {
        self.task.instruct(Instruction::TellState { method, attempt: self.task.attempt(), error });
    }
}

fn waker(extras: &Option<Box<Extras>>) -> &Waker {
    extras.as_ref().and_then(|extras| extras.waker.as_ref()).unwrap_or(Waker::noop())
}
