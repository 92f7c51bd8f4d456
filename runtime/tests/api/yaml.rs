use libbreaker::*;

/// Asserts that each of the named breakers gets the same options from both texts.
#[track_caller]
fn same(yaml: &str, toml: &str, names: &[&str]) {
    let (ours, theirs) = (Registry::new(), Registry::new());
    ours.configure_yaml(yaml).unwrap();
    theirs.configure_toml(toml).unwrap();
    for name in names {
        let options = |registry: &Registry| registry.get(name).unwrap().snapshot().options;
        assert_eq!(options(&ours), options(&theirs), "{name}");
    }
}

fn error(yaml: &str) -> String {
    Registry::new().configure_yaml(yaml).expect_err(yaml).to_string()
}

#[test]
fn values_are_read_as_they_were_typed() {
    let yaml = "
        store: off
        defaults:
          failure_rate: 0.57
          quorum: 25%
          seed: 18446744073709551614
          failing_for: off
          abandoned_after: false  # a comment
          histogram: on
          rate_limit: 100/s
          timeout: ~
          deadline:
          retries: !!int '2'";
    let toml = "[defaults]
        failure_rate = '57%'
        quorum = 0.25
        seed = '18446744073709551614'
        failing_for = false
        abandoned_after = 'off'
        histogram = true
        rate_limit = '100/s'
        retries = 2";
    same(yaml, toml, &["a"]);
    ["", "# nothing\n", "---\n", "breakers:\n", "{}"]
        .iter()
        .for_each(|yaml| same(yaml, "", &["a"]));
}

#[test]
fn any_word_or_number_is_a_name() {
    for name in ["on", "no", "off", "true", "null", "404", "007", "1.10", "2026-01-01"] {
        let yaml = format!("breakers:\n  {name}:\n    probes: 2");
        same(&yaml, &format!("breakers.'{name}'.probes = 2"), &[name]);
    }
    for name in ["no", "404", "'null'"] {
        let yaml = format!("bulkheads:\n  {name}:\ndefaults:\n  bulkhead: {name}");
        let name = name.trim_matches('\'');
        same(&yaml, &format!("bulkheads.{name} = {{}}\ndefaults.bulkhead = '{name}'"), &["a"]);
    }
}

#[test]
fn anchors_and_merge_keys_work() {
    let yaml = "
        x-patient: &patient {timeout: &long 9s, retries: 3}
        breakers:
          a: &strict {timeout: 1s, probes: 2}
          b: *strict
          c: &merged
            probes: 4
            <<: [*strict, *patient]
          d:
            <<: *merged
            timeout: *long";
    let toml = "[breakers]
        a = {timeout = '1s', probes = 2}
        b = {timeout = '1s', probes = 2}
        c = {timeout = '1s', probes = 4, retries = 3}
        d = {timeout = '9s', probes = 4, retries = 3}";
    same(yaml, toml, &["a", "b", "c", "d"]);
}

#[test]
fn ten_thousand_breakers_may_share_an_anchor() {
    let first = "breakers:\n  a: &a {timeout: 1s, open_for: 30s, retries: 2, probes: 2}\n";
    let others: String = (0..10_000).map(|name| format!("  {name}: {{<<: *a}}\n")).collect();
    let last = "breakers.9999 = {timeout = '1s', open_for = '30s', retries = 2, probes = 2}";
    same(&format!("{first}{others}"), last, &["9999"]);
}

#[test]
fn an_alias_bomb_is_refused() {
    for shape in ["[@, @, @]", "{a: @, b: @, c: @}", "{<<: [@, @, @]}"] {
        let level = |n| format!("x-{n}: &{n} {}\n", shape.replace('@', &format!("*{}", n - 1)));
        let levels: String = (1..99).map(level).collect();
        let message = error(&format!("x-0: &0 {{a: b}}\n{levels}"));
        assert!(message.contains("aliases come to more than 8 MiB"), "{message}");
    }
}

#[test]
fn an_error_names_the_cause_and_no_password() {
    for (yaml, expected) in [
        ("breakers:\n  a: {probes: 2}\n  a: {retries: 2}", "duplicate key \"a\" at line 3"),
        ("defaults: {open_for: 1s, openFor: 2s}", "open_for is given twice"),
        ("defaults: {probes: 2}\n---\ndefaults: {retries: 2}", "several YAML documents"),
        ("defaults: &a {<<: *a}", "an alias inside its own anchor at line 1"),
        ("defaults: *missing", "unknown anchor at line 1"),
        ("defaults: {<<: 1}", "<< needs a table"),
        ("defaults: {'<<': {probes: 2}}", "unknown key \"<<\""),
        ("default: &default {probes: 2}", "did you mean defaults?"),
        ("breakers: {[a, b]: {}}", "a key that is not text"),
        ("defaults:\n\tprobes: 2", "tab"),
        ("defaults: {timeout: 30}", "write \"30s\" or \"30ms\""),
        ("defaults: {timeout: [1s]}", "timeout: a list is not a duration"),
        ("defaults: {mode: off}", "force_closed, disabled"),
        ("- defaults", "a config must be a table"),
        ("\nstore: !env redis://:secret@a", "the tag at line 2 is not supported"),
        ("store: 'redis://:secret@a", "not valid YAML"),
    ] {
        let message = error(yaml);
        assert!(message.contains(expected) && !message.contains("secret"), "{yaml}: {message}");
    }
}
