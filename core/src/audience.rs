//! Which events anyone hears. A breaker makes no others.

use crate::protocol::MonitorMethod;
use crate::words::EventKind;

/// The kinds of event that a breaker's listeners hear, and the methods that its monitor has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Audience {
    kinds: u64,
    methods: u32,
}

const _: () = assert!(EventKind::ALL.len() <= 64, "an audience has one bit for each kind");

impl Audience {
    /// No listener and no monitor.
    pub const NOBODY: Self = Self::from_bits(0, 0);
    /// A monitor with every method.
    pub const MONITOR: Self = Self::from_bits(0, u32::MAX);

    /// From one bit for each [`EventKind`] and one for each [`MonitorMethod`], by their numbers.
    pub const fn from_bits(kinds: u64, methods: u32) -> Self {
        Self { kinds, methods }
    }

    /// With a listener for one more kind.
    #[must_use]
    pub const fn with(self, kind: EventKind) -> Self {
        self.union(Self::from_bits(1 << kind as u32, 0))
    }

    /// With one more method of the monitor.
    #[must_use]
    pub const fn with_monitor(self, method: MonitorMethod) -> Self {
        self.union(Self::from_bits(0, 1 << method as u32))
    }

    /// Both audiences together.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self::from_bits(self.kinds | other.kinds, self.methods | other.methods)
    }

    /// Whether a listener hears this kind.
    #[inline]
    pub const fn hears(self, kind: EventKind) -> bool {
        self.kinds >> kind as u32 & 1 != 0
    }

    /// Whether the monitor has this method.
    #[inline]
    pub const fn monitors(self, method: MonitorMethod) -> bool {
        self.methods >> method as u32 & 1 != 0
    }

    /// Whether a listener or the monitor needs events of this kind.
    #[inline]
    pub(crate) const fn needs(self, kind: EventKind) -> bool {
        self.hears(kind)
            || match kind {
                EventKind::Success => self.monitors(MonitorMethod::LogSuccess),
                EventKind::Failure => self.monitors(MonitorMethod::LogFailure),
                EventKind::Opened => self.monitors(MonitorMethod::LogOpened),
                EventKind::Closed => self.monitors(MonitorMethod::LogClosed),
                _ => false,
            }
    }

    /// Whether the two have a kind or a method in common.
    #[inline]
    pub(crate) const fn overlaps(self, other: Self) -> bool {
        self.kinds & other.kinds != 0 || self.methods & other.methods != 0
    }
}

/// The first 16 kinds of event, for [`Breaker::listen`](crate::Breaker::listen): bit `kind as u16`
/// for each. [`Audience`] has room for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heard(pub u16);

impl Heard {
    /// Every kind, those after the 16th included.
    pub const ALL: Self = Self(u16::MAX);

    /// The kinds that a monitor needs.
    pub const MONITOR: Self = {
        use EventKind::*;
        Self(0).with(Success).with(Failure).with(Opened).with(Closed).with(Fallback)
    };

    /// These kinds and one more.
    #[must_use]
    pub const fn with(self, kind: EventKind) -> Self {
        Self(self.0 | 1u16.unbounded_shl(kind as u32))
    }

    /// Whether `kind` is among them.
    pub const fn has(self, kind: EventKind) -> bool {
        self.audience().hears(kind)
    }

    pub(crate) const fn audience(self) -> Audience {
        Audience::from_bits(if self.0 == Self::ALL.0 { u64::MAX } else { self.0 as u64 }, 0)
    }
}
