//! Shares and seeded randomness, in whole numbers so that every host computes the same.

/// A part of a whole, in billionths.
pub type Share = u64;

/// The share that stands for 100%.
pub const WHOLE: Share = 1_000_000_000;

/// Whether `part` is at least `share` of `whole`.
pub(crate) fn reaches(part: u64, whole: u64, share: Share) -> bool {
    share <= WHOLE && u128::from(part) * u128::from(WHOLE) >= u128::from(whole) * u128::from(share)
}

/// `amount` times a share, which may be more than the whole. It saturates.
pub(crate) fn scaled(amount: u64, share: Share) -> u64 {
    let (times, part) = (share / WHOLE, share % WHOLE);
    amount
        .saturating_mul(times)
        .saturating_add(amount / WHOLE * part + amount % WHOLE * part / WHOLE)
}

/// SplitMix64.
#[derive(Clone, Debug)]
pub(crate) struct Random(pub u64);

impl Random {
    /// A number below `bound`, or 0 when there is none.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)).checked_rem(bound).unwrap_or(0)
    }

    /// A random part of `amount`, at most `share` of it.
    pub fn part(&mut self, amount: u64, share: Share) -> u64 {
        self.below(scaled(amount, share))
    }

    /// True for this share of the times that it is asked.
    pub fn picks(&mut self, share: Share) -> bool {
        self.below(WHOLE) < share
    }
}
