//! A clock for tests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use libbreaker_core::time::{self, Clock, Nanos};

use crate::{Guarded, Rank};

/// A clock that starts at 0 and moves only when told to. Clones share one time.
///
/// Advancing it ends the timeouts, delays and waits that have come due.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    time: time::ManualClock,
    /// The count of alarms ever set, and those pending.
    alarms: Guarded<(u64, BTreeMap<AlarmKey, Waker>)>,
}

/// An alarm's time and number.
type AlarmKey = (Nanos, u64);

impl ManualClock {
    /// A clock at 0.
    pub fn new() -> Self {
        let alarms = Guarded::new(Rank::Leaf, Default::default());
        Self(Arc::new(Shared { time: time::ManualClock::default(), alarms }))
    }

    /// How far it has been advanced.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.core().now())
    }

    /// Moves it forward.
    pub fn advance(&self, length: Duration) {
        self.0.time.advance(length.as_nanos().try_into().unwrap_or(Nanos::MAX));
        self.ring();
    }

    /// Moves it to `time`, unless it is already past it.
    #[doc(hidden)]
    pub fn advance_to(&self, time: Nanos) {
        self.0.time.advance_to(time);
        self.ring();
    }

    /// Wakes `waker` once the clock reaches `time`, unless the alarm is dropped first.
    #[doc(hidden)]
    pub fn alarm(&self, time: Nanos, waker: Waker) -> Alarm {
        let key = self.0.alarms.with(|(count, pending)| {
            *count += 1;
            pending.insert((time, *count), waker);
            (time, *count)
        });
        self.ring();
        Alarm { clock: self.clone(), key }
    }

    #[inline]
    pub(crate) fn core(&self) -> &time::ManualClock {
        &self.0.time
    }

    fn ring(&self) {
        let due = self.0.alarms.with(|(_, pending)| {
            let later = pending.split_off(&(self.core().now() + 1, 0));
            std::mem::replace(pending, later)
        });
        due.into_values().for_each(Waker::wake);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

/// A pending wake-up on a [`ManualClock`].
#[derive(Debug)]
pub struct Alarm {
    clock: ManualClock,
    key: AlarmKey,
}

impl Drop for Alarm {
    fn drop(&mut self) {
        drop(self.clock.0.alarms.with(|(_, pending)| pending.remove(&self.key)));
    }
}
