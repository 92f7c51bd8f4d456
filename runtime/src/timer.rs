//! One thread that wakes tasks on the system clock, so that async calls need no particular runtime.
//! It starts with the first alarm, and is parked while there is none.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::Duration;

use libbreaker_core::time::{NEVER, Nanos};

use crate::listeners::contained;
use libbreaker_host::{Guarded, Rank, forks, system_now};

static TIMER: LazyLock<Guarded<Timer>> =
    LazyLock::new(|| Guarded::new(Rank::Leaf, Timer::default()));

#[derive(Default)]
struct Timer {
    /// By time, then by number.
    pending: BTreeMap<(Nanos, u64), Waker>,
    alarms: u64,
    /// When the thread will next look.
    next_look: Nanos,
    /// With [`forks`] as of its start, since no thread survives a fork.
    thread: Option<(Thread, u32)>,
}

/// A pending wake-up, until it is dropped.
pub(crate) struct Alarm((Nanos, u64));

impl Alarm {
    pub fn set(time: Nanos, waker: Waker) -> Self {
        let (key, unserved) = TIMER.with(|timer| {
            timer.alarms += 1;
            let key = (time, timer.alarms);
            if !timer.look_by(time) {
                return (key, Some(waker));
            }
            (key, timer.pending.insert(key, waker))
        });
        // With no thread to be had, the task keeps its own time by polling.
        unserved.into_iter().for_each(Waker::wake);
        Self(key)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        drop(TIMER.with(|timer| timer.pending.remove(&self.0)));
    }
}

impl Timer {
    fn look_by(&mut self, time: Nanos) -> bool {
        match &self.thread {
            Some((thread, started)) if *started == forks() => {
                if time < self.next_look {
                    self.next_look = time;
                    thread.unpark();
                }
            }
            _ => {
                let spawned = thread::Builder::new().name("libbreaker-timer".into()).spawn(serve);
                self.thread = spawned.ok().map(|handle| (handle.thread().clone(), forks()));
            }
        }
        self.thread.is_some()
    }
}

fn serve() {
    loop {
        let (due, next_look) = TIMER.with(|timer| {
            let later = timer.pending.split_off(&(system_now() + 1, 0));
            timer.next_look = later.first_key_value().map_or(NEVER, |((time, _), _)| *time);
            (std::mem::replace(&mut timer.pending, later), timer.next_look)
        });
        if due.is_empty() {
            thread::park_timeout(Duration::from_nanos(next_look.saturating_sub(system_now())));
        }
        // A waker may use up this thread's unpark token, so another look follows before it parks.
        for waker in due.into_values() {
            contained(|| waker.wake());
        }
    }
}
