//! Failures in a row.

use crate::time::Nanos;

/// The failures since the last success.
///
/// A response is a success at its headers, and its body may break afterwards. So the run that the
/// latest successes ended is kept, and goes on if all of them are taken back.
#[derive(Debug, Default)]
pub(crate) struct Run {
    pub length: u64,
    /// When its first failure happened.
    pub since: Nanos,
    /// The length and start of the run before this one.
    earlier: (u64, Nanos),
    /// The successes between the two.
    successes: u64,
}

impl Run {
    #[inline]
    pub fn add_successes(&mut self, count: u64) {
        if self.length > 0 {
            *self = Self { earlier: (self.length, self.since), ..Self::default() };
        }
        self.successes += count;
    }

    pub fn add_failure(&mut self, now: Nanos) {
        if self.length == 0 {
            self.since = now;
        }
        self.length += 1;
    }

    pub fn take_back_success(&mut self) {
        self.successes = self.successes.saturating_sub(1);
        if self.successes == 0 && self.earlier.0 > 0 {
            let (length, since) = core::mem::take(&mut self.earlier);
            (self.length, self.since) = (self.length + length, since);
        }
    }
}
