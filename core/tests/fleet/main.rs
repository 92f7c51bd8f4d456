//! The fleet's rules, on simulated time. tests/fleet at the root runs them on a real Redis.

mod steering;
mod world;

use libbreaker_core::State::{Closed, HalfOpen, Open};
use libbreaker_core::fleet::{Fault, Reply};
use libbreaker_core::time::{MILLISECOND as MS, SECOND};
use libbreaker_core::{Breaker, Heard, Plan, Tally};
use world::World;

const QUICK: &str = "consecutive_failures=3 open_for=1s";

fn tripped(size: usize, options: &str) -> World {
    let mut world = World::new(1, size, options);
    world.visit(0, |breaker, turn| breaker.trip(None, turn));
    world.run(20 * MS);
    assert_eq!(world.count(Open), size);
    world
}

fn call(world: &mut World, at: usize, fails: bool) {
    world.processes[at].sick = fails;
    world.call(at, Plan::default());
    world.run(150 * MS);
}

#[test]
fn a_thousand_processes_on_a_bad_network_hold_the_probe_limit_and_recover() {
    for (seed, probes) in [(1, 1), (2, 3)] {
        let options =
            format!("consecutive_failures=2 open_for=1s probes={probes} close_after={probes}");
        let mut world = World::new(seed, 1000, &options);
        (world.loss, world.delay) = (3, 25 * MS);
        world.traffic(SECOND, 2000);
        assert_eq!(world.count(Closed), 1000);

        world.dependency_down = true;
        world.traffic(3 * SECOND, 2000);
        assert_eq!(world.count(Closed), 0);
        (world.probes, world.most_probing) = (0, 0);
        world.traffic(5 * SECOND, 1000);
        assert!((2..=5 * probes).contains(&world.probes), "{} probes", world.probes);

        world.dependency_down = false;
        world.traffic(6 * SECOND, 1000);
        assert_eq!(world.count(Closed), 1000);
        assert!(world.most_probing <= probes, "{} at once", world.most_probing);
    }
}

#[test]
fn small_fleets_recover_from_any_mix_of_faults() {
    for seed in 0..60 {
        let options = format!("{QUICK} probes={}", 1 + seed % 3);
        let mut world = World::new(seed, 4, &options);
        let mode = if seed % 2 == 0 { "enforce" } else { "dry_run" };
        (0..2).for_each(|_| world.spawn(&format!("{options} mode={mode}")));
        (world.loss, world.delay) = (10, 60 * MS);
        for _ in 0..25 {
            let at = world.random(6) as usize;
            match world.random(9) {
                0 => world.store = Default::default(),
                1 => world.store.real.record = "1 2 3".into(),
                2 => world.store_down ^= true,
                3 => world.processes[at].sick ^= true,
                4 => world.visit(at, |breaker, turn| breaker.trip(None, turn)),
                5 => world.visit(at, Breaker::reset),
                6 => world.set(["mode=dry_run", "mode=force_closed"][at % 2], SECOND),
                _ => world.dependency_down ^= true,
            }
            world.traffic(400 * MS, 50);
        }
        (world.store_down, world.dependency_down) = (false, false);
        world.processes.iter_mut().for_each(|process| process.sick = false);
        world.traffic(8 * SECOND, 50);
        assert_eq!(world.count(Closed), 6, "seed {seed}: {}", world.store.real.record);

        world.run(3 * SECOND);
        let exchanges = world.store.exchanges;
        world.run(60 * SECOND);
        assert_eq!(world.store.exchanges, exchanges, "seed {seed} is not idle");
    }
}

#[test]
fn pooled_calls_meet_each_rule() {
    // The calls are made by processes 0, 1, 2, 3, 0, … in turn; the last one opens all five.
    for (options, calls) in [
        ("failure_count=4", "xxxx"),
        ("consecutive_failures=3", "xx.xxx"),
        ("failure_rate=50% min_calls=6", "..xx.x"),
        ("failure_rate=75% window_calls=4", "....xxx"),
        ("failure_rate=off", "xxxxxxxxxx"),
        ("failure_count=2 quorum=0%", "........x.x"),
    ] {
        let mut world = World::new(1, 5, options);
        for (turn, outcome) in calls.chars().enumerate() {
            assert_eq!(world.count(Closed), 5, "{options}: before call {turn}");
            call(&mut world, turn % 4, outcome == 'x');
        }
        assert_eq!(world.count(Open), 5, "{options}");
    }
}

#[test]
fn pooled_failures_age_out() {
    let mut world = World::new(1, 3, "failure_count=2 window=1s");
    call(&mut world, 0, true);
    world.run(850 * MS);
    call(&mut world, 1, true);
    assert_eq!(world.count(Closed), 3);
    call(&mut world, 2, true);
    assert_eq!(world.count(Open), 3);
}

#[test]
fn a_minority_opens_only_itself() {
    for (size, sick, open) in [(2, 1, 1), (5, 1, 1), (5, 2, 2), (4, 2, 2), (5, 3, 5)] {
        let mut world = World::new(1, size, "consecutive_failures=3 open_for=1min");
        world.traffic(SECOND, 100);
        world.processes[..sick].iter_mut().for_each(|process| process.sick = true);
        world.traffic(5 * SECOND, 100);
        assert_eq!(world.count(Open), open, "{sick} of {size}");
    }
}

#[test]
fn the_period_doubles_for_the_whole_fleet_with_one_probe_each() {
    let mut world = tripped(4, &format!("{QUICK} open_for_max=4s"));
    world.dependency_down = true;
    // Probes at 1, 3, 7 and 11 seconds.
    world.traffic(12 * SECOND, 200);
    assert_eq!(world.probes, 4);
}

#[test]
fn tallies_of_probes_are_the_fleets() {
    let mut world = tripped(3, &format!("{QUICK} close_after=2 reopen_after=2"));
    world.run(SECOND);
    call(&mut world, 0, false);
    call(&mut world, 1, true);
    assert_eq!(world.count(HalfOpen), 3);
    call(&mut world, 2, false);
    assert_eq!(world.count(Closed), 3);
}

#[test]
fn a_sick_prober_yields_to_a_quiet_one() {
    let mut world = tripped(2, QUICK);
    world.run(SECOND);
    call(&mut world, 0, true);
    world.run(SECOND);
    call(&mut world, 0, true);
    assert_eq!((world.probes, world.count(HalfOpen)), (1, 2));
    call(&mut world, 1, false);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn a_dead_prober_costs_one_lease() {
    let mut world = tripped(3, QUICK);
    world.run(SECOND);
    world.call(0, Plan::default());
    world.run(10 * MS);
    world.processes[0].dead = true;
    world.traffic(950 * MS, 200);
    assert_eq!(world.probes, 1);
    world.traffic(150 * MS, 200);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn a_late_verdict_does_not_overwrite_a_newer_state() {
    let mut world = tripped(2, QUICK);
    world.run(SECOND);
    world.call(0, Plan::default());
    world.run(10 * MS);
    world.loss = 100;
    world.run(30 * MS);
    assert_eq!(world.count(Closed), 1);
    world.loss = 0;
    world.visit(1, |breaker, turn| breaker.trip(Some(60 * SECOND), turn));
    world.run(SECOND);
    assert_eq!(world.count(Open), 2);
}

#[test]
fn rare_calls_that_cannot_wait_still_probe() {
    let mut world = tripped(2, QUICK);
    for at in [0, 1, 0] {
        world.run(30 * SECOND);
        world.call(at, Plan { impatient: true, ..Plan::default() });
    }
    world.run(SECOND);
    assert_eq!((world.probes, world.count(Closed)), (1, 2));
}

#[test]
fn a_lost_record_is_put_back_and_a_lost_store_leaves_local_probes() {
    let mut world = tripped(2, "consecutive_failures=3 open_for=5s");
    let record = std::mem::take(&mut world.store.real.record);
    world.run(2 * SECOND);
    assert_eq!((world.count(Open), &world.store.real.record), (2, &record));

    world.store_down = true;
    world.run(3 * SECOND);
    call(&mut world, 0, false);
    assert_eq!(world.count(Closed), 1);
    world.store_down = false;
    world.run(SECOND);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn traffic_to_the_store_does_not_grow_with_calls() {
    let exchanges = [100, 5000].map(|rate| {
        let mut world = World::new(1, 1, "");
        world.traffic(2 * SECOND, rate);
        world.store.exchanges
    });
    assert!(exchanges.iter().all(|count| (19..=22).contains(count)), "{exchanges:?}");
}

#[test]
fn no_reply_panics() {
    let mut world = World::new(7, 1, "failure_count=2 quorum=0% probes=2");
    let words = [
        "0",
        "1",
        "2",
        "1000",
        "1800000000000000",
        "9007199254740991",
        "99999999999999999999",
        "-1",
        "x",
        "",
    ];
    for round in 0..20_000 {
        let mut text = |lengths: &[u64]| {
            let length = lengths[world.random(lengths.len() as u64) as usize];
            let range = if round % 4 == 0 { words.len() } else { 6 };
            (0..length)
                .map(|_| words[world.random(range as u64) as usize])
                .collect::<Vec<_>>()
                .join(" ")
        };
        let (record, reports) =
            (text(&[0, 1, 6, 6, 7, 8, 10]), vec![text(&[5, 9]), text(&[0, 13])]);
        let now = text(&[1]).parse().unwrap_or(u64::MAX);
        let reply = Reply { now, record, reports, swapped: round % 3 == 0, garbage: false };
        world.now += 100 * MS;
        world.visit(0, |breaker, turn| {
            if round % 10 == 0 {
                breaker.set_fleet(Some(round), turn);
                breaker.reset(turn);
            }
            if let Ok(permit) = breaker.start(turn) {
                breaker.settle(permit, world::FAILURE, turn);
            }
            assert!(breaker.begin_exchange(turn).is_some());
            breaker.finish_exchange(Ok(reply), turn);
            assert_eq!(breaker.snapshot(turn).in_flight, 0);
        });
    }
}

#[test]
fn quick_failures_among_slow_successes_do_not_open_a_fleet_of_single_workers() {
    let mut world = World::new(1, 200, "");
    let mut running = vec![None; 200];
    for tick in 0..2_000 {
        for (at, call) in running.iter_mut().enumerate() {
            if let Some((permit, report, _)) = call.take_if(|(_, _, ends)| *ends == tick) {
                world.visit(at, |breaker, turn| breaker.settle(permit, report, turn));
            }
            if call.is_none() {
                let permit = world.visit(at, Breaker::start).expect("an admission");
                *call = Some(match world.random(100) < 15 {
                    true => (permit, world::FAILURE, tick + 1),
                    false => (permit, libbreaker_core::Report::Success, tick + 200),
                });
            }
        }
        world.run(2 * MS);
    }
}

#[test]
fn rare_calls_still_probe_when_the_store_is_further_than_a_call_waits() {
    let mut world = tripped(2, QUICK);
    world.delay = 400 * MS;
    for at in 0..10 {
        world.run(30 * SECOND);
        world.call(at % 2, Plan::default());
    }
    world.run(5 * SECOND);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn evidence_does_not_outlast_an_outage_of_the_store() {
    let mut world = World::new(1, 2, "failure_count=2");
    call(&mut world, 0, true);
    world.processes[1].sick = true;
    world.call(1, Plan::default());
    let exchanges = world.store.exchanges;
    while world.store.exchanges == exchanges {
        world.run(MS / 1000);
    }
    world.store_down = true;
    world.run(600 * SECOND);
    world.store_down = false;
    world.run(SECOND);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn a_trip_shorter_than_an_exchange_still_replaces_the_period() {
    let mut world = World::new(1, 2, QUICK);
    world.delay = 20 * MS;
    for period in [3600 * SECOND, MS] {
        world.visit(0, |breaker, turn| breaker.trip(Some(period), turn));
        world.run(0);
    }
    world.run(SECOND);
    assert_eq!(world.count(HalfOpen), 2);
}

#[test]
fn a_listener_that_comes_during_an_outage_hears_of_it_once() {
    let mut world = World::new(1, 1, "");
    let events = [Heard::default(), Heard::ALL, Heard::ALL].map(|heard| {
        world.visit(0, |breaker, turn| {
            breaker.listen(heard);
            breaker.begin_exchange(turn);
            breaker.finish_exchange(Err(Fault { message: "down".into(), timed_out: false }), turn);
            turn.effects.events.len()
        })
    });
    assert_eq!(events, [0, 1, 0]);
}

#[test]
fn calls_on_the_lane_reach_the_fleet() {
    // Successes outvote two failing processes; so do calls that are still running.
    for (admitted, succeeded, open) in [(0, 0, 4), (1, 0, 0), (9, 9, 0)] {
        let mut world = World::new(1, 4, "failure_count=2");
        for at in [2, 3] {
            world.visit(at, |breaker, _| {
                assert_eq!(breaker.lane(), None, "an idle member must see its first call");
                breaker.absorb(Tally { generation: 0, admitted, succeeded });
                assert_eq!(breaker.lane().is_some(), admitted > 0);
            });
        }
        (0..2).for_each(|at| call(&mut world, at, true));
        assert_eq!(world.count(Open), open);
        let calls = |report: &String| report.split(' ').nth(6).unwrap().parse::<u64>().unwrap();
        let most = world.store.real.reports.values().map(calls).max().unwrap_or(0);
        assert_eq!(most == 9, succeeded == 9);
    }
}

#[test]
fn an_adaptive_fleet_pools_thin_evidence_probes_one_at_a_time_and_recovers() {
    for (size, rate) in [(40, 20), (5, 500)] {
        let mut world = World::new(1, size, "preset=adaptive");
        world.traffic(2 * SECOND, rate);
        world.dependency_down = true;
        // Among forty, few processes make the three calls that would open their own circuits.
        world.traffic(4 * SECOND, rate);
        assert_eq!(world.count(Closed), 0, "{size}");
        (world.probes, world.most_probing) = (0, 0);
        world.traffic(30 * SECOND, rate);
        assert!((2..100).contains(&world.probes) && world.most_probing == 1, "{}", world.probes);
        world.dependency_down = false;
        world.traffic(15 * SECOND, rate);
        assert_eq!(world.count(Closed), size);
    }
}

#[test]
fn members_that_find_a_hang_open_the_fleet() {
    let mut world = World::new(1, 3, "preset=adaptive");
    world.traffic(2 * SECOND, 100);
    for _ in 0..15 {
        (0..2).for_each(|at| _ = world.visit(at, Breaker::start));
        world.run(50 * MS);
    }
    assert_eq!(world.visit(2, Breaker::snapshot).rule, Some(libbreaker_core::Rule::Hang));
}

#[test]
fn a_member_with_plain_exchanges_is_due_at_once_even_at_time_zero() {
    let turn = &mut libbreaker_core::Turn::new(0, None);
    let mut breaker = Breaker::new("api", Default::default(), 1, turn).unwrap();
    breaker.set_fleet(Some(1), turn);
    assert_eq!((breaker.exchange_due(), breaker.exchange_wait()), (0, 0));
}
