//! The instructions that hosts get. The scenarios pin what users see of them.

use libbreaker_core::protocol::{Task, *};
use libbreaker_core::{Breaker, EventKind, Permit, Plan, Report, StorageReply};

use crate::harness::*;

pub const EVERYONE: Audience = Audience::from_bits(u64::MAX, u32::MAX);
pub const NOBODY: Audience = Audience::NOBODY;

pub fn rig(options: &str, audience: Audience) -> Rig {
    let mut rig = Rig::new(options);
    rig.breaker().set_audience(audience);
    rig
}

pub fn with_state(options: &str, audience: Audience) -> Rig {
    let mut rig = rig(options, audience);
    rig.breaker().use_custom_state().unwrap();
    rig
}

pub fn ended(attempt: u32, report: Report) -> Input {
    Input::Ended { attempt, report }
}

pub fn says(answer: bool) -> Input {
    Input::Answer(Some(answer))
}

fn stored(method: StorageMethod) -> Input {
    let reply = match method {
        StorageMethod::Read => StorageReply::Read { failures: Vec::new(), last: None },
        _ => StorageReply::Written,
    };
    Input::Stored { method, reply }
}

fn give(rig: &mut Rig, task: &mut Task, input: Input) -> bool {
    rig.visit(|breaker, turn| breaker.drive(task, input, 0, turn))
}

/// The list of instructions that follows an input, in words.
#[track_caller]
pub fn list(rig: &mut Rig, task: &mut Task, input: Input) -> String {
    assert!(give(rig, task, input));
    let mut words = Vec::new();
    loop {
        let instruction = task.next_instruction();
        let Record { kind, attempt, error, .. } = instruction.record();
        let mut word = match instruction {
            Instruction::Event(notice) => {
                let command = notice.command.map_or(String::new(), |it| format!("@{it}"));
                format!("{}{command}", notice.event.kind())
            }
            Instruction::Monitor { method, .. } => method.to_string(),
            Instruction::TellState { method, .. } | Instruction::AskState(method) => {
                method.to_string()
            }
            Instruction::Storage { method, .. } => method.to_string(),
            _ => kind.to_string(),
        };
        if error != ErrorSource::None || kind == InstructionKind::Run {
            word += &format!("({error} {attempt})").replace("none ", "");
        }
        words.push(word);
        if instruction.is_last() {
            return words.join(" ");
        }
    }
}

#[test]
fn attempts_have_numbers_and_a_late_result_is_refused() {
    let options = "timeout=1s retries=1 retry_delay=0ms max_concurrent=2";
    let (rig, task) = (&mut rig(options, EVERYONE), &mut Task::for_call(PLAIN));
    assert_eq!(list(rig, task, Input::Begin), "started run(1)");
    assert_eq!(
        list(rig.pass(1_000), task, ended(1, RUN_ON)),
        "cancel(reported 1) hold_slot log_failure failure(reported 1) wait"
    );
    assert_eq!(list(rig, task, Input::Resume), "retry(reported 1) started run(2)");
    assert!(!give(rig, task, ended(1, OK)));
    assert!(rig.start().is_err());
    assert_eq!(list(rig, &mut Task::default(), Input::ReleaseSlot), "idle");
    rig.calls(1, OK);
    assert_eq!(
        list(rig, task, Input::Cancel { timed_out: false }),
        "cancel(reported 2) ignored(reported 2) completed(reported 2) done(reported 2)"
    );
    assert!(task.is_finished());
}

#[test]
fn a_failure_that_is_abandoned_counts_and_is_not_retried() {
    let rig = &mut with_state("retries=1", Audience::NOBODY.with(EventKind::Failure));
    let task = &mut Task::for_call(Plan::default());
    list(rig, task, Input::Begin);
    assert_eq!(list(rig, task, says(false)), "run(1)");
    assert_eq!(list(rig, task, ended(1, FAIL)), "lock_state");
    assert_eq!(list(rig, task, Input::Abandon), "lock_state");
    assert_eq!(list(rig, task, says(false)), "failure(reported 1) done(reported 1)");
}

#[test]
fn the_ending_is_known_before_the_listeners_hear() {
    let (rig, task) = (&mut rig("", EVERYONE), &mut Task::for_call(PLAIN));
    list(rig, task, Input::Begin);
    assert_eq!(task.ending(), None);
    give(rig, task, ended(1, FAIL));
    let ending = task.ending().unwrap();
    assert!(!task.next_instruction().is_last());
    while !task.next_instruction().is_last() {}
    assert_eq!(task.next_instruction(), Instruction::Done(ending));
}

#[test]
fn an_input_out_of_turn_changes_nothing() {
    let (rig, task) = (&mut rig("", EVERYONE), &mut Task::for_call(PLAIN));
    let cancel = Input::Cancel { timed_out: false };
    let replies = [says(true), Input::Later, Input::Confirm, stored(StorageMethod::Read)];
    for input in [Input::Resume, ended(0, OK), cancel.clone(), Input::Start].iter().chain(&replies)
    {
        assert!(!give(rig, task, input.clone()), "{input:?}");
    }
    list(rig, task, Input::Begin);
    for input in [Input::Begin, ended(2, OK), Input::Reset].iter().chain(&replies) {
        assert!(!give(rig, task, input.clone()), "{input:?}");
    }
    list(rig, task, ended(1, OK));
    assert!(!give(rig, task, ended(1, OK)) && !give(rig, task, cancel));
    rig.shows("successes=1 ignored=0 in_flight=0");
}

#[test]
fn a_change_of_state_comes_between_the_outcome_and_the_end() {
    let (rig, task) = (&mut rig("consecutive_failures=1", EVERYONE), &mut Task::for_call(PLAIN));
    list(rig, task, Input::Begin);
    assert_eq!(
        list(rig, task, ended(1, FAIL)).replace("(reported 1)", ""),
        "keep_cause log_failure failure log_opened opened fallback completed confirm"
    );
}

#[test]
fn a_value_that_comes_too_late_fails_with_a_timeout_that_the_caller_does_not_get() {
    let (rig, task) = (&mut rig("timeout=1s", EVERYONE), &mut Task::for_call(PLAIN));
    list(rig, task, Input::Begin);
    assert_eq!(
        list(rig.pass(1_000), task, ended(1, OK)),
        "log_failure make_timeout failure(made 1) completed done"
    );
}

#[test]
fn a_custom_state_is_locked_for_each_change_and_never_for_a_listener() {
    let rig = &mut with_state("", EVERYONE);
    let task = &mut Task::for_call(Plan { command: Some("get"), ..PLAIN });
    for (input, expected) in [
        (Input::Begin, "lock_state"),
        (says(true), "is_opened"),
        (says(true), "can_perform_health_check"),
        (says(true), "track_start is_opened"),
        // The state was open before the call came, so that is not the doing of its command.
        (says(true), "unlock_state log_opened opened started@get confirm"),
        (Input::Confirm, "run(1)"),
        (ended(1, OK), "lock_state"),
        (says(true), "track_success is_opened"),
        (
            says(false),
            "unlock_state log_success success@get log_closed closed@get completed@get confirm",
        ),
        (Input::Confirm, "done"),
    ] {
        assert_eq!(list(rig, task, input), expected);
    }

    let task = &mut Task::for_call(PLAIN);
    _ = [Input::Begin, says(true), says(true)].map(|input| list(rig, task, input));
    rig.breaker().set_audience(Audience::NOBODY);
    assert_eq!(
        list(rig, task, says(false)),
        "get_summary make_rejection track_fallback(made 0) unlock_state fallback(made 0)"
    );
}

#[test]
fn a_call_that_goes_on_waiting_asks_the_state_nothing() {
    let rig = &mut with_state("max_concurrent=1 max_queue=1", Audience::NOBODY);
    let (holder, task) = (rig.permit(), &mut Task::for_call(PLAIN));
    _ = [Input::Begin, says(true), says(false)].map(|input| list(rig, task, input));
    assert_eq!(list(rig, task, Input::Resume), "wait");
    assert_eq!(list(rig.settle(holder, OK), task, Input::Resume), "lock_state");
}

#[test]
fn one_task_at_a_time_delivers_the_changes_of_state() {
    let changes = Audience::NOBODY.with(EventKind::Opened).with(EventKind::Closed);
    let (rig, first) = (&mut rig("consecutive_failures=1", changes), &mut Task::default());
    assert_eq!(list(rig, first, Input::Trip(None)), "opened confirm");
    assert_eq!(list(rig, &mut Task::default(), Input::Reset), "idle");
    let other = &mut Task::for_call(Plan { command: Some("get"), ..Plan::default() });
    list(rig, other, Input::Begin);
    assert_eq!(list(rig, other, ended(1, FAIL)), "keep_cause(reported 1) done(reported 1)");
    assert_eq!(list(rig, first, Input::Confirm), "closed opened@get confirm");
    assert_eq!(list(rig, first, Input::Confirm), "idle");

    rig.visit(|breaker, turn| (breaker.reset(turn), breaker.keep_events(turn)));
    assert!(rig.breaker().has_events());
    assert_eq!(list(rig, &mut Task::default(), Input::Deliver), "keep_cause closed confirm");
    // That task belongs to the parent, and will never confirm.
    rig.fork();
    assert_eq!(list(rig, &mut Task::default(), Input::Trip(None)), "opened confirm");
}

#[test]
fn a_listener_that_hangs_costs_a_bounded_backlog_which_keeps_the_latest() {
    let changes = Audience::NOBODY.with(EventKind::Opened).with(EventKind::Closed);
    let (rig, hung) = (&mut rig("", changes), &mut Task::default());
    list(rig, hung, Input::Trip(None));
    for input in [Input::Reset, Input::Trip(None)].iter().cycle().take(100_001) {
        give(rig, &mut Task::default(), input.clone());
    }
    assert!(list(rig, hung, Input::Confirm) == "closed opened ".repeat(25_000) + "closed confirm");
}

#[test]
fn a_storage_that_answers_later_holds_up_no_call() {
    let rig = &mut rig("failure_count=2", Audience::NOBODY.with(EventKind::StoreError));
    rig.breaker().use_storage().unwrap();
    let task = &mut Task::for_call(Plan::default());
    assert_eq!(list(rig, task, Input::Begin), "read");
    assert_eq!(list(rig, task, Input::Later), "run(1)");
    assert_eq!(list(rig, task, ended(1, FAIL)), "done(reported 1)");
    let (task, reply) = (&mut Task::default(), StorageReply::Error("down".into()));
    let failed = Input::Stored { method: StorageMethod::Read, reply };
    assert_eq!(list(rig, task, failed), "store_error(storage 0) fail");
    assert_eq!(list(rig, task, stored(StorageMethod::Fail)), "read");
    assert_eq!(list(rig, task, stored(StorageMethod::Read)), "idle");
}

#[test]
fn a_caller_leaves_the_backlog_of_a_slow_storage_to_the_next() {
    for (job_ms, expected) in [(0, [20, 0]), (20, [5, 5]), (500, [3, 3])] {
        let rig = &mut rig("failure_count=100", Audience::NOBODY);
        rig.breaker().use_storage().unwrap();
        for _ in 0..20 {
            rig.calls(1, FAIL);
        }
        let writes = [(); 2].map(|()| {
            let (task, mut writes) = (&mut Task::default(), 0);
            let mut asked = list(rig, task, Input::Read);
            while asked == "fail" {
                writes += 1;
                asked = list(rig.pass(job_ms), task, stored(StorageMethod::Fail));
            }
            writes
        });
        assert_eq!(writes, expected, "{job_ms}");
    }
}

#[test]
fn a_monitor_costs_only_what_its_methods_need() {
    let has_lane =
        |method| rig("", Audience::NOBODY.with_monitor(method)).breaker().lane().is_some();
    let open: Vec<_> = MonitorMethod::ALL.iter().filter(|method| has_lane(**method)).collect();
    assert_eq!(format!("{open:?}"), "[LogOpened, LogClosed, LogError]");
}

#[test]
fn a_call_from_the_lane_needs_one_visit() {
    let rig = &mut rig("", Audience::NOBODY.with_monitor(MonitorMethod::LogError));
    let task = &mut Task::on_lane(PLAIN, Permit::on_lane(0, 0, Some(0)), NEVER);
    give(rig.pass(7), task, ended(1, FAIL));
    let record = task.next_instruction().record();
    assert_eq!(record.kind, InstructionKind::Fallback);
    assert_eq!(record.values[..3], [Number::Time(7 * MS), Number::Absent, Number::Count(1)]);
}

/// Plays a host with random answers. After `patience` instructions it loses its place, once.
fn play(rig: &mut Rig, random: &mut Random, mut task: Task, input: Input, mut patience: usize) {
    let mut locked = false;
    assert!(give(rig, &mut task, input));
    loop {
        patience = patience.wrapping_sub(1);
        let input = match task.next_instruction() {
            _ if patience == 0 => {
                locked = false;
                Input::Abandon
            }
            Instruction::LockState => {
                assert!(!std::mem::replace(&mut locked, true));
                says(true)
            }
            Instruction::AskState(_) => {
                assert!(locked);
                Input::Answer(random.pick(&[Some(true), Some(false), Some(false), None]))
            }
            Instruction::Storage { method, .. } => stored(method),
            Instruction::Confirm => Input::Confirm,
            Instruction::Run { attempt, .. } => ended(attempt, random.pick(&[OK, FAIL, TIME_OUT])),
            Instruction::Permit(_) => ended(1, random.pick(&[OK, FAIL])),
            Instruction::Wait { until, .. } => {
                rig.now = until;
                Input::Resume
            }
            Instruction::Done(_) | Instruction::Idle => break,
            other => {
                let for_state =
                    matches!(other, Instruction::TellState { .. } | Instruction::UnlockState);
                let makes = matches!(
                    other,
                    Instruction::MakeRejection(_) | Instruction::MakeTimeout { .. }
                );
                assert!(makes || locked == for_state, "{other:?}");
                locked &= other != Instruction::UnlockState;
                continue;
            }
        };
        assert!(give(rig, &mut task, input));
    }
    assert!(!locked && task.is_finished());
}

#[test]
fn a_task_that_is_abandoned_at_any_point_keeps_nothing() {
    type Backing = fn(&mut Breaker);
    let backings: [Backing; 3] =
        [|_| {}, |it| it.use_custom_state().unwrap(), |it| it.use_storage().unwrap()];
    for seed in seeds(60) {
        let random = &mut Random(seed);
        let menu = "retries=2 rate_limit=10/s max_queue=1 mode=dry_run|enforce|force_closed";
        let options =
            format!("failure_count=2 open_for=50ms max_concurrent=1 {}", random.options(menu));
        let (rig, backing) = (&mut rig(&options, EVERYONE), seed as usize % 3);
        backings[backing](rig.breaker());
        for _ in 0..200 {
            let (task, input) = match random.below(8) {
                0 => (Task::default(), Input::Reset),
                1 | 2 => (Task::default(), Input::Start),
                _ => (Task::for_call(PLAIN), Input::Begin),
            };
            let patience = random.below(25);
            play(rig.pass(random.pick(&[0, 20, 100])), random, task, input, patience);
            rig.shows("in_flight=0 queued=0");
        }
        // The slot, the storage and the turn to deliver are all free.
        rig.configure("mode=enforce rate_limit=off").unwrap();
        rig.visit(|breaker, turn| (breaker.reset(turn), breaker.observe(false, false, turn)));
        rig.calls(1, OK).configure("mode=force_open").unwrap();
        let enforce = layer("mode=enforce").unwrap();
        rig.visit(|breaker, turn| {
            (breaker.configure(&enforce, turn), breaker.keep_events(turn)).0.unwrap()
        });
        let expected = if backing == 2 { "clear" } else { "log_closed closed confirm" };
        assert!(rig.breaker().has_events(), "seed {seed}");
        let delivered = list(rig, &mut Task::default(), Input::Deliver);
        assert_eq!(delivered.trim_start_matches("keep_cause "), expected, "seed {seed}");
    }
}
