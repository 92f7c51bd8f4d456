//! Custom state and custom storage.

use libbreaker_core::{Breaker, Outcome, Reason, Report, Rule, State, StorageJob, StorageReply};

use crate::harness::*;

fn with_state(options: &str) -> Rig {
    let mut rig = Rig::new(options);
    rig.breaker().use_custom_state().unwrap();
    rig
}

fn observe(rig: &mut Rig, opened: bool, refusing: bool) -> &mut Rig {
    rig.visit(|breaker, turn| breaker.observe(opened, refusing, turn));
    rig
}

#[test]
fn a_custom_state_decides_in_place_of_the_circuit() {
    let rig = &mut with_state("consecutive_failures=1");
    rig.calls(5, FAIL).trip(None).shows("state=closed failures=5").heard();
    assert_eq!(observe(rig, true, true).refusal(), (Reason::Open, None));
    assert_eq!(rig.visit(Breaker::summary).rule, Some(Rule::CustomState));
    observe(rig, true, false).calls(1, OK).shows("state=open");
    observe(rig, false, true).calls(1, OK).shows("state=closed");
    assert_eq!(rig.heard(), "opened rejected started success closed started success");
    assert_eq!(observe(&mut Rig::new(""), true, true).state(), State::Closed);
}

#[test]
fn a_custom_state_is_told_only_of_the_calls_that_it_judges() {
    for (mode, report, expected) in [
        ("enforce", OK, Some(Outcome::Success)),
        ("enforce", TIME_OUT, Some(Outcome::Failure)),
        ("enforce", Report::Ignored, Some(Outcome::Ignored)),
        ("dry_run", FAIL, None),
        ("force_closed", FAIL, None),
        ("disabled", FAIL, None),
    ] {
        let rig = &mut with_state(&format!("mode={mode}"));
        let permit = observe(rig, true, expected.is_none()).permit();
        assert_eq!(permit.ticket().is_some(), expected.is_some(), "{mode}");
        assert_eq!(rig.settle(permit, report).judged, expected, "{mode}");
    }
}

#[test]
fn limits_and_retries_work_beside_a_custom_state() {
    let rig = &mut with_state("max_concurrent=1 max_queue=1 retries=2");
    assert_eq!(rig.play(PLAIN, &[(0, FAIL)]).0.len(), 3);
    let (_, waiter) = (rig.permit(), &mut rig.call());
    observe(rig, true, false).shows("queued=1");
    observe(rig, true, true).resume(waiter);
    assert_eq!(waiter.fate(), "open");
}

#[test]
fn state_storage_and_store_exclude_each_other() {
    type Use = fn(&mut Breaker) -> Result<(), libbreaker_core::ConfigError>;
    let uses: [Use; 2] = [Breaker::use_custom_state, Breaker::use_storage];
    let (plain, stored) = ("defaults.failure_count=2", "defaults.failure_count=2 store=redis://db");
    for (first, second) in [(uses[0], uses[1]), (uses[1], uses[0])] {
        let rig = &mut Rig::registry(plain, &["api"]);
        rig.breaker().listen(Default::default());
        first(rig.breaker()).unwrap();
        assert_eq!(rig.breaker().lane(), None);
        let with_store = first(Rig::registry(stored, &["api"]).breaker());
        for refused in [with_store, rig.reload(stored), second(rig.breaker())] {
            assert!(refused.unwrap_err().message().contains("exclude each other"));
        }
    }
}

/// The Unix time of a rig's time 0, in milliseconds.
const EPOCH: u64 = 1_700_000_000_000;

fn with_storage() -> Rig {
    let mut rig = Rig::new("failure_count=2 window=10s open_for=5s");
    rig.breaker().use_storage().unwrap();
    rig
}

fn job(rig: &mut Rig) -> Option<StorageJob> {
    rig.visit(|breaker, turn| breaker.storage_job(EPOCH + turn.now / MS, turn))
}

fn reply(rig: &mut Rig, job: StorageJob, reply: StorageReply) {
    rig.visit(|breaker, turn| breaker.storage_reply(job, reply, EPOCH + turn.now / MS, turn));
}

/// Does every job on a storage that is a list, and names them.
fn sync(rig: &mut Rig, stored: &mut Vec<u64>) -> String {
    let mut done = Vec::new();
    while let Some(job) = job(rig) {
        let (name, answer) = match job {
            StorageJob::Read(since) => {
                let failures = stored.iter().copied().filter(|at| *at >= since).collect();
                ("read", StorageReply::Read { failures, last: stored.iter().copied().max() })
            }
            StorageJob::Fail(at) => {
                stored.push(at);
                ("fail", StorageReply::Written)
            }
            StorageJob::Clear => {
                stored.clear();
                ("clear", StorageReply::Written)
            }
        };
        reply(rig, job, answer);
        done.push(name);
        assert!(done.len() < 9, "the jobs never end");
    }
    done.join(" ")
}

#[test]
fn storage_needs_a_failure_count_over_time() {
    for options in ["", "failure_count=2 window_calls=5", "failure_count=100001"] {
        assert!(Rig::new(options).breaker().use_storage().is_err(), "{options}");
    }
    let refused = with_storage().configure("failure_count=off").unwrap_err();
    assert_eq!(refused.message(), "storage needs failure_count, and a window of time");
}

#[test]
fn a_breaker_writes_its_failures_and_reads_at_most_once_an_interval() {
    let (rig, stored) = (&mut with_storage(), &mut Vec::new());
    for (wait, report, jobs, state) in [
        (0, OK, "read", State::Closed),
        (99, OK, "", State::Closed),
        (1, CANCEL, "read", State::Closed),
        (1, FAIL, "fail read", State::Closed),
        (1, FAIL, "fail read", State::Open),
        (5_000, FAIL, "fail read", State::Open),
        (5_000, OK, "clear read", State::Closed),
    ] {
        assert_eq!(sync(rig.pass(wait).calls(1, report), stored), jobs);
        assert_eq!(rig.state(), state);
    }
    rig.calls(1, FAIL).visit(Breaker::reset);
    assert_eq!(sync(rig, stored), "clear read");
    assert_eq!(job(&mut Rig::new("")), None);
}

#[test]
fn only_a_probe_that_fails_is_written_and_only_the_last_clears() {
    let (rig, stored) = (&mut with_storage(), &mut Vec::new());
    rig.configure("slow_call=1s slow_call_rate=100% close_after=2").unwrap();
    for (tripped, takes, jobs) in
        [(false, 1_000, "read"), (true, 1_000, "fail read"), (true, 200, "read")]
    {
        if tripped {
            rig.trip(Some(1)).pass(1);
        }
        rig.play(PLAIN, &[(takes, OK)]);
        assert_eq!(sync(rig, stored), jobs);
    }
}

#[test]
fn a_new_breaker_opens_for_what_others_stored() {
    // How many milliseconds ago each failure was.
    for (ages, expected) in [
        (&[1_000][..], "state=closed"),
        (&[1_000, 2_000], "state=open retry_after=4s"),
        (&[10_999, 1_000], "state=open retry_after=4s"),
        (&[11_000, 1_000], "state=closed"),
        (&[15_000, 14_000, 0], "state=open retry_after=5s"),
        (&[15_001, 14_000, 0], "state=closed"),
        (&[6_000, 5_000], "state=half_open"),
    ] {
        let rig = &mut with_storage();
        sync(rig, &mut ages.iter().map(|age| EPOCH - age).collect());
        assert_fields(&rig.snapshot().fields(), expected, &format!("{ages:?}"));
    }
}

#[test]
fn two_breakers_open_reopen_and_close_through_one_storage() {
    let (rigs, stored) = (&mut [with_storage(), with_storage()], &mut Vec::new());
    for (caller, wait, report, expected) in [
        (0, 0, FAIL, "state=closed"),
        (1, 100, FAIL, "state=open retry_after=4.9s"),
        (0, 5_000, FAIL, "state=open retry_after=4.9s"),
        (1, 5_000, OK, "state=closed window_failures=0"),
    ] {
        rigs.iter_mut().for_each(|rig| _ = rig.pass(wait));
        sync(rigs[caller].calls(1, report), stored);
        for rig in rigs.iter_mut() {
            sync(rig.pass(100), stored);
            rig.shows(expected);
        }
    }
}

#[test]
fn reading_its_own_failure_back_leaves_an_opening_as_it_is() {
    let (rig, stored) = (&mut with_storage(), &mut Vec::new());
    sync(rig.calls(1, FAIL).calls(1, asking(60_000)), stored);
    rig.shows("retry_after=1min").trip(Some(1_000));
    sync(rig.pass(100), stored);
    rig.shows("retry_after=900ms");
}

#[test]
fn a_stored_failure_moves_the_period_unless_only_by_rounding() {
    for (later, expected) in [(2, "retry_after=4.9s"), (3, "retry_after=4.903s")] {
        let rig = &mut with_storage();
        sync(rig.trip(None).pass(100), &mut vec![EPOCH + later]);
        rig.shows(expected);
    }
}

#[test]
fn only_a_new_failure_is_news_even_in_the_same_millisecond() {
    let (rig, stored) = (&mut with_storage(), &mut vec![EPOCH]);
    sync(rig, stored);
    stored.push(EPOCH);
    sync(rig.pass(100), stored);
    rig.shows("retry_after=4.9s").trip(Some(1_000));
    sync(rig.pass(100), stored);
    rig.shows("retry_after=900ms");
}

#[test]
fn a_cleared_storage_closes_the_circuit_unless_the_breaker_cleared_it() {
    let (rig, stored) = (&mut with_storage(), &mut Vec::new());
    sync(rig.calls(2, FAIL), stored);
    sync(rig.pass(5_000).calls(2, OK), stored);
    sync(rig.shows("window_calls=1").calls(2, FAIL), stored);
    rig.shows("state=open").fork();
    sync(rig, &mut Vec::new());
    rig.shows("state=closed");
}

#[test]
fn a_slow_storage_gets_one_job_at_a_time_and_its_stale_answer_is_dropped() {
    let rig = &mut with_storage();
    let read = job(rig).unwrap();
    assert_eq!(job(rig.pass(10).calls(1, FAIL).pass(50)), None);
    reply(rig, read, StorageReply::Read { failures: vec![EPOCH; 2], last: Some(EPOCH) });
    assert_eq!((rig.state(), job(rig)), (State::Closed, Some(StorageJob::Fail(EPOCH + 10))));
    rig.fork();
    assert!(matches!(job(rig), Some(StorageJob::Read(_))));
}

#[test]
fn a_storage_error_is_an_event_and_the_local_rule_still_protects() {
    let rig = &mut with_storage();
    rig.calls(2, FAIL).heard();
    for _ in 0..3 {
        let job = job(rig).unwrap();
        reply(rig, job, StorageReply::Error("full".into()));
    }
    assert_eq!(json(rig.events[2].fields()), r#"{"kind":"store_error","message":"full"}"#);
    assert_eq!((job(rig), rig.state()), (None, State::Open));
}
