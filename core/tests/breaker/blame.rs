//! What counts against the dependency: late errors, nested calls, pauses and broken bodies.

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::{Broken, Permit, Plan, Report, State};

use crate::harness::*;
use crate::protocol::{NOBODY, ended, list, rig, says, with_state};

const REFUSED: Report = Report::Refused { retry_after: None, retry: true, own: false };
const OWN: Report = Report::Refused { retry_after: None, retry: true, own: true };

fn begin(rig: &mut Rig, probe: Option<u64>) -> (Task<'static>, String) {
    let mut task = Task::for_call(Plan::default());
    probe.into_iter().for_each(|ticket| task.set_probe(ticket));
    let instructions = list(rig, &mut task, Input::Begin);
    (task, instructions)
}

/// A half-open breaker, its running probe and that probe's ticket.
fn probing(options: &str) -> (Rig, Task<'static>, Option<u64>) {
    let mut rig = rig(options, NOBODY);
    let (task, _) = begin(rig.trip(Some(10)).pass(10), None);
    let ticket = task.permit().unwrap().probe();
    assert!(ticket.is_some());
    (rig, task, ticket)
}

#[test]
fn a_late_failure_is_a_timeout_with_retries_and_a_fallback() {
    let rig = &mut rig("timeout=100ms retries=1 retry_delay=0ms", NOBODY);
    let task = &mut Task::for_call(PLAIN);
    list(rig, task, Input::Begin);
    assert_eq!(list(rig.pass(100), task, ended(1, FAIL)), "wait");
    list(rig, task, Input::Resume);
    assert_eq!(list(rig.pass(150), task, ended(2, FAIL)), "fallback(reported 2)");
    rig.shows("failures=2 timeouts=2");
}

#[test]
fn a_refusal_touches_no_rule_even_if_it_is_late() {
    let rig = &mut Rig::new("timeout=100ms retries=1 retry_delay=0ms consecutive_failures=2");
    rig.calls(1, FAIL);
    let (starts, task) = rig.play(PLAIN, &[(0, REFUSED), (100, REFUSED)]);
    assert_eq!((starts.len(), task.fate()), (2, "failed"));
    rig.shows("state=closed ignored=2 fallbacks=1 window_calls=1 consecutive_failures=1");
}

#[test]
fn calls_inside_a_probe_are_part_of_it() {
    for mode in ["enforce", "dry_run"] {
        let (mut rig, mut outer, ticket) = probing(&format!("close_after=1 mode={mode}"));
        for report in [OK, REFUSED] {
            let (mut inner, instructions) = begin(&mut rig, ticket);
            assert_eq!((&*instructions, inner.permit().unwrap().probe()), ("run(1)", None));
            list(&mut rig, &mut inner, ended(1, report));
        }
        let permit = &mut Task::default();
        permit.set_probe(ticket.unwrap());
        assert_eq!(list(&mut rig, permit, Input::Start), "permit");
        rig.shows("state=half_open rejected=0 successes=1 ignored=1");
        list(&mut rig, &mut outer, ended(1, OK));
        assert_eq!(rig.state(), State::Closed);
    }
}

#[test]
fn a_failure_inside_a_probe_fails_it_once_even_if_the_probe_succeeds() {
    let (mut rig, mut outer, ticket) = probing("close_after=1 reopen_after=2");
    for _ in 0..2 {
        let (mut inner, _) = begin(&mut rig, ticket);
        list(&mut rig, &mut inner, ended(1, FAIL));
    }
    list(&mut rig, &mut outer, ended(1, OK));
    assert_eq!(rig.state(), State::HalfOpen);
    assert_eq!(rig.calls(1, OK).state(), State::Closed);
}

#[test]
fn only_a_running_probe_lets_calls_in() {
    let rejected = "make_rejection done(made 0)";
    let (mut rig, mut outer, ticket) = probing("probe_lease=1s");
    assert_eq!(begin(&mut rig, None).1, rejected);
    rig.configure("mode=force_open").unwrap();
    assert_eq!(begin(&mut rig, ticket).1, rejected);
    rig.configure("mode=enforce").unwrap();
    // Once the lease is over, the call is a probe of its own.
    assert!(begin(rig.pass(1_000), ticket).0.permit().unwrap().probe() > ticket);
    list(&mut rig, &mut outer, ended(1, FAIL));
    assert_eq!(begin(&mut rig, ticket).1, rejected);
}

#[test]
fn a_call_inside_a_health_check_does_not_ask_for_another() {
    let rig = &mut with_state("", NOBODY);
    let (mut outer, _) = begin(rig, None);
    list(rig, &mut outer, says(true));
    assert_eq!(list(rig, &mut outer, says(true)), "can_perform_health_check");
    assert_eq!(list(rig, &mut outer, says(true)), "track_start is_opened");
    let (mut inner, _) = begin(rig, outer.permit().unwrap().probe());
    assert_eq!(list(rig, &mut inner, says(true)), "is_opened");
    assert_eq!(list(rig, &mut inner, says(true)), "unlock_state run(1)");
}

#[test]
fn a_probe_that_its_own_breaker_refused_makes_room_for_the_inner_call() {
    let (mut rig, mut first, _) = probing("close_after=2");
    assert!(rig.start().is_err());
    list(&mut rig, &mut first, ended(1, OWN));
    let (outer, inner) = (rig.permit(), rig.permit());
    assert!(rig.start().is_err());
    assert_eq!(rig.settle(inner, OK).settle(outer, OK).state(), State::Closed);
    rig.trip(Some(10)).pass(10).permit();
    assert!(rig.start().is_err());
}

/// Runs so many calls side by side for 2 s, of which the host is paused for `pause` milliseconds.
fn paused_calls(rig: &mut Rig, count: usize, pause: u64, report: Report) {
    let tasks: Vec<_> = (0..count).map(|_| begin(rig, None).0).collect();
    rig.pass(2_000);
    for mut task in tasks {
        task.set_pause(pause * MS);
        task.set_pause(MS);
        list(rig, &mut task, ended(1, report));
    }
}

#[test]
fn timeouts_that_a_pause_explains_are_ignored() {
    for report in [TIME_OUT, FAIL, OK] {
        let rig = &mut rig("timeout=1s consecutive_failures=3", NOBODY);
        for _ in 0..5 {
            paused_calls(rig, 25, 500, report);
            rig.calls(1, OK);
        }
        rig.shows("state=closed ignored=125 failures=0");
        paused_calls(rig, 3, 499, report);
        rig.shows("state=open timeouts=3");
    }
    let rig = &mut rig("timeout=20ms", NOBODY);
    paused_calls(rig, 1, 99, TIME_OUT);
    rig.shows("timeouts=1");
}

#[test]
fn a_hang_under_steady_lag_opens_the_circuit() {
    let rig = &mut rig("timeout=1s consecutive_failures=3", NOBODY);
    (0..5).for_each(|_| paused_calls(rig, 1, 1_900, TIME_OUT));
    rig.shows("state=open ignored=2 timeouts=3");
}

fn headers(rig: &mut Rig) -> Permit {
    let permit = rig.permit();
    rig.settle(permit, OK);
    permit
}

fn broke(rig: &mut Rig, permit: Permit, how: Broken) -> String {
    list(rig, &mut Task::default(), Input::BodyBroke { permit, how })
}

#[test]
fn a_broken_body_replaces_its_success_however_calls_overlap() {
    for (window, ahead) in [("window=10s", 0), ("window=10s", 1), ("window_calls=50", 0)] {
        let rig = &mut rig(&format!("consecutive_failures=3 {window}"), NOBODY);
        let mut unread: Vec<_> = (0..ahead).map(|_| headers(rig)).collect();
        for expected in ["idle", "idle", "keep_cause(reported 0) idle"] {
            unread.insert(0, headers(rig));
            assert_eq!(broke(rig, unread.pop().unwrap(), Broken::Failed), expected);
        }
        rig.shows(&format!("state=open window_failures=3 window_calls={} in_flight=0", 3 + ahead));
    }
}

#[test]
fn a_probe_whose_body_breaks_has_failed_though_it_closed_the_circuit() {
    let rig = &mut rig("open_for=1s open_for_max=1min close_after=1 timeout=500ms", NOBODY);
    rig.trip(None);
    for (period, next) in [(1_000, "2s"), (2_000, "4s")] {
        let probe = headers(rig.pass(period));
        broke(rig.calls(5, OK).pass(500), probe, Broken::TimedOut);
        rig.shows(&format!("state=open retry_after={next}"));
    }
    let stream = headers(rig.pass(4_000));
    broke(rig.pass(1_500), stream, Broken::Failed);
    assert_eq!(rig.state(), State::Closed);

    let earlier = headers(rig.trip(Some(10)).pass(10));
    broke(rig.trip(Some(10)).pass(10).calls(1, OK), earlier, Broken::Failed);
    assert_eq!(rig.state(), State::Closed);
}

#[test]
fn bodies_that_time_out_in_a_pause_count_only_if_pauses_are_steady() {
    let rig = &mut rig("", NOBODY);
    for (gap, failures) in [(0, 0), (0, 0), (0, 3), (60_000, 3)] {
        rig.pass(gap);
        let permits = [(); 3].map(|()| headers(rig));
        rig.pass(1_000);
        for permit in permits {
            let task = &mut Task::default();
            task.set_pause(900 * MS);
            list(rig, task, Input::BodyBroke { permit, how: Broken::TimedOut });
        }
        rig.shows(&format!("failures={failures}"));
    }
}

#[test]
fn a_whole_body_ends_a_run_of_broken_ones() {
    let rig = &mut rig("consecutive_failures=2", NOBODY);
    for _ in 0..3 {
        let permit = headers(rig.calls(1, OK));
        broke(rig, permit, Broken::TimedOut);
    }
    rig.shows("state=closed consecutive_failures=1 window_calls=6 failures=3 timeouts=3");
}

#[test]
fn a_body_that_is_given_up_counts_only_if_it_had_stalled() {
    let rig = &mut rig("timeout=200ms", NOBODY);
    for (waited, expected) in [(199, "failures=0"), (200, "failures=1 timeouts=1")] {
        let permit = headers(rig);
        broke(rig, permit, Broken::Cancelled { waited: waited * MS });
        rig.shows(expected);
    }
    let old = headers(rig);
    rig.visit(|breaker, turn| breaker.reset(turn));
    broke(rig, old, Broken::Failed);
    rig.shows("failures=2 window_calls=0");
}

#[test]
fn the_host_keeps_the_failure_that_opened_the_circuit_while_it_is_open() {
    let rig = &mut rig("consecutive_failures=2 open_for=1s close_after=1", NOBODY);
    let call = |rig: &mut Rig, report| {
        let (mut task, _) = begin(rig, None);
        list(rig, &mut task, ended(1, report))
    };
    let kept = "keep_cause(reported 1) done(reported 1)";
    assert_eq!(call(rig, FAIL), "done(reported 1)");
    assert_eq!(call(rig, FAIL), kept);
    assert_eq!(call(rig.pass(60_000), FAIL), kept);
    assert_eq!(call(rig.pass(60_000), OK), "keep_cause done");
    call(rig, FAIL);
    assert_eq!(call(rig, FAIL), kept);
    assert_eq!(list(rig, &mut Task::default(), Input::Trip(None)), "keep_cause idle");
    assert_eq!(list(rig, &mut Task::default(), Input::Reset), "idle");
}
