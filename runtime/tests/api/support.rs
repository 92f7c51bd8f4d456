use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use libbreaker::{Attempt, Breaker, Event, EventKind, ManualClock, Options, Snapshot};
use serde_json::Value;

pub type Reply = Result<u32, &'static str>;

pub fn up(_: Attempt) -> Reply {
    Ok(1)
}

pub fn down(_: Attempt) -> Reply {
    Err("down")
}

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn manual(options: Options) -> (Breaker, ManualClock) {
    let clock = ManualClock::new();
    (Breaker::new("test", options.clock(&clock)).unwrap(), clock)
}

pub fn panics<R>(action: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(action)).is_err()
}

/// Waits for another thread or process, for longer than any loaded machine needs.
pub fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..30_000 {
        if holds() {
            return;
        }
        std::thread::sleep(ms(1));
    }
    panic!("it never held");
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn of(breaker: &Breaker, kinds: &[EventKind], line: fn(&Event) -> String) -> Self {
        let log = Self::default();
        for kind in kinds {
            let log = log.clone();
            breaker.on(*kind, move |event| log.push(line(event)));
        }
        log
    }

    pub fn of_states(breaker: &Breaker) -> Self {
        let kinds = [EventKind::Opened, EventKind::HalfOpened, EventKind::Closed];
        Self::of(breaker, &kinds, |event| event.kind.to_string())
    }

    pub fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A future that is polled only once it has been woken, so that a lost wake-up shows.
pub struct Task<'a, T> {
    future: Option<Pin<Box<dyn Future<Output = T> + 'a>>>,
    woken: Arc<Woken>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl<'a, T> Task<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self { future: Some(Box::pin(future)), woken: Arc::new(Woken(true.into())) }
    }

    pub fn started(future: impl Future<Output = T> + 'a) -> Self {
        let mut task = Self::new(future);
        assert!(task.poll().is_none());
        task
    }

    pub fn is_woken(&self) -> bool {
        self.future.is_some() && self.woken.0.load(SeqCst)
    }

    pub fn poll(&mut self) -> Option<T> {
        let waker = Waker::from(self.woken.clone());
        while self.woken.0.swap(false, SeqCst) {
            let future = self.future.as_mut()?.as_mut();
            if let Poll::Ready(output) = future.poll(&mut Context::from_waker(&waker)) {
                self.future = None;
                return Some(output);
            }
        }
        None
    }
}

pub fn read_cases(path: impl AsRef<std::path::Path>) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(!cases.is_empty());
    cases
}

pub fn options(table: &Value) -> Options {
    table.as_object().unwrap().iter().fold(Options::new(), |options, (key, value)| {
        options.set(key, value.as_str().map_or_else(|| value.to_string(), String::from))
    })
}

pub fn assert_snapshot(snapshot: &Snapshot, expected: &Value) {
    let Snapshot { successes, failures, timeouts, ignored, rejected, retries, fallbacks, .. } =
        snapshot;
    // As a case spells it, since `0` and `0.0` are different values.
    let number = |number: f64| number.to_string().parse::<Value>().unwrap();
    let millis = |length: Duration| number(length.as_nanos() as f64 / 1e6);
    let actual = serde_json::json!({
        "state": snapshot.state.name(), "in_flight": snapshot.in_flight, "queued": snapshot.queued,
        "consecutive_failures": snapshot.consecutive_failures, "window_calls": snapshot.window_calls,
        "window_failures": snapshot.window_failures, "window_slow": snapshot.window_slow,
        "successes": successes, "failures": failures, "timeouts": timeouts, "ignored": ignored,
        "rejected": rejected, "retries": retries, "fallbacks": fallbacks, "hedges": snapshot.hedges,
        "injected_failures": snapshot.injected_failures, "injected_delays": snapshot.injected_delays,
        "rule": snapshot.rule.map(|rule| rule.name()), "concurrency_limit": snapshot.concurrency_limit,
        "usual_failure_rate": snapshot.usual_failure_rate.map(number),
        "usual_duration": snapshot.usual_duration.map(millis), "overdue_after": snapshot.overdue_after.map(millis),
    });
    assert_fields(&actual, expected);
}

pub fn assert_fields(actual: &Value, expected: &Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(field), Some(value), "{field} in {actual}");
    }
}

/// `totals!(breaker, failures: 1, in_flight: 0)`
macro_rules! totals {
    ($breaker:expr, $($field:ident: $value:expr),+) => {{
        let snapshot = $breaker.snapshot();
        $(assert_eq!(snapshot.$field, $value, stringify!($field));)+
    }};
}
pub(crate) use totals;
