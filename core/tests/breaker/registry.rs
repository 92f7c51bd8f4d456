//! A registry's configuration, and which breakers it keeps.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use libbreaker_core::options::Value;
use libbreaker_core::registry::{Draft, Member, Roster};
use libbreaker_core::time::SECOND;
use libbreaker_core::{Breaker, Plan, State};

use crate::harness::*;

fn effective(entries: &str, name: &str, code: &str, expected: &str) -> Rig {
    let mut rig = Rig::registry(entries, &[]);
    rig.add(name, code).expect(entries);
    assert_fields(&rig.snapshot().options.fields(), expected, entries);
    rig
}

#[test]
fn later_layers_win() {
    let layers = [
        "defaults.probes=2",
        "",
        "breakers.pay.probes=4",
        "$BREAKER__DEFAULTS__PROBES=5",
        "$BREAKER__PAY__PROBES=6",
    ];
    for count in 0..=layers.len() {
        let (entries, expected) = (layers[..count].join(" "), format!("probes={}", count + 1));
        let rig =
            &mut effective(&entries, "pay", if count > 1 { "probes=3" } else { "" }, &expected);
        for (own, expected) in [("probes=7", "probes=7"), ("probes=default", &expected)] {
            rig.configure(own).unwrap();
            rig.reload(&entries).unwrap();
            assert_fields(&rig.snapshot().options.fields(), expected, &entries);
        }
    }
}

#[test]
#[rustfmt::skip]
fn layers_combine_and_find_their_breaker() {
    for (entries, name, code, expected) in [
        ("defaults.timeout=1s", "a", "preset=mjolnir", "timeout=2s"),
        ("defaults.preset=mjolnir", "a", "timeout=1s", "timeout=1s min_calls=10"),
        ("defaults.preset=mjolnir", "a", "preset=breaker_box", "timeout=off open_for=1h"),
        ("defaults.preset=mjolnir", "a", "preset=none", "timeout=off"),
        ("defaults.window_calls=50", "a", "window=1s", "window=1s window_calls=off"),
        ("breakers.a.window_calls=50", "a", "window=1s", "window=off window_calls=50"),
        ("defaults.timeout=1s breakers.a.timeout=default", "a", "", "timeout=1s"),
        ("bulkheads.db={} defaults.bulkhead=db", "a", "", "bulkhead=db"),
        ("bulkheads.db={} defaults.bulkhead=db", "a", "bulkhead=off", "bulkhead=off"),
        ("DEFAULTS.OPENFOR=9s Breakers.PAY.Probes=2", "pay", "", "open_for=9s probes=2"),
        ("breakers.PAY.probes=2 breakers.pay.probes=3", "pay", "", "probes=3"),
        ("breakers.p-ay.probes=2 breakers.b.probes=3", "pay", "", "probes=1"),
        ("$BREAKER__PAY_EU__OPEN_FOR=9s $breaker__payeu__probes=2", "pay.eu", "", "open_for=9s probes=2"),
        ("$BREAKER__CAFé__PROBES=2 $BREAKER__CAF__PROBES=3", "café", "", "probes=2"),
        ("$BREAKER__A__B__PROBES=2", "a__b", "", "probes=2"),
        ("$BREAKER__B__PROBES=2 $BREAKER__A__PROBES= $BREAKER_A__PROBES=2 $BREAKERéé=1", "a", "", "probes=1"),
        ("store={} max_breakers={} defaults={} breakers={} breakers.a.commands={}", "a", "", "probes=1"),
    ] {
        effective(entries, name, code, expected);
    }
}

#[test]
fn the_environment_overrides_the_store_and_the_size() {
    for (entries, store, size) in [
        ("", None, 10_000),
        ("store=redis://:secret@a max_breakers=5", Some("redis://:secret@a"), 5),
        ("store=redis://a $BREAKER__STORE=redis://b", Some("redis://b"), 10_000),
        ("store=redis://a max_breakers=5 $BREAKER__STORE=off $BREAKER__MAX_BREAKERS=7", None, 7),
    ] {
        let config = config(entries).unwrap();
        assert_eq!((config.store(), config.max_breakers()), (store, size));
        assert!(!format!("{config:?}").contains("secret"));
    }
}

#[test]
#[rustfmt::skip]
fn an_error_says_where_it_lies() {
    for (entries, expected) in [
        ("default.probes=1", r#"unknown key "default"; did you mean defaults?"#),
        ("timeout=1s", "timeout belongs under defaults"),
        ("defaults=redis://:secret@a", "defaults must be a table of keys and values"),
        ("defaults.open_for=30", r#"defaults: open_for: "30" has no unit"#),
        ("defaults.open_for.seconds=30", "defaults: open_for: a table is not a duration"),
        ("defaults.open_for_max=1s", "defaults: open_for (5s) must not exceed"),
        ("defaults.probes=1 Defaults.Probes=1", "defaults: probes is given twice"),
        ("store=a Store=b", "store is given twice"),
        ("store.url=a", "store must be a URL"),
        ("max_breakers=1 maxBreakers=2", "max_breakers is given twice"),
        ("max_breakers=0", r#"max_breakers: "0" must be a whole number from 1"#),
        ("breakers.a=1", r#"breakers."a": the section must be a table"#),
        ("breakers..probes=1", r#"breakers."": a name must be 1 to 256 bytes"#),
        ("breakers.a.probs=1", r#"breakers."a": unknown key "probs"; did you mean probes?"#),
        ("breakers.a.slow_call_rate=5%", r#"breakers."a": slow_call_rate needs slow_call"#),
        ("breakers.a.bulkhead=db", r#"breakers."a": bulkhead: "db" is not defined"#),
        ("breakers.a.commands=1", r#"breakers."a": commands must be a table"#),
        ("breakers.a.probes.b.c=1", r#"breakers."a": probes: a table must be"#),
        ("breakers.a.commands.b.probes=1", r#"breakers."a": commands."b": key: "probes" must be one of timeout, retries"#),
        ("bulkheads.db.timeout=1s", r#"bulkheads."db": key: "timeout" must be one of max_concurrent"#),
        ("bulkheads.db.shed_above=1", r#"bulkheads."db": shed_above (1) must be below max_queue (0)"#),
        ("bulkheads.default.max_concurrent=1", r#"bulkheads."default": "#),
        ("$BREAKER__A__OPEN_FOR=30", r#"BREAKER__A__OPEN_FOR: OPEN_FOR: "30" has no unit"#),
        ("$BREAKER__A__OPEN_FOR_MAX=1s", r#"breakers."A": open_for (5s) must not exceed"#),
        ("$BREAKER__BULKHEADS__DB__MAX_QUEUE=1", "BREAKER__BULKHEADS__DB__MAX_QUEUE: write"),
        ("$BREAKER__A__COMMANDS__B__TIMEOUT=1s", "BREAKER__A__COMMANDS__B__TIMEOUT: write"),
        ("$BREAKER__MODE=dry_run", "BREAKER__MODE: write BREAKER__DEFAULTS__KEY or BREAKER__NAME__KEY"),
    ] {
        let message = config(entries).expect_err(entries).to_string();
        assert!(message.starts_with(expected) && !message.contains("secret"), "{message}");
    }
    let deepest = ["breakers", "a", "commands", "x", "y"];
    let error = Draft::default().set(&deepest, Value::Unsupported("a table")).unwrap_err();
    assert!(error.message().ends_with(r#"quote it: "x.y""#), "{error}");
    assert!(Draft::default().set(&[], Value::Unsupported("a list")).is_err());
}

#[test]
fn a_name_that_was_split_at_a_dot_must_be_quoted() {
    for (entries, name) in [
        ("breakers.orders.v2.open_for=1s", "orders.v2"),
        ("breakers.orders.v2={}", "orders.v2"),
        ("breakers.orders.node.open_for=1s", "orders.node"),
        ("breakers.orders.store.open_for=1s", "orders.store"),
        ("breakers.orders.v2.commands.refund={}", "orders.v2"),
        ("breakers.api.example.com.open_for=1s", "api.example.com"),
        ("breakers.orders.commands.refund.all.timeout=1s", "refund.all"),
        ("bulkheads.db.main.max_concurrent=1", "db.main"),
    ] {
        let message = config(entries).expect_err(entries).to_string();
        let mend = format!("; if the name has dots, quote it: \"{name}\"");
        assert!(message.ends_with(&mend) && !message.contains("you mean"), "{message}");
    }
    let typo = config("breakers.orders.comands.refund.timeout=1s").unwrap_err();
    assert!(typo.message().ends_with("did you mean commands?"), "{typo}");
}

#[test]
fn false_is_off_unless_a_bulkhead_has_that_name() {
    let shared = "store=false defaults.bulkhead=db bulkheads.db={} breakers.a.bulkhead=false";
    assert_eq!(config(shared).unwrap().store(), None);
    for (more, expected) in [("", None), ("bulkheads.false.max_concurrent=1", Some("false"))] {
        let rig = &mut Rig::registry(&format!("{shared} {more}"), &["a"]);
        assert_eq!(rig.snapshot().options.bulkhead(), expected);
    }
}

#[test]
fn max_wait_gives_a_shared_bulkhead_a_queue() {
    let limits = "defaults.bulkhead=db bulkheads.db.max_concurrent=1 bulkheads.db.max_wait=1s";
    for (more, expected) in [("", "queued=1"), ("bulkheads.db.max_queue=0", "rejected=1")] {
        let rig = &mut Rig::registry(&format!("{limits} {more}"), &["a", "b"]);
        let (_running, _waiting) = (rig.on(0).permit(), rig.on(1).call());
        rig.shows(expected);
    }
}

#[test]
fn lists_that_are_searched_in_order_are_bounded() {
    let punctuation = |number: usize| format!("{number:b}").replace('0', "-").replace('1', "_");
    for table in ["bulkheads", "breakers"] {
        let mut draft = Draft::default();
        let refused = |number| draft.set(&[table, &punctuation(number)], Value::Null).is_err();
        assert_eq!((0..1_001).position(refused), Some(1_000), "{table}");
    }
}

#[test]
fn a_timeout_is_the_calls_else_the_commands_else_the_breakers() {
    let commands = "breakers.a.commands.Charge.timeout=2s breakers.a.commands.export.timeout=off";
    let rig = &mut Rig::registry(&format!("defaults.timeout=1s {commands}"), &["a", "b"]);
    for (breaker, command, timeout, expected) in [
        (0, "charge", Some(3 * SECOND), Some(3 * SECOND)),
        (0, "charge", None, Some(2 * SECOND)),
        (0, "export", None, None),
        (0, "refund", None, Some(SECOND)),
        (1, "charge", None, Some(SECOND)),
    ] {
        let plan = Plan { command: Some(command), timeout, ..PLAIN };
        assert_eq!(rig.on(breaker).begin(plan).call.allowed(), expected, "{command}");
    }
}

#[test]
fn a_reload_keeps_the_state_or_changes_nothing() {
    let rig = &mut Rig::registry("defaults.probes=2 bulkheads.db={}", &["a"]);
    rig.add("b", "open_for=1min bulkhead=db").unwrap();
    let before = rig.calls(3, FAIL).trip(None).snapshot();
    for entries in ["defaults.open_for_max=9s bulkheads.db={}", ""] {
        assert!(rig.reload(entries).unwrap_err().message().starts_with("breakers.\"b\": "));
        assert_eq!(rig.snapshot(), before);
    }
    rig.reload("defaults.open_for=1h bulkheads.db={}").unwrap();
    rig.configure("retries=1").unwrap();
    rig.shows("state=open retry_after=5s window_failures=3");
    assert_fields(&rig.snapshot().options.fields(), "open_for=1h probes=1", "reloaded");
    assert_eq!(&**rig.breaker().name(), "a");
}

#[test]
fn a_busy_or_open_breaker_may_not_be_forgotten() {
    let rig = &mut Rig::registry("defaults.rate_limit=3/h", &["a"]);
    let mut seen = vec![rig.breaker().activity()];
    for report in [OK, FAIL, CANCEL, OK] {
        if let Ok(permit) = rig.start() {
            assert_eq!(rig.breaker().activity(), None);
            rig.settle(permit, report);
        }
        assert!(rig.breaker().activity().is_some() && !seen.contains(&rig.breaker().activity()));
        seen.push(rig.breaker().activity());
    }
    assert_eq!(rig.trip(None).breaker().activity(), None);
    rig.visit(Breaker::reset);
    rig.configure("mode=force_open").unwrap();
    assert_eq!(rig.breaker().activity(), None);
}

#[test]
fn an_open_breaker_may_be_forgotten_once_its_period_is_over() {
    let rig = &mut Rig::registry("defaults.open_for=1s", &["a"]);
    rig.trip(None);
    for (now, may_go) in [(SECOND - 1, false), (SECOND, true)] {
        rig.visit(|breaker, _| breaker.note_time(now));
        assert_eq!(rig.breaker().activity().is_some(), may_go);
    }
    assert_eq!(rig.state(), State::Open, "the breaker's own time has not moved");
    assert_eq!(rig.trip(None).breaker().activity(), None);
}

/// Stands for a breaker: its name and its activity. The second `Rc` counts the roster's entries.
#[derive(Clone)]
struct Fake(Rc<(String, Cell<Option<u64>>)>, Rc<()>);

impl Member for Fake {
    type Weak = (Weak<(String, Cell<Option<u64>>)>, Rc<()>);

    fn downgrade(&self) -> Self::Weak {
        (Rc::downgrade(&self.0), self.1.clone())
    }

    fn upgrade(weak: &Self::Weak) -> Option<Self> {
        Some(Self(weak.0.upgrade()?, weak.1.clone()))
    }

    fn is_alive(weak: &Self::Weak) -> bool {
        weak.0.strong_count() > 0
    }

    fn activity(&self) -> Option<u64> {
        self.0.1.get()
    }
}

#[derive(Default)]
struct Keeper {
    roster: Roster<Fake>,
    handles: Rc<()>,
}

impl Keeper {
    /// Adds a breaker to a roster of three, and gives it and the names of those released.
    fn add(&mut self, name: &str) -> (Fake, String) {
        self.add_within(name, 3)
    }

    fn add_within(&mut self, name: &str, size: usize) -> (Fake, String) {
        let fake = Fake(Rc::new((name.into(), Cell::new(Some(0)))), self.handles.clone());
        let released = self.roster.insert(name.into(), fake.clone(), size);
        (fake, released.iter().map(|fake| &*fake.0.0).collect())
    }

    fn listed(&self) -> String {
        let members = self.roster.members();
        let mut names: Vec<_> = members.iter().filter(|m| m.1).map(|m| &*m.0.0.0).collect();
        names.sort_unstable();
        names.concat()
    }
}

#[test]
fn the_least_recently_used_idle_breaker_goes() {
    type Use = fn(&mut Roster<Fake>, &Cell<Option<u64>>);
    let uses: [(Use, _); 4] = [
        (|_, _| {}, ["a", "b", "c", "d"]),
        (|roster, _| _ = roster.get("a"), ["b", "c", "a", "d"]),
        (|_, activity| activity.set(Some(1)), ["b", "c", "a", "d"]),
        (|_, activity| activity.set(None), ["b", "c", "d", "e"]),
    ];
    for (use_first, expected) in uses {
        let keeper = &mut Keeper::default();
        let [first, ..] = ["a", "b", "c"].map(|name| keeper.add(name).0);
        use_first(&mut keeper.roster, &first.0.1);
        assert_eq!(["d", "e", "f", "g"].map(|name| keeper.add(name).1), expected);
    }
}

#[test]
fn a_roster_grows_while_all_must_stay_and_shrinks_afterwards() {
    let keeper = &mut Keeper::default();
    let busy = ["a", "b", "c", "d", "e"].map(|name| {
        let (fake, released) = keeper.add(name);
        assert_eq!(released, "");
        fake.0.1.set(None);
        fake
    });
    assert_eq!(keeper.listed(), "abcde");
    busy.iter().for_each(|fake| fake.0.1.set(Some(1)));
    assert_eq!((keeper.add("f").1.len(), keeper.listed().len()), (3, 3));
}

#[test]
fn those_that_must_stay_leave_room_for_others_and_go_first_when_they_may() {
    let keeper = &mut Keeper::default();
    let mut add = |name: String| keeper.add_within(&name, 100);
    let open: Vec<_> =
        (0..300).map(|n| add(format!("open{n}")).0).inspect(|it| it.0.1.set(None)).collect();
    let released: Vec<_> = (0..12).map(|n| add(format!("live{n}")).1).collect();
    assert_eq!((released[..10].concat(), &*released[10]), ("".into(), "live0"));

    open.iter().for_each(|fake| fake.0.1.set(Some(1)));
    assert!(keeper.roster.get("open0").is_some());
    for n in 12..101 {
        assert!(!keeper.add_within(&format!("live{n}"), 100).1.contains("live"));
        assert_eq!(keeper.roster.members().iter().filter(|member| member.1).count(), 100);
    }
    assert!(keeper.roster.get("open0").is_some());
}

#[test]
fn a_released_breaker_that_is_still_held_stays_the_only_one_of_its_name() {
    let keeper = &mut Keeper::default();
    let held = keeper.add("a").0;
    "bcdefgh".split_inclusive(|_| true).for_each(|name| _ = keeper.add(name));
    assert_eq!((keeper.listed(), keeper.roster.members().len()), ("fgh".into(), 4));
    held.0.1.set(Some(1));
    assert_eq!(keeper.listed(), "afgh");
    assert!(keeper.roster.get("a").is_none() && keeper.roster.recall("e").is_none());
    assert!(Rc::ptr_eq(&keeper.roster.recall("a").unwrap().0, &held.0));
}

#[test]
fn a_roster_stays_small_under_any_number_of_names() {
    let keeper = &mut Keeper::default();
    for name in 0..20_000 {
        keeper.add(&name.to_string());
        assert!(Rc::strong_count(&keeper.handles) < 12);
    }
}
