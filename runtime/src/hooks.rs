//! The user's code that a breaker holds.

use std::sync::Arc;

use libbreaker_core::protocol::{Audience, Input};
use libbreaker_host::{Engine, Host};

use crate::listeners::Listeners;
use crate::state::SharedState;
use crate::{Breaker, Monitor, Options, Storage};

pub(crate) struct Hooks {
    pub listeners: Listeners,
    pub registry: Option<Arc<Listeners>>,
    /// Boxed, as most breakers have none of them.
    extensions: Option<Box<Extensions>>,
}

struct Extensions {
    monitor: Option<Arc<dyn Monitor>>,
    state: Option<Arc<SharedState>>,
    storage: Option<Arc<dyn Storage>>,
}

impl Hooks {
    pub fn new(options: Options, registry: Option<Arc<Listeners>>) -> Self {
        let Options { monitor, state, storage, .. } = options;
        let any = monitor.is_some() || state.is_some() || storage.is_some();
        let extensions = any.then(|| Box::new(Extensions { monitor, state, storage }));
        Self { listeners: Listeners::default(), registry, extensions }
    }

    pub fn monitor(&self) -> Option<&dyn Monitor> {
        self.extensions.as_ref()?.monitor.as_deref()
    }

    pub fn state(&self) -> Option<&SharedState> {
        self.extensions.as_ref()?.state.as_deref()
    }

    pub fn storage(&self) -> Option<&dyn Storage> {
        self.extensions.as_ref()?.storage.as_deref()
    }
}

impl Host for Hooks {
    fn audience(&self) -> Audience {
        let registry = self.registry.as_deref().map_or(Audience::NOBODY, Listeners::audience);
        let monitor = self.monitor().map_or(Audience::NOBODY, |_| Audience::MONITOR);
        self.listeners.audience().union(registry).union(monitor)
    }

    fn changed(engine: &Arc<Engine<Self>>) {
        Breaker(engine.clone()).perform(Input::Deliver);
    }
}
