//! The fast lane of the simulated host, by the rules of schema/lane.toml.

use libbreaker_core::lane::*;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, Event, Permit, Rejection, Tally};

#[derive(Default)]
pub struct Lane {
    terms: Option<Terms>,
    refusal: Option<Refusal>,
    admitted: u64,
    succeeded: u64,
    durations: Durations,
    refused: u64,
    fallbacks: u64,
}

impl Lane {
    pub fn read(breaker: &Breaker) -> Self {
        Self { terms: breaker.lane_terms(), refusal: breaker.lane_refusal(), ..Self::default() }
    }

    pub fn hand_in(self, breaker: &mut Breaker) {
        let Self { admitted, succeeded, .. } = self;
        if let Some(Terms { generation, flags, .. }) = self.terms {
            breaker.absorb(Tally { generation, admitted, succeeded });
            if flags & HISTOGRAM != 0 && succeeded > 0 {
                breaker.absorb_durations(&self.durations);
            }
        }
        breaker.absorb_refusals(self.refused, self.fallbacks);
    }

    /// The permit and allowance of a call that the lane admits.
    pub fn enter(&mut self, now: Nanos) -> Option<(Permit, Nanos)> {
        let Terms { flags, until, last_ticket, slots, allowance, .. } = self.terms?;
        let ticket = self.terms?.next_ticket + self.admitted;
        let successes = self.terms?.successes + self.succeeded as u32;
        let full = ticket >= last_ticket || ticket as i64 - i64::from(successes) >= slots;
        if flags & LIMITED != 0 && full || flags & EXPIRES != 0 && now >= until {
            return None;
        }
        self.admitted += 1;
        Some((permit(ticket, now, successes, flags), allowance))
    }

    /// Counts a success, if the lane can.
    pub fn leave(
        &mut self,
        permit: Permit,
        allowance: Nanos,
        now: Nanos,
        events: &mut Vec<Event>,
    ) -> bool {
        let Some(Terms { flags, first_ticket, until, quick, .. }) = self.terms else {
            return false;
        };
        let [ticket, started, tag] = permit.to_parts();
        let took = now - started;
        if tag & TAG != flags & TAG
            || ticket < first_ticket
            || now >= until
            || took >= allowance.min(quick)
        {
            return false;
        }
        self.succeeded += 1;
        self.durations[bucket(took)] += 1;
        self.durations[SUM] += took / 1000;
        events.extend((flags & HEARD != 0).then_some(Event::Success { duration: Some(took) }));
        true
    }

    pub fn refuse(&mut self, now: Nanos, falls_back: bool) -> Option<Rejection> {
        let rejection = self.refusal?.rejection(self.refusal?.wait(now)?);
        self.refused += 1;
        self.fallbacks += u64::from(falls_back);
        Some(rejection)
    }
}
