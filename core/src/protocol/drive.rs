//! The order of a task's work: hear the custom state or storage, act, tell them what happened, and
//! only then let the listeners and the monitor hear.

use core::task::Waker;

use super::input::Input;
use super::instruction::Instruction;
use super::task::{Question, Subject, Task};
use super::telling::Errors;
use super::words::{ErrorSource, MonitorMethod, StateMethod, StorageMethod};
use crate::{Breaker, Mode, Outcome, Plan, Report, Step, StorageJob, StorageReply, Turn};

impl Breaker {
    /// Takes a task's next input, and leaves its instructions in the task. The host then wakes the
    /// turn's wakers. `unix_ms`, the time of day, matters only to a breaker with a custom storage.
    ///
    /// False means that the input is not one that the task can take now, and nothing has happened.
    /// That is also the answer to the late result of an attempt that has been given up.
    #[inline]
    pub fn drive(&mut self, task: &mut Task, input: Input, unix_ms: u64, turn: &mut Turn) -> bool {
        let expected = task.expects(&input);
        if expected {
            task.items.forget_taken();
            Driver { breaker: self, task, unix_ms, turn }.take(input);
        }
        expected
    }
}

impl Task<'_> {
    #[inline]
    fn expects(&self, input: &Input) -> bool {
        let under_way = match self.subject {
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
            (Input::Resume | Input::Cancel { .. }, None) => under_way,
            (Input::Ended { attempt, .. }, None) => {
                self.permit().is_some() && *attempt == self.attempt()
            }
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
        self.task.bulkhead = self.breaker.settings().shared_bulkhead();
    }

    /// Acts on the input at once, unless a custom state or storage must be heard first.
    #[inline]
    fn prepare(&mut self, input: Input) {
        let custom = self.breaker.has_custom_state();
        if !(custom || self.breaker.has_storage()) || self.goes_on_alone(&input) {
            return self.act(input);
        }
        if custom {
            (self.task.pending, self.task.question) = (Some(input), Some(Question::Lock));
        } else if input.needs_current_state() {
            self.task.pending = Some(input);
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
            (Input::Resume, Subject::Call(call, _)) => !self.breaker.wait_is_over(
                call,
                self.task.waker.as_ref().unwrap_or(Waker::noop()),
                self.turn,
            ),
            _ => matches!(input, Input::Resume | Input::Deliver | Input::ReleaseSlot),
        }
    }

    fn locked(&mut self, held: bool) {
        self.task.holds_state = held;
        match &self.task.pending {
            Some(Input::Reset) if held => {
                self.tell_state(StateMethod::Reset, 0, ErrorSource::None);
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
        let admits = self.task.pending.as_ref().is_some_and(Input::admits);
        let (opened, refusing) = match method {
            StateMethod::IsOpened if said == Some(true) && admits => {
                self.task.question = Some(Question::State(StateMethod::CanPerformHealthCheck));
                return;
            }
            StateMethod::IsOpened => (said == Some(true), false),
            _ => (true, said == Some(false)),
        };
        self.breaker.observe(opened, refusing, self.turn);
        self.collect(Errors::NONE);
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
        self.collect(Errors::NONE);
        if failed {
            // The host holds one error of the storage, which the next job could replace.
            self.task.items.release_all_but_closing();
        }
    }

    fn abandon(&mut self, question: Option<Question>) {
        if let Some(Question::Storage(method, _)) = question {
            let message = "a call to the storage was interrupted";
            self.stored(method, StorageReply::Error(message.into()));
        }
        let task = &mut *self.task;
        task.state_calls.clear();
        task.holds_state = false;
        let ignore = Input::Ended { attempt: task.attempt(), report: Report::Ignored };
        // An ending that was reported still counts, but nobody is left to run a retry.
        let mut reported = task.pending.take().filter(Input::settles);
        if let Some(Input::Ended {
            report: Report::Failure { retry, .. } | Report::TimedOut { retry, .. },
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
        if let Some(job) = self.breaker.storage_job(self.unix_ms, self.turn) {
            self.task.question = Some(match job {
                StorageJob::Fail(at) => Question::Storage(StorageMethod::Fail, at),
                StorageJob::Clear => Question::Storage(StorageMethod::Clear, 0),
                StorageJob::Read(since) => Question::Storage(StorageMethod::Read, since),
            });
        } else if let Some(input) = self.task.pending.take() {
            self.act(input);
        } else {
            if core::mem::take(&mut self.task.holds_state) {
                self.task.state_calls.insert(0, Instruction::UnlockState);
            }
            self.task.items.release_all();
            self.task.question = self.task.delivering.then_some(Question::Confirm);
        }
    }

    fn act(&mut self, input: Input) {
        let (before, was_running) = (self.task.attempt(), self.task.permit().is_some());
        let report = match input {
            Input::Ended { report, .. } => Some(report),
            Input::Cancel { timed_out } => Some(Report::Cancelled { timed_out }),
            _ => None,
        };
        self.turn.effects.judged = None;
        self.apply(&input, report);

        let (task, recorded) = (&mut *self.task, matches!(input, Input::RecordFallback));
        let ending = task.ending();
        let errors = Errors {
            attempt: task.attempt().max(before),
            // A target that gave its value too late has no error of its own.
            late: report == Some(Report::Success),
            call: ending.map_or(ErrorSource::Reported, |ending| ending.error),
        };
        task.judged = self.turn.effects.judged;
        task.unmade = errors.late || errors.call == ErrorSource::Made;
        let counted = task.call().map_or(self.breaker.settings().mode(), crate::Call::mode);
        task.log_error =
            counted != Mode::Disabled && self.breaker.audience().monitors(MonitorMethod::LogError);

        let stops = matches!(input, Input::Cancel { .. })
            || matches!(report, Some(Report::TimedOut { .. }));
        if let (Subject::Call(call, _), true) = (&mut task.subject, was_running && stops) {
            task.items.add_instruction(Instruction::Cancel { attempt: before }, false);
            if let Some(until) = call.take_overrun() {
                task.items.add_instruction(Instruction::HoldSlot { attempt: before, until }, false);
            }
        }
        self.collect(errors);
        if recorded && self.task.log_error {
            let (method, error) = (MonitorMethod::LogError, errors.call);
            self.task
                .items
                .add_instruction(Instruction::Monitor { method, duration: 0, error }, true);
        }
        if self.task.holds_state {
            if self.task.rejection().is_some() || matches!(input, Input::Summarize) {
                self.tell_state(StateMethod::GetSummary, 0, ErrorSource::None);
            }
            let tracked = self.track_attempt(errors, errors.attempt > before);
            if recorded || ending.is_some_and(|ending| ending.fallback) {
                self.tell_state(StateMethod::TrackFallback, errors.attempt, errors.call);
            }
            if tracked {
                return self.task.question = Some(Question::State(StateMethod::IsOpened));
            }
        }
        self.carry_on();
    }

    /// Makes the change to the breaker that the input asks for.
    #[inline]
    fn apply(&mut self, input: &Input, report: Option<Report>) {
        let Self { breaker, task, turn, .. } = self;
        let plan = Plan { command: task.command.as_deref(), ..task.plan };
        if let Subject::Lane(permit, allowance) = task.subject {
            let call = breaker.adopt(permit, allowance, plan, turn);
            task.subject = Subject::Call(call, call.step(turn.now));
        }
        match (&mut task.subject, report, input) {
            (Subject::Call(call, step), Some(report), _) => {
                *step = breaker.report(call, report, turn);
            }
            (Subject::Call(_, Step::Run { .. }), None, _) => {}
            (Subject::Call(call, step), None, _) => {
                *step = breaker.resume(call, task.waker.as_ref().unwrap_or(Waker::noop()), turn);
            }
            (Subject::Permit(permit), Some(report), _) => {
                breaker.settle(*permit, report, turn);
                task.subject = Subject::Nothing;
            }
            (.., Input::Begin) => {
                let (call, step) = breaker.begin(plan, turn);
                task.subject = Subject::Call(call, step);
            }
            (.., Input::Start) => {
                task.subject = breaker.start(turn).map_or_else(Subject::Refused, Subject::Permit);
            }
            (.., Input::Reset) => breaker.reset(turn),
            (.., Input::Trip(period)) => breaker.trip(*period, turn),
            (.., Input::RecordFallback) => breaker.record_fallback(turn),
            (.., Input::ReleaseSlot) => breaker.end_overrun(turn),
            _ => {}
        }
    }

    /// Tells the custom state of an attempt that has ended or started, and says whether one has.
    fn track_attempt(&mut self, errors: Errors, started: bool) -> bool {
        let judges = self.task.permit().is_some_and(|permit| permit.ticket().is_some());
        let (method, error) = match self.task.judged {
            Some(Outcome::Success) => (StateMethod::TrackSuccess, ErrorSource::None),
            Some(Outcome::Failure) => (StateMethod::TrackFailure, errors.of_failure()),
            Some(Outcome::Ignored) => (StateMethod::TrackIgnored, ErrorSource::None),
            None if started && judges => (StateMethod::TrackStart, ErrorSource::None),
            None => return false,
        };
        self.tell_state(method, errors.attempt, error);
        true
    }

    fn tell_state(&mut self, method: StateMethod, attempt: u32, error: ErrorSource) {
        self.task.state_calls.insert(0, Instruction::TellState { method, attempt, error });
    }
}
