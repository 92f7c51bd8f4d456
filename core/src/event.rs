//! What a breaker tells its listeners.

use alloc::string::String;

use crate::summary::{Rejection, Summary};
use crate::time::Nanos;
use crate::words::{Form, State, Status};

/// Something that happened. The host adds what only it holds: the breaker, the command, the error.
///
/// An attempt's `duration` is `None` only if it began before anyone listened. `InjectedFailure` is of
/// the kind `Failure`, for an attempt that had an injected failure or delay.
#[allow(missing_docs, reason = "EventKind describes each")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Started,
    Success { duration: Option<Nanos> },
    Failure { duration: Option<Nanos>, timed_out: bool },
    Ignored { duration: Option<Nanos> },
    Rejected { rejection: Rejection, dry_run: bool },
    Retry { attempt: u32, delay: Nanos },
    Fallback,
    Completed { status: Status, duration: Nanos, target_duration: Nanos, attempts: u32, form: Form },
    Opened { from: State, summary: Summary },
    HalfOpened,
    Closed,
    StoreError { message: String },
    Hedge { attempt: u32 },
    Injected { delay: Nanos, fails: bool },
    InjectedFailure { duration: Option<Nanos>, timed_out: bool },
}

impl Event {
    pub(crate) fn is_injected_failure(&self) -> bool {
        matches!(self, Self::InjectedFailure { .. })
    }

    /// The one field that is text, if this kind has it.
    pub(crate) fn text(&self) -> &str {
        if let Self::StoreError { message } = self { message } else { "" }
    }
}
