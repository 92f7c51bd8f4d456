//! One breaker: reading it, controlling it and listening to it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::options::{Unit, Value, parse};
use libbreaker_core::protocol::{Audience, Input};
use libbreaker_core::{Breaker as Core, Turn};
use libbreaker_host::Engine;

use crate::hooks::Hooks;
use crate::options::nanos;
use crate::{ConfigError, Event, EventKind, Options, Snapshot, State, Subscription};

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

    /// Has a new breaker read its storage.
    pub(crate) fn ready(self) -> Self {
        if self.0.host.storage().is_some() {
            self.perform(Input::Read);
        }
        self
    }

    pub(crate) fn read<R>(&self, reading: impl FnOnce(&mut Core, &mut Turn) -> R) -> R {
        if self.0.host.state().is_some() || self.0.host.storage().is_some() {
            self.perform(Input::Read);
        }
        self.read_and_tell(reading)
    }

    /// The reading itself may open the circuit, as when it finds a hang.
    fn read_and_tell<R>(&self, reading: impl FnOnce(&mut Core, &mut Turn) -> R) -> R {
        let (result, has_events) = self.0.read(|core, turn| {
            (reading(core, turn), !turn.effects.events.is_empty() || core.has_events())
        });
        if has_events {
            self.perform(Input::Deliver);
        }
        result
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its state now.
    pub fn state(&self) -> State {
        self.read(Core::state)
    }

    /// Its state, options and counts.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.read(Core::snapshot))
    }

    /// Its state and the figures behind it, in one line. If its fleet is open, also who opened that.
    pub fn summary(&self) -> String {
        let custom = self.perform(Input::Summarize).summary.take();
        custom.unwrap_or_else(|| self.read_and_tell(Core::describe))
    }

    /// Merges `options` with those given before. They apply at once, or on an error not at all.
    pub fn configure(&self, options: Options) -> Result<(), ConfigError> {
        self.0.configure(&options.into_patch()?)?;
        self.perform(Input::Deliver);
        Ok(())
    }

    /// Closes the circuit and empties the window. In any mode, this reaches its fleet.
    pub fn reset(&self) {
        self.perform(Input::Reset);
    }

    /// Opens the circuit for `open_for`. In any mode, this reaches its fleet.
    pub fn trip(&self) {
        self.perform(Input::Trip(None));
    }

    /// Opens the circuit for `period`, which has the range of `open_for`.
    pub fn trip_for(&self, period: Duration) -> Result<(), ConfigError> {
        let period = parse::duration("trip", Value::Duration(nanos(period)), Unit::Refused)?;
        self.perform(Input::Trip(Some(period)));
        Ok(())
    }

    /// Calls `listener` for each event of this kind, under no lock, on the thread that caused it.
    /// A change of state may come on the thread that is still telling of the one before.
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
        self.subscribe(Audience::NOBODY.with(kind), listener)
    }

    pub(crate) fn subscribe(
        &self,
        audience: Audience,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        let id =
            self.0.host.listeners.add(audience, Box::new(listener), || self.0.update_audience());
        let engine = Arc::downgrade(&self.0);
        Subscription(Box::new(move || {
            let Some(engine) = engine.upgrade() else { return };
            engine.host.listeners.remove(id, || engine.update_audience());
        }))
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Breaker").field(&self.name()).finish()
    }
}
