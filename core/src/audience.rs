//! Which events anyone hears.

use crate::words::EventKind;

/// The kinds of event that someone listens to: bit `kind as u16` for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heard(pub u16);

impl Heard {
    /// Every kind.
    pub const ALL: Self = Self(u16::MAX);

    /// The kinds that a monitor needs.
    pub const MONITOR: Self = {
        use EventKind::*;
        Self(0).with(Success).with(Failure).with(Opened).with(Closed).with(Fallback)
    };

    /// The kinds that need every call to be seen or timed.
    pub(crate) const EACH_CALL: Self = {
        use EventKind::*;
        Self(0).with(Started).with(Success).with(Failure).with(Ignored).with(Completed)
    };

    /// These kinds and one more.
    #[must_use]
    pub const fn with(self, kind: EventKind) -> Self {
        Self(self.0 | 1 << kind as u16)
    }

    /// Whether `kind` is among them.
    pub const fn has(self, kind: EventKind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }
}
