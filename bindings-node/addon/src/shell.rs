//! The runtime's breakers and registries, and the mail that its threads leave for JavaScript.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, ThreadId};

use libbreaker_bridge::{Found, Letter, Setup, Shell};
use libbreaker_core::registry::Draft;
use libbreaker_core::time::{Clock, ManualClock, Nanos};
use libbreaker_core::{Breaker, BulkheadSnapshot, ConfigError, Effects, Event, Turn};
use libbreaker_host::{self as host, Engine, Host, Hub, Obtained, Time, system_now};
use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};

/// Unreferenced, with room for one call: a ping that is already on its way will do.
type Ping = ThreadsafeFunction<(), (), (), Status, false, true, 1>;

#[derive(Default)]
pub struct Native(Arc<Mailbox>);

impl Native {
    pub fn watch(&self, ping: Ping) {
        let _ = self.0.ping.set(ping);
    }

    pub fn post(&self, changes: Vec<(Arc<Engine<Member>>, Vec<Event>)>) {
        changes.into_iter().for_each(|(engine, events)| Member::exchanged(&engine, events));
    }
}

impl Shell for Native {
    type Breaker = Arc<Engine<Member>>;
    type Registry = Arc<Hub<Member>>;

    fn create(
        &self,
        name: &str,
        setup: Setup,
        hub: Option<&Self::Registry>,
    ) -> Result<Found<Self::Breaker>, ConfigError> {
        let Setup { id, options, custom_state, storage, manual_clock, now, .. } = setup;
        let time = Some(Time::Custom(match hub {
            Some(_) if !manual_clock => Arc::new(ScriptClock {
                thread: self.0.thread,
                ahead: now.wrapping_sub(system_now()),
            }),
            _ => STILL.clone(),
        }));
        let setup = host::Setup { options, time, custom_state, storage };
        let member = Member { id: id.into(), mailbox: self.0.clone() };
        match hub {
            Some(hub) => {
                let Obtained { engine, released } = hub.add(name, setup, member)?;
                // The fleet may have been holding on to a breaker of this name that JavaScript had given up.
                engine.host.id.store(id, Relaxed);
                Ok((engine, ids(released)))
            }
            None => Ok((Engine::new(name, setup, member)?, Vec::new())),
        }
    }

    #[inline]
    fn visit(
        engine: &Self::Breaker,
        now: Nanos,
        configures: bool,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    ) -> Effects {
        if configures {
            engine.visit_to_configure(now, action).1
        } else {
            engine.visit_at(now, action).1
        }
    }

    fn waker(&self, call: u32) -> Waker {
        Arc::new(Waiter(call, self.0.clone())).into()
    }

    fn has_mail(&self) -> bool {
        self.0.full.load(Relaxed)
    }

    fn take_mail(&self) -> Vec<Letter> {
        let mut letters = self.0.letters();
        self.0.full.store(false, Relaxed);
        std::mem::take(&mut letters)
    }

    fn create_registry(&self, draft: Draft) -> Result<Self::Registry, ConfigError> {
        Hub::new(draft, Time::System).map(Arc::new)
    }

    fn configure(&self, hub: &Self::Registry, draft: Draft) -> Result<(), ConfigError> {
        hub.configure(draft).map(|changes| self.post(changes))
    }

    fn touch(hub: &Self::Registry, name: &str) -> Option<Vec<u32>> {
        hub.get(name).map(|obtained| ids(obtained.released))
    }

    fn members(hub: &Self::Registry, all: bool) -> Vec<u32> {
        ids(if all { hub.alive() } else { hub.listed() })
    }

    fn bulkheads(hub: &Self::Registry) -> Vec<(String, BulkheadSnapshot)> {
        hub.bulkheads()
    }

    fn clear(hub: &Self::Registry) {
        hub.clear();
    }
}

fn ids(engines: Vec<Arc<Engine<Member>>>) -> Vec<u32> {
    engines.iter().map(|engine| engine.host.id.load(Relaxed)).collect()
}

/// What is kept beside each breaker.
pub struct Member {
    id: AtomicU32,
    mailbox: Arc<Mailbox>,
}

impl Host for Member {
    const OWN_LANE: bool = true;

    fn exchanged(engine: &Arc<Engine<Self>>, events: Vec<Event>) {
        engine.host.mailbox.post(Letter::Changed(engine.host.id.load(Relaxed), events));
    }
}

struct Waiter(u32, Arc<Mailbox>);

impl Wake for Waiter {
    fn wake(self: Arc<Self>) {
        self.1.post(Letter::Wake(self.0));
    }
}

struct Mailbox {
    /// JavaScript's. It looks for mail after each visit, so only other threads need to ping.
    thread: ThreadId,
    letters: Mutex<Vec<Letter>>,
    full: AtomicBool,
    ping: OnceLock<Ping>,
}

impl Default for Mailbox {
    fn default() -> Self {
        let thread = thread::current().id();
        Self { thread, letters: Mutex::default(), full: false.into(), ping: OnceLock::new() }
    }
}

impl Mailbox {
    fn letters(&self) -> MutexGuard<'_, Vec<Letter>> {
        self.letters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, letter: Letter) {
        let mut letters = self.letters();
        letters.push(letter);
        self.full.store(true, Relaxed);
        drop(letters);
        if let Some(ping) = self.ping.get().filter(|_| thread::current().id() != self.thread) {
            ping.call((), NonBlocking);
        }
    }
}

/// JavaScript tells each visit the time, which tests may have faked, so on its thread this clock reads 0 and so
/// stands still. The fleet's thread needs one that runs, and gets the system's, set to agree with JavaScript's.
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
