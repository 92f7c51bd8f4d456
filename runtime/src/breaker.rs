//! One breaker: reading it, controlling it and listening to it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::Heard;
use libbreaker_core::options::{Unit, Value, parse};

use crate::event::Subject;
use crate::hooks::{Errand, Hooks};
use crate::options::nanos;
use crate::{ConfigError, Event, EventKind, Options, Snapshot, State, Subscription};
use libbreaker_host::Engine;

/// A circuit breaker. Clones are the same breaker, and any thread or task may use one.
///
/// ```
/// use libbreaker::{Breaker, Error, Options, State};
///
/// let breaker = Breaker::new("payments", Options::new().consecutive_failures(1))?;
/// assert_eq!(breaker.execute(|_| Err::<u32, _>("down")), Err(Error::Failed("down")));
/// assert_eq!(breaker.state(), State::Open);
/// assert!(matches!(breaker.execute(|_| Ok::<_, ()>(1)), Err(Error::Rejected(_))));
/// # Ok::<(), libbreaker::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Breaker(pub(crate) Arc<Engine<Hooks>>);

impl Breaker {
    /// A breaker on its own. A [`Registry`](crate::Registry) keeps breakers by name.
    pub fn new(name: &str, options: Options) -> Result<Self, ConfigError> {
        Ok(Self(Engine::new(name, options.setup()?, Hooks::new(options, None))?).ready())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its state now.
    pub fn state(&self) -> State {
        self.read(|core, turn| core.state(turn))
    }

    /// Its state, options and counts.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.read(|core, turn| core.snapshot(turn)))
    }

    /// Its state and the figures behind it, in one line.
    pub fn summary(&self) -> String {
        let custom = self.custom_state().and_then(|held| held.state.describe());
        custom.unwrap_or_else(|| self.read(|core, turn| core.summary(turn)).text(self.name()))
    }

    /// Merges `options` with those given before. They apply at once, or on an error not at all.
    pub fn configure(&self, options: Options) -> Result<(), ConfigError> {
        let (patch, now) = (options.into_patch()?, self.0.time().now());
        let (result, effects) =
            self.0.visit_to_configure(now, |core, turn| core.configure(&patch, turn));
        self.tell(&effects.events, Subject::default());
        result
    }

    /// Closes the circuit and empties the window.
    pub fn reset(&self) {
        let ((), events) = self.visit(Errand::Reset, |core, turn| (core.reset(turn), None));
        self.tell(&events, Subject::default());
    }

    /// Opens the circuit for `open_for`.
    pub fn trip(&self) {
        self.read(|core, turn| core.trip(None, turn));
    }

    /// Opens the circuit for `period`, which has the range of `open_for`.
    pub fn trip_for(&self, period: Duration) -> Result<(), ConfigError> {
        let period = parse::duration("trip", Value::Duration(nanos(period)), Unit::Refused)?;
        self.read(|core, turn| core.trip(Some(period), turn));
        Ok(())
    }

    /// Calls `listener` for each event of this kind, under no lock, on the thread that caused it.
    /// A panic in it changes no call. A listener that holds a clone of the breaker keeps both alive
    /// until it is unsubscribed.
    ///
    /// ```
    /// # use libbreaker::{Breaker, EventKind, Options};
    /// # let breaker = Breaker::new("payments", Options::new())?;
    /// let alert = breaker.on(EventKind::Opened, |event| eprintln!("{} opened", event.breaker));
    /// breaker.trip();
    /// alert.unsubscribe();
    /// # Ok::<(), libbreaker::ConfigError>(())
    /// ```
    pub fn on(
        &self,
        kind: EventKind,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        self.subscribe(Heard::default().with(kind), listener)
    }

    pub(crate) fn subscribe(
        &self,
        heard: Heard,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        let (listener, engine) =
            (self.0.host.listeners.add(heard, listener), Arc::downgrade(&self.0));
        self.listen();
        Subscription(Box::new(move || {
            let Some(engine) = engine.upgrade() else { return };
            engine.host.listeners.remove(&listener);
            Self(engine).listen();
        }))
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Breaker").field(&self.name()).finish()
    }
}
