//! The facts that go beside records, as the JSON that a store keeps. docs/fleet.md describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use libbreaker_core::fleet::full::{
    Cause, Change, Entry, FullReply, FullRequest, Origin, Override,
};
use libbreaker_core::fleet::{Micros, Request};
use serde::{Deserialize, Serialize};

use super::transport::{Ask, DAY, Target, Texts, Told};

/// An entry of a fleet's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Logged {
    /// When it happened.
    pub at: Micros,
    /// To which breaker.
    pub breaker: String,
    /// What happened.
    pub change: Change,
    /// It concerns only the members in `dry_run`.
    pub dry_run: bool,
    /// When the period or the overrides end.
    pub until: Option<Micros>,
    /// Who made the change.
    pub by: Origin,
    /// What they gave as their reason.
    pub note: String,
    /// Why the fleet is open, if it now is.
    pub cause: Option<Cause>,
    /// The options that were set, or with empty values those that were unset.
    pub options: Vec<(String, String)>,
}

/// How a process describes itself.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Presence {
    pub by: Origin,
    /// The names of its breakers, by the mode that they have apart from overrides.
    pub breakers: BTreeMap<String, Vec<String>>,
    /// The breakers that leave out an override, each with its reason.
    pub refusals: Vec<(String, String)>,
}

/// This process.
pub(crate) fn origin() -> Origin {
    let program = std::env::current_exe().unwrap_or_default();
    let user = ["SUDO_USER", "USER", "LOGNAME", "USERNAME"].map(std::env::var);
    // Looking the name up could wait on a directory server, so with no variable the number serves.
    #[cfg(unix)]
    // SAFETY: it takes nothing and cannot fail.
    let user = user.into_iter().chain([match unsafe { libc::getuid() } {
        0 => Ok("root".into()),
        number => Ok(format!("uid {number}")),
    }]);
    Origin {
        host: gethostname::gethostname().to_string_lossy().into(),
        pid: std::process::id(),
        program: program.file_name().unwrap_or_default().to_string_lossy().into(),
        user: user.into_iter().flatten().next().unwrap_or_default(),
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    // Only a map with keys that are not text could fail.
    serde_json::to_string(value).unwrap_or_default()
}

impl Ask {
    /// What the process `by` asks for the breaker called `name`.
    pub(crate) fn new(name: Arc<str>, full: FullRequest, by: &Origin, note: &str) -> Self {
        let FullRequest { request, dry_run, mut cause, change, introduces } = full;
        if let Some(cause) = cause.as_mut().filter(|cause| cause.by.pid == 0) {
            (cause.by, cause.note) = (by.clone(), note.into());
        }
        let log = change.map(|(change, until)| {
            let proposal = request.proposal.as_ref().map_or("", |(record, _)| record);
            json(&Logged {
                at: libbreaker_core::fleet::full::epoch_of(proposal),
                breaker: name.to_string(),
                change,
                dry_run,
                until: Some(until).filter(|until| *until != 0),
                by: by.clone(),
                note: note.into(),
                cause: cause.clone(),
                options: Vec::new(),
            })
        });
        let target = if dry_run { Target::DryRecord } else { Target::Record };
        let (cause, log) = (cause.as_ref().map(json).unwrap_or_default(), log.unwrap_or_default());
        Self { name, target, request, cause, log, introduces, looks: false }
    }

    /// Replaces a name's overrides, if they are as `expected`. The list is kept for a day more than
    /// `life`, even if it is empty, so that no member takes older ones for lost and puts them back.
    pub(crate) fn overriding(
        name: &str,
        expected: String,
        list: &[Override],
        life: Micros,
    ) -> Self {
        let proposal = Some((json(&list), life + DAY));
        let request = Request { expected, proposal, ..Request::default() };
        Self { name: name.into(), target: Target::Overrides, request, ..Self::default() }
    }
}

impl Texts {
    /// What they say, and whether the overrides could be read.
    pub(crate) fn read(self) -> (Entry, bool) {
        let cause = |text: &str| (!text.is_empty()).then(|| serde_json::from_str(text).ok())?;
        let overrides = (!self.overrides.is_empty()).then(|| serde_json::from_str(&self.overrides));
        let readable = overrides.as_ref().is_none_or(Result::is_ok);
        let entry = Entry {
            cause: cause(&self.cause),
            dry_cause: cause(&self.dry_cause),
            record: self.record,
            dry_record: self.dry_record,
            overrides: overrides.and_then(Result::ok),
        };
        (entry, readable)
    }
}

impl Told {
    /// The reply to a breaker, which also hears of any `trouble` that is not its own.
    pub(super) fn into_reply(self, trouble: Option<&String>) -> FullReply {
        let Self { now, texts, swapped, garbage, reports } = self;
        let (entry, readable) = texts.read();
        let unreadable = "the store's overrides cannot be read; `breaker unset` removes them";
        let trouble = trouble.cloned().or((!readable).then(|| unreadable.into()));
        FullReply { now, entry, swapped, reports, garbage, trouble }
    }
}
