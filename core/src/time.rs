//! Time, as the core is told it.

use core::fmt;

/// A point on a monotonic clock, or a length of time, in nanoseconds.
pub type Nanos = u64;

/// A time that never comes, and a length with no end.
pub const NEVER: Nanos = u64::MAX;
/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// One second.
pub const SECOND: Nanos = 1_000 * MILLISECOND;
pub(crate) const MINUTE: Nanos = 60 * SECOND;
pub(crate) const HOUR: Nanos = 60 * MINUTE;
pub(crate) const DAY: Nanos = 24 * HOUR;

/// A source of time.
pub trait Clock: Send + Sync {
    /// Nanoseconds since any fixed start. A clock that steps back is taken to stand still.
    fn now(&self) -> Nanos;

    /// Milliseconds since the Unix epoch, for custom storage and the log guard's history.
    fn unix_ms(&self) -> u64 {
        self.now() / MILLISECOND
    }
}

#[cfg(target_has_atomic = "64")]
pub use manual::ManualClock;

#[cfg(target_has_atomic = "64")]
mod manual {
    use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::{Clock, NEVER, Nanos};

    /// A clock that starts at 0 and moves only when told to.
    #[derive(Debug, Default)]
    pub struct ManualClock(AtomicU64);

    impl ManualClock {
        /// Moves the clock forward by `length`.
        pub fn advance(&self, length: Nanos) {
            let later = |now: Nanos| Some(now.saturating_add(length).min(NEVER - 1));
            #[allow(deprecated, reason = "the new name needs a later Rust than our oldest")]
            let _ = self.0.fetch_update(SeqCst, SeqCst, later);
        }

        /// Moves the clock to `time`, unless it is already past it.
        pub fn advance_to(&self, time: Nanos) {
            self.0.fetch_max(time.min(NEVER - 1), SeqCst);
        }
    }

    impl Clock for ManualClock {
        fn now(&self) -> Nanos {
            self.0.load(SeqCst)
        }
    }
}

/// Shows a length of time the way options spell it: `250ms`, `1.5s`, `2min`.
#[derive(Clone, Copy, Debug)]
pub struct Spelled(pub Nanos);

impl fmt::Display for Spelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name) = match self.0 {
            ..SECOND => (MILLISECOND, "ms"),
            length if length % DAY == 0 => (DAY, "d"),
            length if length % HOUR == 0 => (HOUR, "h"),
            length if length % MINUTE == 0 => (MINUTE, "min"),
            _ => (SECOND, "s"),
        };
        write!(f, "{}{name}", Decimal(self.0, unit))
    }
}

/// Shows the first number divided by the second, which is a power of ten or divides it exactly.
#[derive(Clone, Copy, Debug)]
pub struct Decimal(pub u64, pub u64);

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number, mut unit) = *self;
        write!(f, "{}", number / unit)?;
        let (mut rest, mut point) = (number % unit, ".");
        while rest > 0 && unit >= 10 {
            unit /= 10;
            write!(f, "{point}{}", rest / unit)?;
            (rest, point) = (rest % unit, "");
        }
        Ok(())
    }
}
