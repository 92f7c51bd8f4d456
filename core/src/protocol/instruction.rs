//! What a breaker tells a host.

use super::words::{
    CommandSource, ErrorSource, Injection, MonitorMethod, StateMethod, StorageMethod,
};
use crate::time::Nanos;
use crate::{Event, Permit, Rejection, Status};

/// One thing for a host to do. Those from [`Self::LockState`] on end a list.
///
/// Errors stay with the host, and an [`ErrorSource`] says which one is meant. What a listener, a
/// monitor or a custom state throws must not stop the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction<'a> {
    /// Hand an event to the breaker's listeners, and then to its registry's.
    Event(Notice<'a>),
    /// Call a method of the monitor.
    Monitor {
        /// Which.
        method: MonitorMethod,
        /// For a success or a failure. It is 0 if the attempt began before the monitor came.
        duration: Nanos,
        /// For `log_error`.
        error: ErrorSource,
    },
    /// Call a method of the custom state.
    TellState {
        /// Which.
        method: StateMethod,
        /// The attempt whose token it gives or takes.
        attempt: u32,
        /// For a failure or a fallback.
        error: ErrorSource,
    },
    /// Let go of the custom state.
    UnlockState,
    /// Make the error for this rejection, with the custom state's summary if it has just given one.
    /// It becomes [`ErrorSource::Made`]. One for an open circuit has the kept cause, if there is one.
    MakeRejection(&'a Rejection),
    /// Make the error for a timeout. It becomes [`ErrorSource::Made`].
    MakeTimeout {
        /// The time that the attempt was allowed.
        allowed: Nanos,
    },
    /// Stop an attempt as far as that is possible. The reason is the error that was just reported.
    /// There is none if a hedged call has just ended with a value.
    Cancel {
        /// Its number.
        attempt: u32,
    },
    /// An attempt that timed out runs on and keeps its slot. Give a new task
    /// [`ReleaseSlot`](super::Input::ReleaseSlot) once: when the attempt ends, or at `until`.
    HoldSlot {
        /// Its number.
        attempt: u32,
        /// When it loses the slot even so.
        until: Nanos,
    },
    /// Keep this error with the breaker, as the failure that opened its circuit.
    KeepCause {
        /// The attempt that failed.
        attempt: u32,
        /// With none, drop the one that is kept.
        error: ErrorSource,
    },

    /// Take the custom state's lock, and [answer](super::Input::Answer) yes. If this thread holds it
    /// already, the state is using its own breaker: answer no, and the state is left out of this.
    LockState,
    /// Call a method of the custom state, and [answer](super::Input::Answer) with what it says.
    AskState(StateMethod),
    /// Do a job on the custom storage, and reply [`Stored`](super::Input::Stored) or
    /// [`Later`](super::Input::Later).
    Storage {
        /// What to do.
        method: StorageMethod,
        /// The time of the failure, or from which to read, in Unix milliseconds.
        at: u64,
    },
    /// Reply [`Confirm`](super::Input::Confirm), now that the events so far are delivered.
    Confirm,
    /// Run the target, and say how it [`Ended`](super::Input::Ended).
    ///
    /// A call that [may be hedged](super::Task::allow_hedges) can have several attempts running. Its
    /// host runs this one unless it is running already, and reports whichever ends first. The call
    /// always ends with the value or error that was reported last.
    Run {
        /// The attempt's number, from 1.
        attempt: u32,
        /// When it times out, or [`NEVER`](crate::time::NEVER).
        until: Nanos,
        /// How long that is from its start.
        allowed: Option<Nanos>,
        /// Whether a failure could be retried, so that `retry_if` is worth asking.
        may_retry: bool,
        /// The ticket, if it is a probe. Calls that the target makes through the same breaker get it
        /// by [`Task::set_probe`](super::Task::set_probe).
        probe: Option<u64>,
        /// When to [`Resume`](super::Input::Resume) if no attempt has ended by then. It is
        /// [`NEVER`](crate::time::NEVER) for a call that is not hedged.
        resume_at: Nanos,
        /// What to do in place of running the target.
        injection: Injection,
    },
    /// [`Resume`](super::Input::Resume) at `until`, or sooner if the task's waker is woken.
    Wait {
        /// May be now, or [`NEVER`](crate::time::NEVER).
        until: Nanos,
        /// Only time is waited for, so a blocking host moves a manual clock there.
        delay: bool,
    },
    /// Give the caller this permit. It is settled on this task, or on
    /// [`Task::for_permit`](super::Task::for_permit).
    Permit(Permit),
    /// The call is over, or the permit refused.
    Done(Ending),
    /// Nothing is left to do.
    Idle,
}

impl Instruction<'_> {
    /// Whether it ends a list. Until the next input, the task then gives it again and again.
    pub fn is_last(&self) -> bool {
        use Instruction::*;
        matches!(self, LockState | AskState(_) | Storage { .. } | Confirm)
            || matches!(self, Run { .. } | Wait { .. } | Permit(_) | Done(_) | Idle)
    }

    /// The error that it is about.
    #[inline]
    pub fn error(&self) -> ErrorSource {
        match *self {
            Self::Event(Notice { error, .. })
            | Self::Monitor { error, .. }
            | Self::TellState { error, .. }
            | Self::KeepCause { error, .. }
            | Self::Done(Ending { error, .. }) => error,
            Self::Cancel { .. } => ErrorSource::Reported,
            _ => ErrorSource::None,
        }
    }
}

/// An event with all that listeners are to be shown beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice<'a> {
    /// What happened.
    pub event: &'a Event,
    /// The attempt that it is about, or for a retry the one that failed. 0 if there is none.
    pub attempt: u32,
    /// The error that it carries.
    pub error: ErrorSource,
    /// The command of the call that caused it.
    pub command: Option<&'a str>,
    /// Whose command that is, for a host that would rather not pass text.
    pub command_source: CommandSource,
    /// The shared bulkhead that the breaker uses.
    pub bulkhead: Option<&'a str>,
}

impl<'a> Notice<'a> {
    /// That of an event which a host makes itself, for a call on the lane.
    #[doc(hidden)]
    #[inline]
    pub fn on_lane(event: &'a Event) -> Self {
        let (error, command_source) = (ErrorSource::None, CommandSource::None);
        Self { event, attempt: 1, error, command: None, command_source, bulkhead: None }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ending {
    /// Its status.
    pub status: Status,
    /// What the caller or the fallback gets. With none, the caller gets the last attempt's value.
    pub error: ErrorSource,
    /// How many attempts started.
    pub attempts: u32,
    /// How long the call took.
    pub elapsed: Nanos,
    /// The time that the last attempt was allowed, if it had a limit.
    pub allowed: Option<Nanos>,
    /// The fallback is to run, and to answer in place of the error.
    pub fallback: bool,
    /// Once the fallback has given a value, and not if it throws, the monitor's `log_error` is to
    /// get the error.
    pub log_error: bool,
}

impl Ending {
    /// That of a refused permit, and of a call with no fallback that the lane has refused.
    #[doc(hidden)]
    #[inline]
    pub fn refused(allowance: Nanos) -> Self {
        Self {
            status: Status::Rejected,
            error: ErrorSource::Made,
            attempts: 0,
            elapsed: 0,
            allowed: Some(allowance).filter(|allowed| *allowed != crate::time::NEVER),
            fallback: false,
            log_error: false,
        }
    }
}
