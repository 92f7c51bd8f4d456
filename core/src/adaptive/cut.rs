//! A limit that is in force. It is first tested, and then steered towards a target latency.

use super::round::{ONE_CALL, Reading};
use super::{percent, ratio};
use crate::time::{MINUTE, Nanos, SECOND};

/// How long latency gets to follow a lower limit. Other clients of the dependency may be slower to cut.
const PATIENCE: Nanos = SECOND;

/// The latency to aim for. A short queue keeps the dependency's workers busy.
pub(super) fn target(usual: Nanos) -> Nanos {
    percent(usual, 150)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    limit: u64,
    target: Nanos,
    /// When the limit last dropped sharply. Calls from before then say nothing about it.
    pub made: Nanos,
    /// The latency until then.
    pub before: Nanos,
    /// More calls are still in flight than it allows.
    draining: bool,
    /// Latency has fallen with it, or calls have timed out. So the slowness comes from load.
    pub proven: bool,
    /// How many calls from before it would have to time out to prove it.
    timeouts_to_prove: u64,
    /// The latency of the last few rounds, or 0.
    recent: Nanos,
    /// The successes a minute that the dependency has been seen to manage.
    capacity: u64,
    /// The time of a recent call that took far longer than the target, fading with each later one.
    longest: Nanos,
    /// When the limit took hold, or last cost no throughput or gained latency.
    useful_at: Nanos,
    /// When latency was last on target.
    on_target: Nanos,
}

/// Why a limit ends.
pub(super) enum End {
    /// Calls no longer come near it.
    Unneeded,
    /// Latency does not fall with it.
    Useless,
}

impl Cut {
    /// A limit that is to be tested against the round before it.
    pub fn new(limit: u64, capacity: u64, usual: Nanos, round: &Reading) -> Self {
        Self {
            limit,
            target: target(usual),
            made: round.ended,
            before: round.at_least(),
            draining: true,
            proven: round.timing_out,
            timeouts_to_prove: round.in_flight / ONE_CALL / 3,
            recent: 0,
            capacity,
            longest: 0,
            useful_at: 0,
            on_target: round.ended,
        }
    }

    pub fn calls(&self) -> u64 {
        ((self.limit + ONE_CALL / 2) / ONE_CALL).max(1)
    }

    /// How long no call may end before the limit is lifted. Otherwise calls that hang would fill it
    /// for good.
    pub fn longest_stall(&self) -> Nanos {
        3 * SECOND + 4 * self.target.max(self.before)
    }

    /// Notes how many calls are in flight, and says whether the limit has only now taken hold.
    pub fn takes_hold(&mut self, in_flight: u64, now: Nanos) -> bool {
        let holds = self.draining && in_flight <= self.calls();
        if holds {
            (self.draining, self.useful_at) = (false, now);
        }
        holds
    }

    /// Notes a call that has ended. Gives how long a round must last, once the limit has taken hold.
    pub fn note_call(&mut self, failed: bool, started: Nanos, took: Nanos) -> Option<Nanos> {
        // Mere slowness does not make many of the calls from before the cut time out.
        if failed && started < self.made && took > self.before {
            self.timeouts_to_prove = self.timeouts_to_prove.saturating_sub(1);
            self.proven |= self.timeouts_to_prove == 0;
        }
        let rare = !failed && started >= self.made && took > 4 * self.target.max(self.recent / 2);
        self.longest = (self.longest - self.longest / 128).max(if rare { took } else { 0 });
        // Quick calls end first, so a round that is shorter than the slow ones would mislead.
        (!self.draining).then_some(if self.proven { self.longest.min(SECOND) } else { self.before })
    }

    /// Takes in a round that was measured under the limit.
    pub fn steer(&mut self, round: &Reading, usual: Nanos) -> Result<(), End> {
        let (now, latency) = (round.ended, round.at_least());
        if round.timing_out && !round.mostly_quick && latency > self.target {
            let before = latency.min(self.before);
            *self = Self { before, ..Self::new(self.limit / 2, self.capacity / 2, usual, round) };
            return Ok(());
        }
        if round.peak * 2 < self.limit {
            return Err(End::Unneeded);
        }
        self.proven |= round.at_most() < percent(self.before, 62).max(self.target);
        if !self.proven {
            let still_rising = latency > percent(self.before, 120);
            let patience = PATIENCE.max(self.before) << u8::from(still_rising);
            self.before = self.before.max(latency);
            return if now - self.useful_at < patience { Ok(()) } else { Err(End::Useless) };
        }

        let moving = !(percent(self.recent, 80)..=percent(self.recent, 130)).contains(&latency);
        self.recent = if self.recent == 0 { latency } else { (2 * self.recent + latency) / 3 };
        self.target = self.target.min(target(round.at_most().max(self.recent).max(usual)));
        // Other clients can keep latency somewhat above the target for long, but not far above it. So a
        // limit that leaves it there gets less time, and may cost less of the throughput.
        let (longest_miss, least_served) =
            if self.recent > 4 * usual { (10 * SECOND, 75) } else { (MINUTE, 33) };
        if self.recent <= self.target {
            (self.capacity, self.on_target) = (self.capacity.midpoint(round.throughput()), now);
        } else if now - self.on_target > longest_miss {
            return Err(End::Useless);
        }
        if moving
            || self.recent <= self.target
            || round.throughput() >= percent(self.capacity, least_served)
        {
            self.useful_at = now;
        } else if now - self.useful_at >= PATIENCE.max(2 * round.length) {
            // The last steps down only cost throughput, so they are taken back and the target rises.
            // It rises only a little where other clients' queues could be the reason.
            self.target =
                percent(self.recent, if self.recent > percent(usual, 260) { 130 } else { 110 });
            (self.limit, self.useful_at) =
                (ratio(self.capacity * ONE_CALL, self.recent, MINUTE), now);
            return Ok(());
        }
        // The one call more draws the clients of a dependency towards equal shares.
        let wanted = ratio(self.limit, self.target, latency).saturating_add(ONE_CALL);
        self.limit = self.limit.midpoint(wanted).min(2 * self.limit).max(ONE_CALL);
        Ok(())
    }
}
