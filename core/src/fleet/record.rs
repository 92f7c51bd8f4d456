//! The fleet's state, as the store holds it.

use alloc::{string::String, vec::Vec};

use super::{Micros, micros, numbers, spell};
use crate::time::{DAY, Nanos};

/// No period comes near this, so a record that reaches further ahead is garbage.
const LONGEST_PERIOD: Nanos = 1000 * DAY;

/// How long a record outlives its period.
const RECORD_LIFE: Nanos = DAY;

/// The default is a fleet that has never opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Record {
    /// When the last transition was made, and always more than the epoch before.
    pub epoch: Micros,
    /// The end of the open period; 0 while closed.
    pub until: Micros,
    pub reopenings: u64,
    /// Probes that succeeded in this epoch, or that closed the fleet.
    pub successes: u64,
    pub failures: u64,
    /// The member whose probe failed last.
    pub failed_last: u64,
    /// Each probe's member and the end of its lease, in order.
    pub leases: Vec<(u64, Micros)>,
}

impl Record {
    pub fn is_open(&self) -> bool {
        self.until != 0
    }

    /// The first record of the next epoch.
    pub fn next(&self, now: Micros, until: Micros) -> Self {
        Self { epoch: now.max(self.epoch + 1), until, ..Self::default() }
    }

    /// For how long from `now` the store is to keep it.
    pub fn life(&self, now: Micros) -> Micros {
        self.until.saturating_sub(now) + micros(RECORD_LIFE)
    }

    pub fn parse(text: &str, now: Micros) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let numbers = numbers(text)?;
        let (&[epoch, until, reopenings, successes, failures, failed_last], rest) =
            numbers.split_first_chunk()?;
        let (leases, []) = rest.as_chunks::<2>() else { return None };
        let leases = leases.iter().map(|&[member, end]| (member, end)).collect();
        let record = Self { epoch, until, reopenings, successes, failures, failed_last, leases };
        let latest = record.leases.iter().map(|(_, end)| *end).fold(epoch.max(until), u64::max);
        (epoch > 0 && latest < now + micros(LONGEST_PERIOD)).then_some(record)
    }

    pub fn spell(&self) -> String {
        if self.epoch == 0 {
            return String::new();
        }
        let Self { epoch, until, reopenings, successes, failures, failed_last, .. } = *self;
        let leases = self.leases.iter().flat_map(|&(member, end)| [member, end]);
        spell(
            [epoch, until, reopenings, successes, failures, failed_last].into_iter().chain(leases),
        )
    }
}
