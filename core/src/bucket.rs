//! The rate limit's token bucket.

use crate::options::{Key, OFF, Settings};
use crate::time::Nanos;

/// Counts the tokens that are missing, so that a new bucket is full under any `burst`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bucket {
    missing: u64,
    /// When the last whole token arrived.
    refilled: Nanos,
}

impl Bucket {
    /// How long until a call with `ahead` others before it has a token. 0 with no rate limit.
    pub fn wait(&mut self, settings: &Settings, now: Nanos, ahead: u64) -> Nanos {
        let Some(interval) = settings.get(Key::RateLimit) else { return 0 };
        self.refill(interval, now);
        let short = (self.missing + ahead + 1).saturating_sub(settings[Key::Burst]);
        short.saturating_mul(interval).saturating_sub(now.saturating_sub(self.refilled))
    }

    /// Takes the token that [`Self::wait`] has just found.
    pub fn take(&mut self, settings: &Settings) {
        self.missing += u64::from(settings[Key::RateLimit] != OFF);
    }

    /// Returns a token that was taken for a waiter who did not use it.
    pub fn give_back(&mut self) {
        self.missing = self.missing.saturating_sub(1);
    }

    /// Keeps the tokens, up to the new `burst`.
    pub fn reconfigure(&mut self, old: &Settings, new: &Settings, now: Nanos) {
        self.missing = match (old.get(Key::RateLimit), new.get(Key::RateLimit)) {
            (Some(interval), Some(_)) => {
                self.refill(interval, now);
                new[Key::Burst].saturating_sub(old[Key::Burst].saturating_sub(self.missing))
            }
            _ => 0,
        };
        if old[Key::RateLimit] != new[Key::RateLimit] {
            self.refilled = now;
        }
    }

    fn refill(&mut self, interval: Nanos, now: Nanos) {
        let arrived = now.saturating_sub(self.refilled) / interval;
        self.missing = self.missing.saturating_sub(arrived);
        self.refilled = match self.missing {
            0 => self.refilled.max(now),
            _ => self.refilled + arrived * interval,
        };
    }
}
