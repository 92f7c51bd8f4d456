//! How an engine holds the core's breakers.

use alloc::{string::String, vec::Vec};
use core::task::Waker;

use libbreaker_core::options::Layer;
use libbreaker_core::registry::Draft;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, BulkheadSnapshot, ConfigError, Effects, Event, Turn};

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

/// A breaker, and the numbers of those that its registry let go of to make room for it.
pub type Found<T> = (T, Vec<u32>);

/// Something that JavaScript did not ask for, and must hear of.
pub enum Letter {
    /// This waiting call is to resume.
    Wake(u32),
    /// A new config or the fleet has changed this breaker.
    Changed(u32, Vec<Event>),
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
    ) -> Result<Found<Self::Breaker>, ConfigError>;

    /// Runs `action` once, and wakes the calls that it gave room to.
    fn visit(
        breaker: &Self::Breaker,
        now: Nanos,
        configures: bool,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    ) -> Effects;

    /// Posts a [`Letter::Wake`].
    fn waker(&self, call: u32) -> Waker;
    fn has_mail(&self) -> bool;
    fn take_mail(&self) -> Vec<Letter>;

    fn create_registry(&self, draft: Draft) -> Result<Self::Registry, ConfigError>;
    /// Posts a [`Letter::Changed`] for each breaker with events.
    fn configure(&self, registry: &Self::Registry, draft: Draft) -> Result<(), ConfigError>;
    /// Gives the breakers that made room for it.
    fn touch(registry: &Self::Registry, name: &str) -> Option<Vec<u32>>;
    /// The breakers to show, or all that are alive.
    fn members(registry: &Self::Registry, all: bool) -> Vec<u32>;
    fn bulkheads(registry: &Self::Registry) -> Vec<(String, BulkheadSnapshot)>;
    fn clear(registry: &Self::Registry);
}
