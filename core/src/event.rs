//! What a breaker tells its listeners.

use alloc::{string::String, vec};

use crate::field::{Field, Fields};
use crate::summary::{Rejection, Summary};
use crate::time::Nanos;
use crate::words::{EventKind, Form, State, Status};

/// Something that happened. The host adds what only it holds: the breaker, the command, the error.
///
/// An attempt's `duration` is `None` only if it began before anyone listened.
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
}

impl Event {
    /// Which kind it is.
    pub fn kind(&self) -> EventKind {
        match self {
            Self::Started => EventKind::Started,
            Self::Success { .. } => EventKind::Success,
            Self::Failure { .. } => EventKind::Failure,
            Self::Ignored { .. } => EventKind::Ignored,
            Self::Rejected { .. } => EventKind::Rejected,
            Self::Retry { .. } => EventKind::Retry,
            Self::Fallback => EventKind::Fallback,
            Self::Completed { .. } => EventKind::Completed,
            Self::Opened { .. } => EventKind::Opened,
            Self::HalfOpened => EventKind::HalfOpened,
            Self::Closed => EventKind::Closed,
            Self::StoreError { .. } => EventKind::StoreError,
        }
    }

    /// The event by name, `kind` first.
    pub fn fields(&self) -> Fields {
        use Field::{Count, Duration, Flag, Word};
        let mut fields = vec![("kind", Word(self.kind().name()))];
        let mut add = |name, field| fields.push((name, field));
        match *self {
            Self::Success { duration } | Self::Ignored { duration } => {
                add("duration", Field::duration(duration));
            }
            Self::Failure { duration, timed_out } => {
                add("duration", Field::duration(duration));
                add("timed_out", Flag(timed_out));
            }
            Self::Rejected { rejection, dry_run } => {
                add("reason", Word(rejection.reason.name()));
                add("retry_after", Field::duration(rejection.retry_after));
                add("dry_run", Flag(dry_run));
            }
            Self::Retry { attempt, delay } => {
                add("attempt", Count(attempt.into()));
                add("delay", Duration(delay));
            }
            Self::Completed { status, duration, target_duration, attempts, form } => {
                add("status", Word(status.name()));
                add("duration", Duration(duration));
                add("target_duration", Duration(target_duration));
                add("attempts", Count(attempts.into()));
                add("form", Word(form.name()));
            }
            Self::Opened { from, summary } => {
                add("previous", Word(from.name()));
                add("rule", summary.rule.map_or(Field::Null, |rule| Word(rule.name())));
                add("window_calls", Count(summary.window_calls));
                add("window_failures", Count(summary.window_failures));
                add("window_slow", Count(summary.window_slow));
                add("consecutive_failures", Count(summary.consecutive_failures));
                add("retry_after", Field::duration(summary.retry_after));
            }
            Self::StoreError { ref message } => add("message", Field::Text(message.clone())),
            Self::Started | Self::Fallback | Self::HalfOpened | Self::Closed => {}
        }
        fields
    }
}
