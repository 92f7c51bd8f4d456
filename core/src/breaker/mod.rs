//! One breaker: its options, circuit, bulkhead and totals, and the control over them.

mod adaptive;
mod admission;
mod attempt;
mod body;
mod call;
mod fleet;
mod hedge;
mod inject;
mod lane;
mod pause;
mod permit;
mod snapshot;
mod storage;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::task::Waker;

pub use body::Broken;
pub use call::{Answer, Call, Done, Plan, Step};
pub(crate) use hedge::Hedging;
pub use lane::{Lane, Tally};
pub use pause::{PAUSE_CHECK, pause_check};
pub use permit::{Permit, Report};
pub use storage::{StorageJob, StorageReply};

use crate::audience::{Audience, Heard};
use crate::bucket::Bucket;
use crate::bulkhead::{Bulkhead, Bulkheads, Gate};
use crate::chance::Random;
use crate::circuit::Circuit;
use crate::event::Event;
use crate::fleet::Member;
use crate::histogram::Histogram;
use crate::options::{ConfigError, Key, Layer, OFF, Settings, check_name};
use crate::protocol::Outbox;
use crate::registry::Config;
use crate::retry::Budget;
use crate::time::Nanos;
use crate::words::{EventKind, Mode, Outcome, Rule, State};
use pause::Pauses;
use snapshot::Totals;
use storage::Storage;

/// One visit to a breaker: what it is told, and what it leaves for the host to do afterwards.
#[derive(Debug)]
pub struct Turn<'a> {
    /// The time.
    pub now: Nanos,
    /// The registry's bulkheads. Needed while [`Breaker::shares_bulkhead`], and to change options.
    pub bulkheads: Option<&'a mut Bulkheads>,
    /// What the visit has left to do.
    pub effects: Effects,
}

impl<'a> Turn<'a> {
    /// A visit at `now`.
    #[inline]
    pub fn new(now: Nanos, bulkheads: Option<&'a mut Bulkheads>) -> Self {
        Self { now, bulkheads, effects: Effects::default() }
    }
}

/// What a host does once it has let go of the breaker.
#[derive(Debug, Default)]
pub struct Effects {
    /// To hand to listeners, in order.
    pub events: Vec<Event>,
    /// Calls to wake. That of a call which has left the queue comes here too, so that it is not
    /// dropped under the host's lock.
    pub wakers: Vec<Waker>,
    /// What to tell a custom state about the attempt that was settled.
    pub judged: Option<Outcome>,
}

/// What decides in place of the circuit, or beside it.
#[derive(Debug)]
enum Backing {
    Memory,
    Custom {
        opened: bool,
        refusing: bool,
        /// The ticket of the latest health check while it runs, and when it loses its place.
        probe: Option<Box<(u64, Nanos)>>,
    },
    Storage(Box<Storage>),
    Fleet(Box<Member>),
}

/// A circuit breaker as a plain state machine.
#[derive(Debug)]
pub struct Breaker {
    name: Arc<str>,
    config: Option<Arc<Config>>,
    /// The options given to a registry's `get`, which its config may override.
    code: Layer,
    /// The options given to the breaker itself, which nothing overrides.
    own: Layer,
    settings: Settings,
    backing: Backing,
    circuit: Circuit,
    bulkhead: Bulkhead,
    /// Which of the registry's bulkheads it uses.
    shared: Option<u32>,
    bucket: Bucket,
    budget: Budget,
    random: Random,
    totals: Totals,
    histograms: Vec<Histogram>,
    in_flight: u64,
    /// Permits with lower tickets belong to the parent of a fork.
    oldest_ticket: u64,
    /// The latest time that it has been told.
    now: Nanos,
    audience: Audience,
    /// There is one only while events wait or are being delivered.
    pub(crate) outbox: Option<Box<Outbox>>,
    announced: State,
    pauses: Pauses,
    /// The circuit has opened or closed since the host was last told which failure opened it.
    pub(crate) cause_changed: bool,
    /// The host keeps such a failure.
    pub(crate) cause_kept: bool,
}

impl Breaker {
    /// A breaker on its own. `seed` serves unless the options give one.
    pub fn new(
        name: &str,
        options: Layer,
        seed: u64,
        turn: &mut Turn,
    ) -> Result<Self, ConfigError> {
        Self::build(name, None, Layer::default(), options, seed, turn)
    }

    /// A breaker of the registry that has this `config`.
    pub fn registered(
        name: &str,
        options: Layer,
        config: Arc<Config>,
        seed: u64,
        turn: &mut Turn,
    ) -> Result<Self, ConfigError> {
        Self::build(name, Some(config), options, Layer::default(), seed, turn)
    }

    fn build(
        name: &str,
        config: Option<Arc<Config>>,
        code: Layer,
        own: Layer,
        seed: u64,
        turn: &mut Turn,
    ) -> Result<Self, ConfigError> {
        check_name(name)?;
        let settings = Config::resolve(config.as_deref(), name, &code, &own)?;
        let mut breaker = Self {
            name: name.into(),
            config,
            code,
            own,
            backing: Backing::Memory,
            circuit: Circuit::new(&settings, turn.now),
            bulkhead: Bulkhead::default(),
            shared: position(&settings, turn),
            bucket: Bucket::default(),
            budget: Budget::new(),
            random: Random(settings.get(Key::Seed).unwrap_or(seed)),
            totals: Totals::default(),
            histograms: Vec::new(),
            in_flight: 0,
            oldest_ticket: 0,
            now: turn.now,
            audience: Audience::NOBODY,
            outbox: None,
            announced: State::Closed,
            pauses: Pauses::default(),
            cause_changed: false,
            cause_kept: false,
            settings,
        };
        breaker.bulkhead.adapt(breaker.adapts_own_limit());
        breaker.finish(turn);
        Ok(breaker)
    }

    /// Its name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Its effective options.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether every [`Turn`] must bring the registry's bulkheads.
    pub fn shares_bulkhead(&self) -> bool {
        self.shared.is_some()
    }

    /// Says which kinds of event to make. Others cost nothing.
    pub fn listen(&mut self, heard: Heard) {
        self.audience = heard.audience();
    }

    /// As [`Self::listen`], with a monitor and with room for every kind.
    pub fn set_audience(&mut self, audience: Audience) {
        self.audience = audience;
    }

    #[inline]
    pub(crate) fn audience(&self) -> Audience {
        self.audience
    }

    /// Merges `options` with those given before, and applies them at once or not at all.
    pub fn configure(&mut self, options: &Layer, turn: &mut Turn) -> Result<(), ConfigError> {
        let own = self.own.merged(options);
        let settings = self.resolve(self.config.as_deref(), &own)?;
        self.own = own;
        self.apply(settings, turn);
        Ok(())
    }

    /// Whether [`Self::reload`] would take this config. A registry asks all its breakers first.
    pub fn check_reload(&self, config: &Config) -> Result<(), ConfigError> {
        let checked = self.resolve(Some(config), &self.own);
        checked.map(drop).map_err(|error| Config::in_section("breakers", &self.name, error))
    }

    /// Recomputes the options under the registry's new config.
    pub fn reload(&mut self, config: &Arc<Config>, turn: &mut Turn) -> Result<(), ConfigError> {
        let settings = self.resolve(Some(config), &self.own)?;
        self.config = Some(config.clone());
        self.apply(settings, turn);
        Ok(())
    }

    fn resolve(&self, config: Option<&Config>, own: &Layer) -> Result<Settings, ConfigError> {
        let settings = Config::resolve(config, &self.name, &self.code, own)?;
        if let Backing::Custom { .. } | Backing::Storage(_) = self.backing {
            check_alone(config.and_then(Config::store).is_none())?;
        }
        if let Backing::Storage(_) = self.backing {
            Storage::check(&settings)?;
        } else if self.has_custom_state() {
            check_custom_state(&settings)?;
        }
        Ok(settings)
    }

    fn apply(&mut self, settings: Settings, turn: &mut Turn) {
        let now = self.tick(turn);
        let settings = self.with_overrides(settings, turn);
        let shared = position(&settings, turn);
        if shared != self.shared {
            self.gate(turn).detach();
            if self.shared.is_some() {
                self.gate(turn).serve();
            }
            self.shared = shared;
            self.gate(turn).attach();
        }
        if settings[Key::Seed] != self.settings[Key::Seed] {
            self.random = Random(settings.get(Key::Seed).unwrap_or(self.random.0));
        }
        self.circuit.reconfigure(&self.settings, &settings, now);
        self.bucket.reconfigure(&self.settings, &settings, now);
        self.settings = settings;
        self.bulkhead.adapt(self.adapts_own_limit());
        self.finish(turn);
    }

    /// Opens the circuit now, for `period` or `open_for`.
    pub fn trip(&mut self, period: Option<Nanos>, turn: &mut Turn) {
        let now = self.tick(turn);
        let until = now.saturating_add(period.unwrap_or(self.settings[Key::OpenFor]));
        if !self.has_custom_state() {
            self.circuit.open(until, Rule::Trip, now);
            self.cause_changed = true;
        }
        if let Some(member) = self.backing.member_mut() {
            member.note_order(Some(until), now, &self.settings);
        }
        self.finish(turn);
    }

    /// Closes the circuit and empties the window.
    pub fn reset(&mut self, turn: &mut Turn) {
        let now = self.tick(turn);
        self.circuit.close(&self.settings, now, false);
        if let Backing::Storage(storage) = &mut self.backing {
            storage.note_closed();
        } else if let Some(member) = self.backing.member_mut() {
            member.note_order(None, now, &self.settings);
        }
        self.finish(turn);
    }

    /// Lets a custom state decide in place of the circuit. For a new breaker.
    pub fn use_custom_state(&mut self) -> Result<(), ConfigError> {
        check_custom_state(&self.settings)?;
        self.back(Backing::Custom { opened: false, refusing: false, probe: None })
    }

    /// Passes on what the custom state says: `isOpened()`, and, before an admission, whether it
    /// cannot perform a health check.
    pub fn observe(&mut self, opened: bool, refusing: bool, turn: &mut Turn) {
        self.tick(turn);
        if let Backing::Custom { opened: is_opened, refusing: is_refusing, .. } = &mut self.backing
        {
            (*is_opened, *is_refusing) = (opened, opened && refusing);
        }
        self.finish(turn);
    }

    #[inline]
    pub(crate) fn has_storage(&self) -> bool {
        matches!(self.backing, Backing::Storage(_))
    }

    #[inline]
    pub(crate) fn has_custom_state(&self) -> bool {
        matches!(self.backing, Backing::Custom { .. })
    }

    fn back(&mut self, backing: Backing) -> Result<(), ConfigError> {
        let store = self.config.as_deref().and_then(Config::store);
        check_alone(store.is_none() && matches!(self.backing, Backing::Memory))?;
        self.backing = backing;
        Ok(())
    }

    /// Forgets the calls of the parent process. For the child of a fork.
    pub fn after_fork(&mut self, seed: u64) {
        self.circuit.next_ticket += 1;
        self.circuit.next_generation();
        self.oldest_ticket = self.circuit.first_ticket;
        self.in_flight = 0;
        self.outbox = None;
        self.bulkhead.after_fork();
        self.random = Random(self.settings.get(Key::Seed).map_or(seed, |_| self.random.0));
        if let Backing::Storage(storage) = &mut self.backing {
            storage.after_fork();
        } else if let Some(member) = self.backing.member_mut() {
            member.after_fork(seed);
        }
    }

    /// Starts a visit. A clock that has stepped back stands still.
    fn tick(&mut self, turn: &Turn) -> Nanos {
        self.now = self.now.max(turn.now);
        self.now
    }

    /// Ends every change: makes the event for a new state, and serves the queue.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn finish(&mut self, turn: &mut Turn) {
        let stays_closed = self.announced == State::Closed
            && self.circuit.opened().is_none()
            && !self.has_custom_state()
            && self.settings[Key::Mode] != Mode::ForceOpen as u64
            && self.settings[Key::OpenAtCapacity] == 0;
        if !stays_closed || self.shared.is_some() || self.bulkhead.queued() > 0 {
            self.finish_change(turn);
        }
    }

    fn finish_change(&mut self, turn: &mut Turn) {
        self.announce(turn);
        if self.bulkhead.queued() > 0 && self.is_shut() {
            self.gate(turn).turn_out();
        }
        self.gate(turn).serve();
    }

    /// Whether no call can be admitted for now, so that waiting is pointless.
    fn is_shut(&self) -> bool {
        match (self.settings.mode(), &self.backing) {
            (Mode::ForceOpen, _) => true,
            (Mode::ForceClosed | Mode::Disabled, _) => false,
            (_, Backing::Custom { refusing, .. }) => *refusing,
            _ => self.circuit.state(self.now) == State::Open,
        }
    }

    fn announce(&mut self, turn: &mut Turn) {
        let state = match self.read(turn).0 {
            State::HalfOpen if self.circuit.opened().is_some_and(|open| !open.probed) => {
                State::Open
            }
            state => state,
        };
        let from = core::mem::replace(&mut self.announced, state);
        self.cause_changed |= state != from && state != State::HalfOpen;
        match state {
            _ if state == from => {}
            State::Closed => self.emit(turn, Event::Closed),
            State::HalfOpen => self.emit(turn, Event::HalfOpened),
            State::Open if self.audience.needs(EventKind::Opened) => {
                let summary = self.summary(turn);
                turn.effects.events.push(Event::Opened { from, summary });
            }
            State::Open => {}
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn emit(&self, turn: &mut Turn, event: Event) {
        if self.audience.needs(event.kind()) {
            turn.effects.events.push(event);
        }
    }

    #[inline]
    fn gate<'a>(&'a mut self, turn: &'a mut Turn) -> Gate<'a> {
        let Self { bulkhead: own, settings, bucket, now, .. } = self;
        let bulkheads = turn.bulkheads.as_mut();
        let shared = self.shared.and_then(|index| bulkheads?.0.get_mut(index as usize));
        let shared = shared.map(|shared| shared.visited(*now, settings[Key::AdaptiveLimit] == 1));
        Gate { own, settings, bucket, shared, now: *now, wakers: &mut turn.effects.wakers }
    }
}

fn check_alone(alone: bool) -> Result<(), ConfigError> {
    let message = "state, storage and store exclude each other; keep one";
    if alone { Ok(()) } else { Err(ConfigError::new(message)) }
}

/// A custom state makes the circuit's decisions itself, and follows one attempt of a call at a time.
fn check_custom_state(settings: &Settings) -> Result<(), ConfigError> {
    if settings[Key::HedgeAfter] == OFF && settings[Key::AdaptiveCircuit] == 0 {
        return Ok(());
    }
    Err(ConfigError::new("a custom state excludes adaptive_circuit and hedge_after; turn them off"))
}

fn position(settings: &Settings, turn: &Turn) -> Option<u32> {
    Some(turn.bulkheads.as_ref()?.position(settings.bulkhead()?)? as u32)
}
