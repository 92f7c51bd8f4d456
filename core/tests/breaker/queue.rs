//! Waiting for a slot or for the rate limit.

use libbreaker_core::{Plan, Reason, Step};

use crate::harness::*;
use crate::traffic::{Host, Job};

fn calls<const N: usize>(rig: &mut Rig) -> [Task; N] {
    std::array::from_fn(|_| rig.call())
}

#[test]
fn calls_run_wait_or_are_refused() {
    for (options, expected) in [
        ("max_concurrent=1", "runs bulkhead bulkhead bulkhead"),
        ("max_concurrent=1 max_queue=2", "runs waits waits bulkhead"),
        ("rate_limit=2/s max_queue=1", "runs runs waits rate_limit"),
        ("max_concurrent=1 rate_limit=1/s max_queue=1", "runs waits bulkhead bulkhead"),
        ("max_concurrent=9 rate_limit=1/s max_queue=1", "runs waits rate_limit rate_limit"),
        ("max_concurrent=1 max_queue=2 open_at_capacity=true", "runs open open open"),
        ("max_concurrent=1 max_queue=2 mode=force_closed", "runs waits waits bulkhead"),
        ("max_concurrent=1 max_queue=2 mode=dry_run", "runs runs runs runs"),
    ] {
        let fates = calls::<4>(&mut Rig::new(options)).map(|task| task.fate());
        assert_eq!(fates.join(" "), expected, "{options}");
    }
}

#[test]
fn work_runs_in_order_and_at_the_rate() {
    for (options, start_of) in [
        ("rate_limit=10/s burst=1", (|job| job * 100) as fn(u64) -> u64),
        ("rate_limit=10/s", |job| job.saturating_sub(9) * 100),
        ("max_concurrent=2", |job| job / 2 * 30),
        ("max_concurrent=1 rate_limit=100/s", |job| job * 30),
    ] {
        let mut host = Host::new(Rig::new(&format!("{options} max_queue=50")));
        host.run(&vec![Job::new(0, 30 * MS, OK); 50], |_| {});
        let expected: Vec<_> = (0..50).map(|job| (job as usize, start_of(job) * MS)).collect();
        assert_eq!(host.starts, expected, "{options}");
    }
}

#[test]
fn timers_that_fire_a_little_late_do_not_lower_the_rate() {
    for (late, next) in [(5, 200), (6, 206)] {
        let rig = &mut Rig::new("rate_limit=10/s burst=1 max_queue=2");
        let [_, first, second] = &mut calls(rig);
        assert_eq!(first.step, Step::Wait { until: 100 * MS, delay: true });
        assert_eq!(second.step, Step::Wait { until: 200 * MS, delay: true });
        assert_eq!(rig.refusal(), (Reason::RateLimit, Some(300)));
        assert!(!first.woken());
        rig.pass(100 + late).resume(first);
        assert_eq!(rig.resume(second), Step::Wait { until: next * MS, delay: true });
    }
}

#[test]
fn late_timers_start_waiters_in_order_and_no_more_than_the_burst_at_once() {
    let rig = &mut Rig::new("rate_limit=1000/s burst=1 max_queue=4");
    let [_, first, second, third, fourth] = &mut calls(rig);
    // Three tokens have come, and the last of their waiters looks first.
    rig.pass(3).resume(third);
    rig.resume(second);
    assert_eq!([second.fate(), third.fate()], ["waits", "waits"]);
    for waiter in [first, second, third] {
        assert!(waiter.woken());
        rig.resume(waiter);
        assert_eq!(waiter.fate(), "runs");
    }
    assert_eq!(rig.resume(fourth), Step::Wait { until: 4 * MS, delay: true });
}

#[test]
fn nobody_jumps_the_queue() {
    let rig = &mut Rig::new("max_concurrent=1 max_queue=1");
    let [holder, first] = &mut calls(rig);
    rig.report(holder, OK);
    assert_eq!(rig.refusal(), (Reason::Bulkhead, None));
    assert_eq!(rig.begin(Plan { impatient: true, ..Plan::default() }).fate(), "bulkhead");
    // The first waiter has room, so it no longer fills the queue.
    assert_eq!(rig.call().fate(), "waits");
    rig.shows("queued=2").resume(first);
    assert_eq!(first.fate(), "runs");
}

#[test]
fn a_newcomer_gets_only_what_is_left_once_the_waiters_have_theirs() {
    let rig = &mut Rig::new("rate_limit=2/s max_queue=1");
    let [_, _, waiter] = &mut calls(rig);
    rig.pass(1_000).permit();
    assert_eq!(rig.refusal(), (Reason::RateLimit, Some(500)));
    rig.resume(waiter);
    assert_eq!(waiter.fate(), "runs");

    let rig = &mut Rig::new("max_concurrent=1 max_queue=1");
    let [_, waiter] = &mut calls(rig);
    rig.configure("max_concurrent=3").unwrap();
    rig.permit();
    assert_eq!(rig.refusal(), (Reason::Bulkhead, None));
    rig.resume(waiter);
    assert_eq!(waiter.fate(), "runs");
}

#[test]
fn a_waiter_for_a_token_that_loses_its_slot_is_woken_for_the_next() {
    let rig = &mut Rig::new("rate_limit=1/s max_queue=1");
    let [holder, waiter] = &mut calls(rig);
    rig.configure("max_concurrent=1").unwrap();
    assert_eq!(rig.pass(1_000).resume(waiter), Step::Wait { until: NEVER, delay: false });
    rig.report(holder, OK);
    assert!(waiter.woken());
}

#[test]
fn a_waiter_that_finds_the_probes_taken_passes_its_turn_on() {
    let rig = &mut Rig::new("max_concurrent=2 max_queue=3");
    let holders = [rig.permit(), rig.permit()];
    let waiters = &mut calls::<3>(rig.trip(None).pass(5_000));
    holders.into_iter().for_each(|holder| _ = rig.settle(holder, OK));
    for (waiter, fate) in waiters.iter_mut().zip(["runs", "open", "open"]) {
        assert!(waiter.woken());
        rig.resume(waiter);
        assert_eq!(waiter.fate(), fate);
    }
}

#[test]
fn a_cancelled_waiter_passes_its_turn_on() {
    let rig = &mut Rig::new("max_concurrent=1 max_queue=3");
    let [holder, first, second, third] = &mut calls(rig);
    assert!(!first.woken());
    rig.report(holder, OK);
    assert_eq!([first.woken(), second.woken()], [true, false]);
    rig.report(first, CANCEL);
    assert_eq!([second.woken(), third.woken()], [true, false]);
    rig.shows("queued=2 ignored=0 rejected=0").resume(second);
    assert_eq!([first.fate(), second.fate()], ["cancelled", "runs"]);
}

#[test]
fn a_wait_ends_at_max_wait_or_the_deadline() {
    for options in ["max_wait=1s deadline=2s", "max_wait=2s deadline=1s"] {
        let rig = &mut Rig::new(&format!("{options} max_concurrent=1 max_queue=1"));
        let [_, waiter] = &mut calls(rig.pass(500));
        assert_eq!(rig.pass(999).resume(waiter), Step::Wait { until: 1_500 * MS, delay: false });
        rig.pass(1).resume(waiter);
        assert_eq!(waiter.fate(), "queue_timeout");
        rig.shows("queued=0 rejected=1 failures=0");
    }
}

#[test]
fn waiters_are_rejected_when_the_circuit_opens() {
    type Opener = fn(&mut Rig, &mut Task);
    let openers: [(Opener, _); 3] = [
        (|rig, holder| _ = rig.report(holder, FAIL), Some(5 * SECOND)),
        (|rig, _| _ = rig.trip(Some(1_000)), Some(SECOND)),
        (|rig, _| rig.configure("mode=force_open").unwrap(), None),
    ];
    for (open, retry_after) in openers {
        let rig = &mut Rig::new("max_concurrent=1 max_queue=2 consecutive_failures=1");
        let [holder, first, second] = &mut calls(rig);
        open(rig, holder);
        for waiter in [second, first] {
            assert!(waiter.woken());
            rig.shows("queued=0").resume(waiter);
            assert_eq!(waiter.fate(), "open");
            assert_eq!(waiter.call.rejection().unwrap().retry_after, retry_after);
        }
    }
    let rig = &mut Rig::new("max_concurrent=1 max_queue=1 mode=force_closed");
    calls::<2>(rig);
    rig.trip(None).shows("queued=1");
}

#[test]
fn a_higher_rate_reaches_the_call_that_waits() {
    let rig = &mut Rig::new("rate_limit=1/h max_queue=1");
    let [_, waiter] = &mut calls(rig);
    rig.configure("rate_limit=1/s").unwrap();
    assert!(waiter.woken());
    assert_eq!(rig.resume(waiter), Step::Wait { until: SECOND, delay: true });
}

#[test]
fn a_rate_that_does_not_divide_its_period_is_kept_to_the_nanosecond() {
    for (rate, interval) in [("3/s", 333_333_333), ("7/min", 8_571_428_571), ("0.5/s", 2 * SECOND)]
    {
        let rig = &mut Rig::new(&format!("rate_limit={rate} burst=1"));
        assert_eq!(rig.calls(1, OK).start().unwrap_err().retry_after, Some(interval));
    }
}

#[test]
fn shedding_rises_evenly_from_shed_above_to_max_queue() {
    let rig = &mut Rig::new("max_concurrent=1 shed_above=2 max_queue=6");
    rig.permit();
    for expected in [0, 0, 0, 250, 500, 750] {
        let is_shed = |_: &u64| {
            let newcomer = &mut rig.call();
            rig.report(newcomer, CANCEL);
            newcomer.fate() == "shed"
        };
        let shed = (0..1_000).filter(is_shed).count();
        assert!(shed.abs_diff(expected) <= expected.min(50), "{shed}, not about {expected}");
        assert!((0..100).any(|_| rig.call().fate() == "waits"));
    }
    assert_eq!(rig.call().fate(), "bulkhead");
}

const POOL: &str = "defaults.bulkhead=db bulkheads.db.max_concurrent=1 bulkheads.db.max_queue=2";

#[test]
fn a_shared_bulkhead_serves_its_breakers_in_one_order() {
    let rig = &mut Rig::registry(&format!("{POOL} defaults.max_concurrent=9"), &["a", "b"]);
    let [holder, first, second, extra] = &mut [0, 1, 0, 1].map(|on| rig.on(on).call());
    assert_eq!(extra.fate(), "bulkhead");
    let [(name, pool)] = &rig.bulkheads.snapshot(&rig.config)[..] else { panic!() };
    let options = r#"{"max_concurrent":1,"max_queue":2,"max_wait":null,"shed_above":null,"adaptive_limit":false}"#;
    let expected =
        format!(r#"{{"in_flight":1,"queued":2,"concurrency_limit":null,"options":{options}}}"#);
    assert_eq!((*name, json(pool.fields())), ("db", expected));

    rig.report(holder, OK);
    rig.resume(second);
    assert_eq!((first.woken(), second.fate()), (true, "waits"));
    rig.on(1).trip(None);
    assert!(second.woken() && rig.breaker().shares_bulkhead());
}

#[test]
fn a_breaker_tells_of_a_shared_bulkhead_that_another_has_filled() {
    let rig = &mut Rig::registry(&format!("{POOL} breakers.b.open_at_capacity=on"), &["a", "b"]);
    rig.on(0).permit();
    assert_eq!(rig.on(1).refusal(), (Reason::Open, None));
    assert_eq!(rig.heard(), "started rejected opened");
    rig.configure("bulkhead=off").unwrap();
    assert_eq!((&*rig.heard(), rig.breaker().shares_bulkhead()), ("closed", false));
}

#[test]
fn one_breakers_rate_limit_does_not_hold_up_a_shared_queue() {
    let rig = &mut Rig::registry(&format!("{POOL} breakers.a.rate_limit=2/h"), &["a", "b"]);
    let [holder, waiter, extra, other] = &mut [0, 0, 0, 1].map(|on| rig.on(on).call());
    assert_eq!([waiter.fate(), extra.fate()], ["waits", "bulkhead"]);
    rig.report(holder, OK);
    rig.resume(waiter);
    rig.report(waiter, OK);
    rig.resume(other);
    rig.report(other, OK);
    assert_eq!([other.fate(), rig.on(0).call().fate()], ["ok", "rate_limit"]);
}

#[test]
fn a_waiter_in_a_shared_queue_does_not_go_on_to_wait_for_a_token() {
    let rig = &mut Rig::registry(POOL, &["a"]);
    rig.configure("bulkhead=off rate_limit=1/h max_queue=1").unwrap();
    let [holder, waiter] = &mut calls(rig);
    rig.configure("bulkhead=db").unwrap();
    rig.report(holder, OK);
    assert!(waiter.woken());
    rig.resume(waiter);
    assert_eq!(waiter.fate(), "rate_limit");
}
