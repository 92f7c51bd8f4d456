//! The tie between one breaker and its store.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use libbreaker_core::fleet::Fault;
use libbreaker_core::fleet::full::{FullReply, FullRequest};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, Mode, Turn};

use super::agenda::When;
use super::{Store, process};
use crate::{Engine, Host, system_now};

/// A breaker of any host, as its store sees it.
pub(super) trait Peer: Send + Sync {
    fn name(&self) -> &Arc<str>;
    fn prompt(&self, action: &dyn Fn(&mut Breaker, &mut Turn));
    fn is_settled(&self) -> Option<bool>;
    fn has_unsent(&self) -> bool;
    fn confirm(&self) -> bool;
    fn status(&self) -> (Mode, Option<String>);
    fn begin(&self) -> Option<FullRequest>;
    fn finish(self: Arc<Self>, reply: Result<FullReply, Fault>);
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

    fn has_unsent(&self) -> bool {
        self.peek(Breaker::has_unsent)
    }

    fn confirm(&self) -> bool {
        self.visit_at(0, |breaker, _| breaker.confirm_fleet())
    }

    fn status(&self) -> (Mode, Option<String>) {
        self.peek(Breaker::fleet_status)
    }

    fn begin(&self) -> Option<FullRequest> {
        self.visit(|breaker, turn| breaker.begin_full_exchange(turn))
    }

    fn finish(self: Arc<Self>, reply: Result<FullReply, Fault>) {
        let now = self.time().now();
        self.visit_to_configure(now, |breaker, turn| breaker.finish_full_exchange(reply, turn));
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
    scheduled: When,
}

impl Link {
    pub fn new<H: Host>(store: Arc<Store>, engine: &Arc<Engine<H>>) -> Self {
        let peer: Weak<dyn Peer> = Arc::<Engine<H>>::downgrade(engine);
        let key = (engine.name().clone(), Arc::as_ptr(engine).addr());
        store.inside.with(|inside| inside.peers.insert(key.clone(), peer.clone()));
        Self { store, peer, key, due: NEVER, scheduled: When::Routine(NEVER) }
    }

    /// Has the store's thread come when the breaker wants it to. Each visit ends with this.
    #[inline]
    pub fn keep_up(&mut self, breaker: &Breaker) {
        let due = breaker.exchange_due();
        let before = std::mem::replace(&mut self.due, due);
        if due < before {
            self.schedule(breaker, before != NEVER);
        }
    }

    /// Forgets that the breaker was scheduled. For the child of a fork, which has no thread yet.
    pub fn after_fork(&mut self) {
        self.due = NEVER;
    }

    /// A breaker that is `waiting` already never loses its place by this.
    fn schedule(&mut self, breaker: &Breaker, waiting: bool) {
        let when = match self.due {
            0 => When::Urgent(system_now()),
            _ => When::Routine(system_now().saturating_add(breaker.exchange_wait())),
        };
        let when = if waiting { when.min(self.scheduled) } else { when };
        if let Some(peer) = self.peer.upgrade() {
            let (from, address) = (std::mem::replace(&mut self.scheduled, when), self.key.1);
            self.store.schedule(peer, (from, address), (when, address));
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A breaker that leaves is held by its caller, and one that is dropped is in no agenda.
        self.store.inside.with(|inside| {
            inside.peers.remove(&self.key);
            inside.agenda.remove((self.scheduled, self.key.1));
            inside.chores.describe = true;
        });
    }
}
