//! Who gets in: the circuit is asked, then the ramp, the slots and the rate limit. Nothing is taken
//! until all have agreed, so a rejected call consumes nothing.

use core::task::Waker;

use super::permit::{Permit, Standing};
use super::{Backing, Breaker, Turn};
use crate::event::Event;
use crate::options::{Key, OFF};
use crate::summary::Rejection;
use crate::time::{MILLISECOND, NEVER, Nanos};
use crate::words::{Mode, Reason};

/// Timers fire late. A waiter within this much of its token's time takes the token as of that time,
/// so that lateness does not add up to a lower rate.
const TIMER_SLACK: Nanos = 5 * MILLISECOND;

/// A reason, and when to come back.
pub(super) type Refusal = (Reason, Option<Nanos>);

pub(super) enum Entry {
    Admitted,
    Refused(Refusal),
    Queued(Place),
}

/// A call's place in the queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub number: u64,
    pub gives_up: Nanos,
    /// When its token arrives, if that is all it waits for.
    pub token_due: Nanos,
}

impl Breaker {
    /// Starts a call that the caller runs and settles. It never waits and has no timeout.
    pub fn start(&mut self, turn: &mut Turn) -> Result<Permit, Rejection> {
        self.tick(turn);
        let mode = self.settings.mode();
        self.budget.earn(&self.settings, 1);
        let mut standing = Standing::under(mode);
        self.seek_lease(mode, false);
        if let Entry::Refused(refusal) = self.arrive(mode, None, turn) {
            let rejection = self.reject(refusal, mode, turn);
            if mode != Mode::DryRun {
                return Err(rejection);
            }
            standing = Standing::Trespassing;
        }
        Ok(self.admit(standing, 0, turn))
    }

    /// Considers a newcomer, who would wait until `patience` if that is given.
    pub(super) fn arrive(&mut self, mode: Mode, patience: Option<Nanos>, turn: &mut Turn) -> Entry {
        if mode == Mode::Disabled {
            return Entry::Admitted;
        }
        if let Some(refusal) = self.ask_circuit(mode) {
            return Entry::Refused(refusal);
        }
        let (now, asks) = (self.now, mode != Mode::ForceClosed);
        if asks && self.circuit.ramp_refuses(&self.settings, now, &mut self.dice) {
            return Entry::Refused((Reason::RampUp, None));
        }

        let token_wait = self.bucket.wait(&self.settings, now, self.bulkhead.queued());
        let gate = self.gate(&mut turn.bulkheads);
        let (free, queued, shared) = (gate.free_slots(), gate.queued(), gate.shared.is_some());
        let [slots, max_queue, shed_above, max_wait] =
            [Key::MaxConcurrent, Key::MaxQueue, Key::ShedAbove, Key::MaxWait]
                .map(|key| gate.limits()[key]);
        let refusal = match (free, token_wait) {
            (0, _) if self.settings[Key::OpenAtCapacity] == 1 => {
                let closed = asks && self.circuit.opened().is_none();
                return Entry::Refused((
                    if closed { Reason::Open } else { Reason::Bulkhead },
                    None,
                ));
            }
            (0, _) => (Reason::Bulkhead, None),
            (_, 0) if queued == 0 => return Entry::Admitted,
            (_, 0) if slots != OFF || self.settings[Key::RateLimit] == OFF => {
                (Reason::Bulkhead, None)
            }
            _ => (Reason::RateLimit, Some(token_wait)),
        };

        // Waiters that have room and are on their way in no longer fill the queue.
        let length = if token_wait == 0 { queued.saturating_sub(free) } else { queued };
        // Waiting for one breaker's rate limit would hold up the others in a shared queue.
        let fits = length < max_queue && !(shared && token_wait > 0);
        let Some(patience) = patience.filter(|_| fits && mode != Mode::DryRun) else {
            return Entry::Refused(refusal);
        };
        if length > shed_above && self.dice.below(max_queue - shed_above) < length - shed_above {
            return Entry::Refused((Reason::Shed, None));
        }
        let gives_up = patience.min(now.saturating_add(max_wait));
        let number = self.gate(&mut turn.bulkheads).join();
        Entry::Queued(Place { number, gives_up, token_due: NEVER })
    }

    /// Considers a waiter again. Unless it stays, it has left the queue.
    pub(super) fn return_to(
        &mut self,
        place: Place,
        mode: Mode,
        waker: &Waker,
        turn: &mut Turn,
    ) -> Entry {
        let entry = self.reconsider(place, mode, turn);
        let mut gate = self.gate(&mut turn.bulkheads);
        match entry {
            Entry::Queued(place) => gate.stay(place.number, waker, place.token_due != NEVER),
            _ => drop(gate.leave(place.number)),
        }
        entry
    }

    fn reconsider(&mut self, place: Place, mode: Mode, turn: &mut Turn) -> Entry {
        let now = self.now;
        let gate = self.gate(&mut turn.bulkheads);
        let (first, free, shared) =
            (gate.is_first(place.number), gate.free_slots(), gate.shared.is_some());
        let Some(first) = first else {
            let refusal = self.ask_circuit(self.settings.mode());
            return Entry::Refused(refusal.unwrap_or((Reason::Open, None)));
        };
        if now >= place.gives_up {
            return Entry::Refused((Reason::QueueTimeout, None));
        }
        if !first || free == 0 {
            return Entry::Queued(Place { token_due: NEVER, ..place });
        }
        self.seek_lease(mode, false);
        if let Some(refusal) = self.ask_circuit(mode) {
            return Entry::Refused(refusal);
        }
        let on_time = now.checked_sub(place.token_due).is_some_and(|late| late <= TIMER_SLACK);
        let as_of = if on_time { place.token_due } else { now };
        match self.bucket.wait(&self.settings, as_of, 0) {
            0 => Entry::Admitted,
            wait if shared => Entry::Refused((Reason::RateLimit, Some(wait))),
            wait => Entry::Queued(Place { token_due: as_of.saturating_add(wait), ..place }),
        }
    }

    pub(super) fn ask_circuit(&self, mode: Mode) -> Option<Refusal> {
        let retry_after = match (mode, &self.backing) {
            (Mode::ForceClosed | Mode::Disabled, _) => return None,
            (Mode::ForceOpen, _) => None,
            (_, Backing::Custom { refusing, .. }) => refusing.then_some(None)?,
            _ => match self.circuit.refusal(&self.settings, self.now) {
                Some(wait) => Some(wait),
                None => self
                    .circuit
                    .opened()
                    .and(self.backing.member())?
                    .refusal(self.now, &self.settings)?,
            },
        };
        Some((Reason::Open, retry_after))
    }

    pub(super) fn reject(&mut self, refusal: Refusal, mode: Mode, turn: &mut Turn) -> Rejection {
        let (reason, retry_after) = refusal;
        let rejection = Rejection { reason, retry_after, summary: self.summary(turn) };
        let dry_run = mode == Mode::DryRun;
        self.totals.count_rejection(reason, dry_run);
        self.emit(turn, Event::Rejected { rejection, dry_run });
        // An open circuit that refuses a call is as it was, and that path is a busy one.
        if reason != Reason::Open || self.shared.is_some() || self.bulkhead.queued() > 0 {
            self.finish(turn);
        }
        rejection
    }

    /// Takes what an admitted attempt needs.
    pub(super) fn admit(&mut self, standing: Standing, series: u8, turn: &mut Turn) -> Permit {
        let mut permit = Permit {
            ticket: self.circuit.next_ticket,
            started: self.now,
            successes: self.totals.signs_of_life(),
            standing,
            watched: self.settings[Key::SlowCall] != OFF,
            series,
        };
        if standing == Standing::Uncounted {
            return permit;
        }
        if standing == Standing::Judged {
            permit.ticket = self.circuit.admit(&self.settings, self.now);
            if self.circuit.opened().is_some() {
                if let Some(member) = self.backing.member_mut() {
                    member.note_probe_start(permit.ticket, self.now, &self.settings);
                }
                self.announce(turn);
            } else if let Some(member) = self.backing.member_mut() {
                member.note_start(self.now, &self.settings);
            }
        }
        if standing.holds_slot() {
            self.gate(&mut turn.bulkheads).take_slot();
            self.bucket.take(&self.settings);
        }
        self.in_flight += 1;
        self.emit(turn, Event::Started);
        self.finish(turn);
        permit
    }
}
