//! `adaptive_limit`, against a dependency with workers and a queue. Clients give up after a second.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use libbreaker_core::time::Nanos;
use libbreaker_core::*;

use crate::harness::*;
use crate::protocol::list;

const ON: &str = "preset=adaptive";

/// When a call ends, with its breaker, its permit and whether it is in time.
type Running = (Nanos, usize, [u64; 3], bool);

struct Site {
    rig: Rig,
    random: Random,
    /// When each worker is free.
    workers: BinaryHeap<Reverse<Nanos>>,
    running: BinaryHeap<Reverse<Running>>,
    /// How many times as long one call in twenty takes.
    tail: u64,
}

/// Calls that were made, and the number and mean milliseconds of those that were answered in time.
#[derive(Debug, Default)]
struct Served {
    calls: u64,
    answers: u64,
    latency: u64,
}

impl Site {
    fn new(rig: Rig, workers: usize, seed: u64) -> Self {
        let workers = vec![Reverse(0); workers].into();
        Self { rig, random: Random(seed), workers, running: BinaryHeap::new(), tail: 1 }
    }

    /// Random breakers make `rate` calls a second among them, which need about `work` milliseconds.
    fn run(&mut self, seconds: u64, rate: usize, work: usize) -> Served {
        let (Self { rig, random, workers, running, tail }, mut served) = (self, Served::default());
        for now in (rig.now..rig.now + seconds * SECOND).step_by(MS as usize / 2) {
            while let Some(&Reverse((end, breaker, parts, ok))) =
                running.peek().filter(|it| it.0.0 <= now)
            {
                running.pop();
                rig.now = end;
                rig.on(breaker).settle(Permit::from_parts(parts), if ok { OK } else { TIME_OUT });
            }
            rig.now = now;
            if random.below(2_000) >= rate {
                continue;
            }
            served.calls += 1;
            let breaker = random.below(rig.breakers.len());
            let Ok(permit) = rig.on(breaker).start() else { continue };
            let times = if *tail > 1 && random.one_in(20) { *tail } else { 1 };
            let took = (work / 2 + random.below(work + 1)) as u64 * times * MS;
            let done = workers.pop().unwrap().0.max(now) + took;
            workers.push(Reverse(done));
            let ok = done - now < SECOND;
            running.push(Reverse((done.min(now + SECOND), breaker, permit.to_parts(), ok)));
            served.answers += u64::from(ok);
            served.latency += u64::from(ok) * (done - now) / MS;
        }
        Served { latency: served.latency / served.answers.max(1), ..served }
    }

    fn refused(&mut self) -> u64 {
        self.rig.snapshot().rejected
    }
}

#[test]
fn twice_the_load_is_served_at_the_full_rate_and_then_the_limit_goes() {
    for (seed, workers) in seeds(4).zip([20, 4].into_iter().cycle()) {
        let (site, capacity) = (&mut Site::new(Rig::new(ON), workers, seed), workers * 10);
        site.run(15, capacity / 2, 100);
        site.rig.shows("rejected=0 concurrency_limit=off");
        let served = site.run(40, capacity * 2, 100);
        assert!(
            served.answers >= 36 * capacity as u64 && served.latency <= 300,
            "{seed}: {served:?}"
        );
        let limit = site.rig.snapshot().concurrency_limit.unwrap() as usize;
        assert!((workers..=3 * workers).contains(&limit), "{seed}: {limit}");
        site.run(10, capacity / 2, 100);
        site.rig.shows("concurrency_limit=off");
    }
}

#[test]
fn it_follows_a_capacity_that_falls() {
    let site = &mut Site::new(Rig::new(ON), 40, 1);
    site.run(15, 300, 100);
    site.workers = site.workers.iter().copied().take(10).collect();
    let served = site.run(40, 300, 100);
    assert!(served.answers >= 3_600 && served.latency <= 300, "{served:?}");
}

#[test]
fn ten_clients_each_find_a_share() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let site = &mut Site::new(Rig::registry("defaults.preset=adaptive", &names), 50, 1);
    site.run(15, 350, 100);
    let served = site.run(40, 1_000, 100);
    assert!(served.answers >= 18_000 && served.latency <= 300, "{served:?}");
}

#[test]
fn a_shared_bulkhead_finds_one_limit_for_all_its_breakers() {
    for (options, adapts) in [
        ("bulkheads.db.adaptive_limit=on", true),
        ("bulkheads.db={} breakers.b.preset=adaptive", true),
        ("bulkheads.db.adaptive_limit=off defaults.preset=adaptive", false),
    ] {
        let config = format!("defaults.bulkhead=db {options}");
        let site = &mut Site::new(Rig::registry(&config, &["a", "b", "c"]), 20, 1);
        site.run(15, 100, 100);
        let served = site.run(40, 400, 100);
        assert_eq!(
            served.answers >= 7_200 && served.latency <= 300,
            adapts,
            "{options}: {served:?}"
        );
        let limit = site.rig.bulkheads.snapshot(&site.rig.config)[0].1.concurrency_limit;
        assert_eq!(limit.is_some_and(|limit| (20..=50).contains(&limit)), adapts, "{limit:?}");
        assert_eq!(site.rig.snapshot().concurrency_limit, limit);
    }
}

#[test]
fn max_concurrent_is_its_ceiling_and_does_not_hide_a_queue() {
    let site = &mut Site::new(Rig::new("preset=adaptive max_concurrent=60"), 10, 1);
    site.run(15, 50, 100);
    assert!(site.run(20, 200, 100).latency <= 300);
    site.rig.configure("max_concurrent=5").unwrap();
    site.rig.shows("concurrency_limit=5");
}

#[test]
fn slower_or_busier_with_room_to_spare_is_served() {
    for (rate, work, tail) in [(200, 500, 1), (1_500, 50, 1), (400, 30, 20)] {
        let site = &mut Site::new(Rig::new(ON), 500, 1);
        site.run(15, 200, 50);
        site.tail = tail;
        let served = site.run(40, rate, work);
        assert!(served.answers * 100 >= served.calls * 95, "{rate} {work}: {served:?}");
        let before = site.refused();
        site.run(20, rate, work);
        assert_eq!(site.refused(), before, "the slowness is the new normal");
    }
}

#[test]
fn a_long_tail_from_the_start_is_no_overload() {
    for (seed, (rate, work, tail)) in
        seeds(12).zip([(500, 30, 20), (200, 4, 150)].into_iter().cycle())
    {
        let site = &mut Site::new(Rig::new(ON), 500, seed);
        site.tail = tail;
        site.run(30, rate, work);
        assert_eq!(site.refused(), 0, "seed {seed}");
    }
}

#[test]
fn a_dependency_that_turns_slow_and_is_then_overloaded_is_kept_busy() {
    for seed in seeds(5) {
        let site = &mut Site::new(Rig::new(ON), 12, seed);
        site.run(15, 25, 40);
        site.run(15, 25, 300);
        let served = site.run(40, 60, 300);
        assert!(served.answers >= 1_440, "seed {seed}: {served:?}");
    }
}

#[test]
fn calls_that_hang_for_good_do_not_fill_the_limit() {
    let site = &mut Site::new(Rig::new(ON), 4, 1);
    site.run(15, 20, 100);
    for _ in 0..400 {
        _ = site.rig.pass(50).start();
    }
    assert!(site.rig.snapshot().in_flight > 20);
    site.run(15, 20, 100);
    let served = site.run(40, 80, 100);
    assert!(served.answers >= 1_440 && served.latency <= 300, "{served:?}");
}

#[test]
fn no_hedge_starts_while_there_is_a_limit() {
    let site = &mut Site::new(Rig::new("preset=adaptive hedge_after=10ms"), 20, 1);
    site.run(15, 100, 100);
    site.run(5, 400, 100);
    // The calls end, so that there are slots.
    site.run(1, 0, 100);
    let (rig, task) = (&mut site.rig, &mut protocol::Task::for_call(PLAIN));
    task.allow_hedges();
    list(rig, task, protocol::Input::Begin);
    assert_eq!(list(rig.pass(10), task, protocol::Input::Resume), "run(1)");
}

#[test]
fn a_dry_run_reports_the_limit_and_lets_all_run() {
    let site = &mut Site::new(Rig::new("adaptive_limit=on mode=dry_run"), 20, 1);
    site.run(15, 100, 100);
    site.run(2, 400, 100);
    let snapshot = site.rig.snapshot();
    assert!(
        snapshot.concurrency_limit.is_some() && snapshot.rejected_for(Reason::Bulkhead, true) > 0
    );
    assert_eq!(snapshot.rejected_for(Reason::Bulkhead, false), 0);
}

#[test]
fn the_metrics_and_the_rejection_tell_of_the_limit() {
    let site = &mut Site::new(Rig::new(ON), 20, 1);
    site.run(15, 100, 100);
    site.run(5, 400, 100);
    let rejection = (0..99).find_map(|_| site.rig.start().err()).unwrap();
    let limit = rejection.summary.concurrency_limit().unwrap();
    assert!(rejection.message("api").ends_with("its adaptive limit is reached"));
    assert!(rejection.summary.to_string().ends_with(&format!("limited to {limit} at once")));
    let page = prometheus::render(&[site.rig.trip(None).snapshot()], &[] as &[(&str, _)]);
    for line in [
        &format!("breaker_concurrency_limit{{breaker=\"api\"}} {limit}\n"),
        "breaker_usual_duration_seconds{breaker=\"api\"} 0.",
        "breaker_usual_failure_ratio{breaker=\"api\"} 0",
        "breaker_overdue_after_seconds{breaker=\"api\"} ",
        "breaker_opened_by{breaker=\"api\",rule=\"trip\"} 1\n",
    ] {
        assert!(page.contains(line), "{line} in {page}");
    }
}
