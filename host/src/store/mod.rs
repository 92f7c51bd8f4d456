//! A registry's tie to its fleet's store: which breakers use it, and what it is known to hold.
//! The rules are in the core.

mod agenda;
mod folder;
mod peer;
mod process;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod stored;
mod threads;
pub(crate) mod transport;
mod worker;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use libbreaker_core::fleet::full::FullReply;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, ConfigError, Turn};

use super::{Guarded, Rank, forks, system_now};
use agenda::{Agenda, Place};
pub(super) use peer::Link;
use peer::Peer;
pub use process::rejoin;
use transport::Address;

/// How long `ready`, `close` and an exit wait for the store.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Store {
    address: Address,
    #[cfg(unix)]
    opened: Instant,
    inside: Guarded<Inside>,
}

#[derive(Default)]
struct Inside {
    /// By name, and by address, which tells apart those that are otherwise equal.
    peers: BTreeMap<(Arc<str>, usize), Weak<dyn Peer>>,
    agenda: Agenda,
    /// The thread that works through the agenda, and [`forks`] when it was started.
    thread: Option<(Thread, u32)>,
    /// What the store holds of each name that is open or overridden, and when that was read. A new
    /// breaker starts from this.
    known: BTreeMap<String, (FullReply, Nanos)>,
    chores: Chores,
    /// The last use of the store failed.
    faulted: bool,
    /// Why changes cannot be listened for.
    trouble: Option<String>,
}

/// The thread's work apart from the agenda.
#[derive(Default)]
struct Chores {
    /// All that is known must be read again.
    reload: bool,
    /// Names to read again, and whether their breakers have yet to hear that they may have changed.
    stale: BTreeMap<String, bool>,
    /// What the process last said of its breakers is out of date.
    describe: bool,
    leaving: bool,
    /// Counts those who wait for the chores. The other two say up to which of them all is known,
    /// and all is done.
    asked: u64,
    loaded: u64,
    done: u64,
}

impl Store {
    /// Checks the URL. Nothing connects until [`Self::start`].
    pub fn open(url: &str) -> Result<Arc<Self>, ConfigError> {
        let inside = Guarded::new(Rank::Leaf, Inside::default());
        let store = Arc::new(Self {
            address: Address::parse(url)?,
            #[cfg(unix)]
            opened: Instant::now(),
            inside,
        });
        process::enrol(&store);
        Ok(store)
    }

    /// Starts learning the fleet's state, unless this process has.
    pub fn start(self: &Arc<Self>) {
        self.add_chore(|_| {});
    }

    /// Whether the store answered when it was last used. It has not before the first time.
    pub fn is_up(&self) -> bool {
        self.inside.with(|it| !it.faulted && it.trouble.is_none() && it.chores.loaded > 0)
    }

    /// What a new breaker called `name` starts from, unless that is a closed circuit.
    pub fn known(&self, name: &str) -> Option<FullReply> {
        let (mut reply, read) = self.inside.with(|inside| inside.known.get(name).cloned())?;
        reply.now += system_now().saturating_sub(read) / 1000;
        Some(reply)
    }

    /// Waits until the store has all that the breakers had to say, and each has a lease if a probe
    /// is due. Says whether the fleet's state is known, and every `trip` and `reset` has arrived.
    pub fn ready(self: &Arc<Self>) -> bool {
        let deadline = Instant::now() + LONGEST_WAIT;
        let asked = self.ask(|chores| chores.reload = true);
        // With thousands of breakers and a distant store, routine exchanges may outlast the wait.
        // They do not decide the answer, and nor do the chores that only operators need.
        self.settle(deadline, &|breaker, _| breaker.refresh_in_turn());
        let loaded = self.await_chores(deadline, |chores| chores.loaded >= asked);
        let behind = self.peers(None).iter().filter(|peer| !peer.confirm()).count();
        if loaded {
            self.settle(deadline, &|breaker, turn| breaker.claim_ahead(turn));
            self.await_chores(deadline, |chores| chores.done >= asked);
        }
        loaded && behind == 0
    }

    /// Waits until every breaker has sent what it has, and the process has left.
    pub fn leave(self: &Arc<Self>) {
        let deadline = Instant::now() + LONGEST_WAIT;
        self.settle(deadline, &|breaker, _| breaker.flush());
        let asked = self.ask(|chores| chores.leaving = true);
        self.await_chores(deadline, |chores| chores.done >= asked);
    }

    /// Prompts every breaker, then waits until the store has answered them all or has failed.
    fn settle(&self, deadline: Instant, prompt: &dyn Fn(&mut Breaker, &mut Turn)) {
        let peers = self.peers(None);
        peers.iter().for_each(|peer| peer.prompt(prompt));
        peers.iter().all(|peer| wait(deadline, || peer.is_settled()));
    }

    /// Adds a chore that is to be done at once, and gives the number to wait for.
    fn ask(self: &Arc<Self>, add: impl FnOnce(&mut Chores)) -> u64 {
        self.add_chore(|chores| {
            add(chores);
            chores.asked += 1;
            chores.asked
        })
    }

    fn await_chores(&self, deadline: Instant, enough: impl Fn(&Chores) -> bool) -> bool {
        let look = |inside: &mut Inside| match inside.faulted {
            true => Some(false),
            false => enough(&inside.chores).then_some(true),
        };
        wait(deadline, || self.inside.with(look))
    }

    fn add_chore<R>(self: &Arc<Self>, add: impl FnOnce(&mut Chores) -> R) -> R {
        self.inside.with(|inside| {
            self.wake(inside, true);
            add(&mut inside.chores)
        })
    }

    /// Starts the threads unless this process has them, and has the worker look if it `must`.
    fn wake(self: &Arc<Self>, inside: &mut Inside, must: bool) {
        match &inside.thread {
            Some((thread, started)) if *started == forks() => {
                if must {
                    thread.unpark();
                }
            }
            _ => {
                let chores = &mut inside.chores;
                (chores.reload, chores.describe, chores.asked) = (true, true, chores.asked + 1);
                inside.thread = threads::start(self).map(|thread| (thread, forks()));
            }
        }
    }

    #[cfg(unix)]
    fn runs_here(&self) -> bool {
        self.inside.with(|inside| inside.thread.as_ref().is_some_and(|(_, at)| *at == forks()))
    }

    /// Has the breakers with these names read the store again at once, or else all in their turn.
    fn refresh(&self, names: Option<&[String]>) {
        let prompt = if names.is_some() { Breaker::refresh } else { Breaker::refresh_in_turn };
        self.peers(names).iter().for_each(|peer| peer.prompt(&|breaker, _| prompt(breaker)));
    }

    fn peers(&self, names: Option<&[String]>) -> Vec<Arc<dyn Peer>> {
        self.inside.with(|Inside { peers, .. }| {
            let named =
                |name: &String| peers.range((name[..].into(), 0)..(name[..].into(), usize::MAX));
            match names {
                None => peers.values().filter_map(Weak::upgrade).collect(),
                Some(names) => {
                    names.iter().flat_map(named).filter_map(|(_, peer)| peer.upgrade()).collect()
                }
            }
        })
    }

    /// Moves a breaker, which the caller also holds, to another place in the agenda.
    fn schedule(self: &Arc<Self>, peer: Arc<dyn Peer>, from: Place, to: Place) {
        self.inside.with(|inside| {
            inside.agenda.remove(from);
            let is_first = inside.agenda.insert(to, peer);
            self.wake(inside, is_first);
        });
    }

    /// Lets go of the breakers that only the agenda holds, or an open one would check in for ever.
    /// Unless the store `is_down`, each first sends what it has.
    fn forget_orphans(&self, is_down: bool) {
        for (place, weak) in self.inside.with(|inside| inside.agenda.orphans()) {
            if !is_down && weak.upgrade().is_some_and(|peer| peer.has_unsent()) {
                continue;
            }
            let removed = self.inside.with(|inside| inside.agenda.remove(place)).is_some();
            // A registry may have recalled it just now.
            if let Some(peer) = weak.upgrade().filter(|_| removed) {
                self.inside.with(|inside| inside.agenda.insert(place, peer));
            }
        }
    }
}

/// Asks until there is an answer, which after the deadline is no.
fn wait(deadline: Instant, answer: impl Fn() -> Option<bool>) -> bool {
    loop {
        match answer() {
            Some(answer) => return answer,
            None if Instant::now() >= deadline => return false,
            None => thread::sleep(Duration::from_micros(250)),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some((thread, _)) = &self.inside.get_mut().thread {
            thread.unpark();
        }
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Store")
    }
}
