//! What the core publishes for the fast lane, and what a host hands back. schema/lane.toml says how
//! a host uses them.

mod layout;

pub use layout::*;

use crate::breaker::Permit;
use crate::summary::{Learned, Rejection, Summary};
use crate::time::Nanos;
use crate::words::{Reason, Rule, State};

/// The terms on which a host may admit calls and count their successes. They hold until its next
/// visit, before which it must hand in its counts. [`LaneWord`] describes the fields.
#[allow(missing_docs, reason = "LaneWord describes each")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// To be named in the [`Tally`](crate::Tally).
    pub generation: u64,
    pub next_ticket: u64,
    pub successes: u32,
    pub first_ticket: u64,
    pub until: Nanos,
    pub slots: i64,
    pub last_ticket: u64,
    pub quick: Nanos,
    pub allowance: Nanos,
    pub flags: u64,
}

/// The permit of a call that took this ticket under these flags. `started` may be `NEVER` unless the
/// lane is [`TIMED`].
#[inline]
pub fn permit(ticket: u64, started: Nanos, successes: u32, flags: u64) -> Permit {
    Permit::from_parts([ticket, started, u64::from(successes) << 16 | flags & TAG])
}

/// How many successes a host has put in each bucket of the histogram, and last their sum in
/// microseconds.
pub type Durations = [u64; SUM + 1];

/// The position of the sum in [`Durations`].
pub const SUM: usize = BOUNDS_MS.len() + 1;

/// The bucket of the histogram that a duration goes into.
#[inline]
pub fn bucket(duration: Nanos) -> usize {
    let passed = |bound: &&u16| u64::from(**bound) * crate::time::MILLISECOND < duration;
    BOUNDS_MS.iter().take_while(passed).count()
}

/// An open circuit's answer to every call until a time, as numbers that threads can share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal(pub [u64; Refusal::WORDS]);

impl Refusal {
    /// How many numbers it has.
    pub const WORDS: usize = 8;

    pub(crate) fn new(since: Nanos, until: Nanos, rule: Rule, figures: [u64; 5]) -> Self {
        let [calls, failures, slow, run, in_flight] = figures;
        Self([since, until, rule as u64, calls, failures, slow, run, in_flight])
    }

    /// When the open period ends.
    #[inline]
    pub fn until(self) -> Nanos {
        self.0[1]
    }

    /// How long a call at `now` must wait, unless the open period is over.
    #[inline]
    pub fn wait(self, now: Nanos) -> Option<Nanos> {
        let [since, until, ..] = self.0;
        until.checked_sub(now.max(since)).filter(|wait| *wait > 0)
    }

    /// The rejection of a call that must wait so long.
    #[inline(always)]
    pub fn rejection(self, wait: Nanos) -> Rejection {
        let [_, _, rule, window_calls, window_failures, window_slow, run, in_flight] = self.0;
        let retry_after = Some(wait);
        let summary = Summary {
            state: State::Open,
            rule: Rule::ALL.get(rule as usize).copied(),
            window_calls,
            window_failures,
            window_slow,
            consecutive_failures: run,
            in_flight,
            retry_after,
            learned: Learned::default(),
        };
        Rejection { reason: Reason::Open, retry_after, summary }
    }
}
