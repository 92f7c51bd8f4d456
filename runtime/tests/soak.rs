//! Ten million mixed calls on the real clock, from four threads, while the options keep changing.

use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Duration;

use libbreaker::{Breaker, Error, EventKind, Options, Status};

const THREADS: u64 = 4;
const ROUNDS: u64 = 10;
const CALLS_A_ROUND: u64 = 1_000_000;

/// What the callers themselves saw.
#[derive(Default)]
struct Seen {
    successes: AtomicU64,
    failures: AtomicU64,
    ignored: AtomicU64,
    rejected: AtomicU64,
    timeouts: AtomicU64,
    fallbacks: AtomicU64,
}

fn count(total: &AtomicU64) -> u64 {
    total.fetch_add(1, Relaxed)
}

async fn call(breaker: &Breaker, seen: &Seen, number: u64) {
    let target = |_| {
        let fails = number.is_multiple_of(7);
        count(if fails { &seen.failures } else { &seen.successes });
        if fails { Err(()) } else { Ok(()) }
    };
    let rejected = |status| (status == Status::Rejected).then(|| count(&seen.rejected));
    match number % 10_000 {
        0 => reconfigure(breaker, number / 10_000),
        1 => {
            let hung = breaker.call().timeout(Duration::from_millis(1));
            let status = hung.try_execute_async(|_| pending::<Result<(), ()>>()).await.status;
            rejected(status).unwrap_or_else(|| count(&seen.timeouts));
        }
        2..500 => {
            let cancelled = pin!(breaker.execute_async(|_| {
                count(&seen.ignored);
                pending::<Result<(), ()>>()
            }));
            if cancelled.poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                count(&seen.rejected);
            }
        }
        500..1000 => _ = count(breaker.start().map_or(&seen.rejected, |_dropped| &seen.ignored)),
        1000..4000 => {
            _ = rejected(breaker.try_execute_async(async |attempt| target(attempt)).await.status)
        }
        _ => {
            let fallback = |error| {
                count(&seen.fallbacks);
                matches!(error, Error::Rejected(_)).then(|| count(&seen.rejected));
                Ok(())
            };
            breaker.execute_or(target, fallback).unwrap();
        }
    }
}

fn reconfigure(breaker: &Breaker, turn: u64) {
    let slots = ["off", "2", "off", "3"][turn as usize % 4];
    let window = if turn.is_multiple_of(3) { ("window", "50ms") } else { ("window_calls", "100") };
    let options = Options::new().set("max_concurrent", slots).max_queue(turn as u32 % 5);
    breaker.configure(options.set(window.0, window.1)).unwrap();
    if turn.is_multiple_of(20) {
        breaker.trip();
    }
}

fn resident_pages() -> u64 {
    std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn totals_add_up_and_memory_stays_flat() {
    let options = Options::new().set("open_for", "1ms").set("abandoned_after", "off");
    let (breaker, seen) = (&Breaker::new("soak", options).unwrap(), &Seen::default());
    let mut pages = Vec::new();
    for round in 0..ROUNDS {
        // Unwinds as a panic does, without the report.
        let unwind = |_: &libbreaker::Event| std::panic::resume_unwind(Box::new(()));
        let listener =
            breaker.on([EventKind::Opened, EventKind::Ignored][round as usize % 2], unwind);
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                let share = CALLS_A_ROUND / THREADS;
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
                scope.spawn(move || {
                    runtime.block_on(async {
                        for number in
                            (round * CALLS_A_ROUND + thread * share..).take(share as usize)
                        {
                            call(breaker, seen, number).await;
                        }
                    })
                });
            }
        });
        listener.unsubscribe();
        pages.push(resident_pages());
    }

    let end = breaker.snapshot();
    let Seen { successes, failures, ignored, rejected, timeouts, fallbacks } = seen;
    let expected = [successes, failures, ignored, rejected, timeouts, fallbacks]
        .map(|total| total.load(Relaxed));
    println!("{expected:?}, resident pages {pages:?}");
    assert_eq!(
        [
            end.successes,
            end.failures - end.timeouts,
            end.ignored,
            end.rejected,
            end.timeouts,
            end.fallbacks
        ],
        expected
    );
    assert!(!expected.contains(&0));
    assert_eq!((end.in_flight, end.queued), (0, 0));
    assert!(pages[pages.len() - 1] <= pages[1] + 256);

    breaker.reset();
    breaker.configure(Options::new().max_concurrent(1)).unwrap();
    assert!(breaker.start().is_ok(), "a slot was lost");
}
