use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use libbreaker::*;

use crate::support::*;

#[test]
fn calls_overlap_and_count_exactly() {
    let (breaker, all_inside) = (
        Breaker::new("test", Options::new().set("failure_count", 99_999)).unwrap(),
        Barrier::new(10),
    );
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                breaker.execute(|_| Ok::<_, ()>(all_inside.wait())).unwrap();
                for call in 0..5000 {
                    assert_eq!(
                        breaker.execute(if call % 10 == 0 { down } else { up }).is_ok(),
                        call % 10 > 0
                    );
                }
            });
        }
    });
    totals!(breaker, successes: 45_010, failures: 5000, in_flight: 0);
}

#[test]
fn a_bulkhead_holds_under_contention_and_serves_everyone() {
    let breaker = Breaker::new("test", Options::new().max_concurrent(2).max_queue(6)).unwrap();
    let inside = AtomicU32::new(0);
    let target = |attempt| {
        assert!(inside.fetch_add(1, SeqCst) < 2);
        thread::yield_now();
        inside.fetch_sub(1, SeqCst);
        up(attempt)
    };
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..100).for_each(|_| assert_eq!(breaker.execute(target), Ok(1))));
        }
    });
    totals!(breaker, successes: 800, in_flight: 0, queued: 0);
}

#[test]
fn threads_and_tasks_share_one_queue() {
    let (breaker, _) = manual(Options::new().max_concurrent(1).max_queue(3));
    let (held, order) = (breaker.start().unwrap(), Log::default());
    let note = |who| {
        order.push(who);
        Reply::Ok(1)
    };
    thread::scope(|scope| {
        scope.spawn(|| breaker.execute(|_| note("first")));
        eventually(|| breaker.snapshot().queued == 1);
        let mut task = Task::started(breaker.execute_async(|_| async { note("second") }));
        scope.spawn(|| breaker.execute(|_| note("third")));
        eventually(|| breaker.snapshot().queued == 3);
        held.success();
        eventually(|| task.poll().is_some());
    });
    assert_eq!(order.take(), ["first", "second", "third"]);
}

#[test]
fn a_blocked_thread_gives_up_when_the_manual_clock_says_so() {
    let (breaker, clock) = manual(Options::new().max_concurrent(1).max_queue(1).max_wait(ms(500)));
    let _held = breaker.start().unwrap();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| breaker.execute(up));
        eventually(|| breaker.snapshot().queued == 1);
        clock.advance(ms(500));
        assert!(
            matches!(waiter.join().unwrap(), Err(Error::Rejected(why)) if why.reason() == Reason::QueueTimeout)
        );
    });
}

#[test]
fn a_thread_is_held_to_the_rate_on_either_clock() {
    let options = Options::new().rate_limit("100/s").burst(1).max_queue(1);
    let (simulated, clock) = manual(options.clone());
    let (real, began) = (Breaker::new("real", options).unwrap(), Instant::now());
    for call in 0..4 {
        assert_eq!((simulated.execute(up), real.execute(up)), (Ok(1), Ok(1)));
        assert_eq!(clock.now(), ms(10 * call));
        assert!(began.elapsed() >= ms(10 * call));
    }
}
