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
    /// How many threads are telling the breakers of a new listener.
    updating: usize,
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

impl<L> Listeners<L> {
    /// Adds a listener after all others, and gives its number. `update` is called if the list's
    /// breakers must be asked for their audience again.
    pub fn add(&self, audience: Audience, listener: L, update: impl FnOnce()) -> u64 {
        let listener = Arc::new(listener);
        let (id, outdated, _old_copy) = self.0.with(|list| {
            let list = list.get_or_insert_with(|| {
                let (entries, audiences) = Default::default();
                Box::new(List { entries, added: 0, updating: 0, audiences, copy: None })
            });
            list.added += 1;
            list.entries.insert(list.added, (audience, listener));
            *list.count(audience) += 1;
            // Another thread may have added these kinds first, and not yet have told the breakers.
            let outdated = *list.count(audience) == 1 || list.updating > 0;
            list.updating += usize::from(outdated);
            (list.added, outdated, list.copy.take())
        });
        if outdated {
            update();
            self.0.with(|list| list.iter_mut().for_each(|list| list.updating -= 1));
        }
        id
    }

    /// Removes a listener, if it is still there. An event that is being told may yet reach it.
    pub fn remove(&self, id: u64, update: impl FnOnce()) {
        let removed = self.0.with(|list| {
            let list = list.as_mut()?;
            let (audience, listener) = list.entries.remove(&id)?;
            let count = list.count(audience);
            *count -= 1;
            Some((*count == 0, listener, list.copy.take()))
        });
        if removed.is_some_and(|(last, ..)| last) {
            update();
        }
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use libbreaker_core::EventKind;

    use super::*;

    #[test]
    fn breakers_are_updated_for_a_new_kind_and_while_an_update_is_under_way() {
        let (listeners, updates) = (Listeners::default(), Cell::new(0));
        let (opened, update) =
            (Audience::NOBODY.with(EventKind::Opened), || updates.update(|n| n + 1));
        listeners.add(opened, (), || _ = listeners.add(opened, (), update));
        assert_eq!(updates.get(), 1);
        listeners.add(opened, (), update);
        [1, 2].into_iter().for_each(|id| listeners.remove(id, update));
        assert_eq!((updates.get(), listeners.audience()), (1, opened));
        listeners.remove(3, update);
        assert_eq!((updates.get(), listeners.audience()), (2, Audience::NOBODY));
    }
}
