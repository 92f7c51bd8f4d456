//! What must hold over any traffic.

use libbreaker_core::options::Key;
use libbreaker_core::{Breaker, Event, EventKind, Permit, Plan, State};

use crate::harness::*;
use crate::traffic::{Host, Job};

pub const CIRCUIT: &str =
    "failing_for=100ms|off failure_rate=30%|80% min_calls=3|10 window=100ms|777ms
    window_calls=10|off consecutive_failures=4|off|off failure_count=6|off|off open_for=40ms|300ms
    open_for_max=1s open_jitter=50% probes=1|3 probe_lease=30ms close_after=2 reopen_after=2
    ramp_up=200ms|off abandoned_after=10ms|50ms retry_delay=0ms|10ms retry_budget=0%|10%|off";
pub const CALLS: &str = "timeout=20ms|100ms deadline=50ms|300ms retries=1|3";
pub const LIMITS: &str = "max_concurrent=1|2|5|off|off rate_limit=20/s|200/s|off|off|off burst=1|3";
pub const QUEUE: &str = "max_queue=0|3|50|50 max_wait=50ms|off|off shed_above=1|off|off";

#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(one: &[T], other: &[T], seed: u64) {
    for index in 0..one.len().max(other.len()) {
        assert_eq!(one.get(index), other.get(index), "seed {seed}, item {index}");
    }
}

#[test]
fn a_dry_run_sees_what_enforcing_would() {
    let mut rejections = 0;
    for seed in seeds(60) {
        let [enforced, dry] = ["enforce", "dry_run"].map(|mode| {
            let random = &mut Random(seed);
            let options =
                random.options(&format!("{CIRCUIT} {CALLS} {LIMITS} open_at_capacity=on"));
            let mut host = Host::new(Rig::new(&format!("{options} mode={mode}")));
            host.run(&Job::random(random, 150, 1), |_| {});
            let told = |event: &Event| match event {
                Event::Rejected { rejection, dry_run } => {
                    assert_eq!(*dry_run, mode == "dry_run");
                    Some((rejection.reason.name(), rejection.retry_after))
                }
                Event::Opened { summary, .. } => Some(("opened", summary.retry_after)),
                Event::HalfOpened | Event::Closed => Some((event.kind().name(), None)),
                _ => None,
            };
            rejections += host.rig.snapshot().rejected;
            host.rig.events.iter().filter_map(told).collect::<Vec<_>>()
        });
        assert_same(&enforced, &dry, seed);
    }
    assert!(rejections > 2_000, "only {rejections} calls were rejected");
}

/// Three breakers that start in one shared bulkhead, and two bulkheads of random sizes.
fn pools(random: &mut Random) -> String {
    let mut limits = |pool: &str| {
        let options = random.options(&format!("max_concurrent=1|2|4 {QUEUE}"));
        let entry = |option| format!("bulkheads.{pool}.{option} ");
        options.split_whitespace().map(entry).collect::<String>()
            + &format!("bulkheads.{pool}={{}}")
    };
    format!("defaults.bulkhead=db {} {}", limits("db"), limits("cache"))
}

/// Compares every count of slots and waiters with the calls that the host really has.
fn audit(host: &mut Host, seed: u64) {
    let mut pools = [("db", [0, 0]), ("cache", [0, 0])];
    for breaker in 0..3 {
        let count = |fate, inherited: bool| {
            let calls = host.active.iter().filter(|active| inherited || !active.inherited);
            let tasks = calls.filter_map(|active| active.task());
            tasks.filter(|task| task.breaker == breaker && task.fate() == fate).count() as u64
        };
        let (running, waiting) = (count("runs", false), count("waits", true));
        let slots = running + host.overruns.iter().filter(|(_, of)| *of == breaker).count() as u64;
        let read = host.rig.on(breaker).snapshot();
        assert!(read.in_flight == running && read.queued <= waiting, "seed {seed}: {read:?}");
        let idle = slots + read.queued == 0;
        assert!(idle || host.rig.breaker().activity().is_none(), "seed {seed}");
        for (_, sums) in pools.iter_mut().filter(|(name, _)| read.options.bulkhead() == Some(name))
        {
            *sums = [sums[0] + slots, sums[1] + read.queued];
        }
    }
    let read = host.rig.bulkheads.snapshot(&host.rig.config);
    let read: Vec<_> = read.iter().map(|(name, of)| (*name, [of.in_flight, of.queued])).collect();
    assert_eq!(read, pools, "seed {seed}");
}

#[test]
fn no_slot_leaks_and_no_wake_up_is_lost() {
    let changes = format!("{LIMITS} {QUEUE} {CALLS} mode=enforce|enforce|force_closed|force_open");
    let mut waiters = 0;
    for seed in seeds(100) {
        let random = &mut Random(seed);
        let mut host = Host::new(Rig::registry(&pools(random), &[]));
        for name in ["a", "b", "c"] {
            let options = random.options(&format!("{CIRCUIT} {CALLS} {LIMITS} {QUEUE}"));
            host.rig.add(name, &options).unwrap();
        }
        host.run(&Job::random(random, 150, 3), |host| {
            audit(host, seed);
            let rig = host.rig.on(random.below(3));
            match random.below(100) {
                0..10 => drop(rig.configure(&random.option(&changes))),
                10..18 => rig.configure(&random.option("bulkhead=db|cache|off|off")).unwrap(),
                18..21 => rig.reload(&pools(random)).unwrap(),
                21 => _ = rig.trip(Some(30)),
                22 => {
                    rig.fork();
                    host.overruns.clear();
                    host.active.iter_mut().for_each(|active| active.inherited = true);
                    // Nothing wakes the parent's waiters.
                    ask_waiters_again(host);
                }
                23..70 => {
                    let admitted = host.starts.len();
                    waiters += ask_waiters_again(host);
                    assert_eq!(host.starts.len(), admitted, "seed {seed}: a waiter overslept");
                }
                _ => {}
            }
        });
        audit(&mut host, seed);
        for breaker in 0..3 {
            let rig = host.rig.on(breaker);
            rig.visit(Breaker::reset);
            assert!(
                rig.breaker().activity().is_some() || rig.state() == State::Open,
                "seed {seed}"
            );
        }
    }
    assert!(waiters > 1_000, "only {waiters} waiters were asked");
}

fn ask_waiters_again(host: &mut Host) -> usize {
    let mut waiters = 0;
    for index in (0..host.active.len()).rev() {
        if host.active[index].task().is_some_and(|task| task.fate() == "waits") {
            host.advance(index, None);
            waiters += 1;
        }
    }
    waiters
}

#[test]
fn running_calls_never_exceed_the_slots_or_the_probes() {
    for seed in seeds(40) {
        let random = &mut Random(seed);
        let options = random.options(&format!("probes=1|2|3 {CALLS} {LIMITS} {QUEUE}"));
        let rest =
            "consecutive_failures=3 open_for=40ms probe_lease=1h close_after=4 reopen_after=2";
        let mut host = Host::new(Rig::new(&format!("{options} {rest}")));
        let (mut started, mut first_probe) = (0, 0);
        host.run(&Job::random(random, 150, 1), |host| {
            let read = host.rig.snapshot();
            let slots = read.in_flight + host.overruns.len() as u64;
            assert!(slots <= read.options[Key::MaxConcurrent], "seed {seed}");
            // Tickets count the attempts, so the probes are those from the last opening on.
            for event in host.rig.events.drain(..) {
                started += u64::from(event == Event::Started);
                first_probe = if event.kind() == EventKind::Opened { started } else { first_probe };
            }
            let tickets =
                host.active.iter().filter_map(|active| active.task()?.call.permit()?.ticket());
            let probes = tickets.filter(|ticket| *ticket >= first_probe).count() as u64;
            assert!(
                read.state == State::Closed || probes <= read.options[Key::Probes],
                "seed {seed}"
            );
        });
    }
}

#[test]
fn a_late_result_changes_no_state() {
    let changes: [fn(&mut Rig); 4] = [
        |rig| _ = rig.calls(1, FAIL),
        |rig| _ = rig.trip(None).pass(5_000).permit(),
        |rig| _ = rig.trip(None).pass(5_000).calls(1, OK),
        |rig| rig.visit(Breaker::reset),
    ];
    for change in changes {
        for report in [OK, FAIL, asking(60_000), TIME_OUT, CANCEL] {
            let rig = &mut Rig::new("consecutive_failures=1 slow_call=1ms");
            let late = rig.permit();
            change(rig);
            let before = rig.visit(Breaker::summary);
            let mut after = rig.settle(late, report).visit(Breaker::summary);
            after.in_flight += 1;
            assert_eq!(before, after, "{report:?}");
        }
    }
}

#[test]
fn quick_failures_among_slow_successes_are_never_refused() {
    for seed in seeds(4) {
        let (rig, random) = (&mut Rig::new(""), &mut Random(seed));
        let mut due: Vec<Vec<(Permit, _)>> = vec![Vec::new(); 8_000];
        for tick in 0..7_500 {
            for (permit, report) in std::mem::take(&mut due[tick]) {
                rig.settle(permit, report);
            }
            let (ticks, report) = if random.one_in(10) { (1, FAIL) } else { (200, OK) };
            due[tick + ticks].push((rig.permit(), report));
            rig.pass(2);
        }
        rig.shows("state=closed rejected=0");
    }
}

#[test]
fn a_permit_survives_being_taken_apart() {
    for mode in
        ["enforce", "enforce slow_call=1s", "dry_run rate_limit=1/s", "force_closed", "disabled"]
    {
        let rig = &mut Rig::new(&format!("mode={mode} histogram=on"));
        rig.calls(300, OK).pass(7);
        for command in [None, Some("charge")] {
            let permit = rig.begin(Plan { command, ..Plan::default() }).call.permit().unwrap();
            assert!(permit.to_parts()[2] < 1 << 48);
            assert_eq!(Permit::from_parts(permit.to_parts()), permit);
        }
    }
}
