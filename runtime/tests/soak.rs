//! Ten million mixed calls on the real clock, from four threads, while the options keep changing.
//! Beside them, four more threads take a second breaker through `tests/soak-mix.txt`.

use std::collections::BTreeSet;
use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use libbreaker::{Attempt, Breaker, Error, Event, EventKind, Options, Rule, Status};

const THREADS: u64 = 4;
const ROUNDS: u64 = 10;
const CALLS_A_ROUND: u64 = 1_000_000;
const CALLS_A_LINE: u64 = 4000;
const LINES_A_ROUND: u64 = 4;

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

/// A breaker that goes through the lines of the mix, and what its callers saw.
struct Mix {
    breaker: Breaker,
    lines: Vec<&'static str>,
    calls: AtomicU64,
    attempts: AtomicU64,
    targets_run: AtomicU64,
    successes: AtomicU64,
    /// Those that took long enough to have passed a timeout.
    slow_successes: AtomicU64,
    /// The options that were seen to take effect.
    effects: Arc<Mutex<BTreeSet<&'static str>>>,
}

impl Mix {
    fn new() -> Self {
        let breaker = Breaker::new("mix", Options::new().set("open_for", "1ms")).unwrap();
        let effects = Arc::<Mutex<BTreeSet<_>>>::default();
        let watch = |option, kind, shows: fn(&Event) -> bool| {
            let effects = effects.clone();
            breaker.on(kind, move |event| {
                effects.lock().unwrap().extend(shows(event).then_some(option));
            });
        };
        watch("dry_run", EventKind::Rejected, |event| event.dry_run);
        watch("hedges", EventKind::Hedge, |event| event.attempts == Some(5));
        watch("retry_factor", EventKind::Retry, |event| {
            event.delay == Some(Duration::from_millis(3))
        });
        watch("adaptive_circuit", EventKind::Opened, |event| {
            event.opening.as_ref().is_some_and(|opening| opening.rule == Rule::FailureScore)
        });
        let text = include_str!("../../tests/soak-mix.txt");
        let lines = text.lines().filter(|line| !line.starts_with('#')).collect();
        let [calls, attempts, targets_run, successes, slow_successes] = Default::default();
        Self { breaker, lines, calls, attempts, targets_run, successes, slow_successes, effects }
    }

    fn apply(&self, turn: usize) {
        let learned = self.breaker.snapshot();
        if learned.usual_duration.is_some() && learned.usual_failure_rate.is_none() {
            self.effects.lock().unwrap().insert("adaptive_limit");
        }
        let pairs = self.lines[turn % self.lines.len()]
            .split(' ')
            .map(|pair| pair.split_once('=').unwrap());
        let options = pairs.fold(Options::new(), |options, (key, value)| options.set(key, value));
        self.breaker.configure(options).unwrap();
    }

    /// Each line gets a few slow calls, then an outage, and then healthy calls.
    async fn call(&self) {
        let number = count(&self.calls);
        let place = number % CALLS_A_LINE;
        if place == 0 {
            self.apply((number / CALLS_A_LINE) as usize);
        }
        let slow = place < 400 && place % 50 == 25;
        let answer = if (500..550).contains(&place) { Err(()) } else { Ok(()) };
        let began = Instant::now();
        let done = if number.is_multiple_of(4) {
            self.breaker.try_execute(|_| {
                count(&self.targets_run);
                answer
            })
        } else {
            let target = |attempt: Attempt| {
                count(&self.targets_run);
                async move {
                    if slow && attempt.number() < 5 {
                        // A busy machine needs longer to start four hedges.
                        let seen = self.effects.lock().unwrap().contains("hedges");
                        let wait = Duration::from_millis(if seen { 20 } else { 100 });
                        tokio::time::sleep(wait).await;
                    }
                    answer
                }
            };
            self.breaker.try_execute_async(target).await
        };
        self.attempts.fetch_add(done.attempts.into(), Relaxed);
        match done.status {
            Status::Ok => {
                count(&self.successes);
                self.slow_successes.fetch_add((began.elapsed().as_millis() >= 5).into(), Relaxed);
            }
            // Or one open period would take the rest of the line's calls.
            Status::Rejected => tokio::time::sleep(Duration::from_millis(1)).await,
            _ => {}
        }
    }

    fn check(&self) {
        let end = self.breaker.snapshot();
        let [attempts, targets_run, successes] =
            [&self.attempts, &self.targets_run, &self.successes].map(|total| total.load(Relaxed));
        println!(
            "the mix: {attempts} attempts, {} hedges, {} rejections",
            end.hedges, end.rejected
        );
        assert_eq!(end.successes + end.failures + end.ignored, attempts);
        // A value that comes late reaches its caller, but is counted as a timeout.
        assert!(
            (end.successes..=end.successes + self.slow_successes.load(Relaxed))
                .contains(&successes),
            "{successes} values: {end:?}"
        );
        // An attempt that ends during its injected delay runs no target either.
        let not_run = end.injected_failures..=end.injected_failures + end.injected_delays;
        assert!(not_run.contains(&(attempts - targets_run)), "{targets_run} ran: {end:?}");
        let totals =
            [end.hedges, end.ignored, end.timeouts, end.injected_failures, end.injected_delays];
        assert!(!totals.contains(&0), "{end:?}");
        let expected = ["adaptive_circuit", "adaptive_limit", "dry_run", "hedges", "retry_factor"];
        assert_eq!(*self.effects.lock().unwrap(), expected.into());
        assert_eq!((end.in_flight, end.queued), (0, 0));

        let one_slot = Options::new()
            .set("mode", "force_closed")
            .set("adaptive_limit", false)
            .max_concurrent(1);
        self.breaker.configure(one_slot).unwrap();
        assert!(self.breaker.start().is_ok(), "a slot was lost");
    }
}

fn block_on(calls: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(calls);
}

fn resident_pages() -> u64 {
    std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn totals_add_up_and_memory_stays_flat() {
    let options = Options::new().set("open_for", "1ms").set("abandoned_after", "off");
    let (breaker, seen) = (&Breaker::new("soak", options).unwrap(), &Seen::default());
    let mix = &Mix::new();
    let mut pages = Vec::new();
    for round in 0..ROUNDS {
        // Unwinds as a panic does, without the report.
        let unwind = |_: &Event| std::panic::resume_unwind(Box::new(()));
        let listener =
            breaker.on([EventKind::Opened, EventKind::Ignored][round as usize % 2], unwind);
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                let share = CALLS_A_ROUND / THREADS;
                scope.spawn(|| {
                    block_on(async {
                        for _ in 0..LINES_A_ROUND * CALLS_A_LINE / THREADS {
                            mix.call().await;
                        }
                    })
                });
                scope.spawn(move || {
                    block_on(async {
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
    mix.check();

    breaker.reset();
    breaker.configure(Options::new().max_concurrent(1)).unwrap();
    assert!(breaker.start().is_ok(), "a slot was lost");
}
