//! Durations of attempts, by command.

use alloc::{boxed::Box, vec::Vec};

use crate::lane::{self, Durations, SUM};
use crate::time::Nanos;

/// Commands past this many count under no command, so that labels stay bounded.
const MOST_COMMANDS: usize = 100;

/// The durations of one command's successes and failures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Histogram {
    /// The command, if the calls had one.
    pub command: Option<Box<str>>,
    /// How many took at most each of [`Self::BOUNDS_MS`] and more than the one before; last, how
    /// many took longer than all.
    pub counts: [u64; Self::BOUNDS_MS.len() + 1],
    /// Their total, in microseconds.
    pub sum_us: u64,
}

impl Histogram {
    /// The upper bounds, in milliseconds.
    pub const BOUNDS_MS: [u16; 13] = lane::BOUNDS_MS;

    pub(crate) fn observe(&mut self, duration: Nanos) {
        self.counts[lane::bucket(duration)] += 1;
        self.sum_us = self.sum_us.saturating_add(duration / 1000);
    }

    pub(crate) fn add(&mut self, durations: &Durations) {
        self.counts.iter_mut().zip(durations).for_each(|(count, more)| *count += more);
        self.sum_us = self.sum_us.saturating_add(durations[SUM]);
    }
}

/// The position of the command's histogram, which is added if need be. That of no command is 0.
pub(crate) fn series(histograms: &mut Vec<Histogram>, command: Option<&str>) -> u8 {
    if histograms.is_empty() {
        histograms.push(Histogram::default());
    }
    let known = histograms.iter().position(|histogram| histogram.command.as_deref() == command);
    if known.is_none() && histograms.len() <= MOST_COMMANDS {
        histograms.push(Histogram { command: command.map(Box::from), ..Histogram::default() });
        return histograms.len() as u8 - 1;
    }
    known.unwrap_or(0) as u8
}
