//! When calls have gone unanswered for far longer than any usually takes.

use core::ops::Range;

use super::Mean;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// The successes that it takes to know what is usual.
const FEWEST_ANSWERS: u64 = 5;
/// How many calls must hang together.
const WATCHED: u64 = 3;
/// No call is overdue sooner than this.
const SOONEST: Nanos = 500 * MILLISECOND;
/// The same for one that its caller gives up, which is evidence too.
const SOONEST_ABANDONED: Nanos = 200 * MILLISECOND;
/// A shorter time with no call may be a pause of our own process, in which no answer could be heard.
const LONGEST_PAUSE: Nanos = 3 * SECOND;

#[derive(Debug, Default)]
pub(crate) struct Hang {
    usual: Mean<256>,
    /// The longest that a success has taken. It fades with each later one, to half in about twenty.
    slowest: Nanos,
    /// The tickets of the first few calls since the last success, none of which has ended.
    watched: Range<u64>,
    /// How many calls those are, since hedges have tickets too.
    calls: u64,
    /// How long those had all waited when the latest call was admitted, and when that was.
    waited: Nanos,
    admitted: Nanos,
    /// The ticket and start of the oldest probe that is running.
    probe: Option<(u64, Nanos)>,
}

impl Hang {
    pub fn usual_duration(&self) -> Option<Nanos> {
        self.usual.get()
    }

    /// The age at which an unanswered call is taken to hang, once that is known.
    pub fn overdue_after(&self) -> Option<Nanos> {
        let after = self.slowest.saturating_mul(2).max(SOONEST);
        (self.usual.count >= FEWEST_ANSWERS).then_some(after)
    }

    /// The age at which a call that its caller cancels may have been hanging, once that is known.
    pub fn abandoned_after(&self) -> Option<Nanos> {
        self.overdue_after().map(|_| self.slowest.saturating_mul(2).max(SOONEST_ABANDONED))
    }

    pub fn note_start(&mut self, ticket: u64, probe: bool, repeat: bool, now: Nanos) {
        if probe {
            self.probe.get_or_insert((ticket, now));
        } else if self.is_watching() {
            self.waited = self.waited_by(now);
        } else if !repeat {
            let (first, calls) = if self.watched.is_empty() {
                (ticket, 0)
            } else {
                (self.watched.start, self.calls)
            };
            (self.watched, self.calls, self.waited) = (first..ticket + 1, calls + 1, 0);
        }
        self.admitted = now;
    }

    /// Watches so many calls that nobody saw start. They are among these tickets, and began by this time.
    pub fn watch(&mut self, tickets: Range<u64>, calls: u64, began: Nanos) {
        (self.watched, self.calls, self.waited, self.admitted) = (tickets, calls, 0, began);
    }

    /// Notes that a call is no longer unanswered, however it ended.
    pub fn note_end(&mut self, ticket: u64) {
        self.probe.take_if(|probe| probe.0 == ticket);
        if self.watched.contains(&ticket) {
            self.watched = 0..0;
        }
    }

    /// Notes a success, which shows that the dependency answers.
    pub fn note_answer(&mut self, took: Nanos) {
        self.watched = 0..0;
        self.usual.add(took);
        self.slowest = took.max(self.slowest - self.slowest / 32);
    }

    /// Notes successes whose time is not to be learned.
    pub fn note_untimed_answers(&mut self) {
        self.watched = 0..0;
    }

    /// Whether the call that has just started is the first since an answer.
    pub fn has_just_answered(&self) -> bool {
        self.calls == 1
    }

    pub fn clear(&mut self) {
        (self.watched, self.probe) = (0..0, None);
    }

    /// The ticket of the first of the watched calls, if they hang.
    pub fn overdue_calls(&self, now: Nanos) -> Option<u64> {
        let waited = self.is_watching().then(|| self.waited_by(now))?;
        (waited >= self.overdue_after()?).then_some(self.watched.start)
    }

    /// If a probe hangs: its ticket, and how long it has waited.
    pub fn overdue_probe(&self, now: Nanos) -> Option<(u64, Nanos)> {
        let (ticket, started) = self.probe?;
        (now - started >= self.overdue_after()?).then_some((ticket, now - started))
    }

    fn is_watching(&self) -> bool {
        !self.watched.is_empty() && self.calls >= WATCHED
    }

    /// A time that may be a pause counts for too little to open the circuit by itself.
    fn waited_by(&self, now: Nanos) -> Nanos {
        let quiet = now - self.admitted;
        let doubtful = self.overdue_after().filter(|_| quiet < LONGEST_PAUSE);
        self.waited + doubtful.map_or(quiet, |overdue| quiet.min(overdue / 2))
    }
}
