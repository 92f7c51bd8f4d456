//! Measures a bulkhead's calls, one round at a time.

use super::{percent, ratio};
use crate::time::{DAY, MILLISECOND, MINUTE, Nanos};

/// Amounts of calls at once are in sixteenths.
pub(super) const ONE_CALL: u64 = 16;

const SHORTEST_ROUND: Nanos = 50 * MILLISECOND;
/// The fewest slow failures that show calls to be timing out. There must also be one for every five successes.
const FEWEST_TIMEOUTS: u64 = 4;

/// A round that is being measured.
#[derive(Debug, Default)]
pub(super) struct Round {
    began: Nanos,
    /// The time that calls have spent in flight, summed up to `latest`.
    busy: Nanos,
    pub latest: Nanos,
    /// The most calls that were in flight at once.
    peak: u64,
    successes: u64,
    /// The successes that were timed, and their total time.
    timed: u64,
    time: Nanos,
    /// Those of them that took less than twice the usual time.
    quick: u64,
    slow_failures: u64,
}

/// What a round has measured.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub ended: Nanos,
    pub length: Nanos,
    /// The mean and the most calls in flight.
    pub in_flight: u64,
    pub peak: u64,
    pub successes: u64,
    /// The mean time of a success. It lags while a queue grows, and a timeout caps it.
    pub duration: Nanos,
    /// All the time in flight, for each success. On steady traffic that is the same. But it sees the
    /// calls that have not ended, and one very slow call hardly moves it.
    pub busy: Nanos,
    /// Many calls failed, and slowly, as they do when they time out.
    pub timing_out: bool,
    /// Most successes were quick. A queue would delay them all, so there is none.
    pub mostly_quick: bool,
}

impl Round {
    pub fn new(now: Nanos) -> Self {
        Self { began: now, latest: now, ..Self::default() }
    }

    /// Counts the time for which so many calls have been in flight.
    pub fn pass(&mut self, in_flight: u64, now: Nanos) {
        let time = now.saturating_sub(self.latest);
        self.busy = self.busy.saturating_add(time.saturating_mul(in_flight));
        (self.latest, self.peak) = (self.latest.max(now), self.peak.max(in_flight));
    }

    pub fn add_success(&mut self, took: Option<Nanos>, usual: Nanos) {
        self.successes += 1;
        self.timed += u64::from(took.is_some());
        self.quick += u64::from(took.is_some_and(|took| took < 2 * usual));
        self.time = self.time.saturating_add(took.unwrap_or(0));
    }

    pub fn add_untimed_successes(&mut self, count: u64) {
        self.successes += count;
    }

    pub fn add_slow_failure(&mut self) {
        self.slow_failures += 1;
    }

    /// Ends the round if it has so many successes and is so long, or at once if calls time out.
    pub fn finish(&mut self, successes: u64, shortest: Nanos) -> Option<Reading> {
        let length = self.latest - self.began;
        let timing_out = self.slow_failures >= FEWEST_TIMEOUTS.max(self.successes.div_ceil(5));
        if length < SHORTEST_ROUND || self.timed < successes && !timing_out {
            return None;
        }
        // A day stands for "no answer", and keeps all that follows far from overflowing.
        let duration = self.time.checked_div(self.timed).unwrap_or(DAY).clamp(1, DAY);
        if length < shortest.max(percent(duration, 70)) && !timing_out {
            return None;
        }
        let round = core::mem::replace(self, Self::new(self.latest));
        Some(Reading {
            ended: round.latest,
            length,
            in_flight: round.busy / (length / ONE_CALL),
            peak: round.peak * ONE_CALL,
            successes: round.successes,
            duration,
            busy: (round.busy / round.successes.max(1)).clamp(1, DAY),
            timing_out,
            mostly_quick: 2 * round.quick > round.timed,
        })
    }
}

impl Reading {
    /// Successes a minute.
    pub fn throughput(&self) -> u64 {
        ratio(self.successes, MINUTE, self.length)
    }

    /// How slow calls surely are: the lower of the two measures.
    pub fn at_least(&self) -> Nanos {
        self.duration.min(self.busy)
    }

    /// How slow they may be: the higher.
    pub fn at_most(&self) -> Nanos {
        self.duration.max(self.busy)
    }
}
