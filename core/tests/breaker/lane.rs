//! The fast lane must change nothing but the cost of a call.

use libbreaker_core::lane::{EXPIRES, HEARD, HISTOGRAM, LIMITED, TIME_LIMIT, TIMED};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, EventKind, Heard, Permit, Snapshot, State, Tally};

use crate::harness::*;
use crate::properties::{CALLS, CIRCUIT, LIMITS, QUEUE, assert_same};
use crate::traffic::{Host, Job};

const US: Nanos = MS / 1000;
const NOBODY: Heard = Heard(0);

/// Runs the same traffic without and with a lane, and gives the host that had one.
fn compare(seed: u64, run: impl Fn(&mut Random, bool) -> (Host, Vec<Snapshot>)) -> Host {
    let [slow, fast] = [false, true].map(|fast| {
        let (mut host, mut readings) = run(&mut Random(seed), fast);
        readings.push(host.visit(Rig::snapshot));
        (host, readings)
    });
    assert_same(&slow.0.endings, &fast.0.endings, seed);
    assert_same(&slow.0.starts, &fast.0.starts, seed);
    assert_same(&slow.0.rig.events, &fast.0.rig.events, seed);
    assert_same(&slow.1, &fast.1, seed);
    fast.0
}

fn host(options: &str, heard: Heard, fast: bool) -> Host {
    let mut host = Host::new(Rig::new(options));
    host.rig.breaker().listen(heard);
    host.fast = fast;
    host
}

#[test]
fn results_are_the_same_with_and_without_the_lane() {
    let timing = "slow_call=20ms|100ms|off slow_call_rate=50%|off histogram=true|false";
    let closers = "open_at_capacity=true|false
        mode=enforce|enforce|enforce|dry_run|force_open|force_closed|disabled";
    // A lane call takes the options of `CALLS` when it fails, not when it starts, so they stay put.
    let changes = format!("{CIRCUIT} {LIMITS} {QUEUE} {timing} {closers}");
    let first = format!("{CIRCUIT} {CALLS} {QUEUE} max_concurrent=1|2|5 {timing}");
    let (mut sped, mut refused) = (0, 0);
    for seed in seeds(200) {
        let host = compare(seed, |random, fast| {
            let heard = EventKind::ALL.iter().filter(|kind| match kind {
                EventKind::Started | EventKind::Completed => false,
                EventKind::Rejected | EventKind::Fallback => random.one_in(4),
                _ => !random.one_in(4),
            });
            let heard = heard.fold(NOBODY, |heard, kind| heard.with(*kind));
            let options = (0..).map(|_| random.options(&first)).find(|it| Rig::try_new(it).is_ok());
            let (mut host, mut readings) = (host(&options.unwrap(), heard, fast), Vec::new());
            host.run(&Job::random(random, 150, 1), |host| match random.below(100) {
                0..8 => drop(host.visit(|rig| rig.configure(&random.option(&changes)))),
                8..12 => readings.push(host.visit(Rig::snapshot)),
                12 => host.visit(|rig| rig.visit(Breaker::reset)),
                13 => host.visit(|rig| _ = rig.trip(Some(30))),
                _ => {}
            });
            (host, readings)
        });
        (sped, refused) = (sped + host.sped, refused + host.refused);
    }
    assert!(sped > 2_000 && refused > 500, "the lane counted {sped} and refused {refused}");
}

/// Calls 20 µs apart from `from` on, until `to`.
fn busy(from: Nanos, to: Nanos, mut job: impl FnMut(Nanos) -> Job) -> Vec<Job> {
    (from..to).step_by(20 * US as usize).map(&mut job).collect()
}

#[test]
fn the_adaptive_preset_learns_the_same_with_and_without_the_lane() {
    let mut sped = 0;
    for seed in seeds(12) {
        let host = compare(seed, |random, fast| {
            let options = random.options("timeout=3ms|1s histogram=true max_concurrent=8|100");
            let heard = NOBODY.with(EventKind::Failure).with(EventKind::Opened);
            let mut host = host(&format!("preset=adaptive {options}"), heard, fast);
            let (mut readings, trouble) = (Vec::new(), random.pick(&[60, 120, 200]) * MS);
            let (slower, failing) = (random.pick(&[1, 10]), random.pick(&[1, 50, 5_000]));
            let jobs = busy(0, 160 * MS, |at| {
                let fails = random.one_in(if at < trouble { 3_000 } else { failing });
                let takes =
                    random.pick(&[0, 30, 100, 400]) * US * if at < trouble { 1 } else { slower };
                Job::new(at, takes, if fails { FAIL } else { OK })
            });
            host.run(&jobs, |host| {
                if random.one_in(500) {
                    readings.push(host.visit(Rig::snapshot));
                }
            });
            (host, readings)
        });
        sped += host.sped;
    }
    assert!(sped > 30_000, "only {sped} calls took the lane");
}

/// A host whose adaptive breaker has had 100 ms of very busy, healthy traffic, and then `more`.
fn after_busy_traffic(more: Vec<Job>) -> Host {
    let mut host = host("preset=adaptive", NOBODY.with(EventKind::Opened), true);
    host.run(&[busy(0, 100 * MS, |at| Job::new(at, 100 * US, OK)), more].concat(), |_| {});
    host
}

#[test]
fn samples_teach_the_usual_duration() {
    let host = &mut after_busy_traffic(Vec::new());
    assert!(host.sped > 3_800, "only {} of 5,000 calls took the lane", host.sped);
    let reading = host.visit(Rig::snapshot);
    assert_eq!((reading.usual_duration, reading.successes), (Some(100 * US), 5_000));
}

#[test]
fn a_hang_is_seen_when_sampled_traffic_thins_out() {
    let hanging = (2..40).map(|step| Job::new(step * 100 * MS, 60_000 * MS, OK));
    let host = after_busy_traffic(hanging.collect());
    let let_in = host.starts.iter().filter(|(_, at)| (200 * MS..=900 * MS).contains(at));
    // Three calls are watched, and then they are overdue after half a second.
    assert_eq!(let_in.count(), 7);
    assert_eq!(host.rig.events[0].kind(), EventKind::Opened);
}

/// An adaptive breaker's state `wait` after a pool of callers, which was very busy, has begun to hang.
/// The hang comes `offset` calls past a round number, so that it falls at each place between samples.
fn state_of_hung_pool(pool: u64, offset: u64, fast: bool, answers: bool, wait: Nanos) -> State {
    let (hangs, options) =
        (100 * MS + offset * 20 * US, format!("preset=adaptive max_concurrent={pool}"));
    let mut jobs = busy(0, hangs, |at| Job::new(at, 30 * US, OK));
    jobs.extend(busy(hangs, hangs + pool * 20 * US, |at| Job::new(at, 60_000 * MS, OK)));
    if answers {
        jobs.last_mut().unwrap().attempts = vec![(200 * MS, OK)];
    }
    jobs.push(Job::new(hangs + wait, 0, OK));
    let (mut host, mut state) = (host(&options, NOBODY, fast), State::Closed);
    host.run(&jobs, |host| {
        if host.rig.now == hangs + wait {
            state = host.visit(Rig::snapshot).state;
        }
    });
    state
}

#[test]
fn a_hang_is_seen_when_no_call_follows_those_that_were_not_sampled() {
    for (pool, offset) in
        [3, 16, 66, 140].into_iter().flat_map(|pool| [0, 21, 43, 63].map(|at| (pool, at)))
    {
        for fast in [false, true] {
            let state = |wait| state_of_hung_pool(pool, offset, fast, false, wait);
            // A shorter silence may be a pause of the process.
            assert_eq!(
                [state(2_900 * MS), state(3_100 * MS)],
                [State::Closed, State::Open],
                "{pool} {offset}"
            );
        }
    }
}

#[test]
fn a_late_answer_shows_that_sampled_traffic_does_not_hang() {
    for fast in [false, true] {
        assert_eq!(state_of_hung_pool(16, 0, fast, true, 5_000 * MS), State::Closed);
    }
}

#[test]
fn an_outage_is_seen_at_once_in_sampled_traffic() {
    let host = &mut after_busy_traffic(busy(100 * MS, 110 * MS, |at| Job::new(at, 0, FAIL)));
    let reading = host.visit(Rig::snapshot);
    assert_eq!(reading.state, State::Open);
    assert!(reading.failures < 20, "{} calls failed", reading.failures);
}

#[test]
fn overload_is_limited_in_sampled_traffic() {
    // The dependency serves one call in 21 µs, so its queue grows without end.
    let jobs = busy(100 * MS, 500 * MS, |at| Job::new(at, 100 * US + (at - 100 * MS) / 20, OK));
    let host = after_busy_traffic(jobs);
    assert!(host.endings.iter().any(|ending| ending.contains("Bulkhead")));
}

fn flags(options: &str, heard: Heard) -> Option<u64> {
    let rig = &mut Rig::new(options);
    rig.breaker().listen(heard);
    let asked = LIMITED | EXPIRES | TIMED | TIME_LIMIT | HISTOGRAM | HEARD;
    rig.breaker().lane_terms().map(|terms| terms.flags & asked)
}

#[test]
fn the_lane_asks_only_for_what_the_options_need() {
    for (options, expected) in [
        ("retries=2 window_calls=50 ramp_up=1s max_queue=5", Some(0)),
        ("timeout=1s", Some(TIMED | TIME_LIMIT)),
        ("deadline=1s", Some(TIMED | TIME_LIMIT)),
        ("slow_call=1s", Some(TIMED)),
        ("histogram=on", Some(TIMED | HISTOGRAM)),
        ("max_concurrent=9", Some(LIMITED)),
        ("max_concurrent=9 open_at_capacity=on", None),
        ("rate_limit=9/s", None),
        ("mode=dry_run", None),
        ("preset=adaptive", None),
        ("inject_delay=1s", None),
    ] {
        assert_eq!(flags(options, NOBODY), expected, "{options}");
    }
    for kind in EventKind::ALL {
        let expected = match kind {
            EventKind::Started | EventKind::Completed => None,
            EventKind::Success => Some(TIMED | HEARD),
            EventKind::Failure | EventKind::Ignored => Some(TIMED),
            _ => Some(0),
        };
        assert_eq!(flags("", NOBODY.with(*kind)), expected, "{kind}");
    }
}

#[test]
fn the_public_lane_is_closed_to_whatever_needs_a_limit_or_a_duration() {
    let has_lane = |options, heard| {
        let rig = &mut Rig::new(options);
        rig.breaker().listen(heard);
        rig.breaker().lane().is_some()
    };
    for options in ["", "timeout=1s retries=2", "window_calls=50", "ramp_up=1s max_queue=5"] {
        assert!(has_lane(options, NOBODY), "{options}");
    }
    for options in
        "max_concurrent=9 rate_limit=9/s slow_call=1s histogram=on mode=dry_run preset=adaptive inject_delay=1s".split(' ')
    {
        assert!(!has_lane(options, NOBODY), "{options}");
    }
    for kind in EventKind::ALL {
        use EventKind::*;
        let each_call = matches!(kind, Started | Success | Failure | Ignored | Completed);
        assert_eq!(has_lane("", NOBODY.with(*kind)), !each_call, "{kind}");
    }
}

#[test]
fn a_tally_of_an_earlier_generation_counts_only_in_the_totals() {
    let rig = &mut Rig::new("consecutive_failures=1");
    rig.breaker().listen(Heard::default());
    let lane = rig.calls(2, OK).breaker().lane().unwrap();
    rig.visit(Breaker::reset);
    rig.breaker().absorb(Tally { generation: lane.generation, admitted: 3, succeeded: 2 });
    rig.shows("successes=4 in_flight=1 window_calls=0");
    rig.settle(Permit::on_lane(lane.next_ticket + 2, 0, None), FAIL).shows("state=closed");
    rig.calls(1, FAIL).shows("state=open");
}
