//! What an operator sees and does: causes, trips, overrides and dry runs.

use libbreaker_core::State::{Closed, Open};
use libbreaker_core::fleet::full::Change;
use libbreaker_core::options::Key;
use libbreaker_core::time::{MILLISECOND as MS, SECOND};
use libbreaker_core::{Breaker, Event, Heard, Mode, Plan, Report, Rule};

use crate::world::World;
use crate::{QUICK, call, tripped};

fn listening(size: usize, options: &str) -> World {
    let mut world = World::new(1, size, options);
    (0..size).for_each(|at| world.visit(at, |breaker, _| breaker.listen(Heard::ALL)));
    world
}

/// The rule, calls and failures of each `opened` event of a process.
fn openings(world: &World, at: usize) -> Vec<(Rule, u64, u64)> {
    let opened = |event: &Event| match event {
        Event::Opened { summary: it, .. } => Some((it.rule?, it.window_calls, it.window_failures)),
        _ => None,
    };
    world.processes[at].events.iter().filter_map(opened).collect()
}

fn store_errors(world: &World, at: usize) -> Vec<&str> {
    let events = world.processes[at].events.iter();
    let messages = events.filter_map(|event| match event {
        Event::StoreError { message } => Some(&**message),
        _ => None,
    });
    messages.collect()
}

fn mode(world: &World, at: usize) -> Mode {
    world.processes[at].breaker.settings().mode()
}

#[test]
fn every_member_gives_the_pooled_reason_in_enforce_and_in_a_dry_run() {
    for mode in ["enforce", "dry_run"] {
        let mut world = listening(4, &format!("failure_count=3 open_for=1s mode={mode}"));
        call(&mut world, 0, false);
        for at in 0..3 {
            world.visit(at, |breaker, _| breaker.note_error_type("Refused"));
            call(&mut world, at, true);
        }
        let summary = world.visit(3, Breaker::describe);
        assert!(
            summary.contains("open (failure_count): 3 of 4 calls failed, 3 in a row"),
            "{summary}"
        );
        assert!(summary.ends_with(r#"last error "Refused""#), "{summary}");

        world.run(SECOND);
        call(&mut world, 1, true);
        assert_eq!(openings(&world, 3), [(Rule::FailureCount, 4, 3)], "{mode}");
        assert_eq!(openings(&world, 1), [(Rule::FailureCount, 4, 3), (Rule::ReopenAfter, 4, 3)]);
        assert_eq!(world.visit(3, Breaker::snapshot).rule, Some(Rule::ReopenAfter));
        let dry = mode == "dry_run";
        let cause = if dry { &world.store.dry } else { &world.store.real }.cause.clone().unwrap();
        assert_eq!((&*cause.rule, cause.failing, cause.voters), ("failure_count", 3, 3));

        world.run(SECOND);
        call(&mut world, 3, false);
        assert_eq!(world.count(Closed), 4);
        let changes = [Change::Opened, Change::Reopened, Change::Closed];
        assert_eq!(world.store.history, changes.map(|change| (change, dry)));
    }
}

#[test]
fn a_dry_run_under_traffic_opens_and_probes_as_enforce_does() {
    let [enforced, dry] = ["enforce", "dry_run"].map(|mode| {
        let mut world = listening(8, &format!("failure_count=12 open_for=1s mode={mode}"));
        world.traffic(SECOND, 100);
        world.dependency_down = true;
        world.traffic(5 * SECOND, 100);
        world.dependency_down = false;
        world.traffic(3 * SECOND, 100);
        assert_eq!(world.count(Closed), 8);
        (0..8).map(|at| openings(&world, at)).collect::<Vec<_>>()
    });
    assert_eq!(enforced, dry);
    assert!(dry.iter().all(|openings| !openings.is_empty()));
}

#[test]
fn a_dry_run_follows_the_fleet_and_never_opens_it() {
    let mut world = World::new(1, 1, "failure_count=2 quorum=0%");
    (0..2).for_each(|_| world.spawn("failure_count=2 quorum=0% mode=dry_run"));
    (1..3).for_each(|at| call(&mut world, at, true));
    assert_eq!((world.count(Open), world.store.real.record.as_str()), (2, ""));
    world.visit(0, Breaker::reset);
    world.run(20 * MS);
    assert_eq!(world.count(Closed), 3);
    (0..2).for_each(|_| call(&mut world, 0, true));
    assert_eq!(world.count(Open), 3);
    assert_eq!(world.visit(2, Breaker::snapshot).rule, Some(Rule::FailureCount));

    // Its probes close the dry run alone.
    world.run(5 * SECOND);
    call(&mut world, 1, false);
    assert_eq!((world.count(Closed), world.visit(0, Breaker::state) == Closed), (2, false));
}

#[test]
fn a_member_that_starts_to_enforce_leaves_the_dry_opening_behind() {
    let mut world = World::new(1, 3, "failure_count=2 open_for=1min");
    (0..2).for_each(|_| world.spawn("failure_count=2 open_for=1min mode=dry_run"));
    (3..5).for_each(|at| call(&mut world, at, true));
    assert_eq!(world.count(Open), 2);
    world.set("mode=enforce", 60 * SECOND);
    assert_eq!((world.count(Closed), mode(&world, 4)), (5, Mode::Enforce));
    assert_eq!(world.store.history, [(Change::Opened, true)]);
}

#[test]
fn trip_and_reset_reach_the_fleet_from_any_mode() {
    for mode in Mode::ALL {
        let mut world = listening(2, "");
        world.spawn(&format!("mode={mode}"));
        world.visit(2, |breaker, turn| breaker.trip(Some(60 * SECOND), turn));
        assert!(!world.processes[2].breaker.confirm_fleet());
        world.run(20 * MS);
        assert!(world.processes[2].breaker.confirm_fleet());
        assert_eq!(openings(&world, 0), [(Rule::Trip, 0, 0)], "{mode}");
        world.visit(2, Breaker::reset);
        world.run(20 * MS);
        assert_eq!(world.visit(1, Breaker::state), Closed, "{mode}");
        assert_eq!(world.store.history, [(Change::Tripped, false), (Change::Reset, false)]);
    }
}

#[test]
fn a_reset_that_never_arrived_is_told_once_and_leaves_the_trip_standing() {
    let mut world = tripped(2, "open_for=1h");
    world.store_down = true;
    world.visit(1, Breaker::reset);
    world.run(SECOND);
    assert_eq!(world.processes[1].breaker.is_settled(), Some(false));
    world.run(5 * SECOND);
    world.store_down = false;
    world.run(SECOND);
    let confirmed = [0, 1, 1].map(|at| world.processes[at].breaker.confirm_fleet());
    assert_eq!(confirmed, [true, false, true]);
    assert_eq!([0, 1].map(|at| world.visit(at, Breaker::state)), [Open, Open]);
}

#[test]
fn members_that_are_only_asked_whether_they_are_ready_let_others_probe() {
    let mut world = tripped(4, "open_for=1s probe_lease=1min");
    world.run(SECOND);
    for _ in 0..30 {
        (0..3).for_each(|at| world.visit(at, |breaker, turn| breaker.claim_ahead(turn)));
        world.run(20 * MS);
        world.call(3, Plan::default());
        world.run(20 * MS);
    }
    assert_eq!((world.probes, world.count(Closed)), (1, 4));
}

#[test]
fn a_lease_that_was_claimed_ahead_serves_a_call_that_cannot_wait() {
    let mut world = tripped(2, QUICK);
    world.run(SECOND);
    for at in 0..2 {
        world.visit(at, |breaker, turn| breaker.claim_ahead(turn));
        world.run(20 * MS);
    }
    assert_eq!([1, 0].map(|at| world.visit(at, Breaker::start).is_ok()), [false, true]);
}

#[test]
fn a_lease_that_no_call_came_for_is_given_back() {
    let mut world = tripped(2, "open_for=1s probe_lease=1min");
    world.run(SECOND);
    assert!(world.visit(0, Breaker::start).is_err());
    world.run(300 * MS);
    call(&mut world, 1, false);
    assert_eq!(world.count(Closed), 2);
}

#[test]
fn a_new_breaker_starts_from_what_is_known() {
    let mut world = tripped(1, "open_for=1h");
    world.set("retries=7", 60 * SECOND);
    for (at, mode) in [(1, "enforce"), (2, "dry_run")] {
        world.spawn_knowing(&format!("mode={mode}"), Some(world.store.look(world.now)));
        world.visit(at, |breaker, _| breaker.listen(Heard::ALL));
        let snapshot = world.visit(at, Breaker::snapshot);
        assert_eq!((snapshot.rule, snapshot.options[Key::Retries]), (Some(Rule::Trip), 7));
        assert_eq!(world.visit(at, Breaker::start).is_err(), mode == "enforce");
        world.run(20 * MS);
        assert_eq!(openings(&world, at), [(Rule::Trip, 0, 0)]);
    }
}

#[test]
fn routine_reports_are_never_urgent_and_trips_and_claims_are() {
    let mut world = World::new(1, 1, QUICK);
    let is_urgent = |world: &World| world.processes[0].breaker.exchange_due() == 0;
    world.visit(0, |breaker, turn| {
        let permit = breaker.start(turn).unwrap();
        breaker.settle(permit, Report::Success, turn);
        breaker.refresh_in_turn();
    });
    assert!(!is_urgent(&world));
    world.visit(0, |breaker, turn| breaker.trip(None, turn));
    assert!(is_urgent(&world));
    world.run(1100 * MS);
    assert!(!is_urgent(&world) && world.visit(0, Breaker::start).is_err() && is_urgent(&world));
}

#[test]
fn overrides_outrank_the_members_own_options_and_end_even_with_the_store_down() {
    let mut world = tripped(2, "open_for=1h retries=1");
    world.set("mode=force_closed retries=3", 10 * SECOND);
    assert_eq!(world.count(Closed), 2);
    assert_eq!(world.processes[1].breaker.settings()[Key::Retries], 3);
    world.store_down = true;
    world.run(9 * SECOND);
    assert_eq!(world.count(Closed), 2);
    world.run(2 * SECOND);
    assert_eq!((world.count(Open), world.processes[1].breaker.settings()[Key::Retries]), (2, 1));
}

#[test]
fn an_idle_member_ends_an_override_on_time_and_one_that_leaves_drops_it() {
    let mut world = World::new(1, 2, "");
    world.set("mode=force_open", 10 * SECOND);
    world.visit(0, |breaker, turn| breaker.set_fleet(None, turn));
    let exchanges = world.store.exchanges;
    world.run(9900 * MS);
    assert_eq!([mode(&world, 0), mode(&world, 1)], [Mode::Enforce, Mode::ForceOpen]);
    assert_eq!(world.store.exchanges, exchanges);
    world.run(120 * MS);
    assert_eq!(mode(&world, 1), Mode::Enforce);
}

#[test]
fn an_override_that_does_not_fit_is_refused_and_holds_up_no_other() {
    let mut world = listening(1, "open_for_max=10s");
    world.set("open_for=1min mode=force_open", 60 * SECOND);
    world.visit(0, |breaker, _| breaker.refresh());
    world.run(SECOND);
    let refusal = "the override of \"open_for\" is left out: open_for (1min) must not exceed \
                   open_for_max (10s); change one of them";
    assert_eq!(store_errors(&world, 0), [refusal]);
    assert_eq!(world.processes[0].breaker.fleet_status(), (Mode::Enforce, Some(refusal.into())));
    assert_eq!(mode(&world, 0), Mode::ForceOpen);
    world.set("open_for=1min open_for_max=2min", 60 * SECOND);
    assert_eq!(world.processes[0].breaker.fleet_status(), (Mode::Enforce, None));
}

#[test]
fn a_cause_is_put_back_with_its_record_and_one_of_another_epoch_is_not_used() {
    let mut world = tripped(1, "open_for=1h");
    let cause = world.store.real.cause.clone();
    world.store.real = Default::default();
    world.run(2 * SECOND);
    assert_eq!((&world.store.real.cause, world.store.history.len()), (&cause, 1));

    // As an older release would leave it.
    world.store.real.cause.as_mut().unwrap().epoch -= 1;
    world.spawn("");
    world.run(20 * MS);
    assert_eq!(world.visit(1, Breaker::snapshot).rule, Some(Rule::Fleet));
}

#[test]
fn a_trip_that_is_reset_just_as_members_go_back_to_a_dry_run_stays_reset() {
    let mut world = World::new(1, 2, "mode=dry_run");
    world.spawn("");
    world.visit(2, |breaker, turn| breaker.trip(Some(600 * SECOND), turn));
    world.set("mode=force_open", 60 * SECOND);
    // The members hear of both changes at once.
    world.store.overrides = Some(Vec::new());
    world.visit(2, Breaker::reset);
    world.run(5 * SECOND);
    assert_eq!(world.count(Closed), 3);
    assert_eq!(world.store.history, [(Change::Tripped, false), (Change::Reset, false)]);
}

#[test]
fn overrides_outlast_a_store_that_loses_them_but_not_their_removal() {
    let mut world = World::new(1, 1, "");
    world.set("mode=force_open", 60 * SECOND);
    for (stored, expected) in [(None, Mode::ForceOpen), (Some(Vec::new()), Mode::Enforce)] {
        world.store.overrides = stored;
        world.visit(0, |breaker, _| breaker.refresh());
        world.run(20 * MS);
        assert_eq!(mode(&world, 0), expected);
    }
}

#[test]
fn members_that_opened_alone_long_ago_give_the_figures_that_opened_them() {
    let mut world = World::new(1, 3, "consecutive_failures=3 open_for=1h");
    for at in [2, 0, 0, 0] {
        call(&mut world, at, at == 0);
    }
    world.store_down = true;
    (0..3).for_each(|_| call(&mut world, 1, true));
    world.run(60 * SECOND);
    world.store_down = false;
    world.run(2 * SECOND);
    let summary = world.visit(2, Breaker::describe);
    assert!(summary.contains("(consecutive_failures): 3 of 3 calls failed"), "{summary}");
}
