//! The listeners of a breaker or a registry.

use std::collections::BTreeMap;
use std::sync::Arc;

use libbreaker_core::protocol::Audience;

use crate::{Guarded, Rank};

/// Listeners of type `L`, each with the kinds of event that it hears. They are called and dropped
/// under no lock, so they may change the list.
#[derive(Debug)]
pub struct Listeners<L>(Guarded<Option<Box<List<L>>>>);

#[derive(Debug)]
struct List<L> {
    /// By the number that each was given, which is the order in which they came.
    entries: BTreeMap<u64, Entry<L>>,
    added: u64,
    /// How many listeners have each audience, of which there are few.
    audiences: Vec<(Audience, usize)>,
    /// The entries as of the last event, unless they have changed since.
    copy: Option<Arc<[Entry<L>]>>,
}

type Entry<L> = (Audience, Arc<L>);

impl<L> Default for Listeners<L> {
    fn default() -> Self {
        Self(Guarded::new(Rank::Leaf, None))
    }
}

/// What adding or removing a listener did.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The listener's number, for [`Listeners::remove`].
    pub id: u64,
    /// The list's audience may have changed, so its breakers must be told again.
    pub audience_changed: bool,
}

impl<L> Listeners<L> {
    /// Adds a listener after all others.
    pub fn add(&self, audience: Audience, listener: L) -> Change {
        let listener = Arc::new(listener);
        let (change, _outdated) = self.0.with(|list| {
            let list = list.get_or_insert_with(|| {
                let (entries, audiences) = Default::default();
                Box::new(List { entries, added: 0, audiences, copy: None })
            });
            list.added += 1;
            list.entries.insert(list.added, (audience, listener));
            let count = list.count(audience);
            *count += 1;
            let audience_changed = *count == 1;
            (Change { id: list.added, audience_changed }, list.copy.take())
        });
        change
    }

    /// Removes a listener, if it is still there. An event that is being told may yet reach it.
    pub fn remove(&self, id: u64) -> Change {
        let removed = self.0.with(|list| {
            let list = list.as_mut()?;
            let (audience, listener) = list.entries.remove(&id)?;
            let count = list.count(audience);
            *count -= 1;
            Some((*count == 0, listener, list.copy.take()))
        });
        Change { id, audience_changed: removed.is_some_and(|(last, ..)| last) }
    }

    /// All that the listeners hear.
    pub fn audience(&self) -> Audience {
        self.0.with(|list| {
            let counts = list.iter().flat_map(|list| &list.audiences);
            let present = counts.filter(|(_, count)| *count > 0);
            present.fold(Audience::NOBODY, |all, (audience, _)| all.union(*audience))
        })
    }

    /// Calls `tell` with each listener that hears this kind, in the order in which they came.
    pub fn each(&self, kind: libbreaker_core::EventKind, mut tell: impl FnMut(&L)) {
        let copy = self.0.with(|list| {
            let List { entries, copy, .. } = &mut **list.as_mut()?;
            Some(copy.get_or_insert_with(|| entries.values().cloned().collect()).clone())
        });
        let hearing = copy.iter().flat_map(|all| all.iter()).filter(|entry| entry.0.hears(kind));
        hearing.for_each(|(_, listener)| tell(listener));
    }
}

impl<L> List<L> {
    fn count(&mut self, audience: Audience) -> &mut usize {
        let known = self.audiences.iter().position(|(other, _)| *other == audience);
        let index = known.unwrap_or_else(|| {
            self.audiences.push((audience, 0));
            self.audiences.len() - 1
        });
        &mut self.audiences[index].1
    }
}
