//! Reading options, and what their layers come to.

use libbreaker_core::options::{Layer, Unit, Value, check_name, parse};
use libbreaker_core::time::{Nanos, Spelled};

use crate::harness::*;

fn effective(options: &str, patches: &[&str], expected: &str) {
    let rig = &mut Rig::new(options);
    patches.iter().for_each(|patch| rig.configure(patch).expect(patch));
    assert_fields(&rig.snapshot().options.fields(), expected, options);
}

fn error(options: &str) -> String {
    Rig::try_new(options).err().expect(options).to_string()
}

/// Keys, the values that they take as a snapshot shows them, and those that they refuse.
const RANGES: &[(&str, &str, &str)] = &[
    ("failing_for slow_call ramp_up max_wait timeout deadline", "1ms 365d off", "0ms 366d"),
    ("abandoned_after hedge_after inject_delay", "1ms 365d off", "0.9ms 366d"),
    ("window open_for retry_after_max probe_lease sync_interval", "1ms 365d", "0ms 366d off"),
    ("open_for_max retry_delay_max", "1ms 365d", "0ms 31536000001ms off"),
    ("retry_delay", "0ms 365d", "-1ms 366d off"),
    ("failure_rate slow_call_rate", "0.001% 100% off", "0% 100.1% -1%"),
    ("open_jitter retry_jitter quorum inject_delay_rate", "0% 100%", "101% -0.5 off"),
    ("retry_budget inject_failure_rate", "0% 100% off", "101% -1%"),
    ("consecutive_failures failure_count", "1 100001 2147483647 off", "0 1.5 2147483648"),
    ("max_concurrent", "1 1000000000 off", "0 1.5 -1 1000000001"),
    ("min_calls close_after reopen_after burst", "1 1000000000", "0 1000000001 off"),
    ("window_calls", "1 100000 off", "0 100001"),
    ("max_queue", "0 100000", "-1 100001 off"),
    ("shed_above", "1 99999 off", "0 100000"),
    ("probes", "1 100", "0 101 off"),
    ("hedges", "0 100", "-1 101 off"),
    ("retries", "0 1000000000", "-1 0.5 1000000001 off"),
    ("rate_limit", "0.001/365d 10/250ms 5/15s 1000000000/s off", "0/s -1/s 5 5/ 5/0s 5/2 /s 2e9/s"),
    ("open_at_capacity histogram adaptive_circuit adaptive_limit", "true false", "1 yes"),
    ("mode", "enforce dry_run force_open force_closed disabled", "off"),
    ("preset", "coldfusion breaker_box mjolnir adaptive off", "hystrix"),
    (
        "seed",
        "0 1234567890123456 10000000000000001 18446744073709551614",
        "-1 18446744073709551615",
    ),
    ("bulkhead", "off", "undefined"),
];

#[test]
fn every_key_has_its_range() {
    let mut untried = Rig::new("").snapshot().options.fields();
    for (keys, taken, refused) in RANGES {
        for key in keys.split(' ') {
            untried.retain(|(name, _)| *name != key);
            let needs = match key {
                "slow_call_rate" => "slow_call=1s",
                "shed_above" => "max_queue=100000",
                "open_for_max" | "retry_delay_max" => "open_for=1ms retry_delay=1ms",
                _ => "",
            };
            for value in taken.split(' ') {
                effective(&format!("{key}={value} {needs}"), &[], &format!("{key}={value}"));
            }
            if taken.ends_with("off") {
                effective(&format!("{key}=False {needs}"), &[], &format!("{key}=off"));
            } else if !taken.ends_with("false") {
                assert!(error(&format!("{key}=false {needs}")).starts_with(key));
            }
            for value in refused.split(' ').chain(["NaN", "inf", "-Infinity", "soon"]) {
                let message = error(&format!("{key}={value} {needs}"));
                assert!(message.contains(key) && message.contains(value), "{key}: {message}");
            }
            let wrong_type = Layer::default().set(key, Value::Unsupported("a list"), Unit::Seconds);
            assert!(wrong_type.unwrap_err().message().starts_with(&format!("{key}: a list ")));
        }
    }
    // A factor shows as a multiple of the whole.
    for (factor, shown) in [("1", "100%"), ("1.5", "150%"), ("100", "10000%")] {
        effective(&format!("retry_factor={factor}"), &[], &format!("retry_factor={shown}"));
    }
    for factor in ["0.99", "101", "-2", "200%", "off", "NaN"] {
        assert!(error(&format!("retry_factor={factor}")).contains("from 1 to 100"));
    }
    untried.retain(|(name, _)| *name != "retry_factor");
    assert_eq!(untried, []);
}

#[test]
fn a_failure_count_may_exceed_the_failure_times_that_are_kept() {
    let rig = &mut Rig::new("failure_count=250000");
    rig.calls(150_000, FAIL).pass(10_000).shows("window_failures=0");
    rig.calls(150_000, FAIL).pass(8_000).calls(99_999, FAIL);
    rig.shows("state=closed window_failures=249999").calls(1, FAIL).shows("state=open");
}

#[test]
fn values_have_many_spellings() {
    for (given, expected) in [
        ("openFor=1.5S OPEN-JITTER=.25 Mode=DryRun", "open_for=1.5s open_jitter=25% mode=dry_run"),
        ("open_for=+2e3ms window=25E-1minutes timeout=OFF", "open_for=2s window=150s timeout=off"),
        ("open_for=120m window=48hours timeout=0.5day", "open_for=2h window=2d timeout=12h"),
        ("failure_rate=0.30000000000000004 quorum=1 retries=-0", "failure_rate=30% quorum=100%"),
        ("probes=2.0 retries=1e2 retry_delay=0", "probes=2 retries=100 retry_delay=0ms"),
        ("rate_limit=90/1Minute histogram=on", "rate_limit=90/min histogram=true"),
        ("histogram=off preset=none seed=1e19", "histogram=false seed=10000000000000000000"),
        ("window=10000000000000000000e-18s", "window=10s"),
    ] {
        effective(given, &[], expected);
    }
}

#[test]
fn a_duration_may_have_several_parts_or_be_iso_8601() {
    let read = |text| parse::duration("key", Value::Text(text), Unit::Seconds);
    for (spellings, ms) in [
        ("PT10S|pt10s|Pt10S|10 seconds| 10 SECS |P0DT0H0M10S", 10_000),
        ("PT0.5S|PT0.500000000S|500 millis|500 Milliseconds|500msecs|0s500ms", 500),
        ("PT1M30S|1m30s|1M30S|1min 30s|1 minute 30 seconds|PT1.5M|PT90S", 90_000),
        ("1h 30min|1h30m0s|PT1H30M|1.5 hrs", 5_400_000),
        ("P1D|p1d|PT24H|1 day", 86_400_000),
        ("P1DT2H3M4.005S|1d2h3m4s5ms", 93_784_005),
    ] {
        spellings.split('|').for_each(|text| assert_eq!(read(text), Ok(ms * MS), "{text}"));
    }
    for (spellings, why) in [
        ("P1M|p1m|P1Y|P1Y2M3D|P1D30M|P1MT1S", r#"years, which vary; a minute is "PT1M""#),
        ("PT-1S|1m-30s|-1m30s", "is negative"),
        ("P|PT|P1|PT10|P1DT|PTT1S|PT500MS|PT1é|T1S|1m30|1 500ms|1,5s|1 month", "is not a duration"),
        ("30s1m|1m 500m|PT1S1S", "is not a duration"),
        ("PT0S|P366D|365d1ms|1e99d1e99h", "must be from 1ms to 365d"),
    ] {
        for text in spellings.split('|') {
            let message = read(text).expect_err(text).to_string();
            assert!(message.contains(text) && message.contains(why), "{message}");
        }
    }
    effective("rate_limit=3/PT1M30S", &[], "rate_limit=3/90s");
}

#[test]
fn only_a_typo_gets_a_suggestion() {
    let others = "maxAttempts enabled remarks name note description status type rate url v2 \
        max_calls min_wait consecutive_successes";
    for key in others.split(' ') {
        assert_eq!(error(&format!("{key}=1")), format!("unknown key \"{key}\""));
    }
    let suggests = |typo: &str, key: &str| {
        let message = error(&format!("{typo}=1"));
        assert!(message.ends_with(&format!("did you mean {key}?")), "{key}: {message}");
    };
    suggests("retry_delay_min", "retry_delay");
    suggests("retry_after", "open_for");
    suggests("retrys", "retries");
    suggests("failure_ratio", "failure_rate");
    suggests("consequtive_failurs", "consecutive_failures");
    for (key, _) in Rig::new("").snapshot().options.fields() {
        let letters = key.replace('_', "");
        for at in 1..letters.len() {
            let (before, letter, after) = (&letters[..at], &letters[at..=at], &letters[at + 1..]);
            suggests(&format!("{before}{after}"), key);
            suggests(&format!("{before}z{after}"), key);
            suggests(&format!("{before}{letter}{letter}{after}"), key);
        }
    }
}

#[test]
fn a_bare_number_takes_the_unit_of_its_host() {
    use Value::{Duration, Null, Number, Text};
    let cases: [(_, _, Option<Nanos>); 10] = [
        (Number("0.3"), Unit::Seconds, Some(300 * MS)),
        (Number("1e-3"), Unit::Seconds, Some(MS)),
        (Number("1.5"), Unit::Milliseconds, Some(1_500_000)),
        (Number("30"), Unit::Refused, None),
        (Text("30"), Unit::Seconds, None),
        (Text("30"), Unit::Milliseconds, None),
        (Text(" 2 min\r"), Unit::Refused, Some(120 * SECOND)),
        (Duration(MS), Unit::Refused, Some(MS)),
        (Duration(NEVER), Unit::Refused, None),
        (Null, Unit::Seconds, None),
    ];
    for (value, unit, expected) in cases {
        assert_eq!(parse::duration("trip", value, unit).ok(), expected, "{value} in {unit:?}");
    }
    let century = 100 * 365 * 86_400 * SECOND;
    for (value, expected) in [
        (Number("0"), Some(0)),
        (Number("1e300"), Some(century)),
        (Duration(NEVER), Some(century)),
        (Number("Infinity"), Some(NEVER)),
        (Number("inf"), Some(NEVER)),
        (Text("off"), Some(NEVER)),
        (Text("false"), Some(NEVER)),
        (Number("-1"), None),
        (Number("NaN"), None),
    ] {
        assert_eq!(parse::timeout(value, Unit::Seconds).ok(), expected, "{value}");
    }
}

#[test]
fn errors_name_the_key_the_value_and_the_mend() {
    for (options, expected) in [
        ("openFor=30", r#"openFor: "30" has no unit; write "30s" or "30ms""#),
        ("open_for=soon", r#"open_for: "soon" is not a duration; write one like "30s""#),
        ("open_for=.s", r#"open_for: ".s" is not a duration; write one like "30s""#),
        ("open_for=1.2.3s", r#"open_for: "1.2.3s" is not a duration"#),
        ("open_for=-1s", r#"open_for: "-1s" is negative; a duration cannot be"#),
        ("open_for=400d", r#"open_for: "400d" must be from 1ms to 365d"#),
        ("quorum=50", r#"quorum: "50" is more than the whole; for per cent write "50%""#),
        ("quorum=100", r#"quorum: "100" is more than the whole; for per cent write "100%""#),
        ("quorum=101", r#"quorum: "101" must be a share from 0% up to 100%, like 0.5 or "50%""#),
        ("failure_rate=0", "must be a share above 0% and up to 100%, like 0.5 or \"50%\""),
        ("probes=0", r#"probes: "0" must be a whole number from 1 to 100"#),
        ("rate_limit=100", r#""100" is not a rate; write one like "100/s" or "10/250ms""#),
        ("preset=x", r#"preset: "x" must be one of coldfusion, breaker_box, mjolnir"#),
        ("failure_rat=1", r#"unknown key "failure_rat"; did you mean failure_rate?"#),
        ("fallbak=1", "did you mean fallback?"),
        ("timeuot=1", "did you mean timeout?"),
        ("maxRetries=1", "did you mean retries?"),
        ("concurrency=1", "did you mean max_concurrent?"),
        ("resetTimeout=1", "did you mean open_for?"),
        ("recovery_timeout=1", "did you mean open_for?"),
        ("fail_max=1", "did you mean consecutive_failures?"),
        ("errorThresholdPercentage=1", "did you mean failure_rate?"),
        ("failIf=1", "failIf can be given only in code, to a new breaker"),
        ("open_for=1s openFor=1s", "open_for is given twice; keep one"),
        ("window=1s window_calls=5", "window_calls replaces window; give only one of them"),
        ("window_calls=5 window=1s", "window_calls replaces window; give only one of them"),
        ("slow_call_rate=5%", r#"slow_call_rate needs slow_call, such as "2s""#),
        (
            "window_calls=5 min_calls=6",
            "min_calls (6) must not exceed window_calls (5); change one",
        ),
        ("window_calls=5 failure_count=6", "failure_count (6) must not exceed window_calls (5)"),
        ("open_for_max=1s", "open_for (5s) must not exceed open_for_max (1s)"),
        ("retry_delay_max=9ms", "retry_delay (100ms) must not exceed retry_delay_max (9ms)"),
        ("max_queue=5 shed_above=5", "shed_above (5) must be below max_queue (5)"),
    ] {
        assert!(error(options).contains(expected), "{options}: {}", error(options));
    }
}

#[test]
fn off_is_suggested_only_where_it_was_meant_and_is_taken() {
    let suggests = |options| error(options).ends_with(r#"; to turn it off write "off""#);
    assert!(["timeout=0", "max_concurrent=Infinity"].into_iter().all(suggests));
    let padded = Layer::default().set("timeout", Value::Text(" 0 "), Unit::Refused).unwrap_err();
    assert!(padded.message().ends_with(r#"write "off""#), "{padded}");
    assert!(!["timeout=soon", "open_for=0", "probes=false"].into_iter().any(suggests));
}

#[test]
fn a_message_stays_one_short_line() {
    let text = format!("a\n{}", "é".repeat(10_000));
    for (key, value) in [(&*text, "1"), ("mode", &*text), ("open_for", &*text)] {
        let error = Layer::default().set(key, Value::Text(value), Unit::Refused).unwrap_err();
        assert!(error.message().len() < 200 && !error.message().contains('\n'), "{error}");
    }
}

#[test]
fn a_name_is_1_to_256_bytes() {
    let taken = [0, 1, 256, 257].map(|bytes| check_name(&"x".repeat(bytes)).is_ok());
    assert_eq!(taken, [false, true, true, false]);
    assert!(error("bulkhead=").contains("bulkhead: a name must be 1 to 256 bytes long, not 0"));
}

#[test]
fn null_is_not_given() {
    let mut options = Layer::default();
    options.set("open_for", Value::Null, Unit::Refused).unwrap();
    assert!(options.is_empty());
    options.set("open_for", Value::Text("1s"), Unit::Refused).unwrap();
    assert!(!options.is_empty() && options.set("opn_for", Value::Null, Unit::Refused).is_err());
}

#[test]
fn some_defaults_follow_other_options() {
    for (given, expected) in [
        ("consecutive_failures=5", "failing_for=off failure_rate=off"),
        ("failure_count=5 failure_rate=9%", "failing_for=off failure_rate=9%"),
        ("failure_count=off failure_rate=off", "failing_for=1s failure_rate=off"),
        ("window_calls=5", "min_calls=5 window=off"),
        ("window_calls=50", "min_calls=20"),
        ("window_calls=off window=1s", "window=1s window_calls=off"),
        ("open_for=30s", "open_for_max=30s probe_lease=30s"),
        ("open_for=1h", "open_for_max=1h probe_lease=1min"),
        ("retry_delay=1s", "retry_delay_max=10s"),
        ("retry_delay=1min", "retry_delay_max=1min"),
        ("rate_limit=10.5/250ms", "burst=10"),
        ("rate_limit=0.5/s", "burst=1"),
        ("max_wait=1s", "max_queue=1000"),
        ("max_wait=1s shed_above=500", "max_queue=1000"),
        ("max_wait=1s max_queue=0", "max_queue=0"),
        ("max_wait=off", "max_queue=0"),
    ] {
        effective(given, &[], expected);
    }
}

#[test]
fn presets_expand_under_the_other_keys_of_their_layer() {
    for (given, expected) in [
        ("preset=coldfusion", "failure_count=10 window=1min open_for=1min max_concurrent=10"),
        ("preset=coldfusion", "open_at_capacity=true failure_rate=off failing_for=off"),
        ("preset=BreakerBox", "failure_count=2 window=2min open_for=1h quorum=0%"),
        ("preset=mjolnir", "failure_rate=50% failing_for=off min_calls=10 window=30s"),
        ("preset=mjolnir", "open_for=10s max_concurrent=10 timeout=2s"),
        ("timeout=off preset=mjolnir window_calls=40", "timeout=off window=off window_calls=40"),
    ] {
        effective(given, &[], expected);
    }
}

#[test]
fn configure_merges_and_derives_the_defaults_afresh() {
    for (given, patches, expected) in [
        ("open_for=9s probes=2", &["open_for=3s"][..], "open_for_max=3s probe_lease=3s probes=2"),
        ("open_for=9s", &["open_for=default"], "open_for=5s"),
        ("consecutive_failures=5", &["consecutive_failures=off"], "failure_rate=50%"),
        ("window=1s", &["window_calls=5"], "window=off window_calls=5"),
        ("window=1s", &["window_calls=5", "window_calls=default"], "window=10s"),
        ("window=1s", &["window_calls=off", "window_calls=default"], "window=1s"),
        ("window_calls=5", &["window=1s", "window=default"], "window=10s window_calls=off"),
        ("preset=mjolnir probes=2", &["preset=breaker_box"], "timeout=off open_for=1h probes=2"),
        ("preset=mjolnir timeout=1s", &["timeout=default"], "timeout=2s"),
        ("rate_limit=5/s", &["rate_limit=off"], "rate_limit=off burst=off"),
    ] {
        effective(given, patches, expected);
    }
}

#[test]
fn a_refused_configure_applies_and_keeps_nothing() {
    let rig = &mut Rig::new("open_for_max=9s");
    let before = rig.snapshot();
    assert!(rig.configure("probes=2 open_for=10s").is_err());
    rig.configure("").unwrap();
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn the_defaults_as_json() {
    let expected = r#"{"failing_for":1000,"failure_rate":0.5,"consecutive_failures":null,
        "failure_count":null,"slow_call_rate":null,"slow_call":null,"min_calls":20,"window":10000,
        "window_calls":null,"open_for":5000,"open_for_max":5000,"open_jitter":0,
        "retry_after_max":300000,"probes":1,"probe_lease":5000,"close_after":1,"reopen_after":1,
        "ramp_up":null,"max_concurrent":null,"open_at_capacity":false,"rate_limit":null,"burst":null,
        "max_queue":0,"max_wait":null,"shed_above":null,"bulkhead":null,"timeout":null,
        "deadline":null,"abandoned_after":1000,"retries":0,"retry_delay":100,"retry_delay_max":10000,
        "retry_jitter":1,"retry_budget":0.2,"mode":"enforce","quorum":0.51,"sync_interval":100,
        "histogram":false,"seed":null,"preset":null,"adaptive_circuit":false,"adaptive_limit":false,
        "retry_factor":2,"hedge_after":null,"hedges":1,"inject_failure_rate":null,"inject_delay":null,
        "inject_delay_rate":1}"#;
    // With nothing given the defaults are read from the table, and otherwise some are derived.
    for options in ["", "probes=1"] {
        let found = json(Rig::new(options).snapshot().options.fields());
        assert_eq!(found, expected.split_whitespace().collect::<String>());
    }
}

#[test]
fn a_spelled_duration_reads_back_as_itself() {
    let random = &mut Random(0);
    for _ in 0..1_000 {
        let unit = random.pick(&[1, 1_000, MS, SECOND, 60 * SECOND, 3_600 * SECOND]);
        let length = random.below(5_000) as u64 * unit;
        let text = Spelled(length).to_string();
        assert_eq!(parse::span("", Value::Text(&text), Unit::Refused), Ok(length), "{text}");
    }
}
