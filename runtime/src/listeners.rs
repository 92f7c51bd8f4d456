//! The listeners of a breaker or a registry.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use libbreaker_core::Heard;

use crate::Event;
use libbreaker_host::{Guarded, Rank};

pub(crate) struct Listener {
    heard: Heard,
    hear: Box<dyn Fn(&Event<'_>) + Send + Sync>,
}

/// Copied on write, so that listeners run under no lock and may change the list.
pub(crate) struct Listeners(Guarded<Arc<[Arc<Listener>]>>);

impl Default for Listeners {
    fn default() -> Self {
        Self(Guarded::new(Rank::Leaf, Arc::default()))
    }
}

impl Listeners {
    pub fn add(
        &self,
        heard: Heard,
        hear: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Weak<Listener> {
        let listener = Arc::new(Listener { heard, hear: Box::new(hear) });
        self.0.with(|all| *all = all.iter().chain([&listener]).cloned().collect());
        Arc::downgrade(&listener)
    }

    pub fn remove(&self, listener: &Weak<Listener>) {
        // Held so that it is dropped outside the lock.
        let Some(listener) = listener.upgrade() else { return };
        let stays = |other: &&Arc<Listener>| !Arc::ptr_eq(other, &listener);
        self.0.with(|all| *all = all.iter().filter(stays).cloned().collect());
    }

    pub fn heard(&self) -> Heard {
        Heard(self.0.with(|all| all.iter().fold(0, |kinds, listener| kinds | listener.heard.0)))
    }

    pub fn tell(&self, event: &Event<'_>) {
        let all = self.0.with(|all| all.clone());
        for listener in all.iter().filter(|listener| listener.heard.has(event.kind)) {
            contained(|| (listener.hear)(event));
        }
    }
}

/// Runs a user's hook. The panic hook has already reported a panic that this stops.
pub(crate) fn contained<R>(hook: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(hook)).ok()
}

/// A listener's place on a breaker or a registry. Dropping it leaves the listener there.
pub struct Subscription(pub(crate) Box<dyn FnOnce() + Send + Sync>);

impl Subscription {
    /// Removes the listener.
    pub fn unsubscribe(self) {
        (self.0)();
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
