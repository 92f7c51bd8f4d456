//! Seeing and steering a fleet from outside, with no breaker of one's own.

mod survey;
mod view;

use std::fmt;

use libbreaker_core::fleet::Fault;
use libbreaker_core::fleet::full::{
    Cause, Change, FullRequest, Origin, Override, Shared, check_overrides, order,
};
use libbreaker_core::options::check_name;
use libbreaker_core::registry::Config;
use libbreaker_core::time::Nanos;
use libbreaker_core::{ConfigError, Rule};

pub use crate::store::stored::Logged;
use crate::store::stored::{json, origin};
use crate::store::transport::{Address, Ask, Told, Transport};
pub use view::{BreakerView, CircuitView, Survey};

/// How often a change is tried while others keep getting in first.
const MOST_TRIES: usize = 20;
/// The most bytes of a note, or of an override's value.
const LONGEST_TEXT: usize = 500;

/// Why something was not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// What was asked is not valid.
    Refused(ConfigError),
    /// The store failed. After a timeout, a change may have arrived all the same.
    Store(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Store(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Refused(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Store(fault.message)
    }
}

/// A way to a fleet's store. Each call blocks for a bounded time, and connects if it must.
pub struct Operator {
    transport: Box<dyn Transport>,
    origin: Origin,
    /// The last entry of the history that it has given.
    last_logged: String,
}

impl Operator {
    /// Checks the URL. A folder that is missing is an error at each use, unless it may `create` it.
    pub fn new(url: &str, create: bool) -> Result<Self, Error> {
        let transport = Address::parse(url.trim())?.transport(create);
        Ok(Self { transport, origin: origin(), last_logged: String::new() })
    }

    /// Every breaker.
    pub fn survey(&mut self) -> Result<Survey, Error> {
        Ok(survey::take(&mut *self.transport, None)?)
    }

    /// The breaker called `name`, unless the fleet has never seen it.
    pub fn look(&mut self, name: &str) -> Result<Survey, Error> {
        Ok(survey::take(&mut *self.transport, Some(name))?)
    }

    /// The name of every breaker, in order.
    pub fn names(&mut self) -> Result<Vec<String>, Error> {
        Ok(survey::Known::from(self.transport.roll()?).breakers.into_keys().collect())
    }

    /// The history, oldest first: all of it the first time, and then what is new.
    pub fn history(&mut self) -> Result<Vec<Logged>, Error> {
        let entries = self.transport.history(&mut self.last_logged)?;
        Ok(entries.iter().filter_map(|entry| serde_json::from_str(entry).ok()).collect())
    }

    /// Trips the breaker called `name` for every member.
    pub fn open(&mut self, name: &str, period: Nanos, note: &str) -> Result<(), Error> {
        self.order(name, Some(period), note)
    }

    /// Resets it.
    pub fn close(&mut self, name: &str, note: &str) -> Result<(), Error> {
        self.order(name, None, note)
    }

    fn order(&mut self, name: &str, trip: Option<Nanos>, note: &str) -> Result<(), Error> {
        self.swap(name, note, |Told { now, texts, .. }, by| {
            let request = order(texts.record, now, trip);
            let proposed = request.proposal.as_ref().and_then(|(it, _)| Shared::read(it, now));
            let (epoch, until) = proposed.map_or((0, 0), |it| (it.epoch, it.until));
            let rule = Rule::Trip.name().into();
            let cause = trip.map(|_| Cause { epoch, at: epoch, rule, ..Cause::default() });
            let change = Some((trip.map_or(Change::Reset, |_| Change::Tripped), until));
            let full = FullRequest { request, dry_run: false, cause, change, introduces: true };
            Ok(Some(Ask::new(name.into(), full, by, note)))
        })
    }

    /// Overrides options for `life`. Each is checked on its own, and with a config to check them
    /// `against`, also together with the breaker's other options and overrides.
    pub fn set(
        &mut self,
        name: &str,
        options: &[(String, String)],
        life: Nanos,
        note: &str,
        against: Option<&Config>,
    ) -> Result<(), Error> {
        self.edit_overrides(name, note, |overrides, logged| {
            let (at, until) = (logged.at, logged.at + life / 1000);
            let mut added = Vec::new();
            for (key, value) in options {
                check_length(key, value)?;
                let (key, value) = (Override::key_for(key)?.into(), value.trim().into());
                added.push(Override {
                    key,
                    value,
                    at,
                    until,
                    by: logged.by.clone(),
                    note: note.into(),
                });
            }
            overrides.retain(|old| added.iter().all(|new| new.key != old.key));
            check_overrides(name, overrides, &added, against)?;
            logged.options = added.iter().map(|one| (one.key.clone(), one.value.clone())).collect();
            (logged.change, logged.until) = (Change::Set, Some(until));
            overrides.extend(added);
            Ok(())
        })
        .map(drop)
    }

    /// Removes the overrides of these keys, or with none all. Gives the keys that had one.
    pub fn unset(&mut self, name: &str, keys: &[String], note: &str) -> Result<Vec<String>, Error> {
        let keys = keys.iter().map(|key| Override::key_for(key)).collect::<Result<Vec<_>, _>>()?;
        self.edit_overrides(name, note, |overrides, logged| {
            let meant = |one: &mut Override| keys.is_empty() || keys.contains(&&*one.key);
            let removed = overrides.extract_if(.., meant);
            logged.options = removed.map(|one| (one.key, String::new())).collect();
            Ok(())
        })
    }

    /// Has `edit` change the overrides that are in force, and say in an entry for the history what
    /// it did. Gives the keys that it changed.
    fn edit_overrides(
        &mut self,
        name: &str,
        note: &str,
        edit: impl Fn(&mut Vec<Override>, &mut Logged) -> Result<(), ConfigError>,
    ) -> Result<Vec<String>, Error> {
        let mut changed = Vec::new();
        self.swap(name, note, |Told { now, texts, .. }, by| {
            let expected = texts.overrides.clone();
            let (entry, readable) = texts.read();
            let mut overrides: Vec<_> = entry.in_force(now).cloned().collect();
            let mut logged = Logged {
                at: now,
                breaker: name.into(),
                change: Change::Unset,
                dry_run: false,
                until: None,
                by: by.clone(),
                note: note.into(),
                cause: None,
                options: Vec::new(),
            };
            edit(&mut overrides, &mut logged)?;
            changed = logged.options.iter().map(|(key, _)| key.clone()).collect();

            let all = overrides.iter().chain(entry.in_force(now));
            let life = all.map(|one| one.until - now).max().unwrap_or(0);
            let ask = Ask::overriding(name, expected, &overrides, life);
            let ask = Ask { log: json(&logged), introduces: true, ..ask };
            Ok((!changed.is_empty() || !readable).then_some(ask))
        })?;
        Ok(changed)
    }

    /// Makes the change that `propose` gives for what the store holds, if it gives one.
    fn swap(
        &mut self,
        name: &str,
        note: &str,
        mut propose: impl FnMut(Told, &Origin) -> Result<Option<Ask>, ConfigError>,
    ) -> Result<(), Error> {
        check_name(name)?;
        check_length("a note", note)?;
        let mut ask = Ask::look(name);
        for _ in 0..MOST_TRIES {
            let Some(told) = self.transport.exchange(&[ask])?.pop() else { break };
            if told.swapped {
                return Ok(());
            }
            let Some(next) = propose(told, &self.origin)? else { return Ok(()) };
            ask = next;
        }
        Err(Error::Store("others kept changing the breaker first; try again".into()))
    }
}

fn check_length(what: &str, text: &str) -> Result<(), ConfigError> {
    let why = || format!("{what} may be {LONGEST_TEXT} bytes long, not {}", text.len());
    if text.len() > LONGEST_TEXT { Err(ConfigError::new(why())) } else { Ok(()) }
}
