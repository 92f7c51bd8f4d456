//! One breaker that any thread may use.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::task::Waker;

use libbreaker_core::lane::{HEARD, LaneWord, PLAIN_FAILURES, TIME_LIMIT, WORDS};
use libbreaker_core::options::Layer;
use libbreaker_core::protocol::{Audience, Input, Task};
use libbreaker_core::registry::Config;
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, ConfigError, EventKind, Permit, Rejection, Turn};

use crate::hub::SharedBulkheads;
use crate::lane::{Entry, Exit, FastLane, Opening};
use crate::store::{Link, Store};
use crate::{Guarded, Rank, Time, forks, system_now};

/// What a binding keeps beside each breaker.
pub trait Host: Send + Sync + Sized + 'static {
    /// Whether the host runs the fast lane in its own memory, by [`Breaker::lane_terms`] and
    /// [`Breaker::absorb`], rather than by [`Engine::enter`] and [`Engine::leave`].
    const OWN_LANE: bool = false;

    /// Who hears the breaker's events. It is asked under the breaker's lock, when the breaker is
    /// made and at each [`Engine::update_audience`], and may take a lock of [`Rank::Leaf`].
    fn audience(&self) -> Audience {
        Audience::NOBODY
    }

    /// The time on the custom clock of `engine`, as far as `newest` tells it, or else 0. It is asked
    /// under a hub's lock, where that clock may not be read.
    fn time_by(engine: &Engine<Self>, newest: &Engine<Self>) -> Nanos {
        match (&engine.time, &newest.time) {
            (Time::Custom(a), Time::Custom(b)) if Arc::ptr_eq(a, b) => newest.last_visit(),
            _ => 0,
        }
    }

    /// An exchange with the store has ended, and may have left events ([`Engine::has_events`]) for
    /// [`Input::Deliver`]. It is called on the fleet's thread, under no lock, and should not block.
    /// A host with its own lane must soon hand in its tally and read the lane again.
    fn changed(engine: &Arc<Engine<Self>>);
}

/// The audience of a new breaker whose host says only later who listens. In a fleet, the store's
/// thread may have news for it before then.
pub fn first_audience(in_fleet: bool) -> Audience {
    let news = [EventKind::Opened, EventKind::Closed, EventKind::StoreError];
    news.into_iter().filter(|_| in_fleet).fold(Audience::NOBODY, Audience::with)
}

/// What a new breaker is given.
#[derive(Debug, Default)]
pub struct Setup {
    /// Its options.
    pub options: Layer,
    /// Its clock, if not the registry's or the system's.
    pub time: Option<Time>,
    /// The host has a custom state for it.
    pub custom_state: bool,
    /// The host has a custom storage for it.
    pub storage: bool,
}

/// A core [`Breaker`] with its clock, lock and fast lane.
#[derive(Debug)]
pub struct Engine<H> {
    lane: FastLane,
    /// [`forks`] as of the last visit.
    forks: AtomicU32,
    has_storage: bool,
    in_fleet: AtomicBool,
    time: Time,
    name: Arc<str>,
    shared: Option<Arc<SharedBulkheads>>,
    inside: Guarded<Inside>,
    /// The binding's own data.
    pub host: H,
}

#[derive(Debug)]
struct Inside {
    breaker: Breaker,
    opening: Opening,
    link: Option<Box<Link>>,
}

impl<H: Host> Engine<H> {
    /// A breaker on its own.
    pub fn new(name: &str, setup: Setup, host: H) -> Result<Arc<Self>, ConfigError> {
        Self::build(name, setup, host, None)
    }

    pub(crate) fn build(
        name: &str,
        setup: Setup,
        host: H,
        registry: Option<(Arc<Config>, Arc<SharedBulkheads>)>,
    ) -> Result<Arc<Self>, ConfigError> {
        let Setup { options, time, custom_state, storage } = setup;
        let time = time.unwrap_or_default();
        let (now, (config, shared)) = (time.now(), registry.unzip());
        let mut breaker = match config.zip(shared.as_ref()) {
            None => Breaker::new(name, options, seed(), &mut Turn::new(now, None)),
            Some((config, shared)) => {
                let bulkheads = &mut shared.lock().0;
                Breaker::registered(
                    name,
                    options,
                    config,
                    seed(),
                    &mut Turn::new(now, Some(bulkheads)),
                )
            }
        }?;
        breaker.set_audience(host.audience());
        if custom_state {
            breaker.use_custom_state()?;
        }
        if storage {
            breaker.use_storage()?;
        }
        let (lane, name) = (FastLane::new(), breaker.name().clone());
        let opening = Self::open_lane(&lane, &breaker);
        let inside = Guarded::new(Rank::Breaker, Inside { breaker, opening, link: None });
        Ok(Arc::new(Self {
            lane,
            forks: forks().into(),
            has_storage: storage,
            in_fleet: false.into(),
            time,
            name,
            shared,
            inside,
            host,
        }))
    }

    /// The breaker's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Its clock.
    #[inline]
    pub fn time(&self) -> &Time {
        &self.time
    }

    /// Admits a call on the fast lane, if that is open. One with a timeout or command of its own must
    /// not come this way. With `timed`, its start is read even if the lane does not need that, as it
    /// must be for a call that can be cancelled.
    #[inline(always)]
    pub fn enter(&self, timed: bool) -> Option<Entry> {
        self.enter_unless(0, timed)
    }

    /// The same for a caller that cannot keep to a time limit.
    #[inline(always)]
    pub fn enter_without_limit(&self, timed: bool) -> Option<Permit> {
        self.enter_unless(TIME_LIMIT, timed).map(|entry| entry.permit)
    }

    #[inline(always)]
    fn enter_unless(&self, flags: u64, timed: bool) -> Option<Entry> {
        // A ticket taken just after a fork is forgotten with the parent's calls.
        self.lane.enter(flags, timed, &self.time).filter(|_| self.is_own())
    }

    /// Settles a permit, from the lane or from [`Breaker::start`], as a success on the fast lane.
    /// `allowance` is that of a whole call's [`Entry`], and otherwise `NEVER`.
    #[inline(always)]
    pub fn leave(&self, permit: &Permit, allowance: Nanos) -> Exit {
        if self.is_own() { self.lane.leave(0, permit, allowance, &self.time) } else { Exit::Shut }
    }

    /// The same for a caller that has no allowance and cannot tell listeners. If this is false, nothing
    /// has happened.
    #[inline(always)]
    pub fn leave_unheard(&self, permit: &Permit) -> bool {
        self.is_own() && self.lane.leave(HEARD, permit, NEVER, &self.time) == Exit::Counted
    }

    /// Whether [`Breaker::fail_on_lane`] is worth a visit.
    #[inline(always)]
    pub fn has_plain_failures(&self) -> bool {
        self.lane.flags() & PLAIN_FAILURES != 0
    }

    /// Refuses a call on the fast lane, if the circuit is open and nobody need hear of it. One with a
    /// timeout or command of its own must not come this way. With `falls_back`, the caller is to run
    /// a fallback, which is counted.
    #[inline(always)]
    pub fn refuse(&self, falls_back: bool) -> Option<Rejection> {
        self.is_own().then(|| self.lane.refuse(falls_back, &self.time))?
    }

    /// The time that a call which the lane has just refused would have been allowed, or `NEVER`.
    #[inline]
    pub fn refused_allowance(&self) -> Nanos {
        self.lane.words[LaneWord::Allowance as usize].load(Ordering::Acquire)
    }

    /// The lane's words, for a host that reads and writes them itself as schema/lane.toml says. They
    /// stay where they are for as long as the engine lives. They do not know of forks.
    pub fn lane_words(&self) -> &[AtomicU64; WORDS] {
        &self.lane.words
    }

    /// False in the child of a fork, until its first visit.
    #[inline]
    fn is_own(&self) -> bool {
        self.forks.load(Ordering::Acquire) == forks()
    }

    /// Gives a task its next input, and wakes the calls that this gave room to. The caller then does
    /// the task's instructions. False means that the task cannot take that input now.
    #[inline]
    pub fn drive(&self, task: &mut Task, input: Input) -> bool {
        self.drive_borrowed(task, &input)
    }

    /// Apart from `drive` so that the input is read where its caller wrote it, and not copied.
    #[inline(never)]
    fn drive_borrowed(&self, task: &mut Task, input: &Input) -> bool {
        let unix_ms = if self.has_storage { self.time.unix_ms() } else { 0 };
        self.visit_at(self.time.now(), |breaker, turn| breaker.drive(task, input, unix_ms, turn))
    }

    /// Reads the breaker. With a custom state or storage, [`Input::Read`] comes first.
    pub fn read<R>(&self, reading: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        self.visit(reading)
    }

    pub(crate) fn visit<R>(&self, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        self.visit_at(self.time.now(), action)
    }

    /// Changes the breaker's options. [`Input::Deliver`] comes next.
    pub fn configure(&self, options: &Layer) -> Result<(), ConfigError> {
        self.visit_to_configure(self.time.now(), |breaker, turn| breaker.configure(options, turn))
    }

    /// Whether it shares its state through a store.
    #[inline]
    pub fn in_fleet(&self) -> bool {
        self.in_fleet.load(Ordering::Relaxed)
    }

    /// Gives a fleet the type of the error that an attempt is about to be reported as failing with,
    /// or an empty one if it has no error. With no fleet, `name` is not called.
    #[inline]
    pub fn note_error_type<T: AsRef<str>>(&self, name: impl FnOnce() -> T) {
        if self.in_fleet() {
            let name = name();
            self.visit_at(0, |breaker, _| breaker.note_error_type(name.as_ref()));
        }
    }

    /// Asks the host for its [`Host::audience`] again.
    pub fn update_audience(&self) {
        // Asked inside the visit, so that an older answer cannot overwrite a newer one.
        self.visit_at(0, |breaker, _| breaker.set_audience(self.host.audience()));
    }

    /// The time of its latest visit.
    pub fn last_visit(&self) -> Nanos {
        self.peek(Breaker::last_visit)
    }

    /// Whether events wait for [`Input::Deliver`].
    pub fn has_events(&self) -> bool {
        self.peek(Breaker::has_events)
    }

    /// Runs `action` on the breaker, under its lock, then wakes the calls that it gave room to. Any
    /// events that no task took stay in the breaker for [`Input::Deliver`].
    #[inline]
    pub fn visit_at<R>(&self, now: Nanos, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        waking(|wakers| self.locked(now, false, wakers, action))
    }

    /// [`Self::visit_at`] for [`Breaker::configure`], which may need the registry's bulkheads.
    pub fn visit_to_configure<R>(
        &self,
        now: Nanos,
        action: impl FnOnce(&mut Breaker, &mut Turn) -> R,
    ) -> R {
        waking(|wakers| self.locked(now, true, wakers, action))
    }

    /// Joins the fleet of `store`, or with `None` leaves it.
    pub(crate) fn set_store(
        self: &Arc<Self>,
        store: Option<&Arc<Store>>,
        now: Nanos,
        wakers: &mut Vec<Waker>,
    ) {
        let changed = self.inside.with(|Inside { link, .. }| {
            let changed =
                link.as_ref().map(|link| Arc::as_ptr(&link.store)) != store.map(Arc::as_ptr);
            if changed {
                *link = store.map(|store| Box::new(Link::new(store.clone(), self)));
            }
            changed
        });
        if changed {
            self.in_fleet.store(store.is_some(), Ordering::Relaxed);
            let known = store.map(|store| store.known(&self.name));
            self.locked(now, true, wakers, |breaker, turn| match known {
                Some(known) => breaker.join_fleet(seed(), known, turn),
                None => breaker.set_fleet(None, turn),
            });
        }
    }

    /// Reads the breaker without a look at its clock, which may be user code.
    pub(crate) fn peek<R>(&self, action: impl FnOnce(&Breaker) -> R) -> R {
        self.visit_at(0, |breaker, _| action(breaker))
    }

    /// Runs `action` under the lock, and leaves in `wakers` the calls to wake afterwards.
    #[inline]
    pub(crate) fn locked<R>(
        &self,
        now: Nanos,
        configures: bool,
        wakers: &mut Vec<Waker>,
        action: impl FnOnce(&mut Breaker, &mut Turn) -> R,
    ) -> R {
        self.inside.with(|Inside { breaker, opening, link }| {
            self.lane.close(std::mem::take(opening), breaker);
            if !self.is_own() {
                breaker.after_fork(seed());
                link.iter_mut().for_each(|link| link.after_fork());
                self.forks.store(forks(), Ordering::Release);
            }
            let shared = self.shared.as_ref().filter(|_| configures || breaker.shares_bulkhead());
            let mut bulkheads = shared.map(|shared| shared.lock());
            let mut turn = Turn::new(now, bulkheads.as_mut().map(|locked| &mut locked.0));
            let result = action(breaker, &mut turn);
            if turn.effects.events.capacity() + turn.effects.wakers.capacity() == 0 {
                // Most visits leave nothing, and this is quicker than dropping two empty lists.
                std::mem::forget(turn);
            } else {
                breaker.keep_events(&mut turn);
                wakers.append(&mut turn.effects.wakers);
            }
            *opening = Self::open_lane(&self.lane, breaker);
            if let Some(link) = link {
                link.keep_up(breaker);
            }
            result
        })
    }

    #[inline]
    fn open_lane(lane: &FastLane, breaker: &Breaker) -> Opening {
        if H::OWN_LANE { Opening::None } else { lane.open(breaker) }
    }
}

/// Runs `action`, which takes locks, and then wakes the calls that it has listed.
#[inline(always)]
pub(crate) fn waking<R>(action: impl FnOnce(&mut Vec<Waker>) -> R) -> R {
    let mut wakers = Vec::new();
    let result = action(&mut wakers);
    if !wakers.is_empty() {
        wakers.into_iter().for_each(Waker::wake);
    }
    result
}

/// The process id and the time are mixed in because the child of a fork inherits the hasher's keys.
pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one((std::process::id(), system_now()))
}
