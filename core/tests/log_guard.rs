use libbreaker_core::log_guard::{GuardOptions, LogGuard};
use libbreaker_core::options::{Unit, Value};
use libbreaker_core::time::SECOND;

fn options(given: &[(&str, &str)]) -> Result<GuardOptions, String> {
    let mut options = GuardOptions::default();
    for (key, text) in given {
        options.set(key, Value::Text(text), Unit::Refused).map_err(|error| error.to_string())?;
    }
    Ok(options)
}

fn guard(max_count: &str) -> LogGuard {
    let given = [("maxCount", max_count), ("quiet_for", "10s"), ("MAX-TIMESTAMPS", "2")];
    LogGuard::new(options(&given).unwrap())
}

fn admit(guard: &mut LogGuard, seconds: &[u64]) -> Vec<Option<u64>> {
    seconds.iter().map(|second| guard.admit("Boom", second * SECOND, second * 1000)).collect()
}

#[test]
fn every_cycle_logs_exactly_max_count_lines() {
    for max_count in [1, 2, 5] {
        let mut guard = guard(&max_count.to_string());
        for second in 0..200 {
            let expected = match second % (max_count + 10) {
                0 if second > 0 => Some(10),
                place => (place < max_count).then_some(0),
            };
            assert_eq!(admit(&mut guard, &[second]), [expected], "{max_count} at {second}");
        }
    }
}

#[test]
fn counting_starts_again_after_a_gap() {
    assert_eq!(
        admit(&mut guard("2"), &[0, 9, 19, 28, 37]),
        [Some(0), Some(0), Some(0), Some(0), None]
    );
}

#[test]
fn a_clock_that_steps_back_stands_still() {
    assert_eq!(admit(&mut guard("1"), &[20, 0, 29, 30]), [Some(0), None, None, Some(2)]);
}

#[test]
fn the_snapshot_keeps_the_latest_quiet_periods() {
    let mut guard = guard("1");
    admit(&mut guard, &[0, 1, 20, 21, 40, 41, 42]);
    guard.admit("a \"b\"", 42 * SECOND, 0);
    let json = r#"{"Boom":{"count":7,"suppressed":4,"quiet":true,"triggered":[21000,41000]},"a \"b\"":{"count":1,"suppressed":0,"quiet":false,"triggered":[]}}"#;
    assert_eq!(guard.snapshot_json(51 * SECOND - 1), json);
    assert_eq!(guard.snapshot_json(51 * SECOND), json.replace("true", "false"));
}

#[test]
fn types_off_the_list_are_counted_and_always_log() {
    let mut options = options(&[]).unwrap();
    options.set_error_types(vec!["__proto__".into()]);
    let mut guard = LogGuard::new(options);
    let mut lines = |name| (0..9).filter_map(|_| guard.admit(name, 0, 0)).count();
    assert_eq!([lines("__proto__"), lines("constructor")], [5, 9]);
    let counts: Vec<_> = guard.snapshot(0).map(|(_, seen)| (seen.count, seen.suppressed)).collect();
    assert_eq!(counts, [(9, 4), (9, 0)]);
}

#[test]
fn a_million_types_push_out_only_the_stalest() {
    let mut guard = guard("1");
    for number in 0..1_000_000 {
        guard.admit(&number.to_string(), 0, 0);
        if number % 5000 == 0 {
            assert_eq!(admit(&mut guard, &[0]), [(number == 0).then_some(0)]);
        }
    }
    assert_eq!(guard.snapshot(0).count(), 10_000);
    assert_eq!(guard.snapshot(0).next().unwrap().0, "990001");
}

#[test]
fn bad_options_are_named() {
    for (given, message) in [
        (&[("max_cont", "1")][..], "did you mean max_count?"),
        (&[("max_count", "0")], "max_count: \"0\" must be a whole number from 1"),
        (&[("max_timestamps", "1001")], "from 1 to 1000"),
        (&[("quiet_for", "30")], "\"30s\" or \"30ms\""),
        (&[("quiet_for", "1s"), ("quietFor", "2s")], "quietFor is given twice"),
        (&[("error_types", "Boom")], "must be a list"),
        (&[("clock", "now")], "must be a ManualClock"),
    ] {
        let error = options(given).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
