//! Times libbreaker beside failsafe and recloser, and prints the rows as JSON.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::pin::pin;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use failsafe::{CircuitBreaker, backoff, failure_policy};
use libbreaker::{Breaker, EventKind, Options};
use recloser::Recloser;
use serde_json::{Value, json};

const CALLS: u32 = 500_000;
const ROUNDS: usize = 15;
const HOUR: Duration = Duration::from_secs(3600);
const FAILSAFE: &str = "failsafe 1.3";
const RECLOSER: &str = "recloser 1.4";

fn up() -> Result<u32, u32> {
    black_box(Ok(1))
}

fn down() -> Result<u32, u32> {
    black_box(Err(1))
}

fn breaker(options: Options) -> Breaker {
    Breaker::new("bench", options).unwrap()
}

/// Nanoseconds for each call, as its own thread sees it.
fn time(threads: usize, call: &(impl Fn() -> bool + Sync)) -> f64 {
    let start = Barrier::new(threads);
    let run = || {
        start.wait();
        let began = Instant::now();
        (0..CALLS).for_each(|_| assert!(call()));
        began.elapsed().as_nanos() as f64 / f64::from(CALLS)
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).sum::<f64>() / threads as f64
    })
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Each closure makes one call, and says whether it ended as the case means it to.
fn versus(
    (case, threads, peer, target): (&str, usize, &str, Option<f64>),
    ours: impl Fn() -> bool + Sync,
    theirs: impl Fn() -> bool + Sync,
) -> Value {
    let (ours, theirs) =
        (0..ROUNDS).map(|_| (time(threads, &ours), time(threads, &theirs))).unzip();
    json!({"host": "Rust", "case": case, "peer": peer, "ours_ns": median(ours), "peer_ns": median(theirs), "target": target})
}

fn alone(case: &str, call: impl Fn() -> bool + Sync) -> Value {
    let ours = median((0..ROUNDS).map(|_| time(1, &call)).collect());
    json!({"host": "Rust", "case": case, "peer": null, "ours_ns": ours, "peer_ns": null, "target": null})
}

fn healthy() -> [Value; 5] {
    let (ours, theirs) = (breaker(Options::new()), failsafe::Config::new().build());
    let default = versus(
        ("healthy call", 1, FAILSAFE, Some(3.0)),
        || ours.execute(|_| up()).is_ok(),
        || theirs.call(up).is_ok(),
    );
    let timed = breaker(Options::new().timeout(HOUR).histogram(true));
    let timed = versus(
        ("healthy call, timeout and histogram", 1, FAILSAFE, None),
        || timed.execute(|_| up()).is_ok(),
        || theirs.call(up).is_ok(),
    );
    let adaptive = breaker(Options::new().preset("adaptive"));
    let adaptive = versus(
        ("healthy call, adaptive preset", 1, "our defaults", Some(0.6)),
        || adaptive.execute(|_| up()).is_ok(),
        || ours.execute(|_| up()).is_ok(),
    );
    let (ours, theirs) =
        (breaker(Options::new().window_calls(100)), Recloser::custom().closed_len(100).build());
    let counted =
        |case| versus(case, || ours.execute(|_| up()).is_ok(), || theirs.call(up).is_ok());
    [
        default,
        timed,
        adaptive,
        counted(("healthy call, window of calls", 1, RECLOSER, Some(0.8))),
        counted(("healthy call, window of calls, two threads", 2, RECLOSER, Some(2.5))),
    ]
}

/// Both sides keep their default kind of window, with thresholds that are never met.
fn failing() -> Value {
    let ours = breaker(Options::new().min_calls(1_000_000_000).failing_for(HOUR));
    let rate = failure_policy::success_rate_over_time_window(
        0.5,
        u32::MAX,
        Duration::from_secs(10),
        backoff::constant(HOUR),
    );
    let run = failure_policy::consecutive_failures(u32::MAX, backoff::constant(HOUR));
    let theirs = failsafe::Config::new()
        .failure_policy(failure_policy::FailurePolicy::or_else(rate, run))
        .build();
    versus(
        ("failing call", 1, FAILSAFE, Some(0.8)),
        || matches!(ours.execute(|_| down()), Err(libbreaker::Error::Failed(_))),
        || matches!(theirs.call(down), Err(failsafe::Error::Inner(_))),
    )
}

fn rejected() -> Value {
    let ours = breaker(Options::new().consecutive_failures(1).open_for(HOUR));
    let theirs = failsafe::Config::new()
        .failure_policy(failure_policy::consecutive_failures(1, backoff::constant(HOUR)))
        .build();
    assert!(ours.execute(|_| down()).is_err() && theirs.call(down).is_err());
    versus(
        ("rejected call", 1, FAILSAFE, Some(1.0)),
        || ours.execute(|_| up()).is_err(),
        || theirs.call(up).is_err(),
    )
}

fn features() -> [Value; 3] {
    let (plain, heard) = (breaker(Options::new()), breaker(Options::new()));
    heard.on(EventKind::Success, |event| _ = black_box(event));
    let limited = breaker(Options::new().timeout(HOUR).retries(2).max_concurrent(10));
    [
        alone("async call", || {
            let call = pin!(plain.execute_async(async |_| up()));
            call.poll(&mut Context::from_waker(Waker::noop())).is_ready()
        }),
        alone("call with a success listener", || heard.execute(|_| up()).is_ok()),
        alone("call with timeout, retries and bulkhead", || limited.execute(|_| up()).is_ok()),
    ]
}

static BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: our caller makes the same promises that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: our caller makes the same promises that this needs.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn idle(count: usize) -> [Value; 2] {
    let (before, began) = (BYTES.load(Relaxed), Instant::now());
    let breakers: Vec<_> = (0..count).map(|_| breaker(Options::new())).collect();
    let (bytes, nanos) = (BYTES.load(Relaxed) - before, began.elapsed().as_nanos() as usize);
    [("memory of", bytes, "bytes"), ("creating", nanos, "ns")].map(|(what, total, unit)| {
        let case = format!("{what} one of {},000 idle breakers", count / 1000);
        json!({"host": "Rust", "case": case, "value": total / breakers.len(), "unit": unit})
    })
}

fn main() {
    let rows =
        [&healthy()[..], &[failing(), rejected()], &features(), &idle(10_000), &idle(100_000)];
    println!("{}", Value::from(rows.concat()));
}
