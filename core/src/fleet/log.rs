//! A member's recent outcomes, as it reports them.

use alloc::{string::String, vec::Vec};

use super::{micros, spell};
use crate::options::{Key, Settings};
use crate::time::{MINUTE, Nanos};
use crate::window::Counts;

/// Up to this many outcomes keep their exact times. More share slices, so a report stays small.
const MOST_SLICES: usize = 16;

/// How far back the fleet looks. A window of calls has no length in time, so a fixed one stands in.
pub(super) fn horizon(settings: &Settings) -> Nanos {
    settings.get(Key::Window).unwrap_or(MINUTE)
}

#[derive(Debug, Default)]
pub(super) struct Log {
    /// When each slice starts, oldest first, and what it holds.
    slices: Vec<(Nanos, Counts)>,
    last_success: Option<Nanos>,
    /// The calls that the latest failure had overtaken.
    pub overtaken: u64,
}

impl Log {
    pub fn add(&mut self, now: Nanos, counts: Counts, settings: &Settings) {
        // A microsecond apart at least, so that the order of outcomes survives in a report.
        let at = self.slices.last().map_or(now, |(last, _)| now.max(last.saturating_add(1000)));
        if counts.failures < counts.calls {
            self.last_success = Some(at);
        }
        self.slices.retain(|(start, _)| now.saturating_sub(*start) < horizon(settings));
        self.slices.push((at, counts));
        if self.slices.len() > MOST_SLICES {
            let span = |first: &usize| self.slices[first + 2].0 - self.slices[*first].0;
            let first = (0..self.slices.len() - 2).min_by_key(span).unwrap_or(0);
            let (_, second) = self.slices.remove(first + 1);
            self.slices[first].1.add(second);
        }
    }

    pub fn is_silent(&self, now: Nanos, settings: &Settings) -> bool {
        self.slices.last().is_none_or(|(start, _)| now.saturating_sub(*start) >= horizon(settings))
    }

    /// Times are sent as ages, which need no agreement between clocks.
    pub fn report(&self, now: Nanos, tripped: bool) -> String {
        let now = self.slices.last().map_or(now, |(last, _)| now.max(*last));
        let age = |at: Nanos| micros(now - at);
        let head = [tripped.into(), self.overtaken, self.last_success.map_or(0, |at| age(at) + 1)];
        let slices = self
            .slices
            .iter()
            .flat_map(|&(at, Counts { calls, failures, slow })| [age(at), calls, failures, slow]);
        spell(head.into_iter().chain(slices))
    }
}
