//! What a breaker tells its listeners.

use std::fmt::Debug;
use std::time::Duration;

use libbreaker_core::Event as CoreEvent;
use libbreaker_core::protocol::Notice;

use crate::setting::fraction;
use crate::{EventKind, Form, Reason, Rule, State, Status};

/// Something that happened in a breaker. A field that does not apply to the kind is `None` or false.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    pub kind: EventKind,
    /// The breaker's name.
    pub breaker: &'a str,
    /// The command of the call that caused it.
    pub command: Option<&'a str>,
    /// The shared bulkhead that the breaker uses.
    pub bulkhead: Option<&'a str>,
    /// The error behind the event.
    pub error: Option<&'a dyn Debug>,
    /// How long the attempt took, if it began after the listener was added; for `Completed`, the call.
    pub duration: Option<Duration>,
    /// `Failure`: it was a timeout.
    pub timed_out: bool,
    /// `Failure`: the attempt had an injected failure or delay.
    pub injected: bool,
    /// `Injected`: the attempt fails in place of the target.
    pub fails: bool,
    /// `Rejected`: why.
    pub reason: Option<Reason>,
    /// `Rejected`: the call runs all the same.
    pub dry_run: bool,
    /// `Rejected` and `Opened`: when to come back.
    pub retry_after: Option<Duration>,
    /// `Retry` and `Hedge`: the number of the new attempt. `Completed`: how many there were.
    pub attempts: Option<u32>,
    /// `Retry`: how long it was put off. `Injected`: the wait before the target, or zero.
    pub delay: Option<Duration>,
    /// `Completed`: how the call ended.
    pub status: Option<Status>,
    /// `Completed`: the part of `duration` that was spent in the target.
    pub target_duration: Option<Duration>,
    /// `Completed`: [`Form::Return`] for the `try_` forms.
    pub form: Option<Form>,
    /// `Opened`: why.
    pub opening: Option<Opening>,
}

/// The rule that opened a circuit, with the figures that met it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Opening {
    /// The state that the circuit left.
    pub previous: State,
    /// What opened it.
    pub rule: Rule,
    /// Calls in the window.
    pub window_calls: u64,
    /// Failures among them.
    pub window_failures: u64,
    /// Slow calls among them.
    pub window_slow: u64,
    /// Failures since the last success.
    pub consecutive_failures: u64,
    /// The limit that `adaptive_limit` has found, while it has one.
    pub concurrency_limit: Option<u64>,
    /// The share of calls that fail on a good day, as `adaptive_circuit` has learned it.
    pub usual_failure_rate: Option<f64>,
    /// How long a success takes on a good day, once an adaptive option has learned it.
    pub usual_duration: Option<Duration>,
    /// The age at which `adaptive_circuit` takes an unanswered call to hang.
    pub overdue_after: Option<Duration>,
}

// The core's shares are never NaN.
impl Eq for Opening {}

impl<'a> Event<'a> {
    pub(crate) fn new(notice: &Notice<'a>, breaker: &'a str, error: Option<&'a dyn Debug>) -> Self {
        let mut event = Self {
            kind: notice.event.kind(),
            breaker,
            command: notice.command,
            bulkhead: notice.bulkhead,
            error,
            duration: None,
            timed_out: false,
            injected: false,
            fails: false,
            reason: None,
            dry_run: false,
            retry_after: None,
            attempts: None,
            delay: None,
            status: None,
            target_duration: None,
            form: None,
            opening: None,
        };
        event.describe(notice.event);
        event
    }

    fn describe(&mut self, source: &CoreEvent) {
        let length = Duration::from_nanos;
        match *source {
            CoreEvent::Success { duration } | CoreEvent::Ignored { duration } => {
                self.duration = duration.map(length);
            }
            CoreEvent::Failure { duration, timed_out }
            | CoreEvent::InjectedFailure { duration, timed_out } => {
                (self.duration, self.timed_out) = (duration.map(length), timed_out);
                self.injected = matches!(source, CoreEvent::InjectedFailure { .. });
            }
            CoreEvent::Hedge { attempt } => self.attempts = Some(attempt),
            CoreEvent::Injected { delay, fails } => {
                (self.delay, self.fails) = (Some(length(delay)), fails);
            }
            CoreEvent::Rejected { rejection, dry_run } => {
                (self.reason, self.dry_run) = (Some(rejection.reason), dry_run);
                self.retry_after = rejection.retry_after.map(length);
            }
            CoreEvent::Retry { attempt, delay } => {
                (self.attempts, self.delay) = (Some(attempt), Some(length(delay)));
            }
            CoreEvent::Completed { status, duration, target_duration, attempts, form } => {
                (self.status, self.attempts, self.form) =
                    (Some(status), Some(attempts), Some(form));
                self.duration = Some(length(duration));
                self.target_duration = Some(length(target_duration));
            }
            CoreEvent::Opened { from, summary } => {
                self.retry_after = summary.retry_after.map(length);
                self.opening = summary.rule.map(|rule| Opening {
                    previous: from,
                    rule,
                    window_calls: summary.window_calls,
                    window_failures: summary.window_failures,
                    window_slow: summary.window_slow,
                    consecutive_failures: summary.consecutive_failures,
                    concurrency_limit: summary.concurrency_limit(),
                    usual_failure_rate: summary.usual_failure_rate().map(fraction),
                    usual_duration: summary.usual_duration().map(length),
                    overdue_after: summary.overdue_after().map(length),
                });
            }
            _ => {}
        }
    }
}

/// A fixed set of listeners, given as [`Options::monitor`](crate::Options::monitor).
#[allow(unused_variables)]
pub trait Monitor: Send + Sync + 'static {
    /// An attempt succeeded.
    fn log_success(&self, duration: Duration) {}
    /// An attempt failed or timed out.
    fn log_failure(&self, duration: Duration) {}
    /// The circuit is no longer closed.
    fn log_opened(&self) {}
    /// The circuit has closed.
    fn log_closed(&self) {}
    /// A fallback has given a value in place of this error.
    fn log_error(&self, error: &dyn Debug) {}
}
