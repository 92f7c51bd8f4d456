//! The instructions for hedges and injected trouble. The scenarios pin what users see of them.

use libbreaker_core::protocol::{Task, *};
use libbreaker_core::{Plan, Report};

use crate::harness::*;
use crate::protocol::{EVERYONE, NOBODY, ended, list, rig};

fn hedged() -> Task<'static> {
    let mut task = Task::for_call(Plan::default());
    task.allow_hedges();
    task
}

fn resume_at(task: &mut Task) -> u64 {
    let Instruction::Run { resume_at, .. } = task.next_instruction() else { panic!("no run") };
    resume_at
}

#[test]
fn the_winner_is_told_before_the_loser_and_the_end() {
    let (rig, task) = (&mut rig("hedge_after=100ms", EVERYONE), &mut hedged());
    assert_eq!(list(rig, task, Input::Begin), "started run(1)");
    assert_eq!(resume_at(task), 100 * MS);
    assert_eq!(list(rig.pass(99), task, Input::Resume), "run(1)");
    assert_eq!(list(rig.pass(1), task, Input::Resume), "hedge started run(2)");
    assert_eq!(resume_at(task), NEVER);
    assert_eq!(
        list(rig, task, ended(1, OK)),
        "cancel(reported 2) log_success success ignored completed done"
    );
    assert!(task.is_finished());
}

#[test]
fn an_attempt_that_times_out_is_stopped_and_keeps_its_slot_while_the_other_runs_on() {
    let options = "hedge_after=100ms timeout=300ms max_concurrent=2";
    let (rig, task) = (&mut rig(options, NOBODY), &mut hedged());
    list(rig, task, Input::Begin);
    list(rig.pass(100), task, Input::Resume);
    assert_eq!(list(rig.pass(200), task, ended(1, RUN_ON)), "cancel(reported 1) hold_slot run(2)");
    assert!(rig.start().is_err());
}

#[test]
fn what_excuses_a_cancellation_applies_to_the_oldest_attempt() {
    type Excuse = fn(&mut Task);
    let cases: [(Excuse, &str); 3] = [
        (|_| {}, "timeouts=1 ignored=1"),
        (|task| task.set_pause(2 * SECOND), "timeouts=0 ignored=2"),
        (|task| task.first_item(0), "timeouts=0 ignored=2"),
    ];
    for (excuse, counts) in cases {
        let (rig, task) = (&mut rig("hedge_after=100ms", NOBODY), &mut hedged());
        list(rig, task, Input::Begin);
        list(rig.pass(100), task, Input::Resume);
        excuse(task);
        list(rig.pass(2_000), task, Input::Cancel { timed_out: true });
        rig.shows(counts);
    }
}

#[test]
fn a_task_says_which_of_its_attempts_are_running() {
    let (rig, task) = (&mut rig("hedge_after=100ms", NOBODY), &mut hedged());
    let running = |task: &Task| [1, 2, 3].map(|attempt| task.is_running(attempt));
    list(rig, task, Input::Begin);
    list(rig.pass(100), task, Input::Resume);
    assert_eq!(running(task), [true, true, false]);
    list(rig, task, ended(2, FAIL));
    assert_eq!(running(task), [true, false, false]);
}

#[test]
fn a_kept_slot_is_told_of_before_a_storage_can_interrupt() {
    let options = "hedge_after=100ms timeout=300ms max_concurrent=2 failure_count=9";
    let (rig, task) = (&mut rig(options, NOBODY), &mut hedged());
    list(rig, task, Input::Begin);
    list(rig.pass(100), task, Input::Resume);
    rig.breaker().use_storage().unwrap();
    assert_eq!(list(rig.pass(200), task, ended(1, RUN_ON)), "cancel(reported 1) hold_slot fail");
}

#[test]
fn only_a_task_that_allows_it_is_hedged() {
    let (rig, task) = (&mut rig("hedge_after=100ms", NOBODY), &mut Task::for_call(PLAIN));
    list(rig, task, Input::Begin);
    assert_eq!(resume_at(task), NEVER);
    assert!(rig.breaker().lane().is_none());
}

#[test]
fn hedges_may_be_allowed_once_the_first_attempt_runs() {
    let (rig, task) = (&mut rig("hedge_after=100ms", NOBODY), &mut Task::for_call(PLAIN));
    list(rig, task, Input::Begin);
    task.allow_hedges();
    assert_eq!(list(rig.pass(5), task, Input::Resume), "run(1)");
    assert_eq!(resume_at(task), 105 * MS);
    assert_eq!(list(rig.pass(100), task, Input::Resume), "run(2)");
}

#[test]
fn no_hedge_follows_a_failure_that_asks_for_a_wait() {
    let (rig, task) = (&mut rig("hedge_after=100ms hedges=3", NOBODY), &mut hedged());
    list(rig, task, Input::Begin);
    list(rig.pass(100), task, Input::Resume);
    assert_eq!(list(rig, task, ended(2, asking(1_000))), "run(1)");
    assert_eq!(resume_at(task), NEVER);
}

#[test]
fn a_command_has_its_own_retries_and_with_none_is_not_hedged() {
    let config = "defaults.hedge_after=1s defaults.retries=1 defaults.retry_delay=0ms \
        breakers.db.commands.read.retries=3 breakers.db.commands.write.retries=0";
    let rig = &mut Rig::registry(config, &["db"]);
    for (command, attempts, due) in [("read", 4, SECOND), ("write", 1, NEVER), ("other", 2, SECOND)]
    {
        let plan = Plan { command: Some(command), ..PLAIN };
        assert_eq!(rig.play(plan, &[(0, FAIL)]).0.len(), attempts, "{command}");
        let task = &mut hedged();
        task.set_command(command);
        list(rig, task, Input::Begin);
        assert_eq!(resume_at(task), due, "{command}");
    }
}

#[test]
fn a_custom_state_refuses_hedges() {
    let error = Rig::new("hedge_after=1s").breaker().use_custom_state().unwrap_err();
    assert!(error.message().contains("hedge_after"), "{error}");
    let mut rig = Rig::new("");
    rig.breaker().use_custom_state().unwrap();
    assert!(rig.configure("hedge_after=1s").is_err());
}

#[test]
fn injected_trouble_is_marked_and_comes_at_its_rates() {
    let options = "inject_failure_rate=20% inject_delay=5ms inject_delay_rate=50% failure_rate=off failing_for=off";
    let rig = &mut Rig::new(options);
    for _ in 0..2_000 {
        rig.play(PLAIN, &[(0, OK)]);
    }
    let snapshot = rig.snapshot();
    assert!((340..460).contains(&snapshot.injected_failures), "{snapshot:?}");
    assert!((920..1_080).contains(&snapshot.injected_delays), "{snapshot:?}");

    let rig = &mut Rig::new("inject_failure_rate=100%");
    rig.play(PLAIN, &[(0, FAIL)]);
    assert_fields(&rig.events[1].fields(), "kind=injected delay=0ms fails=true", "the attempt");
    assert_fields(&rig.events[2].fields(), "kind=failure injected=true", "its failure");
}

#[test]
fn a_great_retry_factor_stops_at_the_longest_delay() {
    let options = "retries=9 retry_factor=100 retry_delay=1ms retry_delay_max=365d retry_jitter=0%";
    let (starts, _) = Rig::new(options).play(PLAIN, &[(0, FAIL)]);
    let delays: Vec<_> = starts.windows(2).map(|pair| (pair[1] - pair[0]) / MS).collect();
    let year = 365 * 86_400_000;
    assert_eq!(delays, [1, 100, 10_000, 1_000_000, 100_000_000, 10_000_000_000, year, year, year]);
}

/// A host that runs hedged calls, with every kind of ending at random.
#[test]
fn every_attempt_that_runs_is_reported_or_stopped_and_nothing_is_kept() {
    const MENU: &str = "hedges=1|3 timeout=25ms|80ms deadline=100ms retries=2 retry_delay=5ms \
        max_concurrent=2|3 rate_limit=50/s max_queue=2 inject_delay=15ms|40ms inject_delay_rate=50% \
        inject_failure_rate=30% consecutive_failures=3 open_for=20ms mode=dry_run|force_closed";
    for seed in seeds(300) {
        let random = &mut Random(seed);
        let rig = &mut rig(&format!("hedge_after=10ms {}", random.options(MENU)), EVERYONE);
        for _ in 0..10 {
            let (task, mut input, mut running) = (&mut hedged(), Input::Begin, Vec::new());
            loop {
                assert!(rig.visit(|breaker, turn| breaker.drive(task, &input, 0, turn)), "{seed}");
                let reported = if let Input::Ended { attempt, .. } = input { attempt } else { 0 };
                running.retain(|other| *other != reported);
                while let instruction = task.next_instruction()
                    && !instruction.is_last()
                {
                    if let Instruction::Cancel { attempt } = instruction {
                        assert!(attempt == reported || running.contains(&attempt), "{seed}");
                        running.retain(|other| *other != attempt);
                    }
                }
                match task.next_instruction() {
                    Instruction::Confirm => {
                        input = Input::Confirm;
                        continue;
                    }
                    Instruction::Run { attempt, .. } if running.contains(&attempt) => {}
                    Instruction::Run { attempt, .. } => running.push(attempt),
                    last => {
                        assert!(running.is_empty(), "{seed}: {last:?} with {running:?}");
                        if let Instruction::Done(_) = last {
                            break;
                        }
                    }
                }
                rig.pass(random.pick(&[0, 5, 12]));
                input = match random.below(20) {
                    0 => Input::Cancel { timed_out: false },
                    1..8 if !running.is_empty() => {
                        let reports = [OK, FAIL, FAIL, TIME_OUT, Report::Ignored];
                        ended(random.pick(&running), random.pick(&reports))
                    }
                    _ => Input::Resume,
                };
            }
            rig.shows("in_flight=0 queued=0");
        }
    }
}
