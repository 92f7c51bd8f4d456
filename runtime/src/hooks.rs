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
    pub monitor: Option<Arc<dyn Monitor>>,
    pub state: Option<Arc<SharedState>>,
    pub storage: Option<Arc<dyn Storage>>,
}

impl Hooks {
    pub fn new(options: Options, registry: Option<Arc<Listeners>>) -> Self {
        let Options { monitor, state, storage, .. } = options;
        Self { listeners: Listeners::default(), registry, monitor, state, storage }
    }
}

impl Host for Hooks {
    const DRIVEN: bool = true;

    fn audience(&self) -> Audience {
        let registry = self.registry.as_deref().map_or(Audience::NOBODY, Listeners::audience);
        let monitor = self.monitor.as_ref().map_or(Audience::NOBODY, |_| Audience::MONITOR);
        self.listeners.audience().union(registry).union(monitor)
    }

    fn changed(engine: &Arc<Engine<Self>>) {
        Breaker(engine.clone()).perform(Input::Deliver);
    }
}
