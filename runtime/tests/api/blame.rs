//! Calls inside one another, and timeouts that are not the dependency's.

use std::future::pending;
use std::thread;

use libbreaker::*;

use crate::support::*;

fn half_open() -> Breaker {
    let (breaker, clock) = manual(Options::new().open_for(ms(100)).close_after(1));
    breaker.trip();
    clock.advance(ms(100));
    breaker
}

fn up(_: Attempt) -> Result<u32, ()> {
    Ok(1)
}

#[tokio::test]
async fn a_probe_takes_in_its_own_calls_after_an_await_and_no_others() {
    let breaker = half_open();
    let probe = breaker.execute_async(async |_| {
        tokio::task::yield_now().await;
        breaker.start().unwrap().success();
        breaker.execute_async(async |attempt| up(attempt)).await
    });
    let (probe, beside) = tokio::join!(biased; probe, async { breaker.execute(up) });
    assert!(matches!((probe, beside), (Ok(1), Err(Error::Rejected(_)))));
    assert_eq!(breaker.state(), State::Closed);
}

#[test]
fn a_permit_around_a_call_recovers_at_the_second_probe() {
    let breaker = half_open();
    let statuses = [(); 2].map(|()| {
        let (permit, inner) = (breaker.start().unwrap(), breaker.try_execute(up));
        match inner.result {
            Ok(_) => permit.success(),
            Err(error) => permit.failure(error),
        }
        inner.status
    });
    assert_eq!((statuses, breaker.state()), ([Status::Rejected, Status::Ok], State::Closed));
}

#[test]
fn a_rejection_is_found_in_any_wrapper_and_only_there() {
    let (inner, outer) = (manual(Options::new()).0, manual(Options::new()).0);
    inner.trip();
    let refusal = || inner.start().unwrap_err();
    assert!(outer.execute(|_| inner.execute(up)).is_err());
    assert!(outer.execute(|_| Err::<(), BoxError>(refusal().into())).is_err());
    assert!(outer.execute(|_| Err::<(), _>(std::io::Error::other(refusal()))).is_err());
    let from_afar = || thread::scope(|scope| scope.spawn(refusal).join().unwrap());
    assert!(outer.execute(|_| Err::<(), _>(from_afar())).is_err());
    let kept = refusal();
    assert!(outer.execute(|_| Err::<(), _>(format!("{kept:?}"))).is_err());
    assert_eq!((outer.snapshot().ignored, outer.snapshot().failures), (4, 1));
}

/// A pause is by definition real time. A longer one than is asked for gives the same result.
#[test]
fn a_timeout_in_a_pause_is_ignored_until_pauses_are_steady() {
    let breaker = Breaker::new("test", Options::new().timeout(ms(100))).unwrap();
    for expected in [(1, 0), (2, 0), (2, 1)] {
        let mut call = Task::new(breaker.try_execute_async(|_| pending::<Result<(), ()>>()));
        assert!(call.poll().is_none());
        thread::sleep(ms(250));
        assert_eq!(call.poll().unwrap().status, Status::TimedOut);
        assert_eq!((breaker.snapshot().ignored, breaker.snapshot().timeouts), expected);
    }
}
