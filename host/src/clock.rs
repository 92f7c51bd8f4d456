//! Where a breaker gets the time.

use std::sync::Arc;
use std::time::SystemTime;

use libbreaker_core::time::{Clock, MILLISECOND, NEVER, Nanos, SECOND};

use crate::ManualClock;
use crate::lane::LaneClock;

/// The coarse clock costs a third as much to read, and lags by a kernel tick: 10 ms at most.
const COARSE_LAG: Nanos = 20 * MILLISECOND;
/// That lag makes a wait of this length longer by a hundredth at most.
const LONG_WAIT: Nanos = SECOND;

/// A breaker's clock.
#[derive(Clone, Default)]
pub enum Time {
    /// The system's monotonic clock.
    #[default]
    System,
    /// A clock that tests advance.
    Manual(ManualClock),
    /// Any other. Waits on it take real time.
    Custom(Arc<dyn Clock>),
}

impl Time {
    /// The time now.
    #[inline]
    pub fn now(&self) -> Nanos {
        match self {
            Self::System => system_now(),
            Self::Manual(clock) => clock.core().now(),
            Self::Custom(clock) => clock.now(),
        }
    }

    /// The time, to be compared with `other`. While that is well ahead, this may be a little behind.
    #[inline]
    pub fn now_to_compare(&self, other: Nanos) -> Nanos {
        self.coarse_if_before(other, COARSE_LAG)
    }

    /// The system's coarse time if that is more than `margin` before `other`, and else the exact time.
    #[inline]
    fn coarse_if_before(&self, other: Nanos, margin: Nanos) -> Nanos {
        let coarse = matches!(self, Self::System).then(system::coarse).flatten();
        coarse.filter(|coarse| coarse + margin < other).unwrap_or_else(|| self.now())
    }

    /// Milliseconds since the Unix epoch.
    pub fn unix_ms(&self) -> u64 {
        match self {
            Self::System => {
                SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_millis() as u64)
            }
            Self::Manual(clock) => clock.core().unix_ms(),
            Self::Custom(clock) => clock.unix_ms(),
        }
    }
}

impl LaneClock for Time {
    #[inline]
    fn now(&self) -> Nanos {
        self.now()
    }

    #[inline]
    fn is_before(&self, time: Nanos) -> bool {
        time == NEVER || self.now_to_compare(time) < time
    }

    #[inline]
    fn now_for_wait(&self, end: Nanos) -> Nanos {
        self.coarse_if_before(end, LONG_WAIT)
    }
}

impl std::fmt::Debug for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::System => "System",
            Self::Manual(_) => "Manual",
            Self::Custom(_) => "Custom",
        })
    }
}

/// The reading of [`Time::System`].
#[inline]
pub fn system_now() -> Nanos {
    system::now()
}

#[cfg(target_os = "linux")]
mod system {
    use libbreaker_core::time::{Nanos, SECOND};

    #[inline]
    fn read(clock: libc::clockid_t) -> Nanos {
        // SAFETY: all zeros is a valid `timespec`, and the call only writes to it.
        let time = unsafe {
            let mut time = std::mem::zeroed::<libc::timespec>();
            libc::clock_gettime(clock, &mut time);
            time
        };
        time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
    }

    #[inline]
    pub fn now() -> Nanos {
        read(libc::CLOCK_MONOTONIC)
    }

    #[inline]
    pub fn coarse() -> Option<Nanos> {
        Some(read(libc::CLOCK_MONOTONIC_COARSE))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{sync::LazyLock, time::Instant};

    use libbreaker_core::time::Nanos;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);

    pub fn now() -> Nanos {
        START.elapsed().as_nanos() as Nanos
    }

    pub fn coarse() -> Option<Nanos> {
        None
    }
}
