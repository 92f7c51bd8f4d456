//! What the model leaves out: chance, the edges of a window, and probes that go astray.

use libbreaker_core::{Breaker, Plan, Reason, Report, State};

use crate::harness::*;

#[test]
fn a_share_compares_exactly() {
    for (failures, state) in [(28, State::Closed), (29, State::Open)] {
        let rig = &mut Rig::new("failure_rate=29% min_calls=100");
        assert_eq!(rig.calls(100 - failures, OK).calls(failures, FAIL).state(), state);
    }
}

#[test]
fn failing_for_needs_ten_failures_more_than_the_calls_they_overtook() {
    for overtaken in [0, 3] {
        let rig = &mut Rig::new("failure_rate=off");
        (0..overtaken).for_each(|_| _ = rig.permit());
        rig.pass(50).calls(1, FAIL).pass(1_000).calls(8 + overtaken, FAIL).shows("state=closed");
        rig.calls(1, FAIL).shows("state=open");
    }
}

#[test]
fn an_outcome_counts_for_most_of_the_window_and_a_counted_failure_for_all() {
    for at in [0, 1, 499, 999, 12_345] {
        for (options, last) in [("", 9_000), ("failure_count=9", 9_999)] {
            let rig = &mut Rig::new(options);
            rig.pass(at).calls(1, FAIL).pass(last).shows("window_calls=1 window_failures=1");
            rig.configure("probes=2").unwrap();
            rig.shows("window_failures=1").pass(10_000 - last);
            rig.shows("window_calls=0 window_failures=0");
        }
    }
}

#[test]
fn failure_count_sees_a_failure_whose_bucket_has_gone() {
    for (gap, state) in [(9_999, State::Open), (10_000, State::Closed)] {
        let rig = &mut Rig::new("failure_count=2");
        assert_eq!(rig.pass(999).calls(1, FAIL).pass(gap).calls(1, FAIL).state(), state);
    }
}

#[test]
fn a_clock_that_steps_back_stands_still() {
    let rig = &mut Rig::new("");
    rig.pass(9_000).trip(None).now = 0;
    assert_eq!(rig.refusal(), (Reason::Open, Some(5_000)));
    assert_eq!(rig.pass(14_000).state(), State::HalfOpen);
    rig.now = 0;
    assert_eq!(rig.state(), State::HalfOpen);
}

fn periods(rig: &mut Rig) -> Vec<u64> {
    let period = |_| {
        let period = rig.calls(1, FAIL).refusal().1.unwrap();
        rig.pass(period + 1);
        period
    };
    (0..200).map(period).collect()
}

#[test]
fn the_period_doubles_up_to_its_cap_however_often_probes_fail() {
    let periods = periods(&mut Rig::new("consecutive_failures=1 open_for=1s open_for_max=5s"));
    assert_eq!(periods[..4], [1_000, 2_000, 4_000, 5_000]);
    assert!(periods[4..].iter().all(|period| *period == 5_000));
}

#[test]
fn jitter_only_lengthens_the_period_and_follows_the_seed() {
    let rig =
        |seed| Rig::new(&format!("consecutive_failures=1 open_for=2.5s open_jitter=40% {seed}"));
    let mut seven = periods(&mut rig("seed=7"));
    let reseeded = &mut rig("seed=8");
    reseeded.configure("seed=7").unwrap();
    assert_eq!(seven, periods(reseeded));
    assert_ne!(seven, periods(&mut rig("seed=8")));

    for (seed, same) in [("seed=7", true), ("", false)] {
        let child = &mut rig(seed);
        child.fork();
        assert_eq!(periods(child) == periods(&mut rig(seed)), same, "after a fork with {seed:?}");
    }
    seven.sort_unstable();
    assert!(matches!(
        (seven[0], seven[100], seven[199]),
        (2_500..2_550, 2_900..3_100, 3_450..3_500)
    ));
}

/// How many of 1,000 calls get in.
fn admitted(rig: &mut Rig) -> u64 {
    let admits = |_: &u64| match rig.start() {
        Ok(permit) => rig.settle(permit, Report::Ignored).judged.is_some(),
        Err(rejection) => (rejection.reason, rejection.retry_after) != (Reason::RampUp, None),
    };
    (0..1_000).filter(admits).count() as u64
}

fn recovered(options: &str) -> Rig {
    let mut rig = Rig::new(options);
    rig.trip(None).pass(5_000).calls(1, OK);
    rig
}

#[test]
fn a_ramp_admits_from_a_tenth_to_all() {
    let rig = &mut recovered("ramp_up=10s");
    for (ms, expected) in [(0, 100), (5_000, 550), (4_000, 910)] {
        let admitted = admitted(rig.pass(ms));
        assert!(admitted.abs_diff(expected) < 45, "{admitted}, not about {expected}");
    }
    assert_eq!(admitted(rig.pass(1_000)), 1_000);
}

#[test]
fn only_probes_start_a_ramp() {
    let reset = &mut recovered("ramp_up=10s");
    reset.visit(Breaker::reset);
    assert_eq!(admitted(reset), 1_000);
    for (options, ms) in [("", 0), ("ramp_up=10s", 10_000)] {
        let rig = &mut recovered(options);
        rig.pass(ms).configure("ramp_up=1h").unwrap();
        assert_eq!(admitted(rig), 1_000, "{options}");
    }
    let forced = &mut recovered("ramp_up=10s");
    forced.configure("mode=force_closed").unwrap();
    forced.calls(100, OK).configure("mode=enforce").unwrap();
    assert!(admitted(forced) < 200);
}

#[test]
fn a_seed_gives_the_same_jitter_everywhere() {
    let rig = &mut Rig::new("consecutive_failures=1 open_jitter=100% seed=0");
    // The first numbers of SplitMix64 from 0.
    for roll in [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f] {
        let period = rig.pass(10_000).calls(1, FAIL).snapshot().retry_after;
        assert_eq!(period, Some(5 * SECOND + roll % (5 * SECOND)));
    }
}

#[test]
fn the_circuit_recovers_however_a_probe_ends() {
    // How long the probe runs, how it ends, and how long it is then until the next.
    for (ms, report, wait) in [
        (10, Some(CANCEL), 0),
        (10, Some(Report::Ignored), 0),
        (1_000, Some(CANCEL), 5_000),
        (10, Some(Report::Cancelled { timed_out: true }), 5_000),
        (2_000, Some(RUN_ON), 5_000),
        (2_000, Some(OK), 5_000),
        (10, Some(asking(60_000)), 60_000),
        (10, None, 4_990),
    ] {
        let rig = &mut Rig::new("timeout=2s");
        let probe = &mut rig.trip(None).pass(5_000).call();
        rig.pass(ms);
        report.map(|report| rig.report(probe, report));
        assert_eq!(rig.snapshot().retry_after.unwrap_or(0), wait * MS, "{report:?} after {ms}ms");
        rig.pass(wait).calls(1, OK).shows("state=closed");
    }
}

#[test]
fn a_probe_that_is_refused_further_in_takes_no_place() {
    for (options, reason) in [("max_concurrent=1", "bulkhead"), ("rate_limit=1/6s", "rate_limit")] {
        let rig = &mut Rig::new(&format!("{options} probe_lease=1h"));
        let earlier = rig.permit();
        assert_eq!(rig.trip(None).pass(5_000).call().fate(), reason);
        assert_eq!(rig.begin(Plan { timeout: Some(0), ..Plan::default() }).fate(), "timed_out");
        rig.settle(earlier, OK).pass(1_000).calls(1, OK).shows("state=closed");
    }
}

#[test]
fn the_child_of_a_fork_holds_nothing_of_its_parent() {
    for mode in ["enforce", "force_closed"] {
        let rig = &mut Rig::new(&format!("max_concurrent=1 probe_lease=1h mode={mode}"));
        let inherited = rig.trip(None).pass(5_000).permit();
        rig.fork();
        let own = rig.shows("in_flight=0").permit();
        rig.settle(inherited, FAIL).shows("in_flight=1 failures=0");
        assert!(rig.start().is_err());
        rig.settle(own, OK).shows("state=closed in_flight=0 successes=1");
    }
}
