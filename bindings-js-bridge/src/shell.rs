//! How an engine holds the core's breakers.

use alloc::{string::String, vec::Vec};
use core::task::Waker;

use libbreaker_core::options::Layer;
use libbreaker_core::registry::Draft;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, BulkheadSnapshot, ConfigError, Snapshot, Turn, prometheus};

/// What a new breaker is given.
pub struct Setup {
    pub id: u32,
    pub options: Layer,
    pub custom_state: bool,
    pub storage: bool,
    pub manual_clock: bool,
    pub now: Nanos,
    /// For an engine with no randomness of its own.
    pub seed: u64,
}

/// A new breaker.
pub struct Created<T> {
    pub breaker: T,
    /// The numbers of those that its registry let go of to make room for it.
    pub released: Vec<u32>,
}

/// An engine's breakers and registries.
pub trait Shell {
    type Breaker;
    type Registry;

    fn create(
        &self,
        name: &str,
        setup: Setup,
        registry: Option<&Self::Registry>,
    ) -> Result<Created<Self::Breaker>, ConfigError>;

    /// Runs `action` once, keeps any events that no task took, and wakes the calls that got room.
    fn visit(
        breaker: &Self::Breaker,
        now: Nanos,
        configures: bool,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    );

    /// A waker that adds the task's number to those that [`Self::take_woken`] gives.
    fn waker(&self, task: u32) -> Waker;
    fn has_woken(&self) -> bool;
    fn take_woken(&self) -> Vec<u32>;

    fn empty_registry(&self) -> Self::Registry;
    fn configure(registry: &Self::Registry, draft: Draft) -> Result<(), ConfigError>;
    /// Gives the breakers that made room for it.
    fn touch(registry: &Self::Registry, name: &str) -> Option<Vec<u32>>;
    /// The breakers to show, or all that are alive.
    fn breakers(registry: &Self::Registry, all: bool) -> Vec<u32>;
    fn bulkheads(registry: &Self::Registry) -> Vec<(String, BulkheadSnapshot)>;
    fn clear(registry: &Self::Registry);

    /// Prometheus's text, for an engine with no store.
    fn metrics(registry: &Self::Registry, breakers: &[Snapshot]) -> String {
        prometheus::render(breakers, &Self::bulkheads(registry))
    }
}
