//! Recent outcomes, by time or by number. No operation grows with the traffic that a window holds.

use alloc::{boxed::Box, collections::VecDeque};

use crate::options::{Key, OFF, Settings};
use crate::time::{NEVER, Nanos};

const BUCKETS: u64 = 10;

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
    calls: [u64; BUCKETS as usize],
    /// Made when first needed, so that a healthy breaker is small.
    trouble: Option<Box<Trouble>>,
}

#[derive(Debug, Default)]
struct Trouble {
    failures: [u64; BUCKETS as usize],
    slow: [u64; BUCKETS as usize],
    /// When each failure happened. Kept only for `failure_count`, which also bounds it.
    failed_at: Option<VecDeque<Nanos>>,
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
            Self::Timed(timed) => timed.calls[place(timed.head)] += calls,
            Self::Counted(counted) => counted.record(calls, false, false),
        }
    }

    /// Until this time it makes no difference when a success is recorded.
    pub fn steady_until(&self) -> Nanos {
        match self {
            Self::Timed(timed) => (timed.head + 1).saturating_mul(timed.width()),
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

    fn record(&mut self, now: Nanos, failed: bool, slow: bool) {
        let current = now / self.width();
        for _ in 0..current.saturating_sub(self.head).min(BUCKETS) {
            self.head += 1;
            let stale = place(self.head);
            self.calls[stale] = 0;
            if let Some(trouble) = &mut self.trouble {
                (trouble.failures[stale], trouble.slow[stale]) = (0, 0);
            }
        }
        self.head = self.head.max(current);
        let newest = place(self.head);
        self.calls[newest] += 1;
        if !failed && !slow {
            return;
        }
        let trouble = self.trouble.get_or_insert_default();
        trouble.failures[newest] += u64::from(failed);
        trouble.slow[newest] += u64::from(slow);
        if let Some(times) = trouble.failed_at.as_mut().filter(|_| failed) {
            while times.front().is_some_and(|at| now - at >= self.length) {
                times.pop_front();
            }
            times.push_back(now);
        }
    }

    fn counts(&self, now: Nanos) -> Counts {
        let current = (now / self.width()).max(self.head);
        let live = current.saturating_sub(BUCKETS - 1)..self.head + 1;
        let sum = |buckets: &[u64]| live.clone().map(|number| buckets[place(number)]).sum();
        let mut counts = Counts { calls: sum(&self.calls), ..Counts::default() };
        let Some(trouble) = &self.trouble else { return counts };
        (counts.failures, counts.slow) = (sum(&trouble.failures), sum(&trouble.slow));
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

/// Where the bucket with this number lies.
fn place(number: u64) -> usize {
    (number % BUCKETS) as usize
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
