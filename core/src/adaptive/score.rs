//! When failures are more than the dependency's usual ones.

use super::Mean;
use crate::chance::{Share, WHOLE};

/// The lowest score at which a circuit opens.
const LOWEST_THRESHOLD: u64 = 3;
/// The most noise that is allowed for, in thousandths. At half, no score could tell it from an outage.
const MOST_NOISE: u64 = 350;

/// A failure raises the score by one and a success lowers it by one, down to 0. So it climbs only
/// while most calls fail.
#[derive(Debug, Default)]
pub(crate) struct Score {
    /// The score of the calls in the order that they ended.
    level: u64,
    /// Whether the latest success lowered it.
    lowered: bool,
    /// The highest ticket that has failed, and a bit for it and for each of the 63 before it.
    latest: u64,
    failed: u64,
    /// The share that fails on a good day.
    usual: Mean<256>,
}

impl Score {
    pub fn add_success(&mut self) {
        self.lowered = self.level > 0;
        // A failure is usual only once a success has made up for it, which keeps outages out.
        if self.lowered {
            self.level -= 1;
            self.usual.add(WHOLE);
        }
        self.usual.add(0);
    }

    /// Counts successes while the score [is clear](Self::is_clear).
    pub fn add_successes(&mut self, count: u64) {
        for _ in 0..count {
            let before = (self.usual.mean, self.usual.count);
            self.add_success();
            if before == (self.usual.mean, self.usual.count) {
                break;
            }
        }
    }

    pub fn is_clear(&self) -> bool {
        self.level == 0
    }

    pub fn take_back_success(&mut self) {
        self.level += u64::from(core::mem::take(&mut self.lowered));
    }

    /// Counts a failure, and gives the score that it brings.
    ///
    /// Quick failures overtake slow successes, so the overtaken calls are taken to succeed. That is
    /// slow to see a slow service go down. The latest calls are therefore also scored in the order
    /// that they began, where nothing overtakes.
    pub fn add_failure(&mut self, ticket: u64, overtaken: u64) -> u64 {
        self.level += 1;
        let shifted = |bits: u64, by: u64| bits.unbounded_shl(by.min(64) as u32);
        self.failed = shifted(self.failed, ticket.saturating_sub(self.latest));
        self.latest = self.latest.max(ticket);
        self.failed |= shifted(1, self.latest - ticket);
        let oldest_first = (0..64 - self.failed.leading_zeros()).rev();
        let in_order = oldest_first
            .fold(0, |score: u64, bit| (score + 2 * (self.failed >> bit & 1)).saturating_sub(1));
        in_order.max(self.level.saturating_sub(overtaken))
    }

    pub fn clear(&mut self) {
        *self = Self { usual: self.usual, ..Self::default() };
    }

    pub fn usual_rate(&self) -> Option<Share> {
        self.usual.get()
    }

    /// How many of the latest calls, by their tickets, have all failed.
    pub fn run(&self) -> u64 {
        self.failed.trailing_ones().into()
    }

    /// The score and the run that open the circuit, at so many calls a second.
    ///
    /// If a share `p` fails by chance, a call brings the score to `s` with odds of `(p / (1 - p))^s`,
    /// and ends a run of `r` with odds of `p^r`. These are about where the odds are `e^-rarity`.
    pub fn thresholds(&self, rate: u64) -> (u64, u64) {
        let Mean { mean, count } = self.usual;
        // A few calls cannot show that a dependency is clean, so six with a quarter failing are added.
        let noise = (mean * count / (WHOLE / 1000) + 1500) / (count + 6);
        // One that has never answered is more likely down than noisy.
        let noise = if count == 0 { 100 } else { noise.min(MOST_NOISE) };
        // Busy traffic gives chance more tries, and brings the evidence sooner.
        let rarity_tenths = 80 + 16 * u64::from(rate.max(1).ilog2());
        let score = rarity_tenths * (250 + noise) / (1000 - 2 * noise) / 10;
        let run = rarity_tenths * (250 + 2 * noise) / 1000 / 10;
        (score.max(LOWEST_THRESHOLD), run.max(LOWEST_THRESHOLD))
    }
}
