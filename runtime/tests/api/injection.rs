//! What the scenarios cannot show of injected trouble.

use libbreaker::*;

use crate::support::*;

fn failing() -> Options {
    Options::new().inject_failure_rate(1.0)
}

#[test]
fn the_error_names_the_breaker_and_the_option() {
    let Err(Error::Injected(error)) = manual(failing()).0.execute(up) else { panic!("it ran") };
    assert_eq!(error.breaker(), "test");
    assert_eq!(
        error.to_string(),
        r#"breaker "test" injected this failure, as inject_failure_rate asks"#
    );
}

#[test]
fn retry_if_and_the_fallback_see_it() {
    let (breaker, _) = manual(failing().retries(3));
    let call = breaker.call().retry_if(|error| !matches!(error, Error::Injected(_)));
    assert_eq!(call.execute_or(up, |error| Ok(matches!(error, Error::Injected(_)) as u32)), Ok(1));
    totals!(breaker, failures: 1, retries: 0, fallbacks: 1);
}

#[test]
fn flatten_asks_nothing_more_of_an_error_type_and_keeps_the_injected_error() {
    #[derive(Debug)]
    enum Own {
        Rejected,
        TimedOut(TimedOut),
    }

    impl From<Rejected> for Own {
        fn from(_: Rejected) -> Self {
            Self::Rejected
        }
    }

    impl From<TimedOut> for Own {
        fn from(error: TimedOut) -> Self {
            Self::TimedOut(error)
        }
    }

    let result = manual(failing()).0.execute(|_| Ok::<_, Own>(1)).map_err(Error::flatten);
    let Err(Own::TimedOut(error)) = result else { panic!("{result:?}") };
    assert!(error.to_string().contains("injected this failure"));
    assert!(std::error::Error::source(&error).unwrap().is::<InjectedError>());
}

#[test]
fn events_mark_it() {
    let (breaker, _) = manual(failing().inject_delay(ms(20)).timeout(ms(50)));
    let log = Log::of(&breaker, &[EventKind::Injected, EventKind::Failure], |event| {
        let Event { kind, delay, fails, injected, timed_out, duration, .. } = event;
        format!("{kind} {delay:?} {fails} {injected} {timed_out} {duration:?}")
    });
    breaker.execute(up).unwrap_err();
    assert_eq!(
        log.take(),
        ["injected Some(20ms) true false false None", "failure None false true false Some(20ms)"]
    );
    breaker.configure(Options::new().inject_delay(ms(80))).unwrap();
    assert!(matches!(breaker.execute(up), Err(Error::TimedOut(it)) if it.timeout() == ms(50)));
    assert_eq!(log.take()[1], "failure None false true true Some(50ms)");
    breaker.start().unwrap().failure("real");
    assert_eq!(log.take(), ["failure None false false false Some(0ns)"]);
}
