//! The state of one piece of work, and the instructions that wait in it.

use alloc::{borrow::Cow, boxed::Box, sync::Arc, vec::Vec};
use core::task::Waker;

use super::input::Input;
use super::instruction::{Ending, Instruction, Notice};
use super::words::{CommandSource, ErrorSource, StateMethod, StorageMethod};
use crate::time::Nanos;
use crate::{Answer, Call, Event, Outcome, Permit, Plan, Rejection, Status, Step};

/// One call, permit, reading or control, which its host owns. The default is an empty task, for
/// whatever is not a whole call. It allocates nothing unless someone listens.
#[derive(Debug, Default)]
pub struct Task<'a> {
    pub(super) subject: Subject,
    /// Without its command, which may have to outlive the caller's text.
    pub(super) plan: Plan<'static>,
    pub(super) command: Option<Cow<'a, str>>,
    pub(super) waker: Option<Waker>,
    /// Kept so that the queue, which is under the host's lock, never drops the last copy of it.
    previous_waker: Option<Waker>,
    /// The input that is put off until the custom state or storage has been heard.
    pub(super) pending: Option<Input>,
    /// The last instruction of the list, if it is one that needs a reply.
    pub(super) question: Option<Question>,
    /// Calls to the custom state, the next one last. They come before all items.
    pub(super) state_calls: Vec<Instruction<'static>>,
    pub(super) items: Items,
    pub(super) bulkhead: Option<Arc<str>>,
    pub(super) judged: Option<Outcome>,
    /// The host has the custom state's lock for this task.
    pub(super) holds_state: bool,
    /// It is this task's turn to deliver the breaker's changes of state.
    pub(super) delivering: bool,
    /// The host has not yet been told to make the error of the latest rejection or timeout.
    pub(super) unmade: bool,
    /// The monitor is to hear of an error that the call's fallback hides.
    pub(super) log_error: bool,
}

/// What a task is about.
#[derive(Debug, Default)]
pub(super) enum Subject {
    #[default]
    Nothing,
    /// A call that has not begun.
    Planned,
    /// A call that began on the lane, with the time that its first attempt is allowed.
    Lane(Permit, Nanos),
    Call(Call, Step),
    Permit(Permit),
    Refused(Rejection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    Lock,
    State(StateMethod),
    Storage(StorageMethod, u64),
    Confirm,
}

/// The instructions that run listeners or other user code. They are held back while the custom
/// state is locked or the storage has work to do.
#[derive(Debug, Default)]
pub(super) struct Items {
    pub list: Vec<Item>,
    /// How many the host has taken.
    pub taken: usize,
    /// How many it may take.
    pub released: usize,
    /// How many at the end tell of the call's end. A change of state goes before those.
    pub closing: usize,
}

#[derive(Debug)]
pub(super) enum Item {
    Event { event: Event, attempt: u32, error: ErrorSource, cause: Cause },
    Other(Instruction<'static>),
}

/// Whose command an event carries.
#[derive(Debug)]
pub(super) enum Cause {
    Own,
    Other(Option<Box<str>>),
}

impl<'a> Task<'a> {
    /// A whole call. Its first input is [`Input::Begin`].
    #[inline]
    pub fn for_call(plan: Plan<'a>) -> Self {
        Self::about(Subject::Planned, plan)
    }

    /// A call that was admitted on the lane with this `allowance`, and is no quick success. Its
    /// first input says how attempt 1 ended, or is [`Input::Resume`] to get its `Run`.
    #[inline]
    pub fn on_lane(plan: Plan<'a>, permit: Permit, allowance: Nanos) -> Self {
        Self::about(Subject::Lane(permit, allowance), plan)
    }

    /// A permit, from another task or from the lane, that is to be settled.
    #[inline]
    pub fn for_permit(permit: Permit) -> Self {
        Self { subject: Subject::Permit(permit), ..Self::default() }
    }

    #[inline]
    fn about(subject: Subject, plan: Plan<'a>) -> Self {
        let Plan { timeout, command, fallback, returning, impatient } = plan;
        let plan = Plan { timeout, command: None, fallback, returning, impatient };
        Self { subject, plan, command: command.map(Cow::Borrowed), ..Self::default() }
    }

    /// Gives the call a command that the task owns, for a host that keeps tasks.
    pub fn set_command(&mut self, command: impl Into<Cow<'a, str>>) {
        self.command = Some(command.into());
    }

    /// Says how to end a `Wait` early. A call's first wait in a queue is for no time, so this is
    /// needed only once there is one. Call it under no lock, as it may drop an earlier waker.
    pub fn set_waker(&mut self, waker: Waker) {
        self.previous_waker = self.waker.replace(waker);
    }

    /// Notes a stream's first item. From then on no timeout, retry or fallback applies. A call on
    /// the lane must have been resumed first.
    pub fn first_item(&mut self, now: Nanos) {
        if let Subject::Call(call, Step::Run { until }) = &mut self.subject {
            call.first_item(now);
            *until = crate::time::NEVER;
        }
    }

    /// The call, once the breaker has seen it.
    #[inline]
    pub fn call(&self) -> Option<&Call> {
        let Subject::Call(call, _) = &self.subject else { return None };
        Some(call)
    }

    /// The permit of the running attempt.
    #[inline]
    pub fn permit(&self) -> Option<Permit> {
        match self.subject {
            Subject::Lane(permit, _) | Subject::Permit(permit) => Some(permit),
            _ => self.call()?.permit(),
        }
    }

    /// What the attempt that the latest input ended counts as, if the circuit judged it.
    pub fn judged(&self) -> Option<Outcome> {
        self.judged
    }

    /// The shared bulkhead that the breaker used at the task's latest visit.
    pub fn bulkhead(&self) -> Option<&str> {
        self.bulkhead.as_deref()
    }

    /// Whether it holds nothing of the breaker's and has nothing left to tell, so that it can be
    /// dropped without [`Input::Abandon`].
    #[inline]
    pub fn is_finished(&self) -> bool {
        let open = match self.subject {
            Subject::Call(_, step) => !matches!(step, Step::Done(_)),
            Subject::Lane(..) | Subject::Permit(_) => true,
            _ => false,
        };
        !open && self.question.is_none() && self.items.taken == self.items.list.len()
    }

    /// Takes the next instruction. The one that ends the list is given again and again.
    #[inline]
    pub fn next_instruction(&mut self) -> Instruction<'_> {
        if self.unmade && self.peek().error() == ErrorSource::Made {
            self.unmade = false;
            return self.make_error();
        }
        if let Some(call) = self.state_calls.pop() {
            return call;
        }
        let index = self.items.taken;
        self.items.taken += usize::from(index < self.items.released);
        self.item(index).unwrap_or_else(|| self.last_instruction())
    }

    fn peek(&self) -> Instruction<'_> {
        let next = self.state_calls.last().copied().or_else(|| self.item(self.items.taken));
        next.unwrap_or_else(|| self.last_instruction())
    }

    #[inline]
    fn item(&self, index: usize) -> Option<Instruction<'_>> {
        Some(match self.items.list.get(index).filter(|_| index < self.items.released)? {
            Item::Other(instruction) => *instruction,
            &Item::Event { ref event, attempt, error, ref cause } => {
                let (command, source) = match cause {
                    Cause::Own => (self.command.as_deref(), CommandSource::Own),
                    Cause::Other(command) => (command.as_deref(), CommandSource::Other),
                };
                let command_source = command.map_or(CommandSource::None, |_| source);
                let bulkhead = self.bulkhead();
                Instruction::Event(Notice {
                    event,
                    attempt,
                    error,
                    command,
                    command_source,
                    bulkhead,
                })
            }
        })
    }

    #[inline]
    fn last_instruction(&self) -> Instruction<'_> {
        match (self.question, &self.subject) {
            (Some(Question::Lock), _) => Instruction::LockState,
            (Some(Question::State(method)), _) => Instruction::AskState(method),
            (Some(Question::Storage(method, at)), _) => Instruction::Storage { method, at },
            (Some(Question::Confirm), _) => Instruction::Confirm,
            (None, &Subject::Call(ref call, Step::Run { until })) => Instruction::Run {
                attempt: call.attempts(),
                until,
                allowed: call.allowed(),
                may_retry: call.may_retry(),
            },
            (None, &Subject::Call(_, Step::Wait { until, delay })) => {
                Instruction::Wait { until, delay }
            }
            (None, Subject::Permit(permit)) => Instruction::Permit(*permit),
            (None, _) => self.ending().map_or(Instruction::Idle, Instruction::Done),
        }
    }

    /// How the call ended, or that the permit was refused. It is known before `Done` is given, so
    /// that a host can add the details to the error before its listeners see it.
    #[inline]
    pub fn ending(&self) -> Option<Ending> {
        let refused = Ending {
            status: Status::Rejected,
            error: ErrorSource::Made,
            attempts: 0,
            elapsed: 0,
            allowed: None,
            fallback: false,
            log_error: false,
        };
        let (call, done) = match &self.subject {
            Subject::Refused(_) => return Some(refused),
            Subject::Call(call, Step::Done(done)) => (call, done),
            _ => return None,
        };
        let error = match (done.answer, done.status) {
            (Answer::Target, Status::Ok) => ErrorSource::None,
            (Answer::Rejection, _) => ErrorSource::Made,
            // Its time had run out before any attempt could start.
            (Answer::Timeout, _) if call.attempts() == 0 => ErrorSource::Made,
            _ => ErrorSource::Reported,
        };
        Some(Ending {
            status: done.status,
            error,
            attempts: call.attempts(),
            elapsed: call.elapsed(),
            allowed: call.allowed(),
            fallback: done.fallback,
            log_error: done.fallback && self.log_error,
        })
    }

    fn make_error(&self) -> Instruction<'_> {
        let allowed = self.call().and_then(Call::allowed).unwrap_or(0);
        self.rejection().map_or(Instruction::MakeTimeout { allowed }, Instruction::MakeRejection)
    }

    /// The rejection that ended the task, or that of a dry run which is still to be told.
    #[inline]
    pub(super) fn rejection(&self) -> Option<&Rejection> {
        let ended = match &self.subject {
            Subject::Refused(rejection) => Some(rejection),
            _ => self.call().and_then(Call::borrow_rejection),
        };
        ended.or_else(|| {
            self.items.list.iter().skip(self.items.taken).find_map(|item| match item {
                Item::Event { event: Event::Rejected { rejection, .. }, .. } => Some(rejection),
                _ => None,
            })
        })
    }

    /// The number of the latest attempt. A permit is attempt 1.
    #[inline]
    pub(super) fn attempt(&self) -> u32 {
        self.call().map_or_else(|| self.permit().is_some().into(), Call::attempts)
    }
}
