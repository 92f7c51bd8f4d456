//! Listeners, and events as they see them.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker_core::{Event, Form, Heard};
use libbreaker_host::{Guarded, Rank};

use crate::breaker::{breaker_t, share};
use crate::convert::{Context, boxed, breaker_context_fn, c_text, given, millis, pointer_to};
use crate::status::{BREAKER_OK, Error, Result, boundary, breaker_status_t};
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
    /// Of `retry` and `completed`: the attempts started so far.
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
    /// Of the attempt; of the whole call for `completed`; of the delay for `retry`.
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
}

/// Hears an event, on the thread that caused it, or on the library's own for news from a store.
pub type breaker_listener_fn =
    Option<extern "C" fn(context: *mut c_void, event: *const breaker_event_t)>;

/// A listener's place on a breaker or a registry.
pub struct breaker_subscription_t(Box<dyn FnOnce()>);

pub(crate) struct Listener {
    kinds: breaker_event_kind_t,
    hear: extern "C" fn(*mut c_void, *const breaker_event_t),
    context: Context,
    /// Cleared on leaving, for a dispatch that has already copied the list.
    subscribed: AtomicBool,
}

impl Listener {
    pub(crate) fn new(
        kinds: breaker_event_kind_t,
        hear: breaker_listener_fn,
        context: Context,
    ) -> Result<Self> {
        if !(1..=BREAKER_EVENT_ALL).contains(&kinds) {
            return Err(Error::argument(format!(
                "kinds must be one or more BREAKER_EVENT_ bits, not {kinds}"
            )));
        }
        Ok(Self { kinds, hear: given("listener", hear)?, context, subscribed: true.into() })
    }
}

/// A list that is copied when it changes, so that a dispatch holds no lock. Most stay empty and unallocated.
pub(crate) struct Listeners(Guarded<Option<Arc<Vec<Arc<Listener>>>>>);

impl Default for Listeners {
    fn default() -> Self {
        Self(Guarded::new(Rank::Leaf, None))
    }
}

impl Listeners {
    fn edit(&self, edit: impl FnOnce(&mut Vec<Arc<Listener>>)) {
        self.0.with(|list| edit(Arc::make_mut(list.get_or_insert_default())));
    }

    fn kinds(&self) -> breaker_event_kind_t {
        self.0.with(|list| {
            list.iter().flat_map(|list| list.iter()).fold(0, |kinds, one| kinds | one.kinds)
        })
    }

    fn tell(&self, event: &breaker_event_t) {
        for listener in self.0.with(|list| list.clone()).iter().flat_map(|list| list.iter()) {
            if listener.kinds & event.kind != 0 && listener.subscribed.load(Relaxed) {
                (listener.hear)(listener.context.0, event);
            }
        }
    }
}

/// A breaker or a registry.
pub(crate) trait Audience: 'static {
    fn listeners(&self) -> &Listeners;

    /// Tells the core which kinds are now heard.
    fn retune(&self);
}

impl Audience for breaker_t {
    fn listeners(&self) -> &Listeners {
        &self.host.listeners
    }

    fn retune(&self) {
        // Read under the breaker's lock, so that the last to write has the latest.
        self.visit(|breaker, _| {
            let of_registry = self.host.registry_listeners.as_deref().map_or(0, Listeners::kinds);
            breaker.listen(Heard((self.listeners().kinds() | of_registry) as u16));
        });
    }
}

pub(crate) fn subscribe(
    audience: Result<Arc<impl Audience>>,
    listener: Result<Listener>,
    mut out: Option<&mut *mut breaker_subscription_t>,
) -> Result<()> {
    if let Some(out) = &mut out {
        **out = std::ptr::null_mut();
    }
    let (audience, listener) = (audience?, Arc::new(listener?));
    audience.listeners().edit(|list| list.push(listener.clone()));
    audience.retune();
    let audience = Arc::downgrade(&audience);
    let leave = move || {
        listener.subscribed.store(false, Relaxed);
        if let Some(audience) = audience.upgrade() {
            audience.listeners().edit(|list| list.retain(|other| !Arc::ptr_eq(other, &listener)));
            audience.retune();
        }
    };
    if let Some(out) = out {
        *out = boxed(breaker_subscription_t(Box::new(leave)));
    }
    Ok(())
}

#[inline]
pub(crate) fn dispatch(engine: &breaker_t, command: Option<&str>, events: Vec<Event>) {
    if !events.is_empty() {
        tell_all(engine, command, events);
    }
}

fn tell_all(engine: &breaker_t, command: Option<&str>, events: Vec<Event>) {
    let (name, command) = (c_text(&**engine.name()), command.map(c_text));
    let registry = engine.host.registry_listeners.as_deref();
    let bulkhead = registry
        .and_then(|_| engine.visit(|breaker, _| breaker.settings().bulkhead().map(c_text)).0);
    for event in events {
        let (rule, message) = match &event {
            Event::Opened { summary, .. } => (summary.rule, Some(summary.text(engine.name()))),
            Event::Rejected { rejection, .. } => (None, Some(rejection.message(engine.name()))),
            Event::StoreError { message } => (None, Some(message.clone())),
            _ => (None, None),
        };
        let (rule, message) = (rule.map(|rule| c_text(rule.name())), message.map(c_text));
        let [command, bulkhead, rule, message] =
            [&command, &bulkhead, &rule, &message].map(pointer_to);
        let told = breaker_event_t {
            breaker: name.as_ptr(),
            command,
            bulkhead,
            rule,
            message,
            ..figures(&event)
        };
        engine.listeners().tell(&told);
        registry.inspect(|registry| registry.tell(&told));
    }
}

fn figures(event: &Event) -> breaker_event_t {
    let mut told = breaker_event_t {
        size: size_of::<breaker_event_t>(),
        kind: 1 << event.kind() as u32,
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
    };
    match *event {
        Event::Success { duration } | Event::Ignored { duration } => {
            told.duration_ms = millis(duration)
        }
        Event::Failure { duration, timed_out } => {
            told.duration_ms = millis(duration);
            told.flags = flag_if(timed_out, BREAKER_FLAG_TIMED_OUT);
        }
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
        }
        _ => {}
    }
    told
}

/// Calls `listener` for each event of these `kinds`. Kinds that nobody hears cost nothing.
/// With `out` NULL the listener stays for as long as the breaker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_events_subscribe(
    breaker: *const breaker_t,
    kinds: breaker_event_kind_t,
    listener: breaker_listener_fn,
    release: breaker_context_fn,
    context: *mut c_void,
    out: Option<&mut *mut breaker_subscription_t>,
) -> breaker_status_t {
    boundary(|| {
        subscribe(
            unsafe { share(breaker) },
            Listener::new(kinds, listener, Context(context, release)),
            out,
        )
    })
}

/// Unsubscribes, and may be called from the listener itself. Another thread may still be inside the listener, so
/// free its context in `release`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_subscription_free(subscription: Option<Box<breaker_subscription_t>>) {
    boundary(|| {
        subscription.into_iter().for_each(|subscription| subscription.0());
        Ok(())
    });
}
