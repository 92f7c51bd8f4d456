//! What a journal's lines come to. Every process that reads the same lines gets the same.

use std::collections::{BTreeMap, VecDeque};

use libbreaker_core::fleet::Micros;
use libbreaker_core::fleet::full::epoch_of;
use serde::{Deserialize, Serialize};

use crate::store::transport::{MEMORY, MOST_LOGGED, MOST_NAMES, Target, Texts};

/// A name is written again once this much of the time that it is remembered for has passed.
const NAME_RENEWAL: Micros = MEMORY / 8;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Swap(Swap),
    /// At this time, breakers had these names.
    Seen(Micros, Vec<String>),
    /// An entry of the history, carried over from the journal before.
    Logged(Micros, String),
    /// Ends a write, so that its writer can tell whether it came before a seal.
    Mark(u64),
    /// Nothing after this counts. The next journal goes on from here.
    Seal,
}

/// Puts `text` in place until `end`, if at the time `at` that held what is `expected`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Swap {
    pub id: u64,
    pub name: String,
    pub target: Target,
    pub at: Micros,
    pub expected: String,
    pub text: String,
    pub end: Micros,
    pub cause: String,
    pub log: String,
}

#[derive(Default)]
struct Kept {
    text: String,
    end: Micros,
    cause: String,
}

#[derive(Default)]
pub(super) struct Contents {
    /// Each name's texts, in the order of [`TARGETS`].
    kept: BTreeMap<String, [Kept; 3]>,
    /// When each name was last seen.
    seen: BTreeMap<String, Micros>,
    /// Oldest first, each with a later time than the one before.
    pub history: VecDeque<(Micros, String)>,
}

const TARGETS: [Target; 3] = [Target::Record, Target::DryRecord, Target::Overrides];

impl Contents {
    /// Takes the next line. Gives its id, if it is a mark or a swap that is taken.
    pub fn apply(&mut self, line: Line) -> Option<u64> {
        match line {
            Line::Swap(swap) => return self.swap(swap),
            Line::Mark(id) => return Some(id),
            Line::Seen(at, names) => self.seen.extend(names.into_iter().map(|name| (name, at))),
            Line::Logged(at, entry) => self.log(at, entry),
            Line::Seal => {}
        }
        None
    }

    fn swap(&mut self, swap: Swap) -> Option<u64> {
        let Swap { id, name, target, at, expected, text, end, cause, log } = swap;
        if self.text(&name, target, at) != expected {
            return None;
        }
        let kept = &mut self.kept.entry(name).or_default()[target as usize];
        if epoch_of(&text) != epoch_of(&expected) {
            kept.cause = cause;
        }
        (kept.text, kept.end) = (text, end);
        if !log.is_empty() {
            self.log(at, log);
        }
        Some(id)
    }

    fn log(&mut self, at: Micros, entry: String) {
        let at = self.history.back().map_or(at, |(last, _)| at.max(last.saturating_add(1)));
        if self.history.len() == MOST_LOGGED {
            self.history.pop_front();
        }
        self.history.push_back((at, entry));
    }

    fn get(&self, name: &str, target: Target, now: Micros) -> Option<&Kept> {
        Some(&self.kept.get(name)?[target as usize]).filter(|kept| now < kept.end)
    }

    pub fn text(&self, name: &str, target: Target, now: Micros) -> &str {
        self.get(name, target, now).map_or("", |kept| &kept.text)
    }

    pub fn texts(&self, name: &str, now: Micros) -> Texts {
        let [(record, cause), (dry_record, dry_cause), (overrides, _)] = TARGETS.map(|target| {
            let kept = self.get(name, target, now);
            kept.map(|kept| (kept.text.clone(), kept.cause.clone())).unwrap_or_default()
        });
        Texts { record, cause, dry_record, dry_cause, overrides }
    }

    /// Whether the name is worth a line.
    pub fn is_new(&self, name: &str, now: Micros) -> bool {
        self.seen.get(name).is_none_or(|at| now.saturating_sub(*at) > NAME_RENEWAL)
    }

    /// The names that are open or overridden.
    pub fn standing(&self, now: Micros) -> Vec<String> {
        let stands = |name: &&String| self.texts(name, now).read().0.stands(now);
        self.kept.keys().filter(stands).cloned().collect()
    }

    pub fn names(&self, now: Micros) -> Vec<String> {
        let seen = self.remembered(now).into_iter().map(|(_, name)| name.clone());
        seen.chain(self.standing(now)).collect()
    }

    /// The names that are still remembered, each with when it was seen, oldest first.
    fn remembered(&self, now: Micros) -> Vec<(Micros, &String)> {
        let recent = self.seen.iter().filter(|(_, at)| now.saturating_sub(**at) < MEMORY);
        let mut names: Vec<_> = recent.map(|(name, at)| (*at, name)).collect();
        names.sort_unstable();
        names.split_off(names.len().saturating_sub(MOST_NAMES))
    }

    /// The fewest lines that come to the same, without what has expired.
    pub fn snapshot(&self, now: Micros) -> Vec<Line> {
        let mut lines = Vec::new();
        for (name, all) in &self.kept {
            for (target, Kept { text, end, cause }) in TARGETS.into_iter().zip(all) {
                if now < *end && !text.is_empty() {
                    let (name, text, cause, end) =
                        (name.clone(), text.clone(), cause.clone(), *end);
                    lines.push(Line::Swap(Swap {
                        name,
                        target,
                        text,
                        end,
                        cause,
                        ..Swap::default()
                    }));
                }
            }
        }
        for together in self.remembered(now).chunk_by(|one, other| one.0 == other.0) {
            let names = together.iter().map(|(_, name)| (*name).clone());
            lines.push(Line::Seen(together[0].0, names.collect()));
        }
        let recent = self.history.iter().filter(|(at, _)| now.saturating_sub(*at) < MEMORY);
        lines.extend(recent.map(|(at, entry)| Line::Logged(*at, entry.clone())));
        lines
    }
}
