//! The state of one piece of work.

use alloc::{borrow::Cow, boxed::Box, sync::Arc, vec::Vec};
use core::task::Waker;

use super::input::Input;
use super::instruction::{Ending, Instruction};
use super::words::{ErrorSource, MonitorMethod, StateMethod, StorageMethod};
use crate::audience::Audience;
use crate::breaker::Hedging;
use crate::time::Nanos;
use crate::{Answer, Call, Event, Mode, Outcome, Permit, Plan, Rejection, Status, Step};

/// One call, permit, reading or control, which its host owns. The default is an empty task, for
/// whatever is not a whole call. It allocates nothing for a plain success, failure or rejection.
#[derive(Debug, Default)]
pub struct Task<'a> {
    pub(super) subject: Subject,
    /// Without its command, which may have to outlive the caller's text.
    pub(super) plan: Plan<'static>,
    pub(super) command: Option<Cow<'a, str>>,
    pub(super) retries: Option<u32>,
    pub(super) may_hedge: bool,
    /// The last instruction of the list, if it is one that needs a reply.
    pub(super) question: Option<Question>,
    pub(super) events: Events,
    pub(super) extras: Option<Box<Extras>>,
    /// The breaker's, as of the latest visit.
    pub(super) audience: Audience,
    pub(super) bulkhead: Option<Arc<str>>,
    pub(super) judged: Option<Outcome>,
    /// The latest attempt gave a value, so it can have failed only by being late.
    pub(super) gave_value: bool,
    /// The host has been told to make the error of the latest rejection or timeout.
    pub(super) made: bool,
    /// The host has the custom state's lock for this task.
    pub(super) holds_state: bool,
    /// It is this task's turn to deliver the breaker's changes of state.
    pub(super) delivering: bool,
    /// The monitor is yet to hear of the error that `RecordFallback` came with.
    pub(super) logs_error: bool,
}

/// What most tasks never need, kept apart so that they are cheap to make and to drop.
#[derive(Debug, Default)]
pub(super) struct Extras {
    pub waker: Option<Waker>,
    /// Kept so that the queue, which is under the host's lock, never drops the last copy of it.
    previous_waker: Option<Waker>,
    /// The input that is put off until the custom state or storage has been heard.
    pub pending: Option<Input>,
    /// The instructions that come before any event, the next one last.
    pub first: Vec<Instruction<'static>>,
    /// The running attempt is to be stopped, once the custom state is unlocked.
    pub stops: bool,
    /// The commands of the events that came from the outbox, which are the first in the list.
    pub commands: Vec<Option<Box<str>>>,
    /// The ticket of the probe that the task was made inside.
    pub probe: Option<u64>,
    /// The host's longest pause during the attempt that is about to end.
    pub pause: Nanos,
    /// How many storage jobs it has taken for its current input, and when it took the first.
    pub jobs: u8,
    pub first_job: Nanos,
    /// There is one if the call is hedged.
    pub hedging: Option<Hedging>,
    /// Hedges have been allowed since the last input, which was not the first.
    pub allowed_late: bool,
    /// The attempt of a hedged call that the latest input ended.
    pub ended: Option<u32>,
}

/// What a task is about.
#[derive(Debug, Default)]
#[repr(u8)]
pub(super) enum Subject {
    #[default]
    Nothing,
    /// A call that has not begun.
    Planned,
    /// A call that began on the lane, with the time that its first attempt is allowed.
    Lane(Permit, Nanos),
    Call(Call, Step),
    Permit(Permit),
    /// A permit that has been settled.
    Settled,
    Refused(Rejection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    Lock,
    State(StateMethod),
    Storage(StorageMethod, u64),
    Confirm,
}

/// The events that a task has to tell. They are held back while the custom state is locked or the
/// storage has work to do.
#[derive(Debug, Default)]
pub(super) struct Events {
    pub list: Vec<Event>,
    /// How many have been told.
    pub told: usize,
    /// How many may be told.
    pub released: usize,
    /// The monitor has had the next one, and the listeners have not.
    pub logged: bool,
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

    /// Gives the call its own `retries`, in place of its command's or the breaker's, before its first
    /// input. [`parse::retries`](crate::options::parse::retries) checks the number.
    #[inline]
    pub fn set_retries(&mut self, retries: u32) {
        self.retries = Some(retries);
    }

    /// Says, before `Begin`, that the host can run several attempts of this call at once, and that
    /// the call is safe to repeat. `hedge_after` applies to no other calls.
    ///
    /// A host that learns this only from what the target gives may say it later, and then `Resume`.
    /// `hedge_after` counts from then.
    #[inline]
    pub fn allow_hedges(&mut self) {
        self.may_hedge = true;
        if self.call().is_some() {
            self.extras().allowed_late = true;
        }
    }

    /// Says how to end a `Wait` early. A call's first wait in a queue is for no time, so this is
    /// needed only once there is one. Call it under no lock, as it may drop an earlier waker.
    pub fn set_waker(&mut self, waker: Waker) {
        let extras = self.extras();
        extras.previous_waker = extras.waker.replace(waker);
    }

    /// Says, before `Begin` or `Start`, that this task was made inside a probe of the same breaker,
    /// with the ticket that [`Permit::probe`] gave. For as long as that probe runs, the circuit
    /// lets this task's attempts in, and one that fails makes the probe fail. A ticket that is out of
    /// date does no harm.
    pub fn set_probe(&mut self, ticket: u64) {
        self.extras().probe = Some(ticket);
    }

    /// Says, before `Ended`, `Cancel` or `BodyBroke`, the longest stretch of the running attempt for which the
    /// host could not run: see [`PAUSE_CHECK`](crate::PAUSE_CHECK). Leave out the time that the
    /// target itself took, as far as that is known, and say nothing on a clock that is not real.
    /// Of several, the longest counts.
    pub fn set_pause(&mut self, pause: Nanos) {
        if pause > 0 {
            let extras = self.extras();
            extras.pause = extras.pause.max(pause);
        }
    }

    /// Notes a stream's first item. From then on no timeout, retry or fallback applies. A call on
    /// the lane must have been resumed first. `adaptive_circuit` hears of the item at the next `Resume`. Of a hedged call, it is the oldest attempt's.
    pub fn first_item(&mut self, now: Nanos) {
        if let Subject::Call(call, Step::Run { until }) = &mut self.subject {
            if let Some(hedging) = self.extras.as_mut().and_then(|it| it.hedging.as_mut()) {
                hedging.select_oldest(call);
            }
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

    /// Whether the attempt with this number has started, and has been neither reported nor stopped.
    #[inline]
    pub fn is_running(&self, attempt: u32) -> bool {
        self.permit().is_some() && attempt == self.call().map_or(1, Call::attempt)
            || self.hedging().is_some_and(|hedging| hedging.has(attempt))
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
        !open && self.question.is_none() && self.events.told == self.events.list.len()
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[inline]
    pub(super) fn hedging(&self) -> Option<&Hedging> {
        self.extras.as_ref()?.hedging.as_ref()
    }

    pub(super) fn pending(&self) -> Option<&Input> {
        self.extras.as_ref()?.pending.as_ref()
    }

    /// Adds an instruction that comes before the events.
    pub(super) fn instruct(&mut self, instruction: Instruction<'static>) {
        self.extras().first.insert(0, instruction);
    }

    /// How the call ended, or that the permit was refused. It is known before `Done` is given, so
    /// that a host can add the details to the error before its listeners see it.
    #[inline]
    pub fn ending(&self) -> Option<Ending> {
        let (call, done) = match &self.subject {
            Subject::Refused(_) => return Some(Ending::refused(crate::time::NEVER)),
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
            log_error: done.fallback && self.monitors_errors(call.mode()),
        })
    }

    pub(super) fn monitors_errors(&self, mode: Mode) -> bool {
        self.audience.monitors(MonitorMethod::LogError) && mode != Mode::Disabled
    }

    /// The error of the latest attempt, if that failed. A value that came too late is no error, so
    /// the host has to make one.
    pub(super) fn error_of_failure(&self) -> ErrorSource {
        if self.gave_value { ErrorSource::Made } else { ErrorSource::Reported }
    }

    /// The error that the call ends with, or that came with `RecordFallback`.
    pub(super) fn error_of_call(&self) -> ErrorSource {
        self.ending().map_or(ErrorSource::Reported, |ending| ending.error)
    }

    /// The rejection that ended the task, or that of a dry run which is still to be told.
    #[inline]
    pub(super) fn rejection(&self) -> Option<&Rejection> {
        let ended = match &self.subject {
            Subject::Refused(rejection) => Some(rejection),
            _ => self.call().and_then(Call::borrow_rejection),
        };
        ended.or_else(|| {
            self.events.list.iter().skip(self.events.told).find_map(|event| match event {
                Event::Rejected { rejection, .. } => Some(rejection),
                _ => None,
            })
        })
    }

    /// The number of the attempt that has last started or ended. A permit is attempt 1.
    #[inline]
    pub(super) fn attempt(&self) -> u32 {
        match &self.subject {
            Subject::Call(call, _) => {
                self.extras.as_ref().and_then(|it| it.ended).unwrap_or(call.attempt())
            }
            Subject::Lane(..) | Subject::Permit(_) | Subject::Settled => 1,
            _ => 0,
        }
    }
}
