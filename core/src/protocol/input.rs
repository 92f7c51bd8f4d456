//! What a host tells a breaker.

use super::words::StorageMethod;
use crate::time::Nanos;
use crate::{Broken, Permit, Report, StorageReply};

/// What a host wants of a [`Task`](super::Task), or its reply to the last instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// Begins the call of [`Task::for_call`](super::Task::for_call).
    Begin,
    /// Carries on after `Wait`. Coming early does no harm, and a running call gets its `Run` again.
    Resume,
    /// Says how an attempt ended. A permit is attempt 1.
    Ended {
        /// The number that `Run` gave.
        attempt: u32,
        /// How it ended.
        report: Report,
    },
    /// The caller gives up a call that is running or waiting.
    Cancel {
        /// Its reason is a timeout of its own.
        timed_out: bool,
    },

    /// Asks for a permit. This and the next eight need a new, empty task.
    Start,
    /// Brings the breaker up to date with the time and with its custom state or storage, before it is read.
    Read,
    /// As `Read`, and has a custom state give its summary.
    Summarize,
    /// Closes the circuit and empties the window.
    Reset,
    /// Opens the circuit, for this long or for `open_for`.
    Trip(Option<Nanos>),
    /// The user of a permit has answered its error with a fallback.
    RecordFallback,
    /// The body of a response was not read to its end, after the call had ended with that response
    /// as a success. Say it once at most. The error is `Reported`, with no attempt's number.
    BodyBroke {
        /// What [`Task::permit`](super::Task::permit) gave while the attempt ran, or the lane's.
        permit: Permit,
        /// What happened.
        how: Broken,
    },
    /// Ends a `HoldSlot`.
    ReleaseSlot,
    /// Delivers the events that [`Breaker::keep_events`](crate::Breaker::keep_events) has kept.
    Deliver,

    /// Replies to `LockState` or `AskState`. `None` means that the state's method threw.
    Answer(Option<bool>),
    /// Replies to `Storage`. After `Later` it goes to a new, empty task.
    Stored {
        /// What the job was.
        method: StorageMethod,
        /// How it ended.
        reply: StorageReply,
    },
    /// Replies to `Storage` that the job goes on in the background, and the task is not to wait.
    Later,
    /// Replies to `Confirm`.
    Confirm,
    /// The host was interrupted and has lost its place, as after a stack overflow. It has let go of
    /// the custom state. The task gives back all that it holds, and a running attempt is ignored.
    /// This is allowed at any time, and its instructions are to be done as usual.
    Abandon,
}

impl Input {
    /// Whether an attempt may be admitted.
    pub(super) fn admits(&self) -> bool {
        matches!(self, Self::Begin | Self::Resume | Self::Start)
    }

    /// Whether it ends an attempt or a call.
    pub(super) fn settles(&self) -> bool {
        matches!(self, Self::Ended { .. } | Self::Cancel { .. })
    }

    /// Whether it depends on what a custom state or storage says now.
    pub(super) fn needs_current_state(&self) -> bool {
        self.admits() || matches!(self, Self::Read | Self::Summarize | Self::Trip(_))
    }
}
