use std::collections::VecDeque;
use std::time::Duration;

use libbreaker::*;

use crate::support::*;

#[test]
fn bad_options_name_the_key_the_value_and_the_mend() {
    for (options, parts) in [
        (Options::new().failure_rate(f64::NAN), ["failure_rate", "NaN", "50%"]),
        (Options::new().retry_jitter(f64::INFINITY), ["retry_jitter", "inf", "100%"]),
        (Options::new().quorum(-0.5), ["quorum", "-0.5", "from 0%"]),
        (Options::new().probes(101).retries(1), ["probes", "101", "1 to 100"]),
        (Options::new().timeout(Duration::ZERO), ["timeout", "0ms", "1ms"]),
        (Options::new().open_for(Duration::MAX), ["open_for", "must be", "365d"]),
        (Options::new().set("window", true), ["window", "true", "30s"]),
        (Options::new().retries(1).retries(2), ["retries", "twice", "keep one"]),
    ] {
        let error = Breaker::new("test", options).unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
    assert!(Breaker::new("", Options::new()).is_err());
}

#[test]
fn every_option_has_a_method() {
    let methods = include_str!("../../src/setters.rs");
    for key in manual(Options::new()).0.snapshot().options.keys() {
        assert!(methods.contains(&format!("pub fn {key}(self")), "{key}");
    }
}

#[test]
fn a_snapshot_has_the_effective_options() {
    let given =
        Options::new().failure_rate(0.57).rate_limit("5/s").histogram(true).mode(Mode::DryRun);
    let options = manual(given).0.snapshot().options;
    assert_eq!(options["failure_rate"], Setting::Share(0.57));
    assert_eq!(options["rate_limit"], Setting::Text("5/s".into()));
    assert_eq!(options["mode"], Setting::Text("dry_run".into()));
    assert_eq!(options["burst"], Setting::Count(5));
    assert_eq!(options["open_for"], Setting::Duration(ms(5000)));
    assert_eq!(options["histogram"], Setting::Flag(true));
    assert_eq!(options["timeout"], Setting::Off);
}

#[test]
fn bad_control_changes_nothing() {
    let (breaker, clock) = manual(Options::new());
    let before = breaker.snapshot();
    let error = breaker.configure(Options::new().retries(3).clock(&clock)).unwrap_err();
    assert!(error.to_string().contains("to a new breaker"), "{error}");
    assert!(breaker.trip_for(Duration::ZERO).is_err());
    assert_eq!(breaker.snapshot(), before);
}

#[test]
fn errors_say_what_happened() {
    let (breaker, _) = manual(Options::new().consecutive_failures(1));
    let error = breaker.call().timeout(Duration::ZERO).execute(up).unwrap_err();
    assert_eq!(error.to_string(), "the call through breaker \"test\" timed out after 0ms");
    assert_eq!(breaker.execute(down).unwrap_err().to_string(), "down");
    let rejected = breaker.start().unwrap_err();
    assert_eq!((rejected.breaker(), rejected.retry_after()), ("test", Some(ms(5000))));
    assert_eq!(rejected.summary(), breaker.summary());
    assert!(rejected.to_string().contains("is open (consecutive_failures)"), "{rejected}");
    // From 128 bytes Clippy warns everyone who returns it.
    assert!(size_of::<Error<std::io::Error>>() < 128);
}

#[test]
fn a_dropped_permit_is_ignored() {
    let (breaker, _) = manual(Options::new().max_concurrent(1));
    drop(breaker.start().unwrap());
    breaker.start().unwrap().success();
    totals!(breaker, ignored: 1, successes: 1, in_flight: 0);
}

#[test]
fn a_failed_value_goes_to_the_caller_or_the_fallback() {
    let (breaker, _) = manual(Options::new());
    let call = || breaker.call().fail_if(|value| *value == 1);
    assert_eq!(call().execute(up), Ok(1));
    let fallback = |error| if error == Error::FailedResult(1) { Err("own") } else { Ok(0) };
    assert_eq!(call().execute_or(up, fallback), Err("own"));
    totals!(breaker, failures: 2, fallbacks: 1, successes: 0);
}

#[test]
fn retry_if_narrows_the_retries() {
    let (breaker, _) = manual(Options::new().retries(5));
    let call = breaker.call().retry_if(|error| *error != Error::Failed(3));
    assert_eq!(call.execute(|attempt| Err::<(), _>(attempt.number())), Err(Error::Failed(3)));
}

#[test]
fn a_late_blocking_error_is_a_timeout_with_retries_and_the_fallback() {
    let (breaker, clock) = manual(Options::new().timeout(ms(100)).retries(2));
    let late = |attempt: Attempt| {
        clock.advance(ms(30));
        assert_eq!(attempt.remaining(), Some(ms(70)));
        clock.advance(ms(80));
        assert_eq!(attempt.remaining(), Some(Duration::ZERO));
        down(attempt)
    };
    assert_eq!(breaker.execute_or(late, |_| Ok(0)), Ok(0));
    totals!(breaker, timeouts: 3, failures: 3, retries: 2, fallbacks: 1);
    let unlimited = breaker.call().timeout(Duration::MAX);
    assert_eq!(unlimited.execute(|attempt| Ok::<_, ()>(attempt.remaining())), Ok(None));
}

#[test]
fn the_returning_form_has_the_details_with_and_without_a_timeout() {
    for timeout in [None, Some(ms(50))] {
        let (breaker, clock) = manual(timeout.into_iter().fold(Options::new(), Options::timeout));
        for reply in [Ok(1), Err("down")] {
            let done = breaker.try_execute(|_| {
                clock.advance(ms(7));
                reply
            });
            assert_eq!(
                (done.is_ok(), done.attempts, done.elapsed, done.timeout),
                (reply.is_ok(), 1, ms(7), timeout)
            );
            assert_eq!(done.result, reply.map_err(Error::Failed));
        }
    }
}

#[test]
fn a_panic_in_user_code_leaks_nothing() {
    for options in
        [Options::new(), Options::new().max_concurrent(1), Options::new().rate_limit("1000/s")]
    {
        let (breaker, _) = manual(options.retries(1));
        assert!(panics(|| breaker.execute(|_| -> Reply { panic!("target") })));
        assert!(panics(|| breaker.call().fail_if(|_| panic!("fail_if")).execute(up)));
        assert!(panics(|| breaker.call().ignore(|_| panic!("ignore")).execute(down)));
        assert!(panics(|| breaker.call().retry_if(|_| panic!("retry_if")).execute(down)));
        assert!(panics(|| Task::new(breaker.execute_async(|_| async { up(panic_now()) })).poll()));
        assert!(panics(|| breaker.execute_or(down, |_| panic!("fallback"))));
        totals!(breaker, ignored: 5, failures: 2, in_flight: 0);
        assert_eq!(breaker.execute(up), Ok(1));
    }
}

fn panic_now() -> Attempt {
    panic!("future")
}

#[test]
fn every_way_a_probe_can_end_leaves_a_circuit_that_recovers() {
    let endings: [fn(&Breaker); 5] = [
        |breaker| drop(Task::started(breaker.execute_async(|_| std::future::pending::<Reply>()))),
        |breaker| assert!(breaker.call().ignore(|_| true).execute(down).is_err()),
        |breaker| assert!(panics(|| breaker.call().ignore(|_| panic!("ignore")).execute(down))),
        |breaker| std::mem::forget(breaker.start().unwrap()),
        |breaker| {
            breaker.configure(Options::new().rate_limit("1/s")).unwrap();
            breaker.start().unwrap().ignore();
            assert_eq!(breaker.start().unwrap_err().reason(), Reason::RateLimit);
        },
    ];
    for end in endings {
        let (breaker, clock) = manual(Options::new());
        breaker.trip();
        clock.advance(ms(5000));
        end(&breaker);
        clock.advance(ms(5000));
        assert_eq!((breaker.execute(up), breaker.state()), (Ok(1), State::Closed));
    }
}

#[test]
fn the_budget_bounds_a_retry_storm() {
    let (breaker, _) = manual(Options::new().retries(3).mode(Mode::ForceClosed));
    let attempts: u32 = (0..1000).map(|_| breaker.try_execute(down).attempts).sum();
    assert!((1200..=1210).contains(&attempts), "{attempts}");
}

#[test]
fn backoff_stays_within_its_cap_at_any_attempt() {
    let options = Options::new().retries(500).set("retry_budget", "off").retry_jitter(0.0);
    let (breaker, _) = manual(options.mode(Mode::ForceClosed));
    assert_eq!(breaker.try_execute(down).elapsed, ms(12_700 + 493 * 10_000));
}

#[test]
fn quick_failures_among_slow_successes_refuse_nothing() {
    let (breaker, clock) = manual(Options::new());
    let mut slow = VecDeque::new();
    for call in 0..30_000 {
        let permit = breaker.start().unwrap();
        clock.advance(ms(2));
        match call % 10 {
            0 => permit.failure("quick"),
            _ => slow.push_back((clock.now() + ms(398), permit)),
        }
        while slow.front().is_some_and(|(due, _)| *due <= clock.now()) {
            slow.pop_front().unwrap().1.success();
        }
    }
    totals!(breaker, failures: 3000, rejected: 0);
}

#[test]
fn a_breaker_is_an_executor() {
    async fn application(executor: &impl Executor) {
        assert_eq!(executor.execute(up), Ok(1));
        assert_eq!(executor.execute_or(down, |_| Ok(2)), Ok(2));
        assert_eq!(executor.try_execute(down).status, Status::Failed);
        assert_eq!(executor.execute_async(async |attempt| up(attempt)).await, Ok(1));
        assert_eq!(
            executor.execute_or_async(async |attempt| down(attempt), async |_| Ok(2)).await,
            Ok(2)
        );
        assert!(executor.try_execute_async(async |attempt| up(attempt)).await.is_ok());
    }

    struct Fake;

    impl Executor for Fake {
        fn execute<T, E>(
            &self,
            mut target: impl FnMut(Attempt) -> Result<T, E>,
        ) -> Result<T, Error<E>> {
            target(Attempt::default()).map_err(Error::Failed)
        }

        async fn execute_async<T, E, F: Future<Output = Result<T, E>>>(
            &self,
            mut target: impl FnMut(Attempt) -> F,
        ) -> Result<T, Error<E>> {
            target(Attempt::default()).await.map_err(Error::Failed)
        }
    }

    let (breaker, _) = manual(Options::new());
    Task::new(application(&Fake)).poll().unwrap();
    Task::new(application(&breaker)).poll().unwrap();
    totals!(breaker, successes: 3, failures: 3, fallbacks: 2);
}

#[test]
#[should_panic = "retries: 4294967295 "]
fn a_call_refuses_more_retries_than_the_option_takes() {
    _ = manual(Options::new()).0.call().retries(u32::MAX).execute(up);
}
