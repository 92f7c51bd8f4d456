//! What the adaptive options report, in Rust's own types.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use libbreaker::*;

use crate::support::*;

/// Calls a dependency that answers 400 calls a second, at half that rate and then at more than twice it.
fn overload(breaker: &Breaker, clock: &ManualClock) {
    let mut waiting = VecDeque::<Permit>::new();
    for now in 0..14_000 {
        if now % 10 == 0 {
            waiting.drain(..waiting.len().min(4)).for_each(Permit::success);
        }
        if now % 5 == 0 || now > 8_000 {
            waiting.extend(breaker.start());
        }
        clock.advance(ms(1));
    }
}

#[test]
fn snapshots_and_the_opened_event_show_what_was_learned() {
    let (clock, opening) = (ManualClock::new(), Arc::new(OnceLock::new()));
    let (registry, heard) = (Registry::with_clock(&clock), opening.clone());
    let config = "bulkheads.pool = { max_concurrent = 1000, adaptive_limit = true }
        breakers.db = { preset = 'adaptive', bulkhead = 'pool' }";
    registry.configure_toml(config).unwrap();
    registry.on(EventKind::Opened, move |event| heard.set(event.opening.unwrap()).unwrap());
    let breaker = registry.get("db").unwrap();
    overload(&breaker, &clock);
    breaker.trip();

    let (now, then) = (breaker.snapshot(), opening.get().unwrap());
    assert_eq!((now.rule, now.usual_failure_rate), (Some(Rule::Trip), Some(0.0)));
    assert!((ms(1)..ms(100)).contains(&now.usual_duration.unwrap()));
    assert!(now.overdue_after > now.usual_duration && now.concurrency_limit.unwrap() < 1000);
    assert_eq!(
        (then.concurrency_limit, then.usual_failure_rate, then.usual_duration, then.overdue_after),
        (now.concurrency_limit, now.usual_failure_rate, now.usual_duration, now.overdue_after),
    );
    assert_eq!(registry.snapshot().bulkheads["pool"].concurrency_limit, now.concurrency_limit);
}
