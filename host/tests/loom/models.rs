//! The interleavings of the real fast lane and the real core. The lock around them stands in for
//! `Engine`'s, whose static stripes loom cannot model.

// `lane.rs` takes its atomics from `loom::sync::atomic`, which so becomes our module of that name.
extern crate self as loom;

mod sync;

#[path = "../../src/lane.rs"]
mod lane;

use std::sync::Arc;
use std::task::{Wake, Waker};

use checker::sync::{Mutex, Notify};
use checker::thread::{self, JoinHandle};
use lane::{Entry, Exit, FastLane, LaneClock, Opening};
use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, Call, Permit, Plan, Report, Snapshot, State, Status, Step, Turn};

const FAILURE: Report = Report::Failure { retry_after: None, retry: false };

struct Stopped;

impl LaneClock for Stopped {
    fn now(&self) -> Nanos {
        0
    }

    fn is_before(&self, time: Nanos) -> bool {
        time > 0
    }
}

struct Host {
    lane: FastLane,
    inside: Mutex<(Breaker, Opening)>,
}

impl Host {
    fn new(options: &[(&str, &str)]) -> Arc<Self> {
        let mut layer = Layer::default();
        for (key, text) in options {
            layer.set(key, Value::Text(text), Unit::Refused).unwrap();
        }
        let breaker = Breaker::new("model", layer, 0, &mut Turn::new(0, None)).unwrap();
        let host = Self { lane: FastLane::new(), inside: Mutex::new((breaker, Opening::None)) };
        host.visit(|_, _| ());
        Arc::new(host)
    }

    fn visit<R>(&self, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        let (mut inside, mut turn) = (self.inside.lock().unwrap(), Turn::new(0, None));
        let (breaker, opening) = &mut *inside;
        self.lane.close(std::mem::take(opening), breaker);
        let result = action(breaker, &mut turn);
        *opening = self.lane.open(breaker);
        drop(inside);
        turn.effects.wakers.into_iter().for_each(Waker::wake);
        result
    }

    fn start(&self) -> Option<Permit> {
        match self.lane.enter(0, false, &Stopped) {
            Some(Entry { permit, allowance }) => {
                assert_eq!(allowance, NEVER);
                Some(permit)
            }
            None if self.lane.refuse(false, &Stopped).is_some() => None,
            None => self.visit(Breaker::start).ok(),
        }
    }

    fn settle(&self, permit: Permit, report: Report) {
        if report != Report::Success || self.lane.leave(0, &permit, NEVER, &Stopped) == Exit::Shut {
            self.visit(|breaker, turn| breaker.settle(permit, report, turn));
        }
    }

    /// Says whether the call was admitted.
    fn call(&self, report: Report) -> bool {
        self.start().map(|permit| self.settle(permit, report)).is_some()
    }

    fn snapshot(&self) -> Snapshot {
        self.visit(Breaker::snapshot)
    }

    fn spawn<R: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let host = self.clone();
        thread::spawn(move || work(&host))
    }

    fn join_queue(&self) -> (Call, Step) {
        self.visit(|breaker, turn| breaker.begin(Plan::default(), turn))
    }

    /// A lost wake-up leaves this blocked, which loom reports as a deadlock.
    fn finish(&self, (mut call, mut step): (Call, Step)) -> Status {
        let bell = Arc::new(Bell(Notify::new()));
        loop {
            step = match step {
                Step::Done(done) => return done.status,
                Step::Run { .. } => self.visit(|breaker, turn| {
                    assert_eq!(breaker.snapshot(turn).in_flight, 1);
                    breaker.report(&mut call, Report::Success, turn)
                }),
                Step::Wait { until, .. } => {
                    if until > 0 {
                        bell.0.wait();
                    }
                    self.visit(|breaker, turn| {
                        breaker.resume(&mut call, &bell.clone().into(), turn)
                    })
                }
            };
        }
    }
}

struct Bell(Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// For a model with too many runs to try them all: only those that switch away from a running thread
/// at most this often.
fn bounded(switches: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = checker::model::Builder::new();
    builder.preemption_bound.get_or_insert(switches);
    builder.check(model);
}

#[test]
fn counts_are_exact_while_a_reader_closes_the_lane() {
    bounded(2, || {
        let host = Host::new(&[]);
        let callers = [(); 2].map(|()| host.spawn(|host| host.call(Report::Success)));
        let seen = host.snapshot();
        assert!(seen.successes + seen.in_flight <= 2);
        assert_eq!(callers.map(|caller| caller.join().unwrap()), [true; 2]);
        let end = host.snapshot();
        assert_eq!((end.successes, end.window_calls, end.in_flight), (2, 2, 0));
    });
}

#[test]
fn a_success_from_before_a_reset_touches_no_rule() {
    bounded(4, || {
        let host = Host::new(&[]);
        let permit = host.start().unwrap();
        let late = host.spawn(move |host| host.settle(permit, Report::Success));
        host.visit(Breaker::reset);
        host.call(FAILURE);
        late.join().unwrap();
        let end = host.snapshot();
        assert_eq!((end.window_calls, end.consecutive_failures), (1, 1));
        assert_eq!((end.successes, end.in_flight), (1, 0));
    });
}

#[test]
fn a_call_that_races_an_opening_is_counted_once() {
    bounded(2, || {
        let host = Host::new(&[("consecutive_failures", "1")]);
        let racer = host.spawn(|host| host.call(Report::Success));
        host.call(FAILURE);
        assert!(host.start().is_none());
        let admitted = u64::from(racer.join().unwrap());
        let end = host.snapshot();
        assert_eq!((end.successes, end.rejected), (admitted, 2 - admitted));
        assert_eq!((end.state, end.in_flight), (State::Open, 0));
    });
}

#[test]
fn racing_calls_never_share_the_last_slot() {
    bounded(2, || {
        let host = Host::new(&[("max_concurrent", "2")]);
        let (_kept, leaving) = (host.start().unwrap(), host.start().unwrap());
        let callers = [(); 2].map(|()| host.spawn(|host| host.start().is_some()));
        host.settle(leaving, Report::Success);
        let admitted = callers.map(|caller| u64::from(caller.join().unwrap())).iter().sum::<u64>();
        let end = host.snapshot();
        assert!(admitted <= 1);
        assert_eq!((end.in_flight, end.rejected), (1 + admitted, 2 - admitted));
    });
}

#[test]
fn a_duration_that_races_a_reader_is_counted_once() {
    checker::model(|| {
        let host = Host::new(&[("histogram", "true")]);
        let caller = host.spawn(|host| host.call(Report::Success));
        host.snapshot();
        caller.join().unwrap();
        assert_eq!(host.snapshot().histograms[0].counts[0], 1);
    });
}

#[test]
fn a_refusal_that_races_a_reset_is_counted_once() {
    checker::model(|| {
        let host = Host::new(&[("consecutive_failures", "1")]);
        host.call(FAILURE);
        let racer = host.spawn(|host| host.call(Report::Success));
        host.visit(Breaker::reset);
        let admitted = u64::from(racer.join().unwrap());
        let end = host.snapshot();
        assert_eq!((end.successes, end.rejected), (admitted, 1 - admitted));
    });
}

const QUEUE: &[(&str, &str)] =
    &[("max_concurrent", "1"), ("max_queue", "2"), ("consecutive_failures", "1")];

#[test]
fn every_waiter_is_served_or_turned_out() {
    for (report, status) in [(Report::Success, Status::Ok), (FAILURE, Status::Rejected)] {
        bounded(2, move || {
            let host = Host::new(QUEUE);
            let held = host.start().unwrap();
            let waiters = [(); 2].map(|()| host.spawn(|host| host.finish(host.join_queue())));
            host.settle(held, report);
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [status; 2]);
            assert_eq!(host.snapshot().queued, 0);
        });
    }
}

#[test]
fn a_cancelled_waiter_starves_nobody() {
    bounded(2, || {
        let host = Host::new(QUEUE);
        let (held, (mut first, _)) = (host.start().unwrap(), host.join_queue());
        let second = host.spawn(|host| host.finish(host.join_queue()));
        let release = host.spawn(move |host| host.settle(held, Report::Success));
        host.visit(|breaker, turn| {
            breaker.report(&mut first, Report::Cancelled { timed_out: false }, turn)
        });
        release.join().unwrap();
        assert_eq!(second.join().unwrap(), Status::Ok);
    });
}
