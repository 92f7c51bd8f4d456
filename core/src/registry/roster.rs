//! Which breakers a registry keeps.
//!
//! Past its size it lets go of the least recently used idle, closed ones, but remembers them weakly:
//! a breaker that someone still holds stays the only one of its name, and is listed again once used.

use alloc::{sync::Arc, vec::Vec};

use lru::LruCache;

use crate::hash::NameHasher;

/// How many breakers that must stay one insertion may pass over, so that it stays quick when all do.
const MOST_PASSED: usize = 128;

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
}

/// Breakers by name.
pub struct Roster<M: Handle> {
    kept: LruCache<Arc<str>, Entry<M>, NameHasher>,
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

impl<M: Handle> Default for Roster<M> {
    fn default() -> Self {
        Self {
            kept: LruCache::unbounded_with_hasher(NameHasher::default()),
            released: LruCache::unbounded_with_hasher(NameHasher::default()),
        }
    }
}

impl<M: Handle> Roster<M> {
    /// The breaker called `name`, if it is kept. It becomes the most recently used.
    pub fn get(&mut self, name: &str) -> Option<M> {
        self.kept.get(name)?.held.clone()
    }

    /// The breaker called `name`, if it was released and is still alive. Insert it again.
    pub fn recall(&mut self, name: &str) -> Option<M> {
        M::upgrade(&self.released.pop(name)?.weak)
    }

    /// Keeps `member`, and gives those released to stay within `size`.
    pub fn insert(&mut self, name: Arc<str>, member: M, size: usize) -> Vec<M> {
        let released = self.trim(size.saturating_sub(1));
        let (weak, seen) = (member.downgrade(), member.activity());
        self.kept.put(name, Entry { held: Some(member), weak, seen });
        released
    }

    /// Releases breakers until `size` are left, as far as that is possible, and gives them.
    fn trim(&mut self, size: usize) -> Vec<M> {
        let (mut released, mut passed, mut chances) = (Vec::new(), 0, self.kept.len());
        while self.kept.len() > size && passed < MOST_PASSED {
            let Some((name, mut entry)) = self.kept.pop_lru() else { break };
            let activity = entry.held.as_ref().and_then(M::activity);
            let used = core::mem::replace(&mut entry.seen, activity) != activity && chances > 0;
            if activity.is_none() || used {
                passed += usize::from(activity.is_none());
                chances = chances.saturating_sub(1);
                self.kept.put(name, entry);
            } else {
                self.sweep();
                released.extend(entry.held.take());
                self.released.put(name, entry);
            }
        }
        released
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
        let entries = self.kept.iter().rev().chain(self.released.iter());
        let read = |(_, entry): (_, &Entry<M>)| {
            let member = M::upgrade(&entry.weak)?;
            let listed = entry.held.is_some() || member.activity() != entry.seen;
            Some((member, listed))
        };
        entries.filter_map(read).collect()
    }
}
