//! The store in a folder, with many writers at once. tests/fleet at the root runs it with real members.

use std::path::PathBuf;
use std::{fs, thread};

use libbreaker_core::State;
use libbreaker_core::fleet::full::Change;
use libbreaker_core::registry::Config;
use libbreaker_core::time::SECOND;
use libbreaker_host::operator::{Error, Operator};

const HOUR: u64 = 3600 * SECOND;

fn folder(name: &str) -> (PathBuf, impl Fn() -> Operator + Sync) {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&path);
    let url = format!("file://{}", path.display());
    (path, move || Operator::new(&url, true).unwrap())
}

fn option(key: &str, value: impl ToString) -> [(String, String); 1] {
    [(key.into(), value.to_string())]
}

#[test]
fn no_change_is_lost_or_made_twice_while_writers_race_and_journals_are_replaced() {
    let (path, operator) = folder("race");
    let (keys, note) = (["retries", "probes", "min_calls", "max_queue"], "x".repeat(400));
    thread::scope(|scope| {
        for key in keys {
            let (mut operator, note) = (operator(), &note);
            scope.spawn(move || {
                // All four change the same text, so each must build on the others' changes.
                for value in (1..=100).cycle().take(300) {
                    while let Err(error) = operator.set("a", &option(key, value), HOUR, note, None)
                    {
                        assert!(error.to_string().contains("kept"), "{error}");
                    }
                }
            });
        }
    });
    let mut reader = operator();
    let survey = reader.survey().unwrap();
    let values: Vec<_> = survey.breakers[0].overrides.iter().map(|one| &*one.value).collect();
    assert_eq!((values, survey.garbage), (vec!["100"; 4], false));
    let history = reader.history().unwrap();
    for key in keys {
        let own = history.iter().map(|entry| &entry.options[0]).filter(|(other, _)| other == key);
        let values: Vec<u32> = own.map(|(_, value)| value.parse().unwrap()).collect();
        assert_eq!(values, (1..=100).cycle().take(300).collect::<Vec<_>>());
    }
    let files: Vec<_> = fs::read_dir(path).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert!(files.len() == 1 && files[0] != "journal-1", "{files:?}");
}

#[test]
fn a_write_that_is_cut_off_anywhere_loses_nothing_else() {
    let (path, operator) = folder("cut");
    operator().open("kept", HOUR, "before").unwrap();
    let before = fs::read(path.join("journal-1")).unwrap().len();
    operator().open("cut", HOUR, "").unwrap();
    let whole = fs::read(path.join("journal-1")).unwrap();
    for length in (before..whole.len()).step_by(7) {
        fs::remove_dir_all(&path).and_then(|()| fs::create_dir(&path)).unwrap();
        fs::write(path.join("journal-1"), &whole[..length]).unwrap();
        operator().open("after", HOUR, "").unwrap();
        for name in ["kept", "after"] {
            let state = operator().look(name).unwrap().breakers[0].circuit.state;
            assert_eq!(state, State::Open, "{name}, cut at {length}");
        }
    }
}

#[test]
fn overrides_are_checked_first_and_each_has_its_own_end() {
    let (_, operator) = folder("overrides");
    let (mut operator, config) = (operator(), Config::default());
    for (key, value, why) in [
        ("retrys", "1", "did you mean retries?"),
        ("timeout", "5", "has no unit"),
        ("mode", "default", "or unset it"),
        ("slow_call_rate", "50%", "needs slow_call"),
    ] {
        let refused = operator.set("a", &option(key, value), HOUR, "", Some(&config));
        assert!(
            matches!(&refused, Err(Error::Refused(it)) if it.message().contains(why)),
            "{refused:?}"
        );
    }
    assert_eq!(operator.names().unwrap(), [""; 0]);

    operator.set("a", &option("slowCall", "1s"), HOUR, "", Some(&config)).unwrap();
    operator.set("a", &option("slow_call_rate", "50%"), 2 * HOUR, "", Some(&config)).unwrap();
    let overrides = operator.look("a").unwrap().breakers.remove(0).overrides;
    let lives: Vec<_> = overrides.iter().map(|it| (&*it.key, (it.until - it.at) * 1000)).collect();
    assert_eq!(lives, [("slow_call", HOUR), ("slow_call_rate", 2 * HOUR)]);
    assert_eq!(operator.unset("a", &["retries".into()], "").unwrap(), [""; 0]);
    assert_eq!(operator.unset("a", &[], "").unwrap(), ["slow_call", "slow_call_rate"]);
    let changes: Vec<_> = operator.history().unwrap().iter().map(|entry| entry.change).collect();
    assert_eq!(changes, [Change::Set, Change::Set, Change::Unset]);
    assert_eq!(operator.history().unwrap(), []);

    // One that does not fit, and was forced, blocks no other.
    operator.set("a", &option("slow_call_rate", "50%"), HOUR, "", None).unwrap();
    operator.set("a", &option("mode", "force_open"), HOUR, "", Some(&config)).unwrap();
}

#[test]
fn a_folder_that_no_member_has_used_is_left_empty() {
    let (path, _) = folder("unused");
    fs::create_dir(&path).unwrap();
    let mut operator = Operator::new(&format!("file://{}", path.display()), false).unwrap();
    assert_eq!(operator.survey().unwrap().breakers, []);
    let error = operator.open("a", HOUR, "").unwrap_err().to_string();
    assert!(error.ends_with("no member has used this folder"), "{error}");
    assert_eq!(fs::read_dir(path).unwrap().count(), 0);
}
