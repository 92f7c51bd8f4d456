//! `breaker log`

use std::time::Duration;

use libbreaker_core::Quoted;
use libbreaker_core::fleet::full::Change;
use libbreaker_host::operator::Logged;

use crate::failure::Failure;
use crate::fleet::Fleet;
use crate::output::{Output, tell};
use crate::{json, status, wording};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub fn run(
    mut fleet: Fleet,
    name: Option<&str>,
    follow: bool,
    force: bool,
    out: &mut Output,
) -> Result<(), Failure> {
    let wanted = |mut entries: Vec<Logged>| {
        entries.retain(|entry| name.is_none_or(|name| entry.breaker == name));
        entries
    };
    let entries = wanted(fleet.operator.history()?);
    if let Some(name) = name.filter(|_| entries.is_empty()) {
        fleet.check_name(name, force)?;
    }
    if !follow {
        return if out.wants_json {
            out.json(&entries.iter().map(json::Entry::from).collect::<Vec<_>>())
        } else if entries.is_empty() {
            out.line("The history holds no changes.")
        } else {
            print(&entries, out)
        };
    }
    print(&entries, out)?;
    let mut lost = false;
    loop {
        std::thread::sleep(POLL_INTERVAL);
        match fleet.operator.history() {
            Ok(entries) => {
                if std::mem::take(&mut lost) {
                    tell("the store is back");
                }
                print(&wanted(entries), out)?;
            }
            Err(_) if lost => {}
            Err(error) => {
                lost = true;
                out.warn(&format!("{error}; will keep trying"))?;
            }
        }
    }
}

fn print(entries: &[Logged], out: &mut Output) -> Result<(), Failure> {
    if out.wants_json {
        entries.iter().try_for_each(|entry| out.json(&json::Entry::from(entry)))?;
    } else {
        let row = |entry: &Logged| [wording::moment(entry.at), entry.breaker.clone(), story(entry)];
        out.table("", &entries.iter().map(row).collect::<Vec<_>>())?;
    }
    out.flush()
}

/// `set timeout=2s for 1h by ada@web-1 (breaker, pid 4242): "the provider is slow"`
fn story(entry: &Logged) -> String {
    let mut words = vec![headline(entry)];
    words.extend(detail(entry).map(|detail| format!("({detail})")));
    words.push(format!("by {}", wording::who(&entry.by)));
    let note =
        if entry.note.is_empty() { String::new() } else { format!(": {}", Quoted(&entry.note)) };
    words.join(" ") + &note
}

/// What changed, and for how long.
pub fn headline(entry: &Logged) -> String {
    let mut text = String::from(match entry.change {
        Change::Opened => "opened",
        Change::Reopened => "reopened",
        Change::Closed => "closed",
        Change::Tripped => "tripped",
        Change::Reset => "reset",
        Change::Set => "set",
        Change::Unset => "unset",
    });
    if !entry.options.is_empty() {
        text += " ";
        text += &wording::options(entry.options.iter().map(|(key, value)| (key, value)));
    }
    if let Some(until) = entry.until {
        text += &format!(" for {}", wording::length(until.saturating_sub(entry.at)));
    }
    if entry.dry_run {
        text += " in the dry run";
    }
    text
}

/// Why it changed, unless a person did it.
pub fn detail(entry: &Logged) -> Option<String> {
    match entry.change {
        Change::Opened => entry.cause.as_ref().map(|cause| match cause.error.as_str() {
            "" => status::reason(cause),
            error => format!("{}; last error {error}", status::reason(cause)),
        }),
        Change::Reopened => Some("probes failed".into()),
        Change::Closed => Some("probes succeeded".into()),
        Change::Tripped | Change::Reset | Change::Set | Change::Unset => None,
    }
}
