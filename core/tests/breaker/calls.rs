//! Whole calls: retries, timeouts, deadlines, cancelling, fallbacks and streams.

use libbreaker_core::{Answer, Breaker, Done, Plan, Report, Status, Step};

use crate::harness::*;

const IMPATIENT: Plan = Plan { impatient: true, ..PLAIN };
const FINAL: Report = Report::Failure { retry_after: None, retry: false };
const IGNORED: Report = Report::Ignored;

const fn within(timeout: u64) -> Plan<'static> {
    Plan { timeout: Some(timeout), ..PLAIN }
}

/// Options, a plan and the attempts; then when each attempt starts, when and how the call ends, and
/// what the snapshot shows.
type Case<'a> = (&'a str, Plan<'a>, &'a [(u64, Report)], &'a str, &'a str);

fn check(cases: &[Case]) {
    for (options, plan, attempts, expected, totals) in cases {
        let rig = &mut Rig::new(&format!("{options} retry_jitter=0"));
        let (starts, task) = rig.pass(1_000).play(*plan, attempts);
        let Step::Done(Done { status, answer, fallback }) = task.step else { unreachable!() };
        assert_eq!(task.call.attempts() as usize, starts.len());
        assert_eq!(answer == Answer::Timeout, status == Status::TimedOut);
        assert_eq!(answer == Answer::Rejection, status == Status::Rejected);
        let starts: Vec<_> = starts.iter().map(|at| at / MS - 1_000).collect();
        let (ended, fallback) =
            (task.call.elapsed() / MS, if fallback { ", fallback" } else { "" });
        assert_eq!(format!("{starts:?} {ended} {status}{fallback}"), *expected, "{options}");
        assert_fields(&rig.snapshot().fields(), &format!("{totals} in_flight=0"), options);
    }
}

#[test]
#[rustfmt::skip]
fn retries() {
    check(&[
        ("", PLAIN, &[(5, FAIL)], "[0] 5 failed, fallback", "failures=1 retries=0 fallbacks=1"),
        ("retries=3", PLAIN, &[(0, FAIL)], "[0, 100, 300, 700] 700 failed, fallback", "retries=3"),
        ("retries=3", PLAIN, &[(5, FAIL), (5, OK)], "[0, 105] 110 ok", "failures=1 successes=1"),
        ("retries=3 retry_delay_max=150ms", PLAIN, &[(0, FAIL)], "[0, 100, 250, 400] 400 failed, fallback", ""),
        ("retries=3", PLAIN, &[(0, FINAL)], "[0] 0 failed, fallback", "failures=1"),
        ("retries=3", PLAIN, &[(0, IGNORED)], "[0] 0 failed", "ignored=1 failures=0 fallbacks=0"),
        ("retries=2", PLAIN, &[(0, asking(150))], "[0, 150, 350] 350 failed, fallback", ""),
        ("retries=1", PLAIN, &[(0, asking(10_000))], "[0, 10000] 10000 failed, fallback", ""),
        ("retries=1", PLAIN, &[(0, asking(10_001))], "[0] 0 failed, fallback", ""),
        ("retries=3 deadline=300ms", PLAIN, &[(0, FAIL)], "[0, 100] 100 failed, fallback", ""),
        ("retries=3 failure_count=2", PLAIN, &[(0, FAIL)], "[0, 100] 300 failed, fallback", "retries=1 rejected=1"),
        ("retries=2", IMPATIENT, &[(5, FAIL)], "[0, 5, 10] 15 failed, fallback", "retries=2"),
        ("retries=2", IMPATIENT, &[(5, asking(1))], "[0] 5 failed, fallback", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn timeouts_and_deadlines() {
    const NO_RETRY: Report = Report::TimedOut { retry: false, runs_on: false };
    check(&[
        ("timeout=50ms", PLAIN, &[(0, TIME_OUT)], "[0] 50 timed_out, fallback", "failures=1 timeouts=1"),
        ("timeout=50ms", within(70 * MS), &[(0, TIME_OUT)], "[0] 70 timed_out, fallback", ""),
        ("timeout=50ms", within(NEVER), &[(900, OK)], "[0] 900 ok", "successes=1"),
        ("retries=1", within(0), &[], "[] 0 timed_out, fallback", "failures=0 timeouts=0 rejected=0"),
        ("timeout=50ms retries=1", PLAIN, &[(0, TIME_OUT)], "[0, 150] 200 timed_out, fallback", "timeouts=2"),
        ("timeout=50ms retries=1", PLAIN, &[(0, NO_RETRY)], "[0] 50 timed_out, fallback", ""),
        ("timeout=50ms retries=5 deadline=170ms", PLAIN, &[(0, TIME_OUT)], "[0, 150] 170 timed_out, fallback", "timeouts=2"),
        ("deadline=30ms", within(70 * MS), &[(0, TIME_OUT)], "[0] 30 timed_out, fallback", "timeouts=1"),
        // A target that cannot be stopped.
        ("timeout=50ms", PLAIN, &[(49, OK)], "[0] 49 ok", "successes=1 timeouts=0"),
        ("timeout=50ms", PLAIN, &[(50, OK)], "[0] 50 ok", "successes=0 timeouts=1"),
        ("timeout=50ms retries=1", PLAIN, &[(60, FAIL)], "[0, 160] 220 failed, fallback", "failures=2 timeouts=2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn cancelling_modes_and_forms() {
    const ABORT: Report = Report::Cancelled { timed_out: true };
    check(&[
        ("retries=1", PLAIN, &[(999, CANCEL)], "[0] 999 cancelled", "ignored=1 failures=0"),
        ("retries=1", PLAIN, &[(1_000, CANCEL)], "[0] 1000 cancelled", "ignored=0 timeouts=1"),
        ("retries=1", PLAIN, &[(1, ABORT)], "[0] 1 cancelled", "timeouts=1"),
        ("abandoned_after=off", PLAIN, &[(9_000, CANCEL)], "[0] 9000 cancelled", "ignored=1"),
        ("", Plan { returning: true, ..PLAIN }, &[(0, FAIL)], "[0] 0 failed", "fallbacks=0"),
        ("", Plan { fallback: false, ..PLAIN }, &[(0, FAIL)], "[0] 0 failed", "fallbacks=0"),
        ("mode=force_open retries=1", PLAIN, &[], "[] 0 rejected, fallback", "rejected=1 fallbacks=1"),
        ("mode=force_closed retries=1 failure_count=1", PLAIN, &[(0, FAIL)], "[0, 100] 100 failed, fallback", "window_calls=0"),
        ("mode=dry_run retries=2 failure_count=1", PLAIN, &[(0, FAIL)], "[0, 100, 300] 300 failed, fallback", "rejected=1 failures=3 window_calls=1"),
        ("mode=disabled retries=1 deadline=1ms", within(0), &[(5, FAIL)], "[0] 5 failed, fallback", "failures=0 fallbacks=0"),
    ]);
}

#[test]
fn a_long_call_is_not_abandoned_while_others_succeed() {
    let rig = &mut Rig::new("");
    let [hung, long] = [rig.permit(), rig.permit()];
    rig.pass(1_000).calls(1, FAIL).settle(hung, CANCEL).shows("timeouts=1");
    rig.calls(1, OK).settle(long, CANCEL).shows("timeouts=1 ignored=1");
}

#[test]
fn a_success_that_only_a_dry_run_let_through_does_not_excuse_a_hung_probe() {
    let rig = &mut Rig::new("mode=dry_run");
    let probe = rig.trip(None).pass(5_000).permit();
    rig.calls(1, OK).pass(1_000).settle(probe, CANCEL).shows("state=open timeouts=1");
}

#[test]
fn a_delay_can_be_resumed_early_cancelled_or_overslept() {
    let rig = &mut Rig::new("retries=1 retry_jitter=0 deadline=1s");
    let [mut cancelled, mut late] = [rig.begin(PLAIN), rig.begin(PLAIN)];
    for task in [&mut cancelled, &mut late] {
        assert!(task.call.may_retry());
        assert_eq!(rig.report(task, FAIL), Step::Wait { until: 100 * MS, delay: true });
    }
    assert_eq!(rig.pass(99).resume(&mut cancelled), Step::Wait { until: 100 * MS, delay: true });
    let ended = |status, fallback| Step::Done(Done { status, answer: Answer::Target, fallback });
    assert_eq!(rig.report(&mut cancelled, CANCEL), ended(Status::Cancelled, false));
    assert_eq!(rig.pass(901).resume(&mut late), ended(Status::Failed, true));
    // A call that is over stays so.
    assert_eq!(rig.report(&mut late, OK), ended(Status::Failed, true));
    rig.shows("failures=2 successes=0 retries=0 fallbacks=1");
}

#[test]
fn an_attempt_knows_what_it_was_allowed() {
    for (options, plan, allowed) in [
        ("", PLAIN, None),
        ("timeout=50ms", PLAIN, Some(50 * MS)),
        ("timeout=50ms", within(0), Some(0)),
        ("timeout=50ms deadline=20ms", PLAIN, Some(20 * MS)),
    ] {
        assert_eq!(Rig::new(options).pass(7).begin(plan).call.allowed(), allowed, "{options}");
    }
}

#[test]
fn a_target_that_runs_on_keeps_its_slot_for_as_long_again() {
    for (options, report, kept) in [
        ("max_concurrent=1", RUN_ON, Some(100 * MS)),
        ("max_concurrent=1", TIME_OUT, None),
        ("", RUN_ON, None),
    ] {
        let rig = &mut Rig::new(options);
        let (_, mut task) = rig.play(within(50 * MS), &[(0, report)]);
        assert_eq!([task.call.take_overrun(), task.call.take_overrun()], [kept, None]);
        if kept.is_some() {
            assert_eq!(rig.shows("in_flight=0").call().fate(), "bulkhead");
            rig.visit(Breaker::end_overrun);
        }
        assert_eq!(rig.call().fate(), "runs");
    }
}

#[test]
fn a_deadline_that_the_queue_used_up_is_not_held_against_the_dependency() {
    for (options, waited, counted) in [
        ("deadline=2s", 1_001, "timeouts=0 ignored=1"),
        ("deadline=2s", 1_000, "timeouts=1 ignored=0"),
        ("deadline=2s timeout=500ms", 1_500, "timeouts=1 ignored=0"),
    ] {
        let rig = &mut Rig::new(&format!("{options} max_concurrent=1 max_queue=1"));
        let (holder, task) = (rig.permit(), &mut rig.call());
        assert_eq!(
            rig.pass(waited).settle(holder, OK).resume(task),
            Step::Run { until: 2 * SECOND }
        );
        rig.pass(2_000 - waited).report(task, TIME_OUT);
        assert_eq!(task.fate(), "timed_out");
        rig.shows(counted);
    }
}

#[test]
fn after_its_first_item_a_stream_is_only_counted() {
    for (first_item, report, fate, counted) in [
        (10, OK, "ok", "successes=1 window_slow=0"),
        (60, OK, "ok", "successes=1 window_slow=1"),
        (100, OK, "ok", "timeouts=1"),
        (10, FAIL, "failed", "failures=1 timeouts=0 fallbacks=0"),
        (10, CANCEL, "cancelled", "ignored=1"),
        (10, Report::Cancelled { timed_out: true }, "cancelled", "ignored=1"),
    ] {
        let rig = &mut Rig::new("timeout=100ms slow_call=50ms retries=3");
        let stream = &mut rig.begin(PLAIN);
        stream.call.first_item(rig.pass(first_item).now);
        rig.pass(60_000).report(stream, report);
        assert_eq!(stream.fate(), fate);
        rig.shows(counted);
    }
}

#[test]
fn a_delay_stays_within_its_cap_and_jitter_at_any_attempt() {
    for (jitter, shortest) in [("0%", 10_000), ("30%", 7_000), ("100%", 0)] {
        let options =
            format!("mode=force_closed retries=500 retry_budget=off retry_jitter={jitter}");
        let (starts, _) = Rig::new(&options).play(PLAIN, &[(0, FAIL)]);
        let mut delays: Vec<_> = starts[7..].windows(2).map(|at| (at[1] - at[0]) / MS).collect();
        delays.sort_unstable();
        assert_eq!(starts.len(), 501);
        assert!((shortest..shortest + 150).contains(&delays[0]), "{jitter}: {}", delays[0]);
        assert!((9_850..=10_000).contains(&delays[delays.len() - 1]), "{jitter}");
    }
}

#[test]
fn the_budget_bounds_a_retry_storm() {
    // The budget, the successes before the storm, and the attempts that 1,000 failing calls make.
    for (budget, successes, expected) in
        [("20%", 0, 1_210), ("0%", 0, 1_010), ("20%", 2_000, 1_299), ("off", 0, 4_000)]
    {
        let rig = &mut Rig::new(&format!("mode=force_closed retries=3 retry_budget={budget}"));
        rig.calls(successes, OK);
        let attempts: usize = (0..1_000).map(|_| rig.play(PLAIN, &[(0, FAIL)]).0.len()).sum();
        assert_eq!(attempts, expected, "{budget}");
    }
}
