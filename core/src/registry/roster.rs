//! Which breakers a registry keeps.
//!
//! Past its size it lets go of the least recently used idle ones, unless an open period is running.
//! It remembers them weakly: a breaker that someone still holds stays the only one of its name, and
//! is listed again once used.

use alloc::{sync::Arc, vec::Vec};

use lru::LruCache;

use crate::hash::NameHasher;

/// How many breakers that must still stay one insertion looks at, so that it is quick when all do.
const MOST_PASSED: usize = 16;

/// However many breakers must stay, the others get the size divided by this. With no room, a failing
/// one would be forgotten before it could open.
const LEAST_SHARE: usize = 10;

/// A host's shared handle to a breaker.
pub trait Handle: Clone {
    /// A handle that does not keep the breaker alive.
    type Weak;

    /// The weak handle.
    fn downgrade(&self) -> Self::Weak;
    /// The breaker, if it is still alive.
    fn upgrade(weak: &Self::Weak) -> Option<Self>;
    /// Whether it is. Unlike `upgrade`, this can never be what drops it.
    fn is_alive(weak: &Self::Weak) -> bool;
    /// [`Breaker::activity`](crate::Breaker::activity).
    fn activity(&self) -> Option<u64>;
    /// Gives [`Breaker::note_time`](crate::Breaker::note_time) the time. A host that may not read
    /// the clock here can take it from `newest`, the breaker being inserted, if they share one.
    fn note_time(&self, _newest: &Self) {}
}

/// Breakers by name.
pub struct Roster<M: Handle> {
    kept: LruCache<Arc<str>, Entry<M>, NameHasher>,
    /// Those that were next to go, but were busy or open.
    staying: LruCache<Arc<str>, Entry<M>, NameHasher>,
    released: LruCache<Arc<str>, Entry<M>, NameHasher>,
}

struct Entry<M: Handle> {
    /// `None` once released.
    held: Option<M>,
    weak: M::Weak,
    /// The activity when last looked at. Calls do not pass through the roster, so this is how it
    /// learns of them.
    seen: Option<u64>,
}

impl<M: Handle> Entry<M> {
    /// Brings `seen` up to date, and says whether it has changed.
    fn look(&mut self, newest: &M) -> bool {
        let activity = self.held.as_ref().and_then(|held| {
            held.note_time(newest);
            held.activity()
        });
        core::mem::replace(&mut self.seen, activity) != activity
    }
}

impl<M: Handle> Default for Roster<M> {
    fn default() -> Self {
        let empty = || LruCache::unbounded_with_hasher(NameHasher::default());
        Self { kept: empty(), staying: empty(), released: empty() }
    }
}

impl<M: Handle> Roster<M> {
    /// The breaker called `name`, if it is kept. It becomes the most recently used.
    pub fn get(&mut self, name: &str) -> Option<M> {
        if let Some(entry) = self.kept.get(name) {
            return entry.held.clone();
        }
        let (name, entry) = self.staying.pop_entry(name)?;
        let held = entry.held.clone();
        self.kept.put(name, entry);
        held
    }

    /// The breaker called `name`, if it was released and is still alive. Insert it again.
    pub fn recall(&mut self, name: &str) -> Option<M> {
        M::upgrade(&self.released.pop(name)?.weak)
    }

    /// Keeps `member`, and gives those released to stay within `size`.
    pub fn insert(&mut self, name: Arc<str>, member: M, size: usize) -> Vec<M> {
        let released = self.make_room(&member, size);
        let (weak, seen) = (member.downgrade(), member.activity());
        self.kept.put(name, Entry { held: Some(member), weak, seen });
        released
    }

    /// Releases breakers so that `newest` fits in `size`, as far as that is possible, and gives them.
    fn make_room(&mut self, newest: &M, size: usize) -> Vec<M> {
        let mut released = Vec::new();
        // Those that had to stay have gone longest unused, so they are the first to go.
        let mut passes = self.staying.len().min(MOST_PASSED);
        while passes > 0 && self.kept.len() + self.staying.len() >= size {
            let Some((name, mut entry)) = self.staying.pop_lru() else { break };
            entry.look(newest);
            passes -= usize::from(entry.seen.is_none());
            self.release(name, entry, &mut released);
        }
        let mut chances = self.kept.len();
        while self.kept.len() >= size.saturating_sub(self.staying.len()).max(size / LEAST_SHARE) {
            let Some((name, mut entry)) = self.kept.pop_lru() else { break };
            if entry.look(newest) && entry.seen.is_some() && chances > 0 {
                chances -= 1;
                self.kept.put(name, entry);
            } else {
                self.release(name, entry, &mut released);
            }
        }
        released
    }

    /// Releases a breaker that has just been looked at, unless it must stay.
    fn release(&mut self, name: Arc<str>, mut entry: Entry<M>, released: &mut Vec<M>) {
        if entry.seen.is_none() {
            self.staying.put(name, entry);
        } else {
            self.sweep();
            released.extend(entry.held.take());
            self.released.put(name, entry);
        }
    }

    /// Looks at two released breakers for each new one, so that the dead do not pile up.
    fn sweep(&mut self) {
        for _ in 0..2 {
            let oldest = self.released.pop_lru();
            if let Some((name, entry)) = oldest.filter(|(_, entry)| M::is_alive(&entry.weak)) {
                self.released.put(name, entry);
            }
        }
    }

    /// Every breaker that is alive, and whether to list it: it is kept, or has been used since it
    /// was released.
    pub fn members(&self) -> Vec<(M, bool)> {
        let entries =
            [&self.staying, &self.kept, &self.released].into_iter().flat_map(|it| it.iter().rev());
        let read = |(_, entry): (_, &Entry<M>)| {
            let member = M::upgrade(&entry.weak)?;
            let listed = entry.held.is_some() || member.activity() != entry.seen;
            Some((member, listed))
        };
        entries.filter_map(read).collect()
    }
}
