//! What the scenarios cannot show of hedges.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use libbreaker::*;

use crate::support::*;

fn hedged() -> Options {
    Options::new().hedge_after(ms(100))
}

async fn slow_at_first(attempt: Attempt) -> Reply {
    if attempt.number() == 1 { pending().await } else { Ok(attempt.number()) }
}

#[test]
fn every_async_form_is_hedged() {
    let (breaker, clock) = manual(hedged());
    let mut plain = Task::started(breaker.execute_async(slow_at_first));
    let mut falling = Task::started(breaker.execute_or_async(slow_at_first, async |_| Ok(0)));
    let mut trying = Task::started(breaker.try_execute_async(slow_at_first));
    clock.advance(ms(100));
    assert_eq!((plain.poll(), falling.poll()), (Some(Ok(2)), Some(Ok(2))));
    let done = trying.poll().unwrap();
    assert_eq!((done.result, done.attempts), (Ok(2), 2));
    totals!(breaker, hedges: 3, successes: 3, ignored: 3, in_flight: 0);
}

#[test]
fn a_blocking_call_is_not_hedged_even_in_an_injected_delay() {
    let (breaker, _) = manual(hedged().inject_delay(ms(500)));
    assert_eq!(breaker.execute(|attempt| Ok::<_, ()>(attempt.number())), Ok(1));
    totals!(breaker, hedges: 0);
}

#[test]
fn each_attempt_has_its_own_limit_and_shows_it_to_the_calls_inside() {
    let (breaker, clock) = manual(hedged().timeout(ms(300)).deadline(ms(350)));
    let (inner, seen) = (Breaker::new("inner", Options::new()).unwrap(), RefCell::new([None; 2]));
    let (inner, seen) = (&inner, &seen);
    let mut call = Task::started(breaker.execute_async(|attempt: Attempt| {
        std::future::poll_fn(move |_| {
            let left = inner.execute(|inside| Ok::<_, ()>(inside.remaining())).unwrap();
            assert_eq!(left, attempt.remaining());
            seen.borrow_mut()[attempt.number() as usize - 1] = left;
            std::task::Poll::<Reply>::Pending
        })
    }));
    let limits = Log::of(&breaker, &[EventKind::Failure], |event| format!("{:?}", event.error));
    clock.advance(ms(100));
    assert!(call.poll().is_none());
    assert_eq!(*seen.borrow(), [Some(ms(200)), Some(ms(250))]);
    clock.advance(ms(250));
    assert!(matches!(call.poll(), Some(Err(Error::TimedOut(last))) if last.timeout() == ms(250)));
    assert!(limits.take()[0].contains("300ms"));
}

#[test]
fn a_call_inside_a_probe_that_could_be_hedged_is_part_of_it() {
    let (breaker, clock) = manual(hedged());
    breaker.trip_for(ms(10)).unwrap();
    clock.advance(ms(10));
    let mut call = Task::new(breaker.execute_async(async |_| breaker.execute(up)));
    assert_eq!(call.poll(), Some(Ok(1)));
}

#[test]
fn a_failed_value_is_dropped_while_the_other_attempt_runs_on() {
    let ((breaker, clock), held) = (manual(hedged()), Rc::new(()));
    let target = async |attempt| slow_at_first(attempt).await.map(|_| held.clone());
    let mut call = Task::started(breaker.call().fail_if(|_| true).execute_async(target));
    clock.advance(ms(100));
    assert!(call.poll().is_none());
    totals!(breaker, failures: 1, in_flight: 1);
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_panic_in_a_hedge_gives_back_every_slot() {
    let (breaker, clock) = manual(hedged());
    let target = async |attempt| slow_at_first(attempt).await.map(|_| panic!("in the hedge"));
    let mut call = Task::started(breaker.execute_async::<(), _, _>(target));
    clock.advance(ms(100));
    assert!(panics(|| call.poll()));
    totals!(breaker, ignored: 2, in_flight: 0);
}

#[test]
fn the_event_has_the_number_of_the_attempt() {
    let (breaker, clock) = manual(hedged());
    let log = Log::of(&breaker, &[EventKind::Hedge], |event| format!("{:?}", event.attempts));
    let mut call = Task::started(breaker.execute_async(slow_at_first));
    clock.advance(ms(100));
    call.poll();
    assert_eq!(log.take(), ["Some(2)"]);
}

#[test]
fn hedges_need_no_runtime() {
    let breaker = Breaker::new("test", Options::new().hedge_after(ms(5))).unwrap();
    let mut call = Task::new(breaker.execute_async(slow_at_first));
    eventually(|| call.poll().is_some_and(|result| result == Ok(2)));
}

#[tokio::test]
async fn a_hedged_call_can_be_spawned() {
    let breaker = Breaker::new("test", Options::new().hedge_after(ms(5))).unwrap();
    // The future is `Send` although what it holds is not `Sync`.
    let (calls, value) = (std::cell::Cell::new(0), std::cell::Cell::new);
    let target = move |attempt| {
        calls.set(calls.get() + 1);
        async move { slow_at_first(attempt).await.map(value) }
    };
    let call = tokio::spawn(async move { breaker.execute_async(target).await });
    assert_eq!(call.await.unwrap(), Ok(value(2)));
}
