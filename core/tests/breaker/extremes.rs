//! No input panics. A dev build also panics on any overflow.

use libbreaker_core::options::{Layer, Unit, Value, parse};
use libbreaker_core::registry::Draft;
use libbreaker_core::time::{Clock, ManualClock};
use libbreaker_core::*;

use crate::harness::*;

const MENU: &str = "failing_for=1ms|365d failure_rate=1e-9|1 consecutive_failures=1|1e9
    failure_count=1|1e5 slow_call=1ms|365d slow_call_rate=1e-9|1 min_calls=1|1e9
    window=1ms|1.000009ms|365d window_calls=1|1e5 open_for=1ms|365d open_for_max=365d open_jitter=1
    retry_after_max=1ms|365d probes=1|100 probe_lease=1ms|365d close_after=1|1e9 ramp_up=1ms|365d
    max_concurrent=1|1e9 open_at_capacity=on|off rate_limit=0.001/365d|1e9/ms|off burst=1|1e9
    max_queue=2|1e5 max_wait=1ms|365d shed_above=1 timeout=1ms|365d deadline=1ms|365d retries=1|1e9
    retry_delay=0|365d retry_budget=0|1|off histogram=on seed=0|18446744073709551614
    preset=adaptive|adaptive|off retry_factor=1|100 inject_delay=1ms|365d|off inject_failure_rate=0.5|off
    mode=enforce|enforce|enforce|dry_run|force_closed|disabled";

const NUMBERS: [u64; 8] = [0, 1, MS, SECOND, 1 << 55, 1 << 63, NEVER - 1, NEVER];

#[test]
fn no_time_or_order_of_calls_panics() {
    for seed in seeds(300) {
        let random = &mut Random(seed);
        let (rig, mut tasks) = (&mut Rig::new(&random.options(MENU)), Vec::new());
        if random.one_in(2) && rig.configure("failure_count=2 window=1ms").is_ok() {
            rig.breaker().use_storage().unwrap();
        }
        for step in 0..100 {
            let number = random.pick(&NUMBERS);
            let failure = Report::Failure { retry_after: Some(number), retry: true };
            let report = random.pick(&[OK, FAIL, failure, CANCEL, RUN_ON]);
            let task = random.below(tasks.len() + 1);
            match (random.below(13), tasks.get_mut(task)) {
                (0..3, Some(task)) => _ = rig.report(task, report),
                (3, Some(task)) => _ = rig.resume(task),
                (4, Some(task)) => task.call.first_item(number),
                // The clock never comes back from its end, so it gets there late.
                (5, _) => rig.now = random.pick(&NUMBERS[..4 + step / 20]),
                (6, _) => _ = rig.configure(&random.option(MENU)),
                (7, _) => rig.visit(|breaker, turn| breaker.trip(Some(number), turn)),
                (8, _) => rig.visit(random.pick(&[Breaker::reset, Breaker::end_overrun])),
                (9, _) => {
                    rig.settle(Permit::from_parts([(); 3].map(|()| random.pick(&NUMBERS))), report);
                }
                (10, _) => rig.visit(|breaker, turn| {
                    let (failures, last) = (NUMBERS.into(), Some(random.pick(&NUMBERS)));
                    let job = breaker.storage_job(number, turn).unwrap_or(StorageJob::Read(0));
                    breaker.storage_reply(job, StorageReply::Read { failures, last }, number, turn);
                }),
                _ => tasks
                    .push(rig.begin(Plan { timeout: random.one_in(3).then_some(number), ..PLAIN })),
            }
        }
        json(rig.snapshot().fields());
        rig.visit(Breaker::summary).text("api");
        rig.events.iter().for_each(|event| _ = json(event.fields()));
    }
}

#[test]
fn no_text_panics() {
    let long = "9".repeat(1_200);
    let mut pieces: Vec<_> =
        "0 1 9999999999999999 . - + e E-999 e999 % / ms d _ é 🙂 off".split(' ').collect();
    pieces.extend([" ", "\0", &long, "BREAKER__", "__", "breakers", "commands", "timeout"]);
    let keys = ["window", "quorum", "seed", "rate_limit", "bulkhead", "mode"];
    let random = &mut Random(0);
    for _ in 0..2_000 {
        let parts: Vec<_> = (0..random.below(6)).map(|_| random.pick(&pieces)).collect();
        let text = parts.concat();
        let value = random.pick(&[Value::Text(&text), Value::Number(&text)]);
        let unit = random.pick(&[Unit::Seconds, Unit::Milliseconds, Unit::Refused]);
        _ = parse::timeout(value, unit);
        for key in keys.into_iter().chain(random.one_in(20).then_some(&*text)) {
            let mut options = Layer::default();
            if options.set(key, value, unit).is_ok() {
                let turn = &mut Turn::new(0, None);
                _ = Breaker::new(&text, options, 0, turn)
                    .map(|mut b| json(b.snapshot(turn).fields()));
            }
        }
        let mut draft = Draft::default();
        _ = draft.set(&[&["breakers"], &parts[..]].concat(), value);
        _ = draft.set_env(&format!("BREAKER__{text}"), &text);
        _ = draft.finish();
    }
}

#[test]
fn a_manual_clock_only_moves_forward_and_never_reaches_never() {
    let clock = ManualClock::default();
    clock.advance_to(SECOND);
    clock.advance(5 * MS);
    clock.advance_to(0);
    assert_eq!((clock.now(), clock.unix_ms()), (1_005 * MS, 1_005));
    for to_the_end in [ManualClock::advance, ManualClock::advance_to] {
        to_the_end(&clock, NEVER);
        assert_eq!(clock.now(), NEVER - 1);
    }
}
