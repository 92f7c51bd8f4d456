//! The fast lane for threads: one atomic operation to admit a call, and one to count its success.
//!
//! Whoever holds the breaker's lock first closes the lane and collects its counts, and opens it
//! again on leaving. A call that finds it closed takes the lock.

#[cfg(not(loom))]
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use libbreaker_core::time::Nanos;
use libbreaker_core::{Lane, Permit, Tally};
#[cfg(loom)]
use loom::sync::atomic::AtomicU64;

const CLOSED: u64 = 1 << 63;

#[derive(Debug)]
pub(crate) struct FastLane {
    /// [`CLOSED`], and the next ticket.
    tickets: AtomicU64,
    /// [`CLOSED`], 31 bits of the generation, and 32 of the total of successes. The generation makes
    /// a success fail to count if the circuit has changed since its ticket was checked.
    successes: AtomicU64,
    first_ticket: AtomicU64,
    until: AtomicU64,
}

/// Where the counts stood when the lane was opened.
#[derive(Debug)]
pub(crate) struct Opening {
    generation: u64,
    next_ticket: u64,
    successes: u32,
}

impl FastLane {
    pub fn new() -> Self {
        let [tickets, successes, first_ticket, until] = [CLOSED, CLOSED, 0, 0].map(AtomicU64::new);
        Self { tickets, successes, first_ticket, until }
    }

    #[inline]
    pub fn admit(&self, started: Option<Nanos>) -> Option<Permit> {
        // Writing first takes the cache line from another core once, where a read would do so twice.
        // Adding to a closed lane does no harm: opening it overwrites the word.
        let ticket = self.tickets.fetch_add(1, AcqRel);
        let successes = self.successes.load(Acquire);
        (ticket & CLOSED == 0).then(|| Permit::on_lane(ticket, successes as u32, started))
    }

    /// Counts a success, if the lane can. `is_before` says whether a time is still to come.
    #[inline]
    pub fn succeed(&self, ticket: u64, is_before: impl FnOnce(Nanos) -> bool) -> bool {
        let mut word = self.successes.load(Acquire);
        let generation = word >> 32;
        if word & CLOSED != 0
            || ticket < self.first_ticket.load(Acquire)
            || !is_before(self.until.load(Acquire))
        {
            return false;
        }
        while word >> 32 == generation && word as u32 != u32::MAX {
            match self.successes.compare_exchange_weak(word, word + 1, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(changed) => word = changed,
            }
        }
        false
    }

    #[inline]
    pub fn open(&self, lane: &Lane) -> Opening {
        let Lane { generation, next_ticket, successes, .. } = *lane;
        self.first_ticket.store(lane.first_ticket, Release);
        self.until.store(lane.until, Release);
        self.successes.store((generation << 32 | u64::from(successes)) & !CLOSED, Release);
        self.tickets.store(next_ticket, Release);
        Opening { generation, next_ticket, successes }
    }

    /// Successes are closed first, so that no success is in the tally without its admission.
    #[inline]
    pub fn close(&self, opening: Opening) -> Tally {
        let succeeded = self.successes.fetch_or(CLOSED, AcqRel) as u32 - opening.successes;
        let admitted = self.tickets.swap(CLOSED, AcqRel) - opening.next_ticket;
        Tally { generation: opening.generation, admitted, succeeded: succeeded.into() }
    }
}
