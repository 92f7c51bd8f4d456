use std::fmt::Debug;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use libbreaker::*;

use crate::support::*;

#[test]
fn events_come_in_order_with_their_errors() {
    let (breaker, clock) = manual(Options::new().consecutive_failures(2).retries(1));
    let log = Log::of(&breaker, EventKind::ALL, |event| {
        let error = event.error.map(|error| format!("{error:?}").chars().take(8).collect());
        let parts = [Some(event.kind.to_string()), event.command.map(String::from), error];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    let numbered = |attempt: Attempt| Err::<(), _>(attempt.number());
    assert_eq!(breaker.call().command("get").execute_or(numbered, |_| Ok(())), Ok(()));
    let failing = [
        "started get",
        "failure get 1",
        "retry get 1",
        "started get",
        "failure get 2",
        "opened get",
        "fallback get 2",
        "completed get 2",
    ];
    assert_eq!(log.take(), failing);
    assert!(breaker.execute(up).is_err());
    assert_eq!(log.take(), ["rejected Rejected", "completed Rejected"]);
    clock.advance(ms(5000));
    assert!(breaker.execute(up).is_ok());
    assert_eq!(log.take(), ["half_opened", "started", "success", "closed", "completed"]);
}

#[test]
fn events_carry_their_figures() {
    let (breaker, clock) = manual(Options::new().min_calls(2).retries(1).retry_jitter(0.0));
    let log = Log::of(&breaker, &[EventKind::Opened, EventKind::Completed], |event| {
        match event.opening {
            Some(why) => format!(
                "{} {}/{} {:?}",
                why.rule, why.window_failures, why.window_calls, event.retry_after
            ),
            None => format!(
                "{:?}",
                (event.status, event.form, event.attempts, event.duration, event.target_duration)
            ),
        }
    });
    let _ = breaker.try_execute(|attempt| {
        clock.advance(ms(5));
        down(attempt)
    });
    assert_eq!(
        log.take(),
        [
            "failure_rate 2/2 Some(5s)",
            "(Some(Failed), Some(Return), Some(2), Some(110ms), Some(10ms))"
        ]
    );
}

#[test]
fn a_listener_may_panic_call_the_breaker_or_unsubscribe_itself() {
    let (breaker, _) = manual(Options::new().max_concurrent(1).consecutive_failures(1));
    for kind in EventKind::ALL {
        let inner = breaker.clone();
        breaker.on(*kind, move |_| panic!("{}", inner.summary()));
    }
    let (inner, own) = (breaker.clone(), Arc::new(Mutex::new(None::<Subscription>)));
    let slot = own.clone();
    *own.lock().unwrap() = Some(breaker.on(EventKind::Success, move |_| {
        slot.lock().unwrap().take().unwrap().unsubscribe();
        inner.execute(up).unwrap();
    }));
    assert_eq!([breaker.execute(up), breaker.execute(up)], [Ok(1), Ok(1)]);
    assert!(panics(|| breaker.execute(|_| -> Reply { panic!("while listeners panic too") })));
    assert_eq!(breaker.execute_or(down, |_| Ok(2)), Ok(2));
    totals!(breaker, successes: 3, ignored: 1, failures: 1, in_flight: 0, state: State::Open);
}

impl Monitor for Log {
    fn log_success(&self, duration: Duration) {
        self.push(format!("success {duration:?}"));
    }

    fn log_failure(&self, duration: Duration) {
        self.push(format!("failure {duration:?}"));
        panic!("monitor");
    }

    fn log_opened(&self) {
        self.push("opened");
    }

    fn log_closed(&self) {
        self.push("closed");
    }

    fn log_error(&self, error: &dyn Debug) {
        self.push(format!("error {error:?}"));
    }
}

#[test]
fn a_monitor_hears_one_opening_and_only_swallowed_errors() {
    let log = Log::default();
    let (breaker, clock) = manual(Options::new().consecutive_failures(1).monitor(log.clone()));
    assert_eq!(breaker.execute(down), Err(Error::Failed("down")));
    clock.advance(ms(5000));
    assert_eq!(breaker.execute_or(down, |_| Ok(2)), Ok(2));
    clock.advance(ms(5000));
    let permit = breaker.start().unwrap();
    clock.advance(ms(3));
    permit.success();
    breaker.record_fallback(7);
    assert_eq!(
        log.take(),
        [
            "failure 0ns",
            "opened",
            "failure 0ns",
            "error \"down\"",
            "success 3ms",
            "closed",
            "error 7"
        ]
    );
}

#[test]
fn a_dry_run_shows_what_enforcing_would_do() {
    let [enforced, dry] = [Mode::Enforce, Mode::DryRun].map(|mode| {
        let (breaker, clock) =
            manual(Options::new().mode(mode).rate_limit("40/s").open_for(ms(700)));
        let states = Log::of_states(&breaker);
        for call in 0..3000 {
            clock.advance(ms(20));
            let _ = breaker.execute(if call % 500 < 200 || call % 7 == 0 { down } else { up });
        }
        (states.take(), breaker.snapshot().rejected)
    });
    assert!(enforced.0.len() > 10 && enforced.1 > 500, "{enforced:?}");
    assert_eq!(enforced, dry);
}

#[test]
fn the_log_guard_says_what_it_suppressed() {
    let clock = ManualClock::new();
    let options = LogGuardOptions::new().max_count(1).quiet_for(ms(100)).max_timestamps(1);
    let guard = LogGuard::new(options.error_types(["Io"]).clock(&clock)).unwrap();
    for suppressed in [0, 2] {
        clock.advance(ms(100));
        assert_eq!([(); 3].map(|()| guard.check("Io")), [Some(suppressed), None, None]);
        assert!(guard.should_log("Other") && guard.should_log("Other"));
    }
    let seen = &guard.snapshot()["Io"];
    assert_eq!(
        (seen.count, seen.suppressed, seen.quiet, &seen.triggered[..]),
        (6, 4, true, &[200][..])
    );
    assert_eq!(guard.options()["max_count"], Setting::Count(1));
    assert!(LogGuard::new(LogGuardOptions::new().max_count(0).quiet_for(ms(1))).is_err());
}

#[cfg(feature = "tracing")]
#[test]
fn tracing_gets_the_rule_and_the_reason() {
    struct Lines(Log);

    impl std::io::Write for Lines {
        fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
            self.0.push(String::from_utf8_lossy(line).trim());
            Ok(line.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let (log, registry) = (Log::default(), Registry::with_clock(&ManualClock::new()));
    let lines = log.clone();
    let format = tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG);
    let _current =
        tracing::subscriber::set_default(format.with_writer(move || Lines(lines.clone())).finish());
    registry.trace();
    let breaker = registry.get_with("mail", &Options::new().consecutive_failures(1)).unwrap();
    assert_eq!([up, down, up].map(|target| breaker.execute(target).ok()), [Some(1), None, None]);
    let [opened, rejected] = &log.take()[..] else { panic!("two lines") };
    assert!(
        opened.starts_with(
            "WARN libbreaker: opened breaker=\"mail\" rule=consecutive_failures window_calls=2"
        ),
        "{opened}"
    );
    assert!(
        rejected.starts_with(
            "DEBUG libbreaker: rejected breaker=\"mail\" reason=open dry_run=false retry_after=5s"
        ),
        "{rejected}"
    );

    let options = Options::new().inject_failure_rate(1.0).inject_delay(ms(5));
    registry.get_with("stock", &options).unwrap().execute(up).unwrap_err();
    assert_eq!(log.take(), ["DEBUG libbreaker: injected breaker=\"stock\" delay=5ms fails=true"]);
}

#[test]
fn changes_of_state_keep_their_order_when_threads_race() {
    let (breaker, _) = manual(Options::new());
    let logs = [Log::of_states(&breaker), Log::of_states(&breaker)];
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5_000).for_each(|_| _ = (breaker.trip(), breaker.reset())));
        }
    });
    let [first, second] = logs.map(|log| log.take());
    assert!(!first.is_empty() && first.chunks(2).all(|pair| pair == ["opened", "closed"]));
    assert_eq!(first, second);
}

#[test]
fn a_listener_that_blocks_holds_up_later_changes_and_no_caller() {
    let (breaker, _) = manual(Options::new());
    let [inside, leave] = [(); 2].map(|()| Arc::new(Barrier::new(2)));
    let barriers = [inside.clone(), leave.clone()];
    breaker.on(EventKind::Opened, move |_| barriers.iter().for_each(|barrier| _ = barrier.wait()));
    let log = Log::of_states(&breaker);
    std::thread::scope(|scope| {
        scope.spawn(|| breaker.trip());
        inside.wait();
        breaker.reset();
        assert_eq!((breaker.execute(up), log.take().len()), (Ok(1), 0));
        leave.wait();
    });
    assert_eq!(log.take(), ["opened", "closed"]);
}

/// Work that grew with the square of their number would take many minutes here.
#[test]
fn many_listeners_come_and_go() {
    let (registry, log) = (Registry::new(), Log::default());
    let breakers: Vec<_> =
        (0..1_000).map(|name| registry.get(&name.to_string()).unwrap()).collect();
    let subscribe = |index: usize| {
        let log = log.clone();
        let listener = move |_: &Event| log.push(index.to_string());
        match index % 2 {
            0 => breakers[0].on(EventKind::Opened, listener),
            _ => registry.on(EventKind::Opened, listener),
        }
    };
    let mut subscriptions: Vec<_> = (0..200_000).map(subscribe).collect();
    subscriptions.drain(2..199_998).for_each(Subscription::unsubscribe);
    breakers[0].trip();
    assert_eq!(log.take(), ["0", "199998", "1", "199999"]);
}
