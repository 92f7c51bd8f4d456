use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use libbreaker::*;

use crate::support::*;

/// Opens on a failure, and then lets one call at a time through. `hook` runs in every method.
struct Fuse {
    opened: bool,
    running: u32,
    started: u32,
    hook: Box<dyn Fn(String) + Send>,
}

fn fuse(hook: impl Fn(String) + Send + 'static) -> Options {
    Options::new().state(Fuse { opened: false, running: 0, started: 0, hook: Box::new(hook) })
}

impl CustomState for Fuse {
    type Token = u32;

    fn is_opened(&self) -> bool {
        (self.hook)(String::new());
        self.opened
    }

    fn can_perform_health_check(&mut self) -> bool {
        self.running == 0
    }

    fn summary(&self) -> String {
        (self.hook)(String::new());
        format!("blown: {}", self.opened)
    }

    fn reset(&mut self) {
        (self.hook)("reset".into());
        self.opened = false;
    }

    fn track_request_start(&mut self) -> u32 {
        (self.running, self.started) = (self.running + 1, self.started + 1);
        (self.hook)(format!("start {}", self.started));
        self.started
    }

    fn track_request_success(&mut self, token: u32) {
        (self.hook)(format!("success {token}"));
        (self.running, self.opened) = (self.running - 1, false);
    }

    fn track_request_failure(&mut self, token: u32, error: &dyn Debug) {
        (self.hook)(format!("failure {token} {:.8}", format!("{error:?}")));
        (self.running, self.opened) = (self.running - 1, true);
    }

    fn track_request_fallback(&mut self, error: &dyn Debug) {
        (self.hook)(format!("fallback {:.8}", format!("{error:?}")));
    }
}

fn logged_fuse() -> (Options, Log) {
    let log = Log::default();
    let lines = log.clone();
    (
        fuse(move |line| {
            Some(line).filter(|line| !line.is_empty()).into_iter().for_each(|line| lines.push(line))
        }),
        log,
    )
}

#[test]
fn a_custom_state_decides_and_hears_everything() {
    let (options, log) = logged_fuse();
    let (breaker, _) = manual(options);
    let events = Log::of(&breaker, EventKind::ALL, |event| event.kind.to_string());
    assert_eq!(breaker.execute_or(down, |_| Ok(2)), Ok(2));
    assert_eq!(events.take(), ["started", "failure", "opened", "fallback", "completed"]);
    let check = breaker.start().unwrap();
    assert_eq!(breaker.start().unwrap_err().summary(), "blown: true");
    assert_eq!(breaker.execute_or(up, |_| Ok(2)), Ok(2));
    check.ignore();
    assert_eq!((breaker.state(), &*breaker.summary()), (State::Closed, "blown: false"));
    breaker.start().unwrap().failure(7);
    breaker.reset();
    assert_eq!(events.take().last().unwrap(), "closed");
    let heard = [
        "start 1",
        "failure 1 \"down\"",
        "fallback \"down\"",
        "start 2",
        "fallback Rejected",
        "success 2",
        "start 3",
        "failure 3 7",
        "reset",
    ];
    assert_eq!(log.take(), heard);
}

#[test]
fn timeouts_retries_and_the_bulkhead_work_around_a_custom_state() {
    let (options, log) = logged_fuse();
    let (breaker, clock) = manual(options.timeout(ms(50)).retries(1).max_concurrent(1));
    let mut call = Task::started(breaker.execute_async(async |attempt| match attempt.number() {
        1 => std::future::pending().await,
        _ => up(attempt),
    }));
    assert_eq!(breaker.start().unwrap_err().reason(), Reason::Bulkhead);
    eventually(|| {
        clock.advance(ms(100));
        call.poll() == Some(Ok(1))
    });
    assert_eq!(log.take(), ["start 1", "failure 1 TimedOut", "start 2", "success 2"]);
}

#[test]
fn a_custom_state_that_panics_or_calls_its_breaker_changes_no_result() {
    let own = Arc::new(OnceLock::<Breaker>::new());
    let inner = own.clone();
    let reentrant =
        fuse(move |_| drop(inner.get().map(|breaker| (breaker.summary(), breaker.snapshot()))));
    for options in [reentrant, fuse(|_| panic!("state"))] {
        let (breaker, _) = manual(options.max_concurrent(1));
        own.get_or_init(|| breaker.clone());
        assert_eq!((breaker.execute_or(down, |_| Ok(2)), breaker.execute(up)), (Ok(2), Ok(1)));
        breaker.reset();
        totals!(breaker, successes: 1, failures: 1, in_flight: 0, state: State::Closed);
    }
}

#[test]
fn breakers_that_share_a_storage_open_and_close_together() {
    let (storage, clock) = (MemoryStorage::new(), ManualClock::new());
    let [one, other] = [(); 2].map(|()| {
        let (registry, storage) = (Registry::with_clock(&clock), storage.clone());
        registry.set_storage_for(move |name| (name == "mail").then(|| storage.clone()));
        assert!(registry.get("no storage").is_ok());
        registry.get_with("mail", &Options::new().failure_count(2)).unwrap()
    });
    let states = Log::of_states(&one);
    assert!(one.execute(down).is_err() && other.execute(down).is_err());
    clock.advance(ms(100));
    assert_eq!(one.start().unwrap_err().retry_after(), Some(ms(4900)));
    other.reset();
    assert_eq!(storage.last_failure_time().unwrap(), None);
    clock.advance(ms(100));
    assert_eq!(one.execute(up), Ok(1));
    assert_eq!(states.take(), ["opened", "closed"]);
}

/// Fails and panics in turn.
struct Broken(AtomicBool);

impl Storage for Broken {
    fn fail(&self, _: u64) -> Result<(), BoxError> {
        self.clear()
    }

    fn clear(&self) -> Result<(), BoxError> {
        assert!(self.0.fetch_not(SeqCst));
        Err("disk full".into())
    }

    fn all_since(&self, _: u64) -> Result<Vec<u64>, BoxError> {
        self.clear().map(|()| Vec::new())
    }

    fn last_failure_time(&self) -> Result<Option<u64>, BoxError> {
        Ok(None)
    }
}

#[test]
fn a_broken_storage_is_an_event_and_local_rules_go_on() {
    let (breaker, _) = manual(Options::new().failure_count(1).storage(Broken(false.into())));
    let log =
        Log::of(&breaker, &[EventKind::StoreError], |event| format!("{:?}", event.error.unwrap()));
    assert_eq!(breaker.execute(down), Err(Error::Failed("down")));
    assert_eq!(log.take(), ["\"disk full\"", "\"the storage panicked\""]);
    totals!(breaker, state: State::Open, in_flight: 0);
}

#[test]
fn a_state_and_a_storage_exclude_each_other() {
    let both = fuse(drop).failure_count(1).storage(MemoryStorage::new());
    assert!(Breaker::new("test", both).unwrap_err().to_string().contains("exclude each other"));
}
