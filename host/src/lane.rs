//! The fast lane for threads: one atomic operation to admit or refuse a call, and one to count its
//! success. schema/lane.toml gives the words and their rules.
//!
//! Whoever holds the breaker's lock first closes the lane and collects its counts, and opens it
//! again on leaving. A call that finds it closed takes the lock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::sync::{OnceLock, atomic::AtomicU64};

use libbreaker_core::lane::{self, LaneWord as Word, *};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, Permit, Rejection, Tally};
#[cfg(loom)]
use loom::sync::{OnceLock, atomic::AtomicU64};

/// The bits of each of the two counts of refusals.
const COUNT_BITS: u32 = 20;
const MOST_REFUSALS: u64 = (1 << COUNT_BITS) - 1;

/// What the lane needs of a clock.
pub(crate) trait LaneClock {
    fn now(&self) -> Nanos;

    /// Whether `time` is still to come, found out as cheaply as possible.
    fn is_before(&self, time: Nanos) -> bool;

    /// The time, for a wait until `end`. While that wait is long, it may be a little behind.
    fn now_for_wait(&self, _end: Nanos) -> Nanos {
        self.now()
    }
}

/// A call that the lane has admitted.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its permit, whose start is known if it has an allowance.
    pub permit: Permit,
    /// The time that its first attempt is allowed, or `NEVER`. It does not apply to a plain permit.
    pub allowance: Nanos,
}

/// What the lane has made of a success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Nothing has happened, and the core must be told.
    Shut,
    /// It is counted.
    Counted,
    /// It is counted, and the caller is to give the listeners a `success` event with this duration.
    Heard(Nanos),
}

#[derive(Debug)]
pub(crate) struct FastLane {
    pub words: [AtomicU64; WORDS],
    // These two are made when first needed, so that a plain breaker is small.
    durations: OnceLock<Box<[AtomicU64; SUM + 1]>>,
    refusals: OnceLock<Box<Refusals>>,
}

#[derive(Debug)]
struct Refusals {
    /// From the top: [`CLOSED`], the number of the opening, the fallbacks and the refusals. The number
    /// makes a count fail if `refusal` was changed while it was being read.
    counts: AtomicU64,
    refusal: [AtomicU64; Refusal::WORDS],
}

/// How the lane was opened.
#[derive(Debug, Default)]
pub(crate) enum Opening {
    #[default]
    None,
    /// With the word that gives out tickets, and where the counts stood.
    Admitting {
        tickets: Word,
        generation: u64,
        next_ticket: u64,
        successes: u32,
    },
    Refusing,
}

fn zeros<const N: usize>() -> [AtomicU64; N] {
    std::array::from_fn(|_| AtomicU64::new(0))
}

impl FastLane {
    pub fn new() -> Self {
        let lane = Self { words: zeros(), durations: OnceLock::new(), refusals: OnceLock::new() };
        for word in [Word::Tickets, Word::LimitedTickets, Word::Successes] {
            lane.set(word, CLOSED);
        }
        lane
    }

    #[inline(always)]
    fn word(&self, word: Word) -> &AtomicU64 {
        &self.words[word as usize]
    }

    #[inline(always)]
    fn get(&self, word: Word) -> u64 {
        self.word(word).load(Acquire)
    }

    #[inline(always)]
    fn set(&self, word: Word, value: u64) {
        self.word(word).store(value, Release);
    }

    #[inline(always)]
    pub fn flags(&self) -> u64 {
        self.get(Word::Flags)
    }

    /// Admits a call, unless the lane has one of the flags in `unless`.
    #[inline(always)]
    pub fn enter(&self, unless: u64, timed: bool, clock: &impl LaneClock) -> Option<Entry> {
        let flags = self.flags();
        if flags & (OPEN | unless) != OPEN {
            return None;
        }
        let started = if timed || flags & TIMED != 0 { clock.now() } else { NEVER };
        let allowance = if flags & TIME_LIMIT != 0 { self.get(Word::Allowance) } else { NEVER };
        let ticket = match flags & LIMITED {
            // Writing first takes the cache line from another core once, where a read would do so
            // twice. Adding to a closed lane does no harm: opening it overwrites the word.
            0 => self.word(Word::Tickets).fetch_add(1, AcqRel),
            _ => self.take_limited_ticket(flags, started, clock),
        };
        let permit = lane::permit(ticket, started, self.get(Word::Successes) as u32, flags);
        (ticket & CLOSED == 0).then_some(Entry { permit, allowance })
    }

    #[inline]
    fn take_limited_ticket(&self, flags: u64, started: Nanos, clock: &impl LaneClock) -> u64 {
        let in_time =
            |until| if started == NEVER { clock.is_before(until) } else { started < until };
        if flags & EXPIRES != 0 && !in_time(self.get(Word::Until)) {
            return CLOSED;
        }
        // A closed word is past any last ticket.
        let take = |ticket: u64| {
            let slots = self.get(Word::Slots) as i64;
            let fits = ticket < self.get(Word::LastTicket).min(CLOSED)
                && (ticket as i64 - i64::from(self.get(Word::Successes) as u32)) < slots;
            fits.then(|| ticket + 1)
        };
        #[allow(deprecated, reason = "the new name needs a later Rust than our oldest")]
        self.word(Word::LimitedTickets).fetch_update(AcqRel, Acquire, take).unwrap_or(CLOSED)
    }

    /// Counts a success, unless the lane has one of the flags in `unless`.
    #[inline(always)]
    pub fn leave(
        &self,
        unless: u64,
        permit: &Permit,
        allowance: Nanos,
        clock: &impl LaneClock,
    ) -> Exit {
        let [ticket, started, tag] = permit.to_parts();
        let (word, flags) = (self.get(Word::Successes), self.flags());
        if word & CLOSED != 0
            || flags & (unless | TAG) != tag & TAG
            || ticket < self.get(Word::FirstTicket)
        {
            return Exit::Shut;
        }
        let mut until = self.get(Word::Until);
        if allowance != NEVER {
            until = until.min(started.saturating_add(allowance));
        }
        if flags & TIMED != 0 {
            until = until.min(started.saturating_add(self.get(Word::Quick)));
            if started == NEVER {
                return Exit::Shut;
            }
            if flags & (HISTOGRAM | HEARD) != 0 {
                return self.leave_measured(word, flags, started, until, clock.now());
            }
        }
        if clock.is_before(until) && self.count_success(word) { Exit::Counted } else { Exit::Shut }
    }

    #[inline]
    fn leave_measured(
        &self,
        word: u64,
        flags: u64,
        started: Nanos,
        until: Nanos,
        now: Nanos,
    ) -> Exit {
        if now >= until || !self.count_success(word) {
            return Exit::Shut;
        }
        let took = now.saturating_sub(started);
        if let Some(durations) = self.durations.get().filter(|_| flags & HISTOGRAM != 0) {
            durations[bucket(took)].fetch_add(1, Relaxed);
            if took >= 1000 {
                durations[SUM].fetch_add(took / 1000, Relaxed);
            }
        }
        if flags & HEARD != 0 { Exit::Heard(took) } else { Exit::Counted }
    }

    /// `word` is that of the successes, as it was before the permit was checked.
    #[inline(always)]
    fn count_success(&self, mut word: u64) -> bool {
        let generation = word >> 32;
        while word >> 32 == generation && word as u32 != u32::MAX {
            match self.word(Word::Successes).compare_exchange_weak(word, word + 1, AcqRel, Acquire)
            {
                Ok(_) => return true,
                Err(changed) => word = changed,
            }
        }
        false
    }

    #[inline(always)]
    pub fn refuse(&self, falls_back: bool, clock: &impl LaneClock) -> Option<Rejection> {
        let Refusals { counts, refusal } = &**self.refusals.get()?;
        loop {
            let word = counts.load(Acquire);
            if word & CLOSED != 0 || word & MOST_REFUSALS == MOST_REFUSALS {
                return None;
            }
            let refusal = Refusal(refusal.each_ref().map(|it| it.load(Acquire)));
            let wait = refusal.wait(clock.now_for_wait(refusal.until()))?;
            let counted = word + 1 + (u64::from(falls_back) << COUNT_BITS);
            if counts.compare_exchange_weak(word, counted, AcqRel, Relaxed).is_ok() {
                return Some(refusal.rejection(wait));
            }
        }
    }

    #[inline(always)]
    pub fn open(&self, breaker: &Breaker) -> Opening {
        let Some(terms) = breaker.lane_terms() else {
            self.set(Word::Flags, 0);
            self.set(Word::Allowance, breaker.lane_allowance());
            return breaker.lane_refusal().map_or(Opening::None, |it| self.open_to_refuse(it));
        };
        let Terms { generation, next_ticket, successes, flags, .. } = terms;
        if flags & HISTOGRAM != 0 {
            let durations = self.durations.get_or_init(|| Box::new(zeros()));
            self.set(Word::Durations, durations.as_ptr().expose_provenance() as u64);
        }
        self.set(Word::FirstTicket, terms.first_ticket);
        self.set(Word::Until, terms.until);
        self.set(Word::Slots, terms.slots as u64);
        self.set(Word::LastTicket, terms.last_ticket);
        self.set(Word::Quick, terms.quick);
        self.set(Word::Allowance, terms.allowance);
        self.set(Word::Flags, flags);
        self.set(Word::Successes, (generation << 32 | u64::from(successes)) & !CLOSED);
        let tickets = if flags & LIMITED == 0 { Word::Tickets } else { Word::LimitedTickets };
        self.set(tickets, next_ticket);
        Opening::Admitting { tickets, generation, next_ticket, successes }
    }

    fn open_to_refuse(&self, Refusal(numbers): Refusal) -> Opening {
        let new = || Box::new(Refusals { counts: AtomicU64::new(CLOSED), refusal: zeros() });
        let Refusals { counts, refusal } = &**self.refusals.get_or_init(new);
        refusal.iter().zip(numbers).for_each(|(word, number)| word.store(number, Release));
        let opening = (counts.load(Relaxed) >> (2 * COUNT_BITS)) + 1;
        counts.store(opening << (2 * COUNT_BITS) & !CLOSED, Release);
        Opening::Refusing
    }

    /// Closes the lane, and hands its counts to the breaker.
    #[inline]
    pub fn close(&self, opening: Opening, breaker: &mut Breaker) {
        match (opening, self.refusals.get()) {
            (Opening::Admitting { tickets, generation, next_ticket, successes }, _) => {
                // Successes are closed first, so that none is in the tally without its admission.
                let succeeded = self.word(Word::Successes).fetch_or(CLOSED, AcqRel) as u32;
                let admitted = self.word(tickets).swap(CLOSED, AcqRel) - next_ticket;
                let succeeded = (succeeded - successes).into();
                breaker.absorb(Tally { generation, admitted, succeeded });
            }
            (Opening::Refusing, Some(refusals)) => {
                let counts = refusals.counts.fetch_or(CLOSED, AcqRel);
                let [refused, fallbacks] = [0, COUNT_BITS].map(|at| counts >> at & MOST_REFUSALS);
                breaker.absorb_refusals(refused, fallbacks);
            }
            _ => {}
        }
        // A duration is added just after its success, so it may come once the lane has closed.
        if let Some(durations) = self.durations.get() {
            let take = |it: &AtomicU64| if it.load(Relaxed) == 0 { 0 } else { it.swap(0, Relaxed) };
            let durations = durations.each_ref().map(take);
            if durations.iter().any(|count| *count > 0) {
                breaker.absorb_durations(&durations);
            }
        }
    }
}
