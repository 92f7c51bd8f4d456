//! Listeners, and events as they see them.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker_core::protocol::Notice;
use libbreaker_core::{Event, Form};
use libbreaker_host::Listeners;

use crate::constants::*;
use crate::convert::{Context, fraction, millis, optional_count, pointer_to};
use crate::status::{BREAKER_OK, breaker_status_t, c_text};
use crate::words::*;

/// Something that happened. A field that does not apply is 0, NULL or `BREAKER_NONE`.
#[repr(C)]
pub struct breaker_event_t {
    pub size: usize,
    pub kind: breaker_event_kind_t,
    pub flags: breaker_flags_t,
    /// Of `rejected`.
    pub reason: breaker_reason_t,
    /// Of `completed`.
    pub status: breaker_status_t,
    /// Of `retry`, `hedge` and `completed`: the attempts started so far.
    pub attempts: u64,
    /// The breaker's name.
    pub breaker: *const c_char,
    pub command: *const c_char,
    /// The name of the shared bulkhead that the breaker uses.
    pub bulkhead: *const c_char,
    /// Of `opened`: what opened the circuit, such as "failure_rate".
    pub rule: *const c_char,
    /// Of `opened`, `rejected` and `store_error`: a line for people.
    pub message: *const c_char,
    /// Of the attempt; of the whole call for `completed`; of the delay for `retry` and `injected`.
    pub duration_ms: f64,
    /// Of `completed`: the time spent in the target.
    pub target_duration_ms: f64,
    /// Of `rejected` and `opened`.
    pub retry_after_ms: f64,
    /// This and the rest are of `opened`: the state before, and the figures that met the rule.
    pub previous: breaker_state_t,
    pub window_calls: u64,
    pub window_failures: u64,
    pub window_slow: u64,
    pub consecutive_failures: u64,
    /// What the adaptive options had found, as in `breaker_snapshot_t`. A limit that does not apply is -1.
    pub concurrency_limit: i64,
    pub usual_failure_rate: f64,
    pub usual_duration_ms: f64,
    pub overdue_after_ms: f64,
}

/// Hears an event, on the thread that caused it, or on the library's own if it came from a store. Changes of state
/// come in the order that they happened, so one may be left to a thread that is still telling of the one before.
pub type breaker_listener_fn =
    Option<extern "C" fn(context: *mut c_void, event: *const breaker_event_t)>;

pub(crate) struct Listener {
    pub hear: extern "C" fn(*mut c_void, *const breaker_event_t),
    pub context: Context,
    /// Cleared when it unsubscribes, as an event that is being told has its own copy of the list.
    pub subscribed: Arc<AtomicBool>,
}

/// An event with its texts as C needs them.
pub(crate) struct EventCopy {
    event: Event,
    /// The breaker, command, bulkhead, rule and message.
    texts: [Option<CString>; 5],
}

impl EventCopy {
    #[cold]
    pub fn new(name: &str, Notice { event, command, bulkhead, .. }: Notice) -> Box<Self> {
        let rule = if let Event::Opened { summary, .. } = event { summary.rule } else { None };
        let message = message_of(event, name);
        let texts = [Some(name), command, bulkhead, rule.map(|it| it.name()), message.as_deref()];
        Box::new(Self { event: event.clone(), texts: texts.map(|text| text.map(c_text)) })
    }

    pub fn tell(&self, listeners: &Listeners<Listener>) {
        let [breaker, command, bulkhead, rule, message] = self.texts.each_ref().map(pointer_to);
        let told =
            breaker_event_t { breaker, command, bulkhead, rule, message, ..figures(&self.event) };
        listeners.each(self.event.kind(), |listener| {
            if listener.subscribed.load(Relaxed) {
                (listener.hear)(listener.context.0, &told);
            }
        });
    }
}

/// An event's line for people, if it has one.
pub(crate) fn message_of(event: &Event, name: &str) -> Option<String> {
    match event {
        Event::Opened { summary, .. } => Some(summary.text(name)),
        Event::Rejected { rejection, .. } => Some(rejection.message(name)),
        Event::StoreError { message } => Some(message.clone()),
        _ => None,
    }
}

fn figures(event: &Event) -> breaker_event_t {
    let mut told = breaker_event_t {
        size: size_of::<breaker_event_t>(),
        kind: 1u32.unbounded_shl(event.kind() as u32),
        flags: 0,
        reason: BREAKER_REASON_NONE,
        status: BREAKER_OK,
        attempts: 0,
        breaker: std::ptr::null(),
        command: std::ptr::null(),
        bulkhead: std::ptr::null(),
        rule: std::ptr::null(),
        message: std::ptr::null(),
        duration_ms: BREAKER_NONE,
        target_duration_ms: BREAKER_NONE,
        retry_after_ms: BREAKER_NONE,
        previous: BREAKER_STATE_CLOSED,
        window_calls: 0,
        window_failures: 0,
        window_slow: 0,
        consecutive_failures: 0,
        concurrency_limit: optional_count(None),
        usual_failure_rate: BREAKER_NONE,
        usual_duration_ms: BREAKER_NONE,
        overdue_after_ms: BREAKER_NONE,
    };
    match *event {
        Event::Success { duration } | Event::Ignored { duration } => {
            told.duration_ms = millis(duration)
        }
        Event::Failure { duration, timed_out } => {
            told.duration_ms = millis(duration);
            told.flags = flag_if(timed_out, BREAKER_FLAG_TIMED_OUT);
        }
        Event::InjectedFailure { duration, timed_out } => {
            told.duration_ms = millis(duration);
            told.flags = flag_if(timed_out, BREAKER_FLAG_TIMED_OUT) | BREAKER_FLAG_INJECTED;
        }
        Event::Injected { delay, fails } => {
            told.duration_ms = millis(Some(delay));
            told.flags = flag_if(fails, BREAKER_FLAG_FAILS);
        }
        Event::Hedge { attempt } => told.attempts = attempt.into(),
        Event::Rejected { rejection, dry_run } => {
            told.reason = reason_number(rejection.reason);
            told.retry_after_ms = millis(rejection.retry_after);
            told.flags = flag_if(dry_run, BREAKER_FLAG_DRY_RUN);
        }
        Event::Retry { attempt, delay } => {
            told.attempts = attempt.into();
            told.duration_ms = millis(Some(delay));
        }
        Event::Completed { status, duration, target_duration, attempts, form } => {
            told.status = status as breaker_status_t;
            told.attempts = attempts.into();
            told.duration_ms = millis(Some(duration));
            told.target_duration_ms = millis(Some(target_duration));
            told.flags = flag_if(form == Form::Return, BREAKER_FLAG_RETURNING);
        }
        Event::Opened { from, summary } => {
            told.retry_after_ms = millis(summary.retry_after);
            told.previous = from as breaker_state_t;
            told.window_calls = summary.window_calls;
            told.window_failures = summary.window_failures;
            told.window_slow = summary.window_slow;
            told.consecutive_failures = summary.consecutive_failures;
            told.concurrency_limit = optional_count(summary.concurrency_limit());
            told.usual_failure_rate = fraction(summary.usual_failure_rate());
            told.usual_duration_ms = millis(summary.usual_duration());
            told.overdue_after_ms = millis(summary.overdue_after());
        }
        _ => {}
    }
    told
}
