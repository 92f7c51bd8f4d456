//! What the Rust API adds to a fleet, on a store in a folder.

use std::path::PathBuf;

use libbreaker::*;
use libbreaker_host::operator::Operator;

use crate::support::*;

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        Self(std::env::temp_dir().join(format!("libbreaker-{name}-{}", std::process::id())))
    }

    fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }

    fn join(&self) -> Registry {
        let registry = Registry::new();
        let defaults = "{ consecutive_failures = 2, quorum = '0%', open_for = '1h' }";
        registry
            .configure_toml(&format!("store = '{}'\ndefaults = {defaults}", self.url()))
            .unwrap();
        eventually(|| registry.ready());
        registry
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

#[test]
fn another_member_learns_the_type_of_the_last_error() {
    let folder = Folder::new("types");
    let (here, there) = (folder.join(), folder.join());
    let summary_after = |name, fail: fn(&Breaker)| {
        let (failing, watching) = (here.get(name).unwrap(), there.get(name).unwrap());
        assert!(failing.execute(down).is_err());
        fail(&failing);
        eventually(|| watching.summary().contains("; opened by process"));
        watching.summary()
    };
    let call = summary_after("call", |it| _ = it.execute(|_| "secret".parse::<u8>()));
    assert!(call.ends_with("ParseIntError\""), "{call}");
    let permit = summary_after("permit", |it| it.start().unwrap().failure(7u8));
    assert!(permit.ends_with("last error \"u8\""), "{permit}");
    let value = summary_after("value", |it| _ = it.call().fail_if(|_| true).execute(up));
    assert!(!value.contains("last error"), "{value}");
}

#[test]
fn only_a_registry_with_a_store_says_whether_it_is_up() {
    let folder = Folder::new("metric");
    assert!(folder.join().prometheus().ends_with("\nbreaker_store_up 1\n"));
    assert!(!Registry::new().prometheus().contains("store_up"));
}

#[test]
fn a_new_breaker_starts_open_and_an_override_reaches_its_next_call() {
    let folder = Folder::new("operator");
    let mut operator = Operator::new(&folder.url(), true).unwrap();
    let hour = 3_600_000_000_000;
    operator.open("api", hour, "upgrade").unwrap();
    let (registry, (tell, told)) = (folder.join(), std::sync::mpsc::channel());
    registry.on(EventKind::Opened, move |event| _ = tell.send(event.opening.map(|it| it.rule)));
    let breaker = registry.get("api").unwrap();
    assert!(matches!(breaker.execute(up), Err(Error::Rejected(_))));
    assert_eq!(told.recv_timeout(ms(60_000)), Ok(Some(Rule::Trip)));
    assert!(breaker.summary().ends_with("note \"upgrade\""));

    operator.set("api", &[("mode".into(), "force_closed".into())], hour, "", None).unwrap();
    eventually(|| breaker.execute(up).is_ok());
}
