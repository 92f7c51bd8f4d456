//! Breakers by name, under one configuration.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use libbreaker_core::protocol::Audience;
use libbreaker_core::registry::Draft;

use crate::hooks::Hooks;
use crate::listeners::Listeners;
use crate::{
    Breaker, BulkheadSnapshot, ConfigError, Event, EventKind, ManualClock, Options,
    RegistrySnapshot, Snapshot, Storage, Subscription,
};
use libbreaker_host::{Engine, Format, Guarded, Host, Hub, Rank, Time, parse_config};

type StorageFor = Arc<dyn Fn(&str) -> Option<Arc<dyn Storage>> + Send + Sync>;

/// Breakers by name, under one configuration. Clones are the same registry.
///
/// ```
/// use libbreaker::{Mode, Registry};
///
/// let registry = Registry::new();
/// registry.configure_toml(r#"breakers.search.mode = "dry_run""#)?;
/// assert_eq!(registry.get("search")?.snapshot().mode, Mode::DryRun);
/// # Ok::<(), libbreaker::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    hub: Hub<Hooks>,
    listeners: Arc<Listeners>,
    storage_for: Guarded<Option<StorageFor>>,
}

impl Registry {
    /// A registry with no configuration.
    pub fn new() -> Self {
        Self::empty(Time::System)
    }

    /// The same, with its breakers on a clock that tests advance.
    pub fn with_clock(clock: &ManualClock) -> Self {
        Self::empty(Time::Manual(clock.clone()))
    }

    /// A registry configured by a TOML, YAML or JSON file, and by `BREAKER__` variables in the environment.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Hub::load(path.as_ref(), Time::System).map(Self::around)
    }

    fn empty(time: Time) -> Self {
        Self::around(Hub::new(Draft::default(), time).expect("an empty config is valid"))
    }

    fn around(hub: Hub<Hooks>) -> Self {
        let storage_for = Guarded::new(Rank::Leaf, None);
        Self(Arc::new(Shared { hub, listeners: Arc::default(), storage_for }))
    }

    /// The breaker called `name`, which is created if need be.
    pub fn get(&self, name: &str) -> Result<Breaker, ConfigError> {
        self.get_with(name, &Options::new())
    }

    /// As [`Self::get`]. `options` apply if this creates the breaker, above the configuration's
    /// `defaults` and below its `breakers.NAME`.
    pub fn get_with(&self, name: &str, options: &Options) -> Result<Breaker, ConfigError> {
        options.check()?;
        let Shared { hub, listeners, storage_for } = &*self.0;
        if let Some(found) = hub.get(name) {
            return Ok(Breaker(found.engine));
        }
        let mut options = options.clone();
        if options.storage.is_none() && options.state.is_none() {
            options.storage = storage_for.with(|make| make.clone()).and_then(|make| make(name));
        }
        let added =
            hub.add(name, options.setup()?, Hooks::new(options, Some(listeners.clone())))?;
        // A listener that came while the breaker was being made has not found it in the hub.
        added.engine.update_audience();
        Ok(Breaker(added.engine).ready())
    }

    /// Gives each breaker created from now on the storage that `make` has for its name, if any.
    pub fn set_storage_for<S: Storage>(
        &self,
        make: impl Fn(&str) -> Option<S> + Send + Sync + 'static,
    ) {
        let make: StorageFor = Arc::new(move |name| Some(Arc::new(make(name)?)));
        drop(self.0.storage_for.with(|old| old.replace(make)));
    }

    /// Replaces the configuration. Breakers keep their state, and on an error nothing changes.
    pub fn configure_toml(&self, text: &str) -> Result<(), ConfigError> {
        self.0.hub.configure(parse_config(text, Format::Toml)?).map(announce)
    }

    /// As [`Self::configure_toml`].
    pub fn configure_json(&self, text: &str) -> Result<(), ConfigError> {
        self.0.hub.configure(parse_config(text, Format::Json)?).map(announce)
    }

    /// As [`Self::configure_toml`].
    pub fn configure_yaml(&self, text: &str) -> Result<(), ConfigError> {
        self.0.hub.configure(parse_config(text, Format::Yaml)?).map(announce)
    }

    /// Reads the file and the environment again. On an error nothing changes.
    pub fn reload(&self) -> Result<(), ConfigError> {
        self.0.hub.reload().map(announce)
    }

    /// A reading of every breaker and shared bulkhead.
    pub fn snapshot(&self) -> RegistrySnapshot {
        let (breakers, bulkheads) = (self.readings(), self.0.hub.bulkheads().into_iter());
        RegistrySnapshot {
            breakers: breakers.map(|one| (one.name.clone(), Snapshot::new(one))).collect(),
            bulkheads: bulkheads.map(|(name, one)| (name, BulkheadSnapshot::new(&one))).collect(),
        }
    }

    /// The same in Prometheus's text format.
    pub fn prometheus(&self) -> String {
        self.0.hub.prometheus(&self.readings().collect::<Vec<_>>())
    }

    fn readings(&self) -> impl Iterator<Item = libbreaker_core::Snapshot> {
        let read = |engine| Breaker(engine).read(|core, turn| core.snapshot(turn));
        self.0.hub.listed().into_iter().map(read)
    }

    /// As [`Breaker::on`], for every breaker of the registry, present and future.
    pub fn on(
        &self,
        kind: EventKind,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        self.subscribe(Audience::NOBODY.with(kind), listener)
    }

    pub(crate) fn subscribe(
        &self,
        audience: Audience,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        let id = self.0.listeners.add(audience, Box::new(listener), || self.0.update_audiences());
        // A breaker may outlive its registry, and keeps the listeners alive.
        let (listeners, shared) = (Arc::downgrade(&self.0.listeners), Arc::downgrade(&self.0));
        Subscription(Box::new(move || {
            let update = || shared.upgrade().iter().for_each(|shared| shared.update_audiences());
            listeners.upgrade().inspect(|listeners| listeners.remove(id, update));
        }))
    }

    /// Forgets every breaker. One that is still held goes on by itself.
    pub fn clear(&self) {
        self.0.hub.clear();
    }

    /// Blocks, for a bounded time, until the fleet's state is known, also for breakers made later,
    /// and every earlier `trip` and `reset` has reached the `store`. False means that this is not
    /// so yet. With no `store` it is true.
    pub fn ready(&self) -> bool {
        self.0.hub.ready()
    }

    /// Blocks, for a bounded time, for a last exchange with the `store`, and leaves the fleet.
    pub fn close(&self) {
        self.0.hub.close();
    }
}

impl Shared {
    fn update_audiences(&self) {
        self.hub.alive().iter().for_each(|engine| engine.update_audience());
    }
}

fn announce(changed: Vec<Arc<Engine<Hooks>>>) {
    changed.iter().for_each(Hooks::changed);
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").finish_non_exhaustive()
    }
}

/// The process's own registry.
pub fn default_registry() -> &'static Registry {
    static DEFAULT: LazyLock<Registry> = LazyLock::new(Registry::new);
    &DEFAULT
}

/// The breaker called `name` in the [`default_registry`].
pub fn circuit_for(name: &str) -> Result<Breaker, ConfigError> {
    default_registry().get(name)
}
