//! What `adaptive_circuit` and `adaptive_limit` learn, and what they decide from it.
//! docs/adaptive.md gives the rules with their numbers.

mod cut;
mod hang;
mod limit;
mod outage;
mod round;
mod sampler;
mod score;

use hang::Hang;
pub(crate) use limit::Limit;
pub(crate) use outage::Outage;
use sampler::Sampler;
use score::Score;

use crate::circuit::Verdict;
use crate::time::{HOUR, MILLISECOND, Nanos, SECOND};

/// The part of a circuit that learns. It lasts through openings and closings.
#[derive(Debug, Default)]
pub(crate) struct Adaptive {
    pub score: Score,
    pub hang: Hang,
    pub outage: Outage,
    pub sampler: Sampler,
    /// How many members of its fleet were last seen to make calls. They share the probes.
    pub members: u64,
    /// The calls so far, refused ones included, the usual time between them, and the time of the last.
    calls: u64,
    gap: Mean<16>,
    last_call: Nanos,
}

impl Adaptive {
    pub fn note_call(&mut self, now: Nanos) {
        let calls = 1 + core::mem::take(&mut self.sampler.skipped);
        if self.calls > 0 {
            // One idle hour says little about the calls that follow it.
            let longest =
                self.gap.get().map_or(2 * SECOND, |gap| (4 * gap + MILLISECOND).min(HOUR));
            self.gap.add(((now - self.last_call) / calls).min(longest));
        }
        (self.calls, self.last_call) = (self.calls + calls, now);
        self.sampler.note_calls(calls, self.gap.mean);
    }

    /// Whether nothing hints at trouble, just after a call has been admitted.
    pub fn is_healthy(&self) -> bool {
        self.score.is_clear() && self.outage.is_over() && self.hang.has_just_answered()
    }

    /// Makes every call a sample again. Those in flight may be the last that get in, so they are watched.
    pub fn stop_sampling(&mut self, now: Nanos) {
        let Sampler { next, since, in_flight, .. } = &mut self.sampler;
        if let Some((ticket, time)) = next.take().filter(|_| *in_flight > 0) {
            self.hang.watch(*since..ticket + 1, *in_flight, time.min(now));
        }
    }

    /// Stops sampling if the next sample is late.
    #[inline]
    pub fn note_time(&mut self, now: Nanos) {
        if self.sampler.next.is_some_and(|(_, time)| now >= time) {
            self.stop_sampling(now);
        }
    }

    /// Counts a call of the closed circuit, and says whether the score now opens it.
    pub fn count(&mut self, ticket: u64, verdict: Verdict, overtaken: u64, now: Nanos) -> bool {
        if verdict.failed {
            self.stop_sampling(now);
        }
        // One request that is bound to fail must not open the circuit through its own retries.
        if verdict.failed && verdict.repeat {
            return false;
        }
        self.outage.note_call(verdict.failed, now.saturating_sub(verdict.took), now);
        if !verdict.failed {
            self.score.add_success();
            return false;
        }
        let (score, run) = self.thresholds();
        self.score.add_failure(ticket, overtaken) >= score || self.score.run() >= run
    }

    /// The score at which the circuit opens.
    pub fn threshold(&self) -> u64 {
        self.thresholds().0
    }

    fn thresholds(&self) -> (u64, u64) {
        // A short burst is not yet a rate.
        self.score.thresholds((SECOND / self.gap.mean.max(1)).min(self.calls))
    }

    /// Notes that a closed circuit opens. The trouble began as many calls ago as that took.
    pub fn begin_outage(&mut self, now: Nanos) {
        self.outage.begin(now.saturating_sub(self.gap.mean * self.thresholds().1), now);
    }

    /// The time from one probe to the next.
    pub fn period(&self, now: Nanos) -> Nanos {
        self.outage.period(self.gap.mean / self.members.max(1), now)
    }
}

/// The mean of about the last `SPAN` values. It is 0 until there is one.
#[derive(Clone, Copy, Debug, Default)]
struct Mean<const SPAN: u64> {
    mean: u64,
    count: u64,
}

impl<const SPAN: u64> Mean<SPAN> {
    fn add(&mut self, value: u64) {
        self.count = SPAN.min(self.count + 1);
        self.mean = self.mean - self.mean / self.count + value / self.count;
    }

    fn get(&self) -> Option<u64> {
        (self.count > 0).then_some(self.mean)
    }
}

/// `amount × times / per`. It saturates, and takes a `per` of 0 for 1.
fn ratio(amount: u64, times: u64, per: u64) -> u64 {
    // Dropping low bits from the fraction keeps the product in 64 bits, as wasm has no more.
    let excess = 32u32.saturating_sub((times | per).leading_zeros());
    let (times, per) = (times >> excess, (per >> excess).max(1));
    (amount / per).saturating_mul(times).saturating_add(amount % per * times / per)
}

fn percent(amount: u64, percent: u64) -> u64 {
    ratio(amount, percent, 100)
}
