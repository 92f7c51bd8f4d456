//! When to limit the calls in flight.
//!
//! An overloaded dependency and one that is only slow both take longer. But overload builds a queue:
//! calls in flight and latency keep growing together, while answers come no faster. Only that, or
//! timeouts, bring a limit soon, and [`Cut`] then tests whether it helps.

use super::cut::{Cut, End, target};
use super::round::{ONE_CALL, Reading, Round};
use super::{percent, ratio};
use crate::time::{MILLISECOND, MINUTE, Nanos, SECOND};

/// The successes in a round. The first round, and one that tests a cut, need half.
const ROUND: u64 = 20;
/// A failure that comes sooner than this is no timeout.
const QUICK: Nanos = 50 * MILLISECOND;
/// A usual duration from less time than this is a first guess.
const YOUNG: Nanos = 500 * MILLISECOND;
/// With fewer calls in flight, testing a slowness that is not growing would refuse calls for too long.
const FEWEST_TO_TEST: u64 = 32 * ONE_CALL;

#[derive(Debug, Default)]
pub(crate) struct Limit {
    round: Round,
    /// How long a success takes when nothing queues, or 0, and how much time that is the mean of.
    usual: Nanos,
    span: Nanos,
    /// The successes a minute in the latest round without timeouts.
    throughput: u64,
    phase: Phase,
    /// The calls in flight that hang, which the limit leaves out, and when the last of them began.
    hung: u64,
    hung_at: Nanos,
    /// Until when to remember that a limit has helped, and that one has not.
    helped_until: Nanos,
    useless_until: Nanos,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Usual,
    Slow(Slow),
    Limited(Cut),
}

/// Calls are slower than usual, and there is no limit.
#[derive(Clone, Copy, Debug)]
struct Slow {
    since: Nanos,
    /// The highest latency since then.
    slowest: Nanos,
    /// The round from which a queue would have grown.
    first: Reading,
}

impl Limit {
    #[inline]
    pub fn get(&self, now: Nanos) -> Option<u64> {
        let Phase::Limited(cut) = &self.phase else { return None };
        (now.saturating_sub(self.round.latest) <= cut.longest_stall())
            .then(|| cut.calls() + self.hung)
    }

    pub fn usual_duration(&self) -> Option<Nanos> {
        Some(self.usual).filter(|usual| *usual > 0)
    }

    /// Counts the time for which so many calls have been in flight.
    pub fn pass(&mut self, in_flight: u64, now: Nanos) {
        // The breakers of a shared bulkhead may have been told slightly different times.
        let now = now.max(self.round.latest);
        if matches!(self.phase, Phase::Limited(_)) && self.get(now).is_none() {
            self.phase = Phase::Usual;
            self.note_hang(in_flight, now);
        }
        self.hung = self.hung.min(in_flight);
        let in_flight = in_flight - self.hung;
        self.round.pass(in_flight, now);
        if let Phase::Limited(cut) = &mut self.phase
            && cut.takes_hold(in_flight, now)
        {
            self.round = Round::new(now);
        }
    }

    /// Notes that the calls in flight hang. They may never end, and if they do that looks like a queue.
    pub fn note_hang(&mut self, in_flight: u64, now: Nanos) {
        (self.hung, self.hung_at) = (in_flight, now);
        if !matches!(self.phase, Phase::Limited(_)) {
            (self.phase, self.round) = (Phase::Usual, Round::new(now.max(self.round.latest)));
        }
    }

    /// Whether the dependency may be overloaded, so that a hedge would only add to its queue.
    pub fn is_strained(&self, now: Nanos) -> bool {
        !matches!(self.phase, Phase::Usual) || now < self.helped_until
    }

    /// Counts successes whose time is not to be learned.
    pub fn add_untimed_successes(&mut self, count: u64) {
        self.round.add_untimed_successes(count);
    }

    /// Takes in a call that has just ended. `ceiling` is `max_concurrent`.
    pub fn observe(&mut self, failed: bool, started: Nanos, took: Nanos, ceiling: u64) {
        self.hung = self.hung.saturating_sub(u64::from(started < self.hung_at));
        let (mut brief, mut shortest, mut current) = (self.usual == 0, 0, true);
        if let Phase::Limited(cut) = &mut self.phase {
            let Some(length) = cut.note_call(failed, started, took) else { return };
            (brief, shortest, current) = (!cut.proven, length, started >= cut.made);
        }
        if !failed {
            self.round.add_success(current.then_some(took), self.usual);
        } else if current && took > target(self.usual).max(QUICK) {
            self.round.add_slow_failure();
        }
        let Some(round) = self.round.finish(ROUND >> u8::from(brief), shortest) else { return };
        match self.phase {
            _ if self.usual == 0 && round.successes == 0 => {}
            _ if self.usual == 0 => {
                self.throughput = round.throughput();
                self.learn(&round, round.length);
            }
            Phase::Limited(cut) => self.phase = self.steer(cut, &round),
            _ => self.phase = self.watch(round, ceiling),
        }
    }

    /// Moves the usual duration towards a round's, which counts as so much time.
    fn learn(&mut self, round: &Reading, weight: Nanos) {
        // What was learned under load, or in a slow spell, is soon forgotten.
        if round.at_most() < self.usual / 2 {
            self.span /= 4;
        }
        let weight = weight.min(10 * SECOND);
        self.span = (self.span + weight).min(MINUTE);
        let share = |duration| ratio(duration, weight, self.span);
        self.usual = (self.usual - share(self.usual) + share(round.duration)).max(1);
    }

    /// Takes a round's slowness for the new usual.
    fn adopt(&mut self, round: &Reading) {
        (self.usual, self.span) = (round.at_least(), round.length.min(MINUTE));
    }

    fn watch(&mut self, round: Reading, ceiling: u64) -> Phase {
        let (now, usual, latency) = (round.ended, self.usual, round.at_least());
        if round.timing_out {
            // With no slow successes beside them, these calls hang, and no limit would help.
            let overloaded = round.successes >= 3
                && !round.mostly_quick
                && latency > target(usual)
                && round.in_flight >= 3 * ONE_CALL;
            return if overloaded { self.cut(self.enough(), &round) } else { self.phase };
        }
        self.throughput = round.throughput();
        if round.mostly_quick && latency > 3 * usual {
            // A few slow calls among quick ones, which the first rounds ended too soon to see.
            self.learn(&round, round.length);
            return Phase::Usual;
        }
        if now < self.helped_until && latency > 2 * usual && round.in_flight > 3 * ONE_CALL {
            return self.cut(self.enough(), &round);
        }
        // Chance moves the calls in flight by about their root, however long the tail of latency is.
        let expected = ratio(round.in_flight, usual, latency).min(round.in_flight);
        let chance = percent(expected.saturating_mul(ONE_CALL).isqrt(), 250) + 2 * ONE_CALL;
        let still_slow = matches!(self.phase, Phase::Slow(_)) && latency >= 4 * usual;
        if round.mostly_quick
            || !still_slow && round.in_flight <= target(expected).saturating_add(chance)
        {
            let doubtful = latency >= target(usual) && round.in_flight >= 2 * ONE_CALL;
            self.learn(&round, if doubtful { round.length / 8 } else { round.length });
            return Phase::Usual;
        }

        let mut slow = match self.phase {
            Phase::Slow(slow) => slow,
            _ => Slow { since: now, slowest: 0, first: round },
        };
        slow.slowest = slow.slowest.max(latency);
        let times = if round.in_flight >= FEWEST_TO_TEST { 30 } else { 15 };
        let lasting =
            now - slow.since >= (times * slow.slowest).max(round.length.saturating_mul(8));
        let limit = self.enough().max(round.in_flight / 8).min(round.in_flight / 2);
        // A queue need not grow: the ceiling, or callers that wait for their answers, can hold it.
        let held = round.peak / ONE_CALL >= ceiling
            || lasting && round.in_flight >= FEWEST_TO_TEST && self.span > YOUNG;
        let worth_testing = held && latency >= percent(usual, 250);
        let untested = now >= self.useless_until;
        if slow.queue_grows(&round, untested) || worth_testing && untested {
            self.cut(limit, &round)
        } else if lasting {
            self.adopt(&round);
            Phase::Usual
        } else {
            Phase::Slow(slow)
        }
    }

    /// The calls in flight that the latest throughput needs at the usual duration, and a few more.
    fn enough(&self) -> u64 {
        percent(ratio(self.throughput * ONE_CALL, self.usual, MINUTE), 120).saturating_add(ONE_CALL)
    }

    fn cut(&self, limit: u64, round: &Reading) -> Phase {
        Phase::Limited(Cut::new(limit, self.throughput, self.usual, round))
    }

    fn steer(&mut self, mut cut: Cut, round: &Reading) -> Phase {
        if round.at_most() < percent(self.usual, 60) {
            self.learn(round, round.length);
        }
        match cut.steer(round, self.usual) {
            Ok(()) => {
                if cut.proven {
                    self.helped_until = round.ended.saturating_add(10 * SECOND);
                }
                Phase::Limited(cut)
            }
            Err(End::Unneeded) => {
                if round.at_least() > 3 * self.usual {
                    self.adopt(round);
                }
                Phase::Usual
            }
            Err(End::Useless) => {
                (self.helped_until, self.useless_until) = (0, round.ended.saturating_add(MINUTE));
                Phase::Usual
            }
        }
    }
}

impl Slow {
    /// Whether a queue has grown since the first round. If it cannot have, this round becomes the first.
    fn queue_grows(&mut self, round: &Reading, untested: bool) -> bool {
        let first = self.first;
        let slower = ratio(round.duration, 100, first.duration);
        let busier = ratio(round.busy, 100, first.busy);
        let more = ratio(round.in_flight, 100, first.in_flight);
        // Testing quick calls refuses few, and other clients of the dependency should cut together.
        // So less evidence will do, unless a test has just failed.
        let eager = untested && round.duration < 500 * MILLISECOND;
        let steady = busier >= 100 && busier.max(more) < percent(busier.min(more), 150);
        // Calls that come back far sooner than the others wait have not queued behind them.
        if !(steady || eager && slower >= 100 && busier >= 80) || 3 * round.duration < round.busy {
            self.first = *round;
            return false;
        }
        // Slow growth may be the dependency's own.
        if round.busy.saturating_sub(first.busy) < (round.ended - first.ended) / 8 {
            return slower.min(more) >= 300 && busier >= 150;
        }
        let growth = 140 + ratio(40, round.at_least().min(2 * SECOND), SECOND);
        busier.min(more) >= growth && slower >= 125
            || eager && slower.min(more) >= 135 && busier >= 120
    }
}
