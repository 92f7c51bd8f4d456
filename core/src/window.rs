//! Recent outcomes, by time or by number. No operation grows with the traffic that a window holds.

use alloc::{boxed::Box, collections::VecDeque};
use core::ops::Range;

use crate::options::{Key, OFF, Settings};
use crate::time::{NEVER, Nanos};

const BUCKETS: u64 = 10;

/// The most failures whose times are kept. Past that the buckets count them.
const MOST_TIMES: usize = 100_000;

/// What a window holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub calls: u64,
    pub failures: u64,
    pub slow: u64,
}

impl Counts {
    pub fn add(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.failures = self.failures.saturating_add(more.failures);
        self.slow = self.slow.saturating_add(more.slow);
    }
}

#[derive(Debug)]
pub(crate) enum Window {
    Timed(Timed),
    Counted(Counted),
}

#[derive(Debug, Default)]
pub(crate) struct Timed {
    length: Nanos,
    /// The number of the newest bucket, counted from time 0.
    head: u64,
    calls: Ring,
    /// Made when first needed, so that a healthy breaker is small.
    trouble: Option<Box<Trouble>>,
}

#[derive(Debug, Default)]
struct Trouble {
    failures: Ring,
    /// Made at the first slow call, for the same reason.
    slow: Option<Box<Ring>>,
    /// When the latest failures happened. Kept only for `failure_count`.
    failed_at: Option<VecDeque<Nanos>>,
}

/// A count for each bucket, by the bucket's number, and their total.
#[derive(Debug, Default)]
struct Ring {
    buckets: [u64; BUCKETS as usize],
    total: u64,
}

/// Keeps only the positions of failed and slow calls, so that any number of successes is one sum.
#[derive(Debug, Default)]
pub(crate) struct Counted {
    length: u64,
    calls: u64,
    failures: VecDeque<u64>,
    slow: VecDeque<u64>,
}

impl Window {
    pub fn new(settings: &Settings, now: Nanos) -> Self {
        if let Some(length) = settings.get(Key::WindowCalls) {
            return Self::Counted(Counted { length, ..Counted::default() });
        }
        let mut timed = Timed { length: settings[Key::Window], ..Timed::default() };
        timed.head = now / timed.width();
        timed.keep_failure_times(settings[Key::FailureCount] != OFF);
        Self::Timed(timed)
    }

    /// Keeps the counts, unless the window's kind or length has changed.
    pub fn reconfigure(&mut self, settings: &Settings, now: Nanos) {
        match self {
            Self::Counted(counted) if counted.length == settings[Key::WindowCalls] => {}
            Self::Timed(timed) if timed.length == settings[Key::Window] => {
                timed.keep_failure_times(settings[Key::FailureCount] != OFF);
            }
            _ => *self = Self::new(settings, now),
        }
    }

    /// Records one call.
    pub fn record(&mut self, now: Nanos, failed: bool, slow: bool) {
        match self {
            Self::Timed(timed) => timed.record(now, failed, slow),
            Self::Counted(counted) => counted.record(1, failed, slow),
        }
    }

    /// Records quick successes that all ended before [`Self::steady_until`].
    pub fn add_successes(&mut self, calls: u64) {
        match self {
            Self::Timed(timed) => timed.calls.add(timed.head, calls),
            Self::Counted(counted) => counted.record(calls, false, false),
        }
    }

    /// Forgets one of the latest successes, if there is one, so that a failure can take its place.
    pub fn take_back_success(&mut self) {
        match self {
            Self::Timed(Timed { head, calls, trouble, .. }) => {
                let at = (*head % BUCKETS) as usize;
                let slow = |it: &Trouble| it.slow.as_ref().map_or(0, |slow| slow.buckets[at]);
                let marked = |it: &Trouble| it.failures.buckets[at].max(slow(it));
                if calls.buckets[at] > trouble.as_deref().map_or(0, marked) {
                    calls.buckets[at] -= 1;
                    calls.total -= 1;
                }
            }
            Self::Counted(Counted { calls, failures, slow, .. }) => {
                if failures.back().max(slow.back()).unwrap_or(&0) < calls {
                    *calls -= 1;
                }
            }
        }
    }

    /// Until this time it makes no difference when a success is recorded.
    pub fn steady_until(&self) -> Nanos {
        match self {
            Self::Timed(timed) => timed.head_ends(),
            Self::Counted(_) => NEVER,
        }
    }

    pub fn counts(&self, now: Nanos) -> Counts {
        match self {
            Self::Timed(timed) => timed.counts(now),
            Self::Counted(counted) => Counts {
                calls: counted.calls.min(counted.length),
                failures: counted.failures.len() as u64,
                slow: counted.slow.len() as u64,
            },
        }
    }
}

impl Timed {
    fn width(&self) -> Nanos {
        self.length / BUCKETS
    }

    fn head_ends(&self) -> Nanos {
        (self.head + 1).saturating_mul(self.width())
    }

    /// The numbers of the buckets that have begun since the newest, and so take the places of old
    /// ones. Nearly always there are none.
    fn begun(&self, now: Nanos) -> Range<u64> {
        let current = if now < self.head_ends() { self.head } else { now / self.width() };
        (self.head + 1).max(current.saturating_sub(BUCKETS - 1))..current + 1
    }

    fn record(&mut self, now: Nanos, failed: bool, slow: bool) {
        for number in self.begun(now) {
            self.head = number;
            self.calls.clear(number);
            if let Some(trouble) = &mut self.trouble {
                trouble.failures.clear(number);
                trouble.slow.iter_mut().for_each(|slow| slow.clear(number));
            }
        }
        self.calls.add(self.head, 1);
        if !failed && !slow {
            return;
        }
        let trouble = self.trouble.get_or_insert_default();
        trouble.failures.add(self.head, failed.into());
        if slow {
            trouble.slow.get_or_insert_default().add(self.head, 1);
        }
        if let Some(times) = trouble.failed_at.as_mut().filter(|_| failed) {
            while times.len() == MOST_TIMES
                || times.front().is_some_and(|at| now - at >= self.length)
            {
                times.pop_front();
            }
            times.push_back(now);
        }
    }

    fn counts(&self, now: Nanos) -> Counts {
        let begun = self.begun(now);
        let sum = |ring: &Ring| ring.total_without(begun.clone());
        let mut counts = Counts { calls: sum(&self.calls), ..Counts::default() };
        let Some(trouble) = &self.trouble else { return counts };
        counts.failures = sum(&trouble.failures);
        counts.slow = trouble.slow.as_deref().map_or(0, sum);
        if let Some(times) = &trouble.failed_at {
            let aged = times.partition_point(|at| now - at >= self.length);
            let exact = ((times.len() - aged) as u64).max(counts.failures);
            counts.calls += exact - counts.failures;
            counts.failures = exact;
        }
        counts
    }

    /// Failures from before `failure_count` was switched on count for as long as their buckets do.
    fn keep_failure_times(&mut self, keep: bool) {
        if keep {
            self.trouble.get_or_insert_default().failed_at.get_or_insert_default();
        } else if let Some(trouble) = &mut self.trouble {
            trouble.failed_at = None;
        }
    }
}

impl Ring {
    fn add(&mut self, number: u64, count: u64) {
        self.buckets[(number % BUCKETS) as usize] += count;
        self.total += count;
    }

    fn clear(&mut self, number: u64) {
        self.total -= core::mem::take(&mut self.buckets[(number % BUCKETS) as usize]);
    }

    fn total_without(&self, numbers: Range<u64>) -> u64 {
        numbers.fold(self.total, |total, number| total - self.buckets[(number % BUCKETS) as usize])
    }
}

impl Counted {
    fn record(&mut self, calls: u64, failed: bool, slow: bool) {
        self.calls += calls;
        for (positions, marked) in [(&mut self.failures, failed), (&mut self.slow, slow)] {
            while positions.front().is_some_and(|at| self.calls - at >= self.length) {
                positions.pop_front();
            }
            if marked {
                positions.push_back(self.calls);
            }
        }
    }
}
