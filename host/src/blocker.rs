//! Waiting in a thread.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::task::{Wake, Waker};
use std::time::Duration;

use libbreaker_core::time::Nanos;

use crate::Time;

/// Blocks a thread until a time, or until its waker is woken. It does not park the thread, as a
/// listener could use up the wake-up that was meant for it.
#[derive(Debug)]
pub struct Blocker {
    waker: Waker,
    woken: Receiver<()>,
}

struct Signal(SyncSender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        // If the channel is full, a wake-up is already waiting in it.
        let _ = self.0.try_send(());
    }
}

impl Default for Blocker {
    fn default() -> Self {
        let (signal, woken) = sync_channel(1);
        Self { waker: Arc::new(Signal(signal)).into(), woken }
    }
}

impl Blocker {
    /// What ends a wait early.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Carries out a `Wait`. `delay` says that only time is waited for, which a manual clock skips.
    pub fn wait(&self, time: &Time, until: Nanos, delay: bool) {
        match time {
            Time::Manual(clock) if delay => clock.advance_to(until),
            Time::Manual(clock) => {
                let _alarm = clock.alarm(until, self.waker());
                let _ = self.woken.recv();
            }
            _ => {
                let left = Duration::from_nanos(until.saturating_sub(time.now()));
                let _ = self.woken.recv_timeout(left);
            }
        }
    }
}
