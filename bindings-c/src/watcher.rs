//! The waker of a call that its owner drives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Wake;

use libbreaker_core::Turn;
use libbreaker_core::protocol::Task;

/// The core wakes every waker that it lets go of, even as the call itself leaves the queue. A watcher
/// keeps those wakes from the call's owner, who may be in the middle of freeing it.
pub(crate) struct Watcher {
    wake: Box<dyn Fn() + Send + Sync>,
    muted: AtomicBool,
}

impl Watcher {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { wake: Box::new(wake), muted: false.into() })
    }

    /// For a call that is being cancelled, and so will never wait again.
    pub fn mute(&self) {
        self.muted.store(true, Relaxed);
    }

    /// Takes this waker out of the turn if the task has just been admitted or rejected.
    pub fn withdraw(self: &Arc<Self>, task: &Task, turn: &mut Turn) {
        if task.call().is_some_and(|call| call.permit().is_some() || call.rejection().is_some()) {
            turn.effects.wakers.retain(|waker| waker.data() != Arc::as_ptr(self).cast());
        }
    }
}

impl Wake for Watcher {
    fn wake(self: Arc<Self>) {
        if !self.muted.load(Relaxed) {
            (self.wake)();
        }
    }
}
