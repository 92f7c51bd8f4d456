//! A registry that any thread may use.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::task::Waker;

use libbreaker_core::registry::{Config, Draft, Handle, Roster};
use libbreaker_core::{
    Breaker, BulkheadSnapshot, Bulkheads, ConfigError, Snapshot, Turn, prometheus,
};

use crate::engine::waking;
use crate::lock::Locked;
use crate::store::Store;
use crate::{Engine, Guarded, Host, Rank, Setup, Time, Variables, file, forks};

/// Named [`Engine`]s under one configuration.
pub struct Hub<H: Host> {
    time: Time,
    /// The file that it was loaded from. Only then does the environment apply.
    path: Option<PathBuf>,
    reads_environment: bool,
    shared: Arc<SharedBulkheads>,
    inside: Guarded<Inside<H>>,
}

struct Inside<H: Host> {
    config: Arc<Config>,
    store: Option<Arc<Store>>,
    roster: Roster<EngineHandle<H>>,
    variables: Variables,
}

/// A hub's shared bulkheads, behind their lock.
#[derive(Debug)]
pub(crate) struct SharedBulkheads {
    /// With [`forks`] as of their last use.
    bulkheads: Guarded<(Bulkheads, u32)>,
}

impl SharedBulkheads {
    pub fn lock(&self) -> Locked<'_, (Bulkheads, u32)> {
        let mut locked = self.bulkheads.lock();
        if std::mem::replace(&mut locked.1, forks()) != forks() {
            locked.0.after_fork();
        }
        locked
    }
}

/// A breaker from a hub.
pub struct Obtained<H> {
    /// The breaker.
    pub engine: Arc<Engine<H>>,
    /// Those that the hub has let go of to make room, and that the host should now hold only weakly.
    pub released: Vec<Arc<Engine<H>>>,
}

/// The breakers that a new configuration has reached, and which may now have events to deliver.
type Changes<H> = Vec<Arc<Engine<H>>>;

impl<H: Host> Hub<H> {
    /// A hub with no configuration.
    pub fn with_clock(time: Time) -> Self {
        Self::empty(None, time)
    }

    /// A hub with this configuration.
    pub fn new(draft: Draft, time: Time) -> Result<Self, ConfigError> {
        let hub = Self::with_clock(time);
        hub.configure(draft)?;
        Ok(hub)
    }

    /// A hub configured by this draft, and by the environment.
    pub fn with_environment(draft: Draft, time: Time) -> Result<Self, ConfigError> {
        let hub = Self { reads_environment: true, ..Self::with_clock(time) };
        hub.configure(draft)?;
        Ok(hub)
    }

    /// A hub configured by a TOML, YAML or JSON file, and by the environment.
    pub fn load(path: &Path, time: Time) -> Result<Self, ConfigError> {
        Self::load_with(path, time, None)
    }

    /// The same, for a host whose environment is not that of the process, as in a worker of Node's.
    pub fn load_with(path: &Path, time: Time, variables: Variables) -> Result<Self, ConfigError> {
        // A daemon may change directory before it reloads.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let hub = Self::empty(Some(path), time);
        hub.set_variables(variables);
        hub.read_file(true)?;
        Ok(hub)
    }

    fn empty(path: Option<PathBuf>, time: Time) -> Self {
        let bulkheads = Guarded::new(Rank::Bulkheads, (Bulkheads::default(), forks()));
        let (config, roster) = Default::default();
        let inside = Inside { config, store: None, roster, variables: None };
        let (shared, inside) =
            (Arc::new(SharedBulkheads { bulkheads }), Guarded::new(Rank::Hub, inside));
        Self { time, reads_environment: path.is_some(), path, shared, inside }
    }

    /// The clock of its breakers.
    pub fn time(&self) -> &Time {
        &self.time
    }

    /// Gives the environment that `reload` and `configure` read from now on.
    pub fn set_variables(&self, variables: Variables) {
        self.inside.with(|inside| inside.variables = variables);
    }

    fn variables(&self) -> Variables {
        self.inside.with(|inside| inside.variables.clone())
    }

    /// Reads the file and the environment again. On an error nothing changes.
    pub fn reload(&self) -> Result<Changes<H>, ConfigError> {
        // An editor empties a file before it writes it, and that must not drop every setting.
        self.read_file(false)
    }

    fn read_file(&self, may_be_empty: bool) -> Result<Changes<H>, ConfigError> {
        let Some(path) = &self.path else {
            return Err(ConfigError::new("this registry has no file to reload; call configure"));
        };
        let config = file::load(path, may_be_empty, self.variables())?;
        self.apply(config).map_err(|error| file::within(path, error))
    }

    /// Replaces the configuration. On an error nothing changes.
    pub fn configure(&self, draft: Draft) -> Result<Changes<H>, ConfigError> {
        let draft = if self.reads_environment {
            file::with_environment(draft, self.variables())?
        } else {
            draft
        };
        self.apply(draft.finish()?)
    }

    fn apply(&self, config: Config) -> Result<Changes<H>, ConfigError> {
        let config = Arc::new(config);
        let opened = config.store().map(Store::open).transpose()?;
        // Declared out here so that what may be a last handle is dropped outside the lock.
        let mut breakers = Vec::new();
        let wakers = self.inside.with(|inside| {
            breakers = inside.roster.members();
            for (EngineHandle(engine), _) in &breakers {
                engine.peek(|breaker| breaker.check_reload(&config))?;
            }
            if inside.store.is_none() || inside.config.store() != config.store() {
                opened.iter().for_each(|store| store.start());
                inside.store = opened;
            }
            inside.config = config.clone();
            Ok(self.shared.lock().0.configure(&config))
        })?;
        wakers.into_iter().for_each(Waker::wake);
        let engines = breakers.into_iter().map(|(EngineHandle(engine), _)| engine);
        Ok(engines.inspect(|engine| self.bring_up_to_date(engine)).collect())
    }

    /// Gives a breaker the latest config, under the hub's lock so that an older one cannot follow.
    fn bring_up_to_date(&self, engine: &Arc<Engine<H>>) {
        let now = engine.time().now();
        waking(|wakers| {
            self.inside.with(|inside| {
                // This fails only if the breaker's own `configure` got in after the check, and then
                // the breaker keeps options that agree with each other.
                let reload =
                    |breaker: &mut Breaker, turn: &mut Turn| breaker.reload(&inside.config, turn);
                _ = engine.locked(now, true, wakers, reload);
                engine.set_store(inside.store.as_ref(), now, wakers);
            });
        });
    }

    /// The breaker called `name`, if there is one.
    pub fn get(&self, name: &str) -> Option<Obtained<H>> {
        self.inside.with(|inside| inside.find(name))
    }

    /// Creates the breaker called `name`, unless another thread just has.
    pub fn add(&self, name: &str, mut setup: Setup, host: H) -> Result<Obtained<H>, ConfigError> {
        setup.time.get_or_insert_with(|| self.time.clone());
        let config = self.inside.with(|inside| inside.config.clone());
        let engine = Engine::build(name, setup, host, Some((config.clone(), self.shared.clone())))?;
        let (obtained, outdated) = waking(|wakers| {
            self.inside.with(|inside| {
                let obtained = inside.find(name).unwrap_or_else(|| {
                    // Under the lock, so that no other thread finds it before it knows its fleet.
                    engine.set_store(inside.store.as_ref(), 0, wakers);
                    inside.keep(engine.clone())
                });
                (obtained, !Arc::ptr_eq(&config, &inside.config))
            })
        });
        if outdated && Arc::ptr_eq(&obtained.engine, &engine) {
            self.bring_up_to_date(&engine);
        }
        Ok(obtained)
    }

    /// The breakers to show, by name.
    pub fn listed(&self) -> Vec<Arc<Engine<H>>> {
        let breakers = self.inside.with(|inside| inside.roster.members());
        let mut listed: Vec<_> = breakers.into_iter().filter(|m| m.1).map(|m| m.0.0).collect();
        listed.sort_unstable_by(|one, other| one.name().cmp(other.name()));
        listed
    }

    /// Every breaker that is alive, released ones included.
    pub fn alive(&self) -> Vec<Arc<Engine<H>>> {
        let breakers = self.inside.with(|inside| inside.roster.members());
        breakers.into_iter().map(|(EngineHandle(engine), _)| engine).collect()
    }

    /// A reading of each shared bulkhead, by name.
    pub fn bulkheads(&self) -> Vec<(String, BulkheadSnapshot)> {
        let config = self.inside.with(|inside| inside.config.clone());
        let readings = self.shared.lock().0.snapshot(&config);
        readings.into_iter().map(|(name, reading)| (name.into(), reading)).collect()
    }

    /// Forgets every breaker. One that is still held goes on by itself.
    pub fn clear(&self) {
        drop(self.inside.with(|inside| std::mem::take(&mut inside.roster)));
    }

    /// Whether its breakers are in a fleet.
    pub fn has_store(&self) -> bool {
        self.store().is_some()
    }

    /// Whether its store answered when it was last used, if it has one.
    pub fn store_is_up(&self) -> Option<bool> {
        self.store().map(|store| store.is_up())
    }

    /// The metrics of these breakers, of its shared bulkheads and of its store.
    pub fn prometheus(&self, breakers: &[Snapshot]) -> String {
        let store = self.store_is_up().map(prometheus::render_store).unwrap_or_default();
        prometheus::render(breakers, &self.bulkheads()) + &store
    }

    fn store(&self) -> Option<Arc<Store>> {
        self.inside.with(|inside| inside.store.clone())
    }

    /// Blocks, for a bounded time, until the fleet's state is known and the store has every `trip`
    /// and `reset`. Says whether that is so, as it always is with no store.
    pub fn ready(&self) -> bool {
        self.store().is_none_or(|store| store.ready())
    }

    /// Blocks, for a bounded time, for the last exchange with the store, and leaves the fleet. The
    /// breakers go on by themselves.
    pub fn close(&self) {
        let Some(store) = self.inside.with(|inside| inside.store.take()) else { return };
        store.leave();
        for engine in self.alive() {
            self.bring_up_to_date(&engine);
        }
    }
}

impl<H: Host> Inside<H> {
    fn find(&mut self, name: &str) -> Option<Obtained<H>> {
        match self.roster.get(name) {
            Some(EngineHandle(engine)) => Some(Obtained { engine, released: Vec::new() }),
            None => self.roster.recall(name).map(|EngineHandle(engine)| self.keep(engine)),
        }
    }

    fn keep(&mut self, engine: Arc<Engine<H>>) -> Obtained<H> {
        let (name, size) = (engine.name().clone(), self.config.max_breakers());
        let released = self.roster.insert(name, EngineHandle(engine.clone()), size);
        Obtained {
            engine,
            released: released.into_iter().map(|EngineHandle(engine)| engine).collect(),
        }
    }
}

struct EngineHandle<H>(Arc<Engine<H>>);

impl<H> Clone for EngineHandle<H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<H: Host> Handle for EngineHandle<H> {
    type Weak = Weak<Engine<H>>;

    fn downgrade(&self) -> Self::Weak {
        Arc::downgrade(&self.0)
    }

    fn upgrade(weak: &Self::Weak) -> Option<Self> {
        weak.upgrade().map(Self)
    }

    fn is_alive(weak: &Self::Weak) -> bool {
        weak.strong_count() > 0
    }

    fn activity(&self) -> Option<u64> {
        self.0.peek(Breaker::activity)
    }

    fn note_time(&self, Self(newest): &Self) {
        let now = match self.0.time() {
            Time::Custom(_) => H::time_by(&self.0, newest),
            time => time.now(),
        };
        self.0.visit_at(0, |breaker, _| breaker.note_time(now));
    }
}
