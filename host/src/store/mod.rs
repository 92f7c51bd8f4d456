//! A fleet's store: which breakers use it, and when each is next due. The rules are in the core.

mod address;
mod peer;
mod process;
mod threads;
mod wire;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use libbreaker_core::time::{MILLISECOND, NEVER, Nanos};
use libbreaker_core::{Breaker, ConfigError, Turn};

use super::{Guarded, Rank, forks, system_now};
use address::Address;
pub(super) use peer::Link;
use peer::Peer;
pub use process::rejoin;

/// How long `ready`, `close` and an exit wait for the store.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Exchanges that are due within this of each other are made together.
const TOGETHER: Nanos = 2 * MILLISECOND;

pub(super) struct Store {
    address: Address,
    inside: Guarded<Inside>,
}

/// The `usize` in each key is the breaker's address, which tells apart those that are otherwise equal.
#[derive(Default)]
struct Inside {
    peers: BTreeMap<(Arc<str>, usize), Weak<dyn Peer>>,
    /// By system time. It holds breakers strongly, so that one that is dropped still sends its last counts.
    agenda: BTreeMap<(Nanos, usize), Arc<dyn Peer>>,
    /// The thread that works through the agenda, and [`forks`] when it was started.
    thread: Option<(Thread, u32)>,
}

impl Store {
    /// Checks the URL. Nothing connects until a breaker joins.
    pub fn open(url: &str) -> Result<Arc<Self>, ConfigError> {
        let inside = Guarded::new(Rank::Leaf, Inside::default());
        let store = Arc::new(Self { address: Address::parse(url)?, inside });
        // Left to our own thread, this could be half done when the process forks.
        LazyLock::force(&wire::SCRIPT);
        process::enrol(&store);
        Ok(store)
    }

    /// Waits until every breaker knows the fleet's state, and has a lease if a probe is due.
    pub fn ready(&self) -> bool {
        let deadline = Instant::now() + LONGEST_WAIT;
        self.refresh(None);
        let known = self.settle(deadline, &|_, _| {});
        known && self.settle(deadline, &|breaker, turn| breaker.claim_ahead(turn))
    }

    /// Waits until every breaker has sent what it has.
    pub fn flush(&self) {
        self.settle(Instant::now() + LONGEST_WAIT, &|breaker, _| breaker.flush());
    }

    /// Prompts every breaker, then says whether the store answered them all in time.
    fn settle(&self, deadline: Instant, prompt: &dyn Fn(&mut Breaker, &mut Turn)) -> bool {
        let peers = self.peers(None);
        peers.iter().for_each(|peer| peer.prompt(prompt));
        peers.iter().all(|peer| {
            loop {
                match peer.is_settled() {
                    Some(settled) => return settled,
                    None if Instant::now() >= deadline => return false,
                    None => thread::sleep(Duration::from_micros(250)),
                }
            }
        })
    }

    /// Has the breakers with these names, or all, read the store again.
    fn refresh(&self, names: Option<&[String]>) {
        self.peers(names).iter().for_each(|peer| peer.prompt(&|breaker, _| breaker.refresh()));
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

    /// Moves a breaker, which the caller also holds, to another time in the agenda.
    fn schedule(self: &Arc<Self>, peer: Arc<dyn Peer>, from: Nanos, to: Nanos) {
        let address = Arc::as_ptr(&peer).addr();
        self.inside.with(|Inside { agenda, thread, .. }| {
            agenda.remove(&(from, address));
            let soonest = agenda.first_key_value().is_none_or(|((time, _), _)| to < *time);
            agenda.insert((to, address), peer);
            match thread {
                Some((thread, started)) if *started == forks() => {
                    if soonest {
                        thread.unpark();
                    }
                }
                _ => *thread = threads::start(self).map(|thread| (thread, forks())),
            }
        });
    }

    /// The breakers that are due, and how long until the next is.
    fn take_due(&self) -> (Vec<Arc<dyn Peer>>, Option<Duration>) {
        let now = system_now();
        self.inside.with(|Inside { agenda, .. }| {
            let next = agenda.first_key_value().map_or(NEVER, |((time, _), _)| *time);
            if next > now {
                return (Vec::new(), (next != NEVER).then(|| Duration::from_nanos(next - now)));
            }
            let later = agenda.split_off(&(now + TOGETHER, 0));
            (std::mem::replace(agenda, later).into_values().collect(), None)
        })
    }

    /// Gives up on breakers that only the agenda holds, so that an outage keeps none alive.
    fn forget_orphans(&self) {
        let orphans: Vec<_> = self.inside.with(|Inside { agenda, .. }| {
            let keys = agenda.iter().filter(|(_, peer)| Arc::strong_count(peer) == 1);
            let keys: Vec<_> = keys.map(|(key, _)| *key).collect();
            keys.iter().filter_map(|key| agenda.remove_entry(key)).collect()
        });
        for (key, peer) in orphans {
            let weak = Arc::downgrade(&peer);
            drop(peer);
            // A registry may have recalled it just now.
            if let Some(peer) = weak.upgrade() {
                self.inside.with(|inside| inside.agenda.insert(key, peer));
            }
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
