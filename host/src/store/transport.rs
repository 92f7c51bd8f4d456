//! What the fleet needs of a store, whichever kind it is. A store keeps text and runs no rule.

use std::sync::Arc;

use libbreaker_core::ConfigError;
use libbreaker_core::fleet::{Fault, Micros, Request};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::folder;
#[cfg(feature = "redis")]
use super::redis;

const SECOND: Micros = 1_000_000;
pub(crate) const DAY: Micros = 86_400 * SECOND;
/// For how long a process counts as present after it has said so.
pub(crate) const PRESENCE_LIFE: Micros = 25 * SECOND;
/// For how long a name is remembered after a breaker has joined under it, and the history after
/// its last entry.
pub(crate) const MEMORY: Micros = 8 * DAY;
/// The most names that are remembered so.
pub(crate) const MOST_NAMES: usize = 20_000;
/// About how many entries the history keeps.
pub(crate) const MOST_LOGGED: usize = 2_000;

/// One thread's way to a store. Each call is bounded in time, and connects again after a fault.
pub(crate) trait Transport: Send {
    /// The most that one exchange should carry.
    fn batch(&self) -> usize;

    /// Carries out each of these as one step, and answers them in order.
    fn exchange(&mut self, asks: &[Ask]) -> Result<Vec<Told>, Fault>;

    /// The names that may have an open record or overrides.
    fn standing(&mut self) -> Result<Vec<String>, Fault>;

    /// Tells the store of this process. False means that there was nothing to renew.
    fn attend(&mut self, attendance: Attendance<'_>) -> Result<bool, Fault>;

    /// Waits a while for changes. Gives the names that changed, or `None` if any may have, as it
    /// does at once the first time.
    fn changes(&mut self) -> Result<Option<Vec<String>>, Fault>;

    /// The names and processes that the store knows.
    fn roll(&mut self) -> Result<Roll, Fault>;

    /// All that it holds of each of these names.
    fn inspect(&mut self, names: &[String]) -> Result<Vec<Inspected>, Fault>;

    /// The history after `last`, oldest first, and moves that on. It starts empty.
    fn history(&mut self, last: &mut String) -> Result<Vec<String>, Fault>;
}

/// Which of a name's texts a request swaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    #[default]
    Record,
    DryRecord,
    Overrides,
}

/// One name's part of an exchange.
#[derive(Debug, Default)]
pub(crate) struct Ask {
    pub name: Arc<str>,
    pub target: Target,
    pub request: Request,
    /// To keep beside a proposal that starts a new epoch.
    pub cause: String,
    /// To add to the history if the proposal is taken, unless it is empty.
    pub log: String,
    /// The store is to remember the name.
    pub introduces: bool,
    /// It is a reading of every text, for [`Transport::standing`] to take note of.
    pub looks: bool,
}

impl Ask {
    pub fn look(name: &str) -> Self {
        Self { name: name.into(), looks: true, ..Self::default() }
    }
}

/// What a store holds of one name. Each is empty if there is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    pub record: String,
    pub cause: String,
    /// These two may be left out unless they are the target, or the request looks.
    pub dry_record: String,
    pub dry_cause: String,
    pub overrides: String,
}

/// The answer to an [`Ask`].
#[derive(Debug)]
pub(crate) struct Told {
    pub now: Micros,
    pub texts: Texts,
    pub swapped: bool,
    pub garbage: bool,
    pub reports: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Attendance<'a> {
    /// The process is here, and this describes it.
    Describe(&'a str),
    /// It is still here.
    Renew,
    Leave,
}

#[derive(Debug)]
pub(crate) struct Roll {
    pub now: Micros,
    pub names: Vec<String>,
    /// How each process that is present has described itself.
    pub processes: Vec<String>,
    pub garbage: bool,
}

/// Reports, each with its member. Some may have expired.
pub(crate) type Reports = Vec<(u64, String)>;

#[derive(Debug)]
pub(crate) struct Inspected {
    pub texts: Texts,
    pub reports: Reports,
    pub dry_reports: Reports,
}

/// What a `store` URL names.
#[derive(Clone)]
pub(crate) enum Address {
    Folder(folder::Folder),
    #[cfg(feature = "redis")]
    Redis(redis::Address),
}

impl Address {
    /// No error quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, ConfigError> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let address = match &*scheme.to_ascii_lowercase() {
            "file" => folder::Folder::parse(rest).map(Self::Folder),
            #[cfg(feature = "redis")]
            scheme => redis::Address::parse(scheme, rest).map(Self::Redis),
            #[cfg(not(feature = "redis"))]
            _ => Err("this build takes only file:// URLs; enable the `redis` feature".into()),
        };
        address.map_err(|why: String| ConfigError::new(format!("store: {why}")))
    }

    /// Nothing connects until it is used. With `create`, a folder that is missing is made.
    pub fn transport(&self, create: bool) -> Box<dyn Transport> {
        match self {
            Self::Folder(folder) => Box::new(folder::Files::new(folder.clone(), create)),
            #[cfg(feature = "redis")]
            Self::Redis(address) => Box::new(redis::Redis::new(address.clone())),
        }
    }
}

/// A part of a URL, with its percent signs read.
pub(super) fn decode(text: &str) -> Result<String, String> {
    let text = percent_decode_str(text).decode_utf8();
    text.map(Into::into).map_err(|_| "the URL's percent-encoding is not UTF-8".into())
}

pub(super) fn fault(error: impl std::fmt::Display, timed_out: bool) -> Fault {
    Fault { message: format!("the store failed: {error}"), timed_out }
}
