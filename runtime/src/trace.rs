//! Events as `tracing` events.

use libbreaker_core::protocol::Audience;
use tracing::field;

use crate::EventKind::{
    Closed, Fallback, HalfOpened, Hedge, Injected, Opened, Rejected, Retry, StoreError,
};
use crate::{Breaker, Event, Registry, Subscription};

/// None of these takes a healthy call off the fast lane.
const TRACED: Audience = Audience::NOBODY
    .with(Opened)
    .with(HalfOpened)
    .with(Closed)
    .with(StoreError)
    .with(Rejected)
    .with(Retry)
    .with(Hedge)
    .with(Injected)
    .with(Fallback);

impl Breaker {
    /// Sends events to `tracing`, with the target `libbreaker`: `opened` and `store_error` as
    /// warnings, `half_opened` and `closed` as information, and `rejected`, `retry`, `hedge`,
    /// `injected` and `fallback` for debugging. Needs the `tracing` feature.
    pub fn trace(&self) -> Subscription {
        self.subscribe(TRACED, trace)
    }
}

impl Registry {
    /// As [`Breaker::trace`], for every breaker of the registry.
    pub fn trace(&self) -> Subscription {
        self.subscribe(TRACED, trace)
    }
}

fn trace(event: &Event<'_>) {
    // A level must be a constant where the event is written.
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(
                target: "libbreaker",
                breaker = event.breaker,
                command = event.command,
                bulkhead = event.bulkhead,
                rule = event.opening.map(|opening| field::display(opening.rule)),
                window_calls = event.opening.map(|opening| opening.window_calls),
                window_failures = event.opening.map(|opening| opening.window_failures),
                window_slow = event.opening.map(|opening| opening.window_slow),
                consecutive_failures = event.opening.map(|opening| opening.consecutive_failures),
                concurrency_limit = event.opening.and_then(|opening| opening.concurrency_limit),
                usual_failure_rate = event.opening.and_then(|opening| opening.usual_failure_rate),
                usual_duration = event.opening.and_then(|it| it.usual_duration).map(field::debug),
                overdue_after = event.opening.and_then(|it| it.overdue_after).map(field::debug),
                reason = event.reason.map(field::display),
                dry_run = event.reason.map(|_| event.dry_run),
                retry_after = event.retry_after.map(field::debug),
                attempt = event.attempts,
                delay = event.delay.filter(|_| event.kind == Injected).map(field::debug),
                fails = (event.kind == Injected).then_some(event.fails),
                error = event.error.map(field::debug),
                "{}",
                event.kind,
            )
        };
    }
    match event.kind {
        Opened | StoreError => at!(warn),
        HalfOpened | Closed => at!(info),
        _ => at!(debug),
    }
}
