use std::future::pending;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Instant;

use libbreaker::*;
use tokio::sync::oneshot;

use crate::support::*;

#[test]
fn a_timeout_and_a_late_error_are_one_failure_and_one_fallback() {
    let (breaker, clock) = manual(Options::new().timeout(ms(100)));
    let (reply, replied) = oneshot::channel::<Reply>();
    let mut replied = Some(replied);
    let target = |_| {
        let replied = replied.take().unwrap();
        async { replied.await.unwrap() }
    };
    let mut call = Task::started(breaker.execute_or_async(target, async |error| match error {
        Error::TimedOut(error) => Ok(error.timeout().as_millis() as u32),
        _ => Ok(0),
    }));
    clock.advance(ms(100));
    reply.send(Err("late")).unwrap();
    assert_eq!(call.poll(), Some(Ok(100)));
    totals!(breaker, failures: 1, timeouts: 1, fallbacks: 1, in_flight: 0);
}

#[test]
fn a_future_that_is_never_polled_is_no_call() {
    let (breaker, _) = manual(Options::new());
    drop(breaker.execute_async(|_| pending::<Reply>()));
    totals!(breaker, ignored: 0, in_flight: 0);
}

#[test]
fn a_waiter_that_is_dropped_once_woken_passes_its_turn_on() {
    let (breaker, _) = manual(Options::new().max_concurrent(1).max_queue(2));
    let held = breaker.start().unwrap();
    let [first, mut second] =
        [(); 2].map(|()| Task::started(breaker.execute_async(async |attempt| up(attempt))));
    held.success();
    assert!(first.is_woken());
    drop(first);
    assert_eq!(second.poll(), Some(Ok(1)));
}

#[test]
fn timeouts_and_delays_need_no_runtime() {
    let far = Breaker::new("far", Options::new().set("timeout", "1h")).unwrap();
    let _asleep = Task::started(far.execute_async(|_| pending::<Reply>()));
    let options = Options::new().timeout(ms(10)).retries(1).retry_delay(ms(10)).retry_jitter(0.0);
    let (breaker, began) = (Breaker::new("near", options).unwrap(), Instant::now());
    let mut call = Task::new(breaker.execute_async(|_| pending::<Reply>()));
    eventually(|| call.poll().is_some());
    assert!(began.elapsed() >= ms(30));
    totals!(breaker, timeouts: 2, retries: 1);
}

#[tokio::test]
async fn a_hung_dependency_opens_the_circuit_under_our_timeout() {
    let breaker =
        Breaker::new("hung", Options::new().timeout(ms(5)).consecutive_failures(1)).unwrap();
    let task = breaker.clone();
    let result =
        tokio::spawn(async move { task.execute_async(|_| pending::<Reply>()).await }).await;
    assert!(matches!(result, Ok(Err(Error::TimedOut(_)))));
    assert_eq!(breaker.state(), State::Open);
}

#[tokio::test]
async fn a_hung_dependency_opens_the_circuit_under_the_callers_timeout() {
    let (breaker, clock) = manual(Options::new().consecutive_failures(1));
    for (hangs_for, state) in [(999, State::Closed), (1000, State::Open)] {
        let call = breaker.execute_async(|_| {
            clock.advance(ms(hangs_for));
            pending::<Reply>()
        });
        assert!(tokio::time::timeout(ms(1), call).await.is_err());
        assert_eq!(breaker.state(), state);
    }
    totals!(breaker, ignored: 1, timeouts: 1, in_flight: 0);
}

#[test]
fn a_runtime_without_timers_still_has_timeouts_and_delays() {
    let options = Options::new().timeout(ms(5)).retries(1).retry_delay(ms(5)).retry_jitter(0.0);
    let breaker = Breaker::new("hung", options).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let result = runtime.block_on(breaker.execute_async(|_| pending::<Reply>()));
    assert!(matches!(result, Err(Error::TimedOut(_))));
    totals!(breaker, timeouts: 2, retries: 1);
}

#[test]
fn a_future_that_is_not_polled_holds_up_nobody_for_long() {
    let (breaker, clock) = manual(Options::new().max_concurrent(1).max_queue(2));
    let held = breaker.start().unwrap();
    let [mut stalled, mut live] =
        [(); 2].map(|()| Task::started(breaker.execute_async(async |attempt| up(attempt))));
    held.success();
    assert_eq!(live.poll(), None);
    clock.advance(ms(250));
    assert_eq!([live.poll(), stalled.poll()], [Some(Ok(1)), Some(Ok(1))]);
}

#[test]
fn a_blocking_call_gets_past_a_future_of_its_own_thread() {
    let (breaker, clock) = manual(Options::new().rate_limit("50/s").burst(1).max_queue(9));
    breaker.execute(up).unwrap();
    let mut earlier = Task::started(breaker.execute_async(async |attempt| up(attempt)));
    assert_eq!((breaker.execute(up), clock.now()), (Ok(1), ms(60)));
    assert_eq!(earlier.poll(), Some(Ok(1)));
}

#[test]
fn a_waker_may_use_the_breaker_as_it_is_dropped() {
    struct Reader(Breaker, Log);

    #[allow(unknown_lints, clippy::manual_noop_waker, reason = "this waker acts as it is dropped")]
    impl Wake for Reader {
        fn wake(self: Arc<Self>) {}
    }

    impl Drop for Reader {
        fn drop(&mut self) {
            self.1.push(self.0.snapshot().state.name());
        }
    }

    let ((breaker, _), log) =
        (manual(Options::new().max_concurrent(1).max_queue(1)), Log::default());
    let _held = breaker.start().unwrap();
    let mut call = Box::pin(breaker.execute_async(async |attempt| up(attempt)));
    for _ in 0..4 {
        let waker = Waker::from(Arc::new(Reader(breaker.clone(), log.clone())));
        assert!(call.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    }
    drop(call);
    assert_eq!(log.take(), ["closed"; 4]);
}

#[test]
fn a_future_inside_another_has_the_nearer_limit_at_every_poll() {
    let ((outer, clock), (inner, _)) =
        (manual(Options::new().timeout(ms(100))), manual(Options::new()));
    let (go, gone) = oneshot::channel::<()>();
    let gone = std::cell::Cell::new(Some(gone));
    let target = async |attempt: Attempt| {
        gone.take().unwrap().await.unwrap();
        Ok::<_, ()>(attempt.remaining())
    };
    let mut call = Task::started(outer.execute_async(|_| inner.execute_async(target)));
    clock.advance(ms(30));
    go.send(()).unwrap();
    assert_eq!(call.poll(), Some(Ok(Some(ms(70)))));
    assert_eq!(inner.execute(|attempt| Ok::<_, ()>(attempt.remaining())), Ok(None));
}
