use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use libbreaker::*;

use crate::support::*;

fn saved(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, content).unwrap();
    path
}

fn option(breaker: &Breaker, key: &str) -> Setting {
    breaker.snapshot().options[key].clone()
}

#[test]
fn later_layers_win() {
    let registry = Registry::new();
    registry.configure_json(r#"{"defaults": {"retries": 1, "probes": 1, "min_calls": 1, "close_after": 1}, "breakers": {"a": {"min_calls": 3, "close_after": 3}}}"#).unwrap();
    let breaker = registry.get_with("a", &Options::new().probes(2).min_calls(2)).unwrap();
    breaker.configure(Options::new().close_after(4)).unwrap();
    let again = registry.get_with("a", &Options::new().probes(9)).unwrap();
    let values = ["retries", "probes", "min_calls", "close_after"].map(|key| option(&again, key));
    assert_eq!(values, [1, 2, 3, 4].map(Setting::Count));
    assert!(registry.get_with("a", &Options::new().probes(0)).is_err());
}

#[test]
fn a_file_as_people_save_it_loads_like_a_clean_one() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for path in [
        saved("clean.toml", "[breakers.a]\nopen_for = \"30s\"\n"),
        saved("saved.toml", "\u{feff}\r\n[Breakers.a]\r\n\r\nOpenFor = \"30S\"\r\n"),
        saved("clean.yaml", "breakers:\n  a:\n    open_for: 30s\n"),
        saved(
            "saved.YML",
            "\u{feff}---\r\nBreakers:\r\n\r\n  a:\r\n    OpenFor: pt30s \r\n---\r\n",
        ),
        saved("utf16.yaml", utf16("\u{feff}breakers:\r\n  a: {open_for: 30s}\r\n")),
        saved("saved.JSON", "\u{feff}{\r\n\"BREAKERS\": {\"a\": {\"open-for\": \"30 s\"}}}\r\n"),
    ] {
        let breaker = Registry::load(path).unwrap().get("a").unwrap();
        assert_eq!(option(&breaker, "open_for"), Setting::Duration(ms(30_000)));
    }
}

#[test]
fn reload_keeps_the_state_and_a_bad_file_changes_nothing() {
    let registry = Registry::load(saved("reload.toml", "breakers.mail.open_for = '1h'")).unwrap();
    let mail = registry.get("mail").unwrap();
    mail.trip();
    saved("reload.toml", "breakers.mail.retries = 2");
    registry.reload().unwrap();
    saved("reload.toml", "[breakers.mail]\nretries = 3\nopen_for = 30");
    let error = registry.reload().unwrap_err().to_string();
    assert!(
        ["reload.toml", "mail", "open_for", "30ms"].iter().all(|part| error.contains(part)),
        "{error}"
    );
    saved("reload.toml", "");
    assert!(registry.reload().unwrap_err().to_string().contains("empty"));
    assert_eq!((option(&mail, "retries"), mail.state()), (Setting::Count(2), State::Open));
}

#[test]
fn a_huge_or_deep_file_is_refused() {
    for (path, why) in [
        (saved("huge.toml", vec![b'\n'; (8 << 20) + 1]), "8 MiB"),
        (saved("huge.yaml", vec![b'\n'; (8 << 20) + 1]), "8 MiB"),
        (saved("flow.yaml", format!("defaults: {}", "[".repeat(100_000))), "flow.yaml"),
        (saved("block.yaml", "- ".repeat(100_000)), "block.yaml"),
        (saved("deep.json", r#"{"defaults":"#.repeat(100_000)), "deep.json"),
        (saved("deep.toml", format!("defaults = {}", "[".repeat(100_000))), "deep.toml"),
    ] {
        let error = Registry::load(path).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_name_with_a_dot_works_once_it_is_quoted_as_the_error_says() {
    for (file, split, whole) in [
        ("dot.toml", "[breakers.orders.v2]\nprobes = 2", "[breakers.\"orders.v2\"]\nprobes = 2"),
        ("dot.yaml", "breakers: {orders: {v2: {probes: 2}}}", "breakers: {orders.v2: {probes: 2}}"),
        (
            "dot.json",
            r#"{"breakers": {"orders": {"v2": {"probes": 2}}}}"#,
            r#"{"breakers": {"orders.v2": {"probes": 2}}}"#,
        ),
    ] {
        let error = Registry::load(saved(file, split)).unwrap_err().to_string();
        assert!(error.ends_with(r#""v2"; if the name has dots, quote it: "orders.v2""#), "{error}");
        let breaker = Registry::load(saved(file, whole)).unwrap().get("orders.v2").unwrap();
        assert_eq!(option(&breaker, "probes"), Setting::Count(2));
    }
}

#[test]
fn the_environment_can_make_every_breaker_a_dry_run() {
    const VARIABLE: &str = "BREAKER__DEFAULTS__MODE";
    if std::env::var_os(VARIABLE).is_some() {
        let registry =
            Registry::load(saved("environment.toml", "breakers.a.mode = 'enforce'")).unwrap();
        return println!(
            "{:?}",
            ["a", "b"].map(|name| registry.get(name).unwrap().snapshot().mode)
        );
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    let output =
        this_test.args(["the_environment_can", "--nocapture"]).env(VARIABLE, "dry_run").output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("[DryRun, DryRun]"));
}

#[test]
fn commands_have_timeouts_and_breakers_share_a_bulkhead() {
    let registry = Registry::with_clock(&ManualClock::new());
    let config = "defaults.bulkhead = 'db'\nbulkheads.db.max_concurrent = 1\nbreakers.a.commands.scan.timeout = '9s'";
    registry.configure_toml(config).unwrap();
    let [a, b] = ["a", "b"].map(|name| registry.get(name).unwrap());
    assert_eq!(a.call().command("scan").try_execute(up).timeout, Some(ms(9000)));
    let log = Log::of(&b, &[EventKind::Rejected], |event| {
        format!("{:?}", (event.reason, event.bulkhead))
    });
    let _held = a.start().unwrap();
    assert!(b.execute(up).is_err());
    assert_eq!(log.take(), ["(Some(Bulkhead), Some(\"db\"))"]);
    let RegistrySnapshot { breakers, bulkheads, .. } = registry.snapshot();
    assert_eq!((breakers["b"].rejected, bulkheads["db"].in_flight), (1, 1));
    assert_eq!(bulkheads["db"].options["max_concurrent"], Setting::Count(1));
}

#[test]
fn a_registry_listener_hears_old_and_new_breakers_until_it_leaves() {
    let (registry, log) = (Registry::new(), Log::default());
    let (old, lines) = (registry.get("old").unwrap(), log.clone());
    let subscription = registry.on(EventKind::Opened, move |event| lines.push(event.breaker));
    registry.get("new").unwrap().trip();
    registry.configure_toml("breakers.old.mode = 'force_open'").unwrap();
    subscription.unsubscribe();
    registry.get("unheard").unwrap().trip();
    assert_eq!((log.take(), old.state()), (vec!["new".into(), "old".into()], State::Open));
}

#[test]
fn a_name_has_one_breaker_even_past_max_breakers() {
    let registry = Registry::new();
    registry.configure_toml("max_breakers = 2").unwrap();
    let held = registry.get("held").unwrap();
    (0..10).for_each(|name| drop(registry.get(&name.to_string())));
    held.trip();
    assert_eq!(registry.get("held").unwrap().state(), State::Open);
    registry.clear();
    assert!(registry.snapshot().breakers.is_empty());
    circuit_for("shared").unwrap().trip();
    assert_eq!(default_registry().get("shared").unwrap().state(), State::Open);
}

#[test]
fn promtool_accepts_the_metrics() {
    let clock = ManualClock::new();
    let registry = Registry::with_clock(&clock);
    registry.configure_toml("bulkheads.db.max_concurrent = 4").unwrap();
    let options =
        Options::new().histogram(true).rate_limit("90/min").timeout(ms(1500)).deadline(ms(9000));
    let odd = registry.get_with("a\"b\\\né", &options.max_concurrent(3)).unwrap();
    for (command, took) in [("x\"", 5), ("x\"", 6), ("", 0)] {
        let _ = odd.call().command(command).execute(|attempt| {
            clock.advance(ms(took));
            up(attempt)
        });
    }
    let dry = registry.get_with("dry", &Options::new().mode(Mode::DryRun)).unwrap();
    dry.trip();
    assert_eq!(dry.execute_or(down, |_| Ok(2)), Ok(2));

    let text = registry.prometheus();
    for line in [
        r#"breaker_state{breaker="dry",state="open"} 1"#,
        r#"breaker_state{breaker="dry",state="closed"} 0"#,
        r#"breaker_mode{breaker="dry",mode="dry_run"} 1"#,
        r#"breaker_calls_total{breaker="dry",outcome="failure"} 1"#,
        r#"breaker_rejections_total{breaker="dry",reason="open",dry_run="true"} 1"#,
        r#"breaker_fallbacks_total{breaker="dry"} 1"#,
        r#"breaker_rejections_total{breaker="a\"b\\\né",reason="shed",dry_run="false"} 0"#,
        r#"breaker_rate_limit_per_second{breaker="a\"b\\\né"} 1.5"#,
        r#"breaker_timeout_seconds{breaker="a\"b\\\né"} 1.5"#,
        r#"breaker_call_duration_seconds_bucket{breaker="a\"b\\\né",command="x\"",le="0.005"} 1"#,
        r#"breaker_call_duration_seconds_bucket{breaker="a\"b\\\né",command="x\"",le="+Inf"} 2"#,
        r#"breaker_call_duration_seconds_sum{breaker="a\"b\\\né",command="x\""} 0.011"#,
        r#"breaker_call_duration_seconds_count{breaker="a\"b\\\né",command=""} 1"#,
        r#"breaker_bulkhead_max_concurrent{bulkhead="db"} 4"#,
    ] {
        assert!(text.lines().any(|other| other == line), "{line} in\n{text}");
    }
    assert_eq!(Registry::new().prometheus(), "");

    let promtool = std::env::var_os("PROMTOOL").unwrap_or("promtool".into());
    let promtool = Command::new(promtool).args(["check", "metrics"]).stdin(Stdio::piped()).spawn();
    let mut promtool = promtool.expect("promtool, which `make test-rust` installs");
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}
