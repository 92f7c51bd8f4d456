//! The listeners of a breaker or a registry.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Event;

pub(crate) type Listeners = libbreaker_host::Listeners<Box<dyn Fn(&Event<'_>) + Send + Sync>>;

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
