//! The host crate's breakers and registries, as the bridge needs them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::thread::{self, ThreadId};

use libbreaker_bridge::{Created, Setup, Shell};
use libbreaker_core::protocol::Audience;
use libbreaker_core::registry::Draft;
use libbreaker_core::time::{Clock, ManualClock, Nanos};
use libbreaker_core::{Breaker, BulkheadSnapshot, ConfigError, Snapshot, Turn};
use libbreaker_host::{self as host, Engine, Host, Hub, Obtained, Time, system_now};

use crate::inbox::Inbox;

#[derive(Default)]
pub struct Native(pub Arc<Inbox>);

impl Shell for Native {
    type Breaker = Numbered;
    type Registry = Arc<Hub<Address>>;

    fn create(
        &self,
        name: &str,
        setup: Setup,
        hub: Option<&Self::Registry>,
    ) -> Result<Created<Self::Breaker>, ConfigError> {
        let Setup { id, options, custom_state, storage, manual_clock, now, .. } = setup;
        let time = Some(Time::Custom(match hub {
            Some(_) if !manual_clock => Arc::new(ScriptClock {
                thread: self.0.thread,
                ahead: now.wrapping_sub(system_now()),
            }),
            _ => STILL.clone(),
        }));
        let setup = host::Setup { options, time, custom_state, storage };
        let (in_fleet, inbox) = (hub.is_some_and(|hub| hub.has_store()), self.0.clone());
        let address = Address { id: id.into(), manual_clock, in_fleet, made: now, inbox };
        let Obtained { engine, released } = match hub {
            Some(hub) => hub.add(name, setup, address)?,
            None => Obtained { engine: Engine::new(name, setup, address)?, released: Vec::new() },
        };
        // Set again, since a hub may give a breaker of this name that only the fleet still held.
        engine.host.id.store(id, Relaxed);
        Ok(Created { breaker: Numbered(engine), released: ids(released) })
    }

    #[inline]
    fn visit(
        Numbered(engine): &Numbered,
        now: Nanos,
        configures: bool,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    ) {
        if configures {
            engine.visit_to_configure(now, action);
        } else {
            engine.visit_at(now, action);
        }
    }

    fn waker(&self, task: u32) -> Waker {
        self.0.waker(task)
    }

    #[inline]
    fn has_woken(&self) -> bool {
        self.0.has_woken()
    }

    fn take_woken(&self) -> Vec<u32> {
        self.0.take_woken()
    }

    fn empty_registry(&self) -> Self::Registry {
        Arc::new(Hub::with_clock(Time::System))
    }

    fn configure(hub: &Self::Registry, draft: Draft) -> Result<(), ConfigError> {
        hub.configure(draft).map(drop)
    }

    fn touch(hub: &Self::Registry, name: &str) -> Option<Vec<u32>> {
        hub.get(name).map(|obtained| ids(obtained.released))
    }

    fn breakers(hub: &Self::Registry, all: bool) -> Vec<u32> {
        ids(if all { hub.alive() } else { hub.listed() })
    }

    fn bulkheads(hub: &Self::Registry) -> Vec<(String, BulkheadSnapshot)> {
        hub.bulkheads()
    }

    fn clear(hub: &Self::Registry) {
        hub.clear();
    }

    fn metrics(hub: &Self::Registry, breakers: &[Snapshot]) -> String {
        hub.prometheus(breakers)
    }
}

fn ids(engines: Vec<Arc<Engine<Address>>>) -> Vec<u32> {
    engines.iter().filter_map(|engine| engine.host.id()).collect()
}

/// A breaker that JavaScript holds by number.
pub struct Numbered(pub Arc<Engine<Address>>);

impl Drop for Numbered {
    /// The fleet may hold the breaker for a while yet, and its number will go to another.
    fn drop(&mut self) {
        self.0.host.id.store(NO_ID, Relaxed);
    }
}

const NO_ID: u32 = u32::MAX;

/// Where JavaScript finds a breaker.
pub struct Address {
    id: AtomicU32,
    manual_clock: bool,
    /// Whether it was made in a fleet.
    in_fleet: bool,
    /// JavaScript's time when it was made.
    made: Nanos,
    inbox: Arc<Inbox>,
}

impl Address {
    fn id(&self) -> Option<u32> {
        Some(self.id.load(Relaxed)).filter(|id| *id != NO_ID)
    }
}

impl Host for Address {
    const OWN_LANE: bool = true;

    fn audience(&self) -> Audience {
        host::first_audience(self.in_fleet)
    }

    fn time_by(engine: &Engine<Self>, newest: &Engine<Self>) -> Nanos {
        let same_clock = engine.host.manual_clock == newest.host.manual_clock;
        if same_clock { newest.host.made.max(newest.last_visit()) } else { 0 }
    }

    fn changed(engine: &Arc<Engine<Self>>) {
        if let Some(id) = engine.host.id() {
            engine.host.inbox.add_changed(id);
        }
    }
}

/// The clock of a breaker that the fleet's thread may visit. JavaScript passes the time with each of
/// its visits, and tests may have faked it, so on its thread this reads 0, which moves no breaker's
/// time. Other threads get the system's time, shifted to agree with JavaScript's.
struct ScriptClock {
    thread: ThreadId,
    ahead: Nanos,
}

impl Clock for ScriptClock {
    fn now(&self) -> Nanos {
        if thread::current().id() == self.thread {
            0
        } else {
            system_now().wrapping_add(self.ahead)
        }
    }
}

/// The clock of breakers that the fleet's thread cannot reach, or that run on test time.
static STILL: LazyLock<Arc<dyn Clock>> = LazyLock::new(|| Arc::new(ManualClock::default()));
