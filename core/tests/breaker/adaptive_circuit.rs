//! `adaptive_circuit`. bench/protection compares it with other breakers.

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::*;

use crate::harness::*;
use crate::protocol::{NOBODY, list, rig};

const ON: &str = "adaptive_circuit=on";

/// Makes a call every `gap` milliseconds for so many seconds, and gives how many were let through.
fn traffic(rig: &mut Rig, seconds: u64, gap: u64, mut fails: impl FnMut() -> bool) -> u64 {
    let call = |_: &u64| {
        let Ok(permit) = rig.pass(gap).start() else { return false };
        rig.settle(permit, if fails() { FAIL } else { OK });
        true
    };
    (0..seconds * 1000 / gap).filter(call).count() as u64
}

/// A breaker that has seen twenty seconds of successes.
fn warm(options: &str, gap: u64) -> Rig {
    let mut rig = Rig::new(&format!("{ON} {options}"));
    traffic(&mut rig, 20, gap, || false);
    rig.events.clear();
    rig
}

fn failures_to_open(rig: &mut Rig, gap: u64) -> usize {
    (1..100).find(|_| rig.pass(gap).calls(1, FAIL).state() == State::Open).unwrap()
}

fn count(rig: &Rig, kind: EventKind) -> usize {
    rig.events.iter().filter(|event| event.kind() == kind).count()
}

#[test]
fn busier_and_noisier_traffic_needs_more_failures() {
    assert_eq!([1_000, 50, 1].map(|gap| failures_to_open(&mut warm("", gap), gap)), [3, 3, 5]);
    let (rig, mut calls) = (&mut Rig::new(ON), 0);
    traffic(rig, 60, 50, || (calls += 1, calls % 4 == 1).1);
    let rate = rig.snapshot().usual_failure_rate.unwrap();
    assert!((24..=25).contains(&(rate * 100 / WHOLE)), "{rate}");
    assert_eq!(failures_to_open(rig, 50), 10);
}

#[test]
fn a_quarter_failing_by_chance_refuses_next_to_nothing() {
    for (seed, gap) in seeds(6).zip([200, 50, 5].into_iter().cycle()) {
        let random = &mut Random(seed);
        let passed = traffic(&mut Rig::new(ON), 100, gap, || random.one_in(4));
        assert!(passed * gap >= 99_000, "seed {seed}: {passed}");
    }
}

#[test]
fn quick_failures_among_slow_successes_do_not_open_it_but_a_run_of_them_does() {
    let rig = &mut warm("", 1);
    for _ in 0..300 {
        (0..3).for_each(|_| _ = rig.permit());
        rig.calls(1, FAIL);
    }
    assert_eq!(rig.state(), State::Closed);
    assert_eq!(failures_to_open(rig, 0), 6);
    rig.shows("rule=failure_score in_flight=900");
}

#[test]
fn the_period_grows_with_the_outage_and_the_gap_between_calls() {
    let period_after = |seconds, gap| {
        let rig = &mut warm("", gap);
        traffic(rig, seconds, gap, || true);
        let opening = rig.events.iter().rfind(|event| event.kind() == EventKind::Opened);
        let Some(Event::Opened { summary, .. }) = opening else { panic!("it never opened") };
        summary.retry_after.unwrap() / MS
    };
    assert_eq!(period_after(1, 1) / 10, 12);
    assert_eq!([10, 100].map(|seconds| period_after(seconds, 50) / 100), [11, 35]);
    assert_eq!([100, 10_000].map(|seconds| period_after(seconds, 1_000) / 1_000), [14, 60]);
}

#[test]
fn an_idle_hour_does_not_lengthen_the_period() {
    let rig = &mut warm("", 10);
    failures_to_open(rig.pass(3_600_000), 10);
    assert_eq!(rig.refusal(), (Reason::Open, Some(100)));
}

#[test]
fn a_brownout_does_not_flap() {
    for seed in seeds(5) {
        let (rig, random) = (&mut warm("", 50), &mut Random(seed));
        let passed = traffic(rig, 120, 50, || random.below(10) < 7);
        assert!(count(rig, EventKind::Closed) <= 4 && passed < 240, "seed {seed}: {passed}");
        traffic(rig, 5, 50, || false);
        assert_eq!(rig.state(), State::Closed);
    }
}

#[test]
fn given_rules_and_caps_apply() {
    assert_eq!(failures_to_open(&mut warm("consecutive_failures=2", 50), 50), 2);
    for (options, longest) in [("open_for_max=300ms", 300), ("open_for=2s", 2_000)] {
        let rig = &mut warm(options, 50);
        traffic(rig, 200, 50, || true);
        assert_eq!(rig.pass(2_000).calls(1, FAIL).refusal().1, Some(longest), "{options}");
    }
    let rig = &mut warm("close_after=3", 50);
    failures_to_open(rig, 50);
    assert_eq!(rig.pass(1_000).calls(2, OK).state(), State::HalfOpen);
    assert_eq!(rig.calls(1, OK).state(), State::Closed);

    let rig = &mut warm("", 50);
    assert_eq!(rig.calls(2, FAIL).calls(1, asking(30_000)).refusal().1, Some(30_000));
}

/// Starts a call that hangs every 50 ms until one is refused, and gives those that run.
fn hang(rig: &mut Rig) -> Vec<Permit> {
    (0..1_000).map_while(|_| rig.pass(50).start().ok()).collect()
}

#[test]
fn a_hang_opens_it_and_an_overdue_probe_has_failed() {
    let rig = &mut warm("", 50);
    assert_eq!(hang(rig).len(), 12);
    assert_eq!(
        rig.visit(Breaker::summary).to_string(),
        "open (hang): 0 of 181 calls failed, 12 in flight; 0% usually fail; \
         a success usually takes 0ms; a call is overdue after 500ms; next probe in 100ms"
    );
    let probe = rig.pass(100).permit();
    assert_eq!(rig.refusal(), (Reason::Open, Some(500)));
    assert_eq!(rig.pass(499).state(), State::HalfOpen);
    assert_eq!(rig.pass(1).shows("rule=hang").state(), State::Open);
    rig.settle(probe, FAIL).pass(1_000).calls(1, OK).shows("state=closed");
}

#[test]
fn an_overdue_probe_fails_only_once() {
    let rig = &mut warm("reopen_after=2", 50);
    hang(rig);
    let probe = rig.pass(100).permit();
    assert_eq!(rig.pass(500).state(), State::HalfOpen);
    assert_eq!(rig.settle(probe, FAIL).state(), State::HalfOpen);
    assert_eq!(rig.calls(1, FAIL).state(), State::Open);
}

#[test]
fn a_late_answer_shows_that_it_was_only_slow() {
    let rig = &mut warm("", 50);
    let first = hang(rig)[0];
    rig.pass(1_400).settle(first, OK).shows("state=closed overdue_after=4s");

    // Nothing but the end of its period ends a trip.
    let first = hang(rig)[0];
    rig.trip(Some(60_000)).settle(first, OK).shows("state=open rule=trip");
}

#[test]
fn nothing_hangs_before_the_usual_is_known_or_while_others_answer() {
    assert_eq!(hang(&mut Rig::new(ON)).len(), 1_000);
    let rig = &mut warm("", 50);
    for _ in 0..100 {
        (0..4).for_each(|_| _ = rig.pass(100).permit());
        rig.calls(1, OK);
    }
}

#[test]
fn a_pause_of_our_own_is_no_hang() {
    let rig = &mut warm("", 50);
    let waiting = [(); 10].map(|()| rig.permit());
    (0..10).for_each(|at| _ = rig.pass(if at == 0 { 2_000 } else { 1 }).permit());
    waiting.into_iter().for_each(|permit| _ = rig.settle(permit, OK));
    assert_eq!(count(rig, EventKind::Opened), 0);
}

#[test]
fn streams_that_have_begun_do_not_hang() {
    let rig = &mut rig(ON, NOBODY);
    rig.calls(10, OK);
    for _ in 0..10 {
        let task = &mut Task::for_call(Plan::default());
        assert_eq!(list(rig.pass(1_000), task, Input::Begin), "run(1)");
        task.first_item(rig.pass(10).now);
        list(rig, task, Input::Resume);
    }
    rig.pass(60_000).shows("state=closed in_flight=10");
}

#[test]
fn a_probe_that_streams_is_answered_by_its_first_item() {
    let (rig, task) = (&mut rig(ON, NOBODY), &mut Task::for_call(Plan::default()));
    rig.trip(Some(1)).pass(1);
    list(rig, task, Input::Begin);
    task.first_item(rig.now);
    list(rig, task, Input::Resume);
    rig.shows("state=closed in_flight=1");
}

#[test]
fn one_call_does_not_open_it_by_its_retries_or_hedges() {
    let rig = &mut warm("retries=5 retry_delay=0ms", 50);
    assert_eq!(rig.play(PLAIN, &[(0, FAIL)]).0.len(), 6);
    rig.shows("state=closed");
    assert_eq!(
        (2..9).find(|_| (rig.pass(50).play(PLAIN, &[(0, FAIL)]), rig.state()).1 == State::Open),
        Some(4)
    );

    let (rig, task) = (&mut warm("hedge_after=10ms hedges=5", 50), &mut Task::for_call(PLAIN));
    task.allow_hedges();
    list(rig, task, Input::Begin);
    (0..5).for_each(|_| _ = list(rig.pass(10), task, Input::Resume));
    rig.pass(10_000).shows("state=closed in_flight=6");
}

#[test]
fn a_hang_behind_the_callers_own_short_timeout_opens_it() {
    for (options, state) in [("", State::Open), ("abandoned_after=1s", State::Closed)] {
        let rig = &mut warm(options, 50);
        for _ in 0..3 {
            let permit = rig.permit();
            rig.pass(300).settle(permit, CANCEL);
        }
        assert_eq!(rig.state(), state, "{options}");
    }
}

#[test]
fn a_stall_is_soon_forgotten() {
    let rig = &mut warm("", 50);
    let first = hang(rig)[0];
    traffic(rig.pass(20_000).settle(first, OK), 10, 50, || false);
    rig.shows("overdue_after=500ms");
}

#[test]
fn bodies_that_break_open_it() {
    let rig = &mut warm("", 50);
    rig.breaker().set_audience(NOBODY);
    for _ in 0..3 {
        let permit = rig.pass(50).permit();
        let broke = Input::BodyBroke { permit, how: Broken::Failed };
        list(rig.settle(permit, OK), &mut Task::default(), broke);
    }
    rig.shows("rule=failure_score");
}

#[test]
fn a_dry_run_opens_and_closes_when_enforcing_would() {
    let [enforced, dry] = ["enforce", "dry_run"].map(|mode| {
        let (rig, mut changes) = (&mut warm(&format!("mode={mode}"), 50), Vec::new());
        let random = &mut Random(1);
        for call in 0..3_000 {
            let report = if random.below(10) < [1, 10, 7][call / 300 % 3] { FAIL } else { OK };
            if let Ok(permit) = rig.pass(50).start() {
                rig.settle(permit, report);
            }
            changes.push(rig.state());
        }
        changes
    });
    assert!(enforced == dry && dry.contains(&State::Open));
}
