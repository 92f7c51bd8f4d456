//! Which calls to learn from. On very busy, healthy traffic one call in many tells as much as all do,
//! and the others are only counted, so that they can take the fast lane.

use crate::time::{MILLISECOND, Nanos};

/// One call in this many is a sample.
const EVERY: u64 = 64;
/// The first call after this long is one too, so that a hang is seen even if the traffic thins out.
const LONGEST: Nanos = 50 * MILLISECOND;
/// Traffic is very busy once this many calls in a row have come at a mean gap below [`BUSY_GAP`].
const BUSY_CALLS: u64 = 1024;
const BUSY_GAP: Nanos = MILLISECOND / 20;

#[derive(Debug, Default)]
pub(crate) struct Sampler {
    busy_calls: u64,
    /// The ticket and the time of the next sample, whichever comes first. Without it every call is one.
    pub next: Option<(u64, Nanos)>,
    /// The calls that have arrived since the last sample.
    pub skipped: u64,
}

impl Sampler {
    /// Whether a call that takes this ticket now is no sample.
    #[inline]
    pub fn skips(&self, ticket: u64, now: Nanos) -> bool {
        self.next.is_some_and(|next| ticket < next.0 && now < next.1)
    }

    /// Notes so many calls, and the usual time between calls now.
    pub fn note_calls(&mut self, calls: u64, gap: Nanos) {
        self.busy_calls = if gap < BUSY_GAP { self.busy_calls + calls } else { 0 };
    }

    /// Plans the sample after the one with this ticket.
    pub fn plan(&mut self, healthy: bool, ticket: u64, now: Nanos) {
        let next = (ticket + EVERY, now.saturating_add(LONGEST));
        self.next = (healthy && self.busy_calls >= BUSY_CALLS).then_some(next);
    }
}
