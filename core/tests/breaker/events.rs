//! Events, summaries, messages and the histogram.

use libbreaker_core::*;

use crate::harness::*;

#[test]
fn a_call_tells_its_events_in_order() {
    let rig = &mut Rig::new("consecutive_failures=2 retries=1");
    for (wait, report, expected) in [
        (0, OK, "started success completed"),
        (0, CANCEL, "started ignored completed"),
        (0, FAIL, "started failure retry started failure opened fallback completed"),
        (0, OK, "rejected fallback completed"),
        (5_000, FAIL, "half_opened started failure opened rejected fallback completed"),
        (5_000, OK, "half_opened started success closed completed"),
    ] {
        rig.pass(wait).play(PLAIN, &[(1, report)]);
        assert_eq!(rig.heard(), expected);
    }
    for (mode, expected, fallbacks) in [("enforce", "fallback", 4), ("disabled", "", 4)] {
        rig.configure(&format!("mode={mode}")).unwrap();
        rig.visit(Breaker::record_fallback);
        assert_eq!((&*rig.heard(), rig.snapshot().fallbacks), (expected, fallbacks));
    }
    rig.play(PLAIN, &[(1, FAIL)]);
    assert_eq!(rig.heard(), "");
}

/// Causes an event of every kind but `store_error`.
fn eventful(heard: Heard) -> Vec<Event> {
    let rig = &mut Rig::new("consecutive_failures=2 retries=1 retry_jitter=0 timeout=20ms");
    rig.breaker().listen(heard);
    rig.play(PLAIN, &[(3, FAIL), (0, TIME_OUT)]);
    rig.pass(1_000).refusal();
    rig.pass(4_000).calls(1, Report::Ignored);
    rig.play(Plan { returning: true, ..PLAIN }, &[(7, OK)]);
    rig.events.clone()
}

#[test]
fn events_as_json() {
    let expected = r#"{"kind":"started"} {"kind":"failure","duration":3,"timed_out":false,"injected":false}
        {"kind":"retry","attempt":2,"delay":100} {"kind":"started"}
        {"kind":"failure","duration":20,"timed_out":true,"injected":false}
        {"kind":"opened","previous":"closed","rule":"consecutive_failures","window_calls":2,
            "window_failures":2,"window_slow":0,"consecutive_failures":2,"retry_after":5000,
            "concurrency_limit":null,"usual_failure_rate":null,"usual_duration":null,"overdue_after":null}
        {"kind":"fallback"}
        {"kind":"completed","status":"timed_out","duration":123,"target_duration":23,"attempts":2,
            "form":"throw"}
        {"kind":"rejected","reason":"open","retry_after":4000,"dry_run":false}
        {"kind":"half_opened"} {"kind":"started"} {"kind":"ignored","duration":0}
        {"kind":"started"} {"kind":"success","duration":7} {"kind":"closed"}
        {"kind":"completed","status":"ok","duration":7,"target_duration":7,"attempts":1,
            "form":"return"}"#;
    let found: String = eventful(Heard::ALL).iter().map(|event| json(event.fields())).collect();
    assert_eq!(found, expected.split_whitespace().collect::<String>());
}

#[test]
fn events_as_numbers() {
    use libbreaker_core::protocol::Number::{self, Absent, Count, Time};
    let events = eventful(Heard::ALL);
    let last = |kind| events.iter().rfind(|event| event.kind() == kind).unwrap().clone();
    let (closed, rule) = (State::Closed as u64, Rule::ConsecutiveFailures as u64);
    let figures = [closed, rule, 2, 2, 0, 2].map(Count);
    for (event, expected) in [
        (last(EventKind::Failure), &[Time(20 * MS), Count(1), Count(0)][..]),
        (last(EventKind::Rejected), &[Count(Reason::Open as u64), Time(4_000 * MS), Count(0)]),
        (last(EventKind::Opened), &[&figures[..], &[Time(5_000 * MS)]].concat()),
        (Event::Failure { duration: None, timed_out: false }, &[Absent, Count(0), Count(0)]),
        (Event::StoreError { message: "down".into() }, &[]),
    ] {
        let mut expected = expected.to_vec();
        expected.resize(Number::MOST, Absent);
        assert_eq!(event.numbers()[..], expected, "{event:?}");
    }
    let found = json(Event::StoreError { message: "down".into() }.fields());
    assert_eq!(found, r#"{"kind":"store_error","message":"down"}"#);
}

#[test]
fn only_heard_events_are_made() {
    for kind in EventKind::ALL {
        let mut expected = eventful(Heard::ALL);
        expected.retain(|event| event.kind() == *kind);
        assert_eq!(eventful(Heard::default().with(*kind).with(*kind)), expected, "{kind}");
    }
}

#[test]
#[rustfmt::skip]
fn an_opening_names_its_rule_and_figures() {
    type Cause = fn(&mut Rig);
    let cases: [(&str, Cause, &str); 8] = [
        ("", |rig| _ = rig.calls(10, OK).calls(10, FAIL),
            "(failure_rate): 10 of 20 calls failed, 10 in a row; next probe in 5s"),
        ("", |rig| _ = rig.calls(9, FAIL).pass(1_000).calls(1, asking(90_000)),
            "(failing_for): 10 of 10 calls failed, 10 in a row; next probe in 90s"),
        ("failure_count=2", |rig| _ = rig.calls(1, FAIL).calls(1, OK).calls(1, FAIL),
            "(failure_count): 2 of 3 calls failed, 1 in a row; next probe in 5s"),
        ("slow_call=1s slow_call_rate=50% min_calls=2", |rig| _ = rig.calls(1, OK).play(PLAIN, &[(1_000, OK)]),
            "(slow_call_rate): 0 of 2 calls failed, 1 slow; next probe in 5s"),
        ("", |rig| _ = rig.trip(Some(1)).pass(1).calls(1, FAIL),
            "(reopen_after): 0 of 0 calls failed; next probe in 5s"),
        ("", |rig| _ = rig.calls(3, OK).trip(Some(60_000)),
            "(trip): 0 of 3 calls failed; next probe in 1min"),
        ("max_concurrent=1 open_at_capacity=on", |rig| _ = rig.permit(),
            "(open_at_capacity): 0 of 0 calls failed, 1 in flight"),
        ("", |rig| rig.configure("mode=force_open").unwrap(), "(force_open): 0 of 0 calls failed"),
    ];
    for (options, cause, expected) in cases {
        let rig = &mut Rig::new(options);
        cause(rig);
        let opening = rig.events.iter().rfind(|event| event.kind() == EventKind::Opened);
        let Some(&Event::Opened { summary, .. }) = opening else { panic!("{expected}") };
        let expected = format!("breaker \"api\" is open {expected}");
        assert_eq!(summary.text("api"), expected);
        assert_eq!(rig.start().unwrap_err().message("api"), expected);
    }
}

#[test]
fn a_summary_keeps_the_figures_that_opened_the_circuit() {
    let rig = &mut Rig::new("failure_count=1 open_for=1min");
    assert_eq!(rig.calls(1, OK).visit(Breaker::summary).to_string(), "closed: 0 of 1 calls failed");
    rig.calls(1, FAIL).pass(30_000).now += 1;
    let expected = "open (failure_count): 1 of 2 calls failed, 1 in a row; next probe in 30s";
    assert_eq!(rig.shows("window_calls=0").visit(Breaker::summary).to_string(), expected);
}

#[test]
fn messages_quote_the_name() {
    let mut rejection = Rig::new("mode=force_open").start().unwrap_err();
    let mut messages = Vec::new();
    for reason in Reason::ALL {
        rejection.reason = *reason;
        let message = rejection.message("a\"\\\n\u{1f} é");
        assert!(message.starts_with(r#"breaker "a\"\\\u000a\u001f é" "#), "{message}");
        assert!(!messages.contains(&message));
        messages.push(message);
    }
    let expected = "the call through breaker \"api\" timed out after 1.5s";
    assert_eq!(timeout_message("api", 1_500 * MS - 1), expected);
}

#[test]
fn a_snapshot_as_json() {
    let rig = &mut Rig::new("rate_limit=3/s mode=dry_run open_for=1.5ms");
    rig.calls(1, OK).calls(2, TIME_OUT).calls(3, FAIL).calls(4, CANCEL).permit();
    rig.configure("mode=enforce").unwrap();
    rig.trip(None).refusal();
    let snapshot = rig.snapshot();
    let counted = [(Reason::RateLimit, true), (Reason::RateLimit, false), (Reason::Open, false)];
    assert_eq!(counted.map(|(reason, dry_run)| snapshot.rejected_for(reason, dry_run)), [8, 0, 1]);
    let expected = r#"{"name":"api","state":"open","mode":"enforce","options":OPTIONS,
        "retry_after":1.5,"in_flight":1,"queued":0,"consecutive_failures":2,"window_calls":3,
        "window_failures":2,"window_slow":0,"successes":1,"failures":5,"timeouts":2,"ignored":4,
        "rejected":9,"retries":0,"fallbacks":0,"hedges":0,"injected_failures":0,
        "injected_delays":0,"rule":"trip","concurrency_limit":null,"usual_failure_rate":null,
        "usual_duration":null,"overdue_after":null}"#;
    let found = json(snapshot.fields()).replace(&json(snapshot.options.fields()), "OPTIONS");
    assert_eq!(found, expected.split_whitespace().collect::<String>());
}

fn timed(rig: &mut Rig, command: Option<&str>, attempts: &[(u64, Report)]) -> Vec<Histogram> {
    for attempt in attempts {
        rig.play(Plan { command, ..Plan::default() }, &[*attempt]);
    }
    rig.snapshot().histograms
}

#[test]
fn the_histogram_counts_outcomes_by_command() {
    let attempts = [(1, OK), (2, FAIL), (5, OK), (30_000, OK), (30_001, OK), (9, CANCEL)];
    assert_eq!(timed(&mut Rig::new(""), Some("charge"), &attempts), []);
    let rig = &mut Rig::new("histogram=true");
    assert_eq!(rig.calls(2, OK).snapshot().histograms[0].counts[0], 2);
    let [plain, charge] = &timed(rig, Some("charge"), &attempts)[..] else { panic!() };
    assert_eq!((&plain.command, plain.counts.iter().sum()), (&None, 2_u64));
    assert_eq!(charge.counts, [1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1]);
    assert_eq!((charge.command.as_deref(), charge.sum_us), (Some("charge"), 60_009_000));
}

#[test]
fn commands_past_a_hundred_count_under_none() {
    let rig = &mut Rig::new("histogram=true");
    (0..300).for_each(|command| _ = timed(rig, Some(&command.to_string()), &[(0, OK)]));
    let counts: Vec<_> =
        rig.snapshot().histograms.iter().map(|histogram| histogram.counts[0]).collect();
    assert_eq!(counts, [&[200][..], &[1; 100]].concat());
}
