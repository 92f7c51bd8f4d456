//! Which calls to learn from. On very busy, healthy traffic one call in many tells as much as all do,
//! and the others are only counted, so that they can take the fast lane.

use crate::time::{MILLISECOND, Nanos};

/// One call in this many is a sample.
const EVERY: u64 = 64;
/// Sampling stops if the next one has not come after this long, so that a hang is seen.
const LONGEST: Nanos = 50 * MILLISECOND;
/// Traffic is very busy once this many calls in a row have come at a mean gap below [`BUSY_GAP`].
const BUSY_CALLS: u64 = 1024;
const BUSY_GAP: Nanos = MILLISECOND / 20;

#[derive(Debug, Default)]
pub(crate) struct Sampler {
    busy_calls: u64,
    /// The ticket of the next sample, and the time by which it must come. Without it every call is one.
    pub next: Option<(u64, Nanos)>,
    /// The calls that have arrived since the last sample.
    pub skipped: u64,
    /// The ticket at which the sampling began, and how many calls from there on are in flight.
    pub since: u64,
    pub in_flight: u64,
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

    pub fn is_busy(&self) -> bool {
        self.busy_calls >= BUSY_CALLS
    }

    /// Plans the sample after the one with this ticket.
    pub fn plan(&mut self, ticket: u64, now: Nanos) {
        if self.next.replace((ticket + EVERY, now.saturating_add(LONGEST))).is_none() {
            (self.since, self.in_flight) = (ticket, 1);
        }
    }

    pub fn note_end(&mut self, ticket: u64) {
        self.in_flight = self.in_flight.saturating_sub((ticket >= self.since).into());
    }
}
