//! Does what the core says, up to the point where a target must run or a call must wait.

use std::fmt::Debug;
use std::time::Duration;

use libbreaker_core::protocol::{
    Ending, ErrorSource, Injection, Input, Instruction, MonitorMethod, Notice, Task,
};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Event as CoreEvent, Permit};

use crate::listeners::{Listeners, contained};
use crate::state::{Locked, SharedState, Token};
use crate::{Breaker, Error, Event, Rejected, TimedOut, storage};

/// A task of the core, with what only the host can hold for it. Dropping it early gives back its
/// slot or its place in the queue.
pub(crate) struct Work<'a> {
    pub breaker: &'a Breaker,
    pub task: Task<'a>,
    /// What a custom state gave for the running attempt.
    pub token: Option<Token>,
    /// What it last gave as its summary.
    pub summary: Option<String>,
    /// The rejection or timeout that the core last asked for.
    pub made: Option<Error<()>>,
}

/// What is left for the caller of [`Work::follow`].
pub(crate) enum Next {
    Run(Order),
    Wait { until: Nanos, delay: bool },
    Permit(Permit),
    Done(Ending),
    Idle,
}

/// What the core's `Run` instruction says of an attempt.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub attempt: u32,
    pub until: Nanos,
    pub probe: Option<u64>,
    pub resume_at: Nanos,
    pub injection: Injection,
}

impl Breaker {
    /// Sees a reading or a control through.
    pub(crate) fn perform(&self, input: Input) -> Work<'_> {
        let mut work = Work::new(self, Task::default());
        work.follow(input, None);
        work
    }
}

impl<'a> Work<'a> {
    #[inline]
    pub fn new(breaker: &'a Breaker, task: Task<'a>) -> Self {
        Self { breaker, task, token: None, summary: None, made: None }
    }

    /// Gives the core `input`, and does its instructions. `reported` is the last attempt's error.
    #[inline]
    pub fn follow(&mut self, input: Input, reported: Option<&dyn Debug>) -> Next {
        self.breaker.0.drive(&mut self.task, input);
        self.interpret(reported)
    }

    fn interpret(&mut self, reported: Option<&dyn Debug>) -> Next {
        let Self { breaker, task, token, summary, made } = self;
        let (engine, hooks) = (&*breaker.0, &breaker.0.host);
        let mut state: Option<Locked<'_>> = None;
        loop {
            let error = |source| match source {
                ErrorSource::Reported => reported,
                ErrorSource::Made => made.as_ref().map(Error::shown),
                ErrorSource::None | ErrorSource::Storage => None,
            };
            let reply = match task.next_instruction() {
                Instruction::Run { attempt, until, probe, resume_at, injection, .. } => {
                    return Next::Run(Order { attempt, until, probe, resume_at, injection });
                }
                Instruction::Wait { until, delay } => return Next::Wait { until, delay },
                Instruction::Permit(permit) => return Next::Permit(permit),
                Instruction::Done(ending) => return Next::Done(ending),
                Instruction::Idle => return Next::Idle,
                Instruction::LockState => {
                    state = hooks.state().and_then(SharedState::lock);
                    Input::Answer(Some(state.is_some()))
                }
                Instruction::AskState(method) => {
                    Input::Answer(state.as_mut().and_then(|locked| locked.state.ask(method)))
                }
                Instruction::Storage { method, at } => match hooks.storage() {
                    Some(storage) => storage::perform(storage, method, at),
                    None => Input::Later,
                },
                Instruction::Confirm => Input::Confirm,
                Instruction::Event(notice) => {
                    breaker.tell(&notice, error(notice.error));
                    continue;
                }
                Instruction::Monitor { method, duration, error: source } => {
                    breaker.log(method, Duration::from_nanos(duration), error(source));
                    continue;
                }
                Instruction::TellState { method, error: source, .. } => {
                    let error = error(source).unwrap_or(&"the caller gave up");
                    state.iter_mut().for_each(|it| it.state.tell(method, error, token, summary));
                    continue;
                }
                Instruction::UnlockState => {
                    state = None;
                    continue;
                }
                Instruction::MakeRejection(&rejection) => {
                    let rejected = Rejected::new(engine.name(), rejection, summary.take());
                    *made = Some(Error::Rejected(rejected));
                    continue;
                }
                Instruction::MakeTimeout { allowed } => {
                    *made = Some(Error::TimedOut(TimedOut::new(engine.name(), allowed)));
                    continue;
                }
                // A future is dropped before its timeout is reported, and a hedge's losers as the
                // call ends, so nothing runs on.
                Instruction::Cancel { .. } | Instruction::HoldSlot { .. } => continue,
                // An error belongs to its caller, and may not even be shared between threads.
                Instruction::KeepCause { .. } => continue,
            };
            engine.drive(task, reply);
        }
    }
}

impl Drop for Work<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.task.is_finished() {
            let cancel = Input::Cancel { timed_out: false };
            self.follow(if std::thread::panicking() { Input::Abandon } else { cancel }, None);
        }
    }
}

impl Breaker {
    #[inline(never)]
    pub(crate) fn tell(&self, notice: &Notice<'_>, error: Option<&dyn Debug>) {
        let error = match notice.event {
            CoreEvent::StoreError { message } => Some(message as &dyn Debug),
            _ => error,
        };
        let (event, hooks) = (Event::new(notice, self.name(), error), &self.0.host);
        let tell = |listeners: &Listeners| {
            listeners.each(event.kind, |listener| _ = contained(|| listener(&event)));
        };
        tell(&hooks.listeners);
        hooks.registry.as_deref().into_iter().for_each(tell);
    }

    #[inline(never)]
    pub(crate) fn log(&self, method: MonitorMethod, duration: Duration, error: Option<&dyn Debug>) {
        let Some(monitor) = self.0.host.monitor() else { return };
        contained(|| match method {
            MonitorMethod::LogSuccess => monitor.log_success(duration),
            MonitorMethod::LogFailure => monitor.log_failure(duration),
            MonitorMethod::LogOpened => monitor.log_opened(),
            MonitorMethod::LogClosed => monitor.log_closed(),
            MonitorMethod::LogError => error.into_iter().for_each(|it| monitor.log_error(it)),
        });
    }
}
