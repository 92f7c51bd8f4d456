//! The tie between one breaker and its store.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use libbreaker_core::fleet::{Fault, Reply, Request};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, Turn};

use super::{Store, process};
use crate::{Engine, Host, system_now};

/// A breaker of any host, as its store sees it.
pub(super) trait Peer: Send + Sync {
    fn name(&self) -> &Arc<str>;
    fn prompt(&self, action: &dyn Fn(&mut Breaker, &mut Turn));
    fn is_settled(&self) -> Option<bool>;
    fn begin(&self) -> Option<Request>;
    fn finish(self: Arc<Self>, reply: Result<Reply, Fault>);
}

impl<H: Host> Peer for Engine<H> {
    fn name(&self) -> &Arc<str> {
        self.name()
    }

    fn prompt(&self, action: &dyn Fn(&mut Breaker, &mut Turn)) {
        self.visit(action);
    }

    fn is_settled(&self) -> Option<bool> {
        self.peek(Breaker::is_settled)
    }

    fn begin(&self) -> Option<Request> {
        self.visit(|breaker, turn| breaker.begin_exchange(turn))
    }

    fn finish(self: Arc<Self>, reply: Result<Reply, Fault>) {
        self.visit(|breaker, turn| breaker.finish_exchange(reply, turn));
        if !process::is_exiting() {
            // The other breakers depend on this thread.
            let _ = catch_unwind(AssertUnwindSafe(|| H::changed(&self)));
        }
    }
}

/// A breaker's membership, which ends when this is dropped.
#[derive(Debug)]
pub(crate) struct Link {
    pub store: Arc<Store>,
    peer: Weak<dyn Peer>,
    key: (Arc<str>, usize),
    /// When it was last due by its own clock, and by the system's.
    due: Nanos,
    scheduled: Nanos,
}

impl Link {
    pub fn new<H: Host>(store: Arc<Store>, engine: &Arc<Engine<H>>) -> Self {
        let peer: Weak<dyn Peer> = Arc::<Engine<H>>::downgrade(engine);
        let key = (engine.name().clone(), Arc::as_ptr(engine).addr());
        store.inside.with(|inside| inside.peers.insert(key.clone(), peer.clone()));
        Self { store, peer, key, due: NEVER, scheduled: NEVER }
    }

    /// Has the store's thread come when the breaker wants it to. Each visit ends with this.
    #[inline]
    pub fn keep_up(&mut self, breaker: &Breaker) {
        let due = breaker.exchange_due();
        if due < std::mem::replace(&mut self.due, due) {
            self.schedule(system_now().saturating_add(breaker.exchange_wait()));
        }
    }

    /// Forgets that the breaker was scheduled. For the child of a fork, which has no thread yet.
    pub fn after_fork(&mut self) {
        self.due = NEVER;
    }

    fn schedule(&mut self, time: Nanos) {
        if let Some(peer) = self.peer.upgrade() {
            self.store.schedule(peer, std::mem::replace(&mut self.scheduled, time), time);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A breaker that leaves is held by its caller, and one that is dropped is in no agenda.
        self.store.inside.with(|inside| {
            inside.peers.remove(&self.key);
            inside.agenda.remove(&(self.scheduled, self.key.1));
        });
    }
}
