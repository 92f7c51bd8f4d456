//! Waiters that cannot run, and queues that are very long.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Wake;

use libbreaker_core::protocol::{self, Input};
use libbreaker_core::{Plan, Step, Turn};

use crate::harness::*;

const OWN: &str = "defaults.max_concurrent=1 defaults.max_queue=100000";
const SHARED: &str =
    "defaults.bulkhead=db bulkheads.db.max_concurrent=1 bulkheads.db.max_queue=100000";

fn waiters(rig: &mut Rig, count: usize) -> Vec<Task> {
    (0..count).map(|_| rig.call()).collect()
}

/// Lets only this call go on, when it is woken or its time comes. Gives when its wait ended, in ms.
fn wait_alone(rig: &mut Rig, task: &mut Task) -> u64 {
    while let Step::Wait { until, .. } = task.step {
        if !task.woken() {
            assert_ne!(until, NEVER, "it would wait for ever");
            rig.now = rig.now.max(until);
        }
        rig.resume(task);
    }
    rig.now / MS
}

#[test]
fn a_call_gets_past_any_number_of_waiters_that_cannot_run() {
    for config in [OWN, SHARED] {
        for (stalled, expected) in [(1, 250), (2, 500), (1_000, 500)] {
            let rig = &mut Rig::registry(config, &["a"]);
            let holder = rig.permit();
            let (_stalled, live) = (waiters(rig, stalled), &mut rig.call());
            rig.settle(holder, OK);
            assert_eq!((wait_alone(rig, live), live.fate()), (expected, "runs"), "{stalled}");
        }
    }
}

#[test]
fn so_does_a_call_that_waits_for_a_token() {
    for (stalled, latest) in [(1, 60), (50, 800)] {
        let rig = &mut Rig::new("rate_limit=50/s burst=1 max_queue=100");
        rig.permit();
        let (_stalled, live) = (waiters(rig, stalled), &mut rig.call());
        assert!(wait_alone(rig, live) <= latest, "{stalled}: {}", rig.now);
        assert_eq!(live.fate(), "runs");
    }
}

#[test]
fn a_waiter_that_cannot_run_keeps_one_slot_and_only_for_a_moment() {
    let rig = &mut Rig::new("max_concurrent=2 max_queue=1");
    let holders = [rig.permit(), rig.permit()];
    let _stalled = rig.call();
    holders.into_iter().for_each(|holder| _ = rig.settle(holder, OK));
    rig.permit();
    assert!(rig.pass(249).start().is_err());
    rig.pass(1).permit();
}

#[test]
fn waiters_expire_without_their_help() {
    for config in
        [format!("{OWN} defaults.max_wait=200ms"), format!("{SHARED} bulkheads.db.max_wait=200ms")]
    {
        let rig = &mut Rig::registry(&config, &["a", "b"]);
        let holder = rig.permit();
        let stalled = &mut waiters(rig, 20);
        rig.settle(holder, OK).pass(200).on(1).calls(1, OK);
        rig.on(0).shows("queued=0").calls(1, OK);
        for waiter in stalled {
            assert!(waiter.woken());
            rig.resume(waiter);
            assert_eq!(waiter.fate(), "queue_timeout");
        }
        rig.shows("rejected=20 in_flight=0");
    }
}

#[test]
fn a_waiter_that_was_passed_over_keeps_its_place_and_goes_first() {
    let rig = &mut Rig::new("max_concurrent=1 max_queue=2");
    let holder = rig.permit();
    let slow = &mut rig.call();
    let overtaker = rig.settle(holder, OK).pass(1_000).permit();
    let later = &mut rig.call();
    assert_eq!(rig.call().fate(), "bulkhead");
    rig.resume(slow);
    rig.settle(overtaker, OK).resume(later);
    rig.resume(slow);
    assert_eq!([slow.fate(), later.fate()], ["runs", "waits"]);
}

#[test]
fn a_token_that_a_waiter_does_not_use_goes_to_the_next_call() {
    let rig = &mut Rig::new("rate_limit=1/s max_queue=1");
    rig.permit();
    let waiter = &mut rig.call();
    assert!(rig.pass(1_000).start().is_err());
    rig.report(waiter, CANCEL);
    rig.permit();
}

#[test]
fn a_lower_limit_takes_back_a_grant() {
    let rig = &mut Rig::new("max_concurrent=2 max_queue=1");
    let [first, second] = [rig.permit(), rig.permit()];
    let waiter = &mut rig.call();
    rig.settle(first, OK).configure("max_concurrent=1").unwrap();
    rig.resume(waiter);
    assert_eq!(waiter.fate(), "waits");
    rig.settle(second, OK).resume(waiter);
    assert_eq!(waiter.fate(), "runs");
}

#[test]
fn a_long_wait_takes_few_looks() {
    let rig = &mut Rig::new("max_concurrent=1 max_queue=2 max_wait=1min");
    rig.permit();
    let (first, second, mut looks) = (rig.call(), &mut rig.call(), 0);
    assert_eq!(first.step, Step::Wait { until: 60 * SECOND, delay: false });
    while let Step::Wait { until, .. } = second.step {
        (rig.now, looks) = (until, looks + 1);
        rig.resume(second);
    }
    assert_eq!((looks, second.fate()), (12, "queue_timeout"));
}

/// Work that grew with the square of the length would take many minutes here.
#[test]
fn a_full_queue_empties_in_any_order() {
    let (rig, random) = (&mut Rig::registry(SHARED, &["a", "b"]), &mut Random(1));
    rig.permit();
    let mut waiters: Vec<_> = (0..100_000).map(|index| rig.on(index % 2).call()).collect();
    rig.on(1).trip(None).shows("queued=0").on(0).shows("queued=50000");
    while !waiters.is_empty() {
        let waiter = &mut waiters.swap_remove(random.below(waiters.len()));
        assert_eq!(waiter.woken(), waiter.breaker == 1);
        rig.report(waiter, CANCEL);
    }
    rig.on(0).shows("queued=0");
}

#[test]
fn no_waker_is_dropped_during_a_visit_and_no_look_causes_another() {
    struct Counter(AtomicU32);
    impl Wake for Counter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    let rig = &mut Rig::new("max_concurrent=1 max_queue=1");
    rig.permit();
    let task = &mut protocol::Task::for_call(Plan::default());
    rig.visit(|breaker, turn| breaker.drive(task, Input::Begin, 0, turn));
    let wakers = [(); 2].map(|()| {
        let waker = Arc::new(Counter(0.into()));
        task.set_waker(waker.clone().into());
        rig.visit(|breaker, turn| breaker.drive(task, Input::Resume, 0, turn));
        Arc::downgrade(&waker)
    });
    assert!(wakers.iter().all(|waker| waker.upgrade().unwrap().0.load(Relaxed) == 0));
    let turn = &mut Turn::new(0, None);
    rig.breaker().drive(task, Input::Cancel { timed_out: false }, 0, turn);
    assert_eq!(turn.effects.wakers.len(), 1);
}

#[test]
fn calls_that_can_run_all_end_within_the_limits_whatever_the_others_do() {
    let (mut ended, mut passed_over) = (0, 0);
    for seed in seeds(150) {
        let random = &mut Random(seed);
        let slots = random.pick(&[1, 2, 5]);
        let section = random.pick(&["defaults", "bulkheads.db"]);
        let config = format!(
            "{section}.max_concurrent={slots} {section}.max_queue=30 {section}.max_wait={} \
             defaults.rate_limit={} defaults.burst=1 defaults.bulkhead={}",
            random.pick(&["off", "off", "700ms"]),
            random.pick(&["off", "20/s"]),
            if section == "defaults" { "off" } else { "db" },
        );
        let rig = &mut Rig::registry(&config, &["a"]);
        // Each call, and until when it does nothing: it is stalled, or its target is running.
        let mut calls: Vec<(Task, u64)> = Vec::new();
        for tick in 0..6_000 {
            let now = rig.pass(10).now;
            if tick < 300 && random.one_in(3) {
                calls
                    .push((rig.call(), now + random.pick(&[0, 0, 0, 0, 400 * MS, SECOND * 1_000])));
            }
            for (task, idle_until) in &mut calls {
                match task.step {
                    Step::Run { .. }
                        if now
                            >= (*idle_until)
                                .min(task.call.permit().unwrap().to_parts()[1] + 30 * MS) =>
                    {
                        rig.report(task, OK);
                    }
                    Step::Wait { until, .. }
                        if now >= *idle_until && (task.woken() || until <= now) =>
                    {
                        let step = rig.resume(task);
                        assert!(
                            !matches!(step, Step::Wait { until, .. } if until <= now),
                            "seed {seed}"
                        );
                        *idle_until = now + 30 * MS * u64::from(task.fate() == "runs");
                    }
                    _ => {}
                }
            }
            ended += calls.extract_if(.., |(task, _)| matches!(task.step, Step::Done(_))).count();
            let running = calls.iter().filter(|(task, _)| task.fate() == "runs").count();
            assert!(running <= slots, "seed {seed}");
            if tick >= 300 && calls.iter().all(|(_, idle_until)| *idle_until > 900 * SECOND) {
                break;
            }
        }
        assert!(calls.iter().all(|(_, idle_until)| *idle_until > 900 * SECOND), "seed {seed}");
        assert!(rig.now < 10 * SECOND, "seed {seed}: it took {} ms", rig.now / MS);
        passed_over += calls.len();
    }
    assert!(ended > 10_000 && passed_over > 500, "{ended} ended, {passed_over} stalled");
}
