//! Hedges: attempts that start beside a slow one. The first answer ends the call.
//!
//! A [`Call`] holds one running attempt, the one that the host is told of or has just reported. The
//! others are kept here.

use alloc::vec::Vec;

use super::attempt::Attempt;
use super::call::{Call, Stage, Step};
use super::permit::{Admission, Counted, Report};
use super::{Breaker, Turn};
use crate::event::Event;
use crate::options::Key;
use crate::time::{NEVER, Nanos};
use crate::words::{Mode, State};

#[derive(Debug, Default)]
pub(crate) struct Hedging {
    others: Vec<Attempt>,
    /// When the next hedge is due. It is 0 until a running attempt has set it.
    due: Nanos,
    /// Hedges that have come due, whether or not they could start.
    used: u64,
    /// The attempts that the host is to stop, because another has ended the call.
    pub losers: Vec<u32>,
}

impl Hedging {
    /// Whether the attempt with this number runs beside the call's own.
    pub fn has(&self, number: u32) -> bool {
        self.others.iter().any(|other| other.number == number)
    }

    /// Makes the first of the others that is wanted the call's own attempt.
    fn bring_forward(&mut self, call: &mut Call, wanted: impl Fn(&Attempt) -> bool) {
        if let (Stage::Running(own), Some(other)) =
            (call.stage, self.others.iter_mut().find(|it| wanted(it)))
        {
            call.run(core::mem::replace(other, own));
        }
    }

    /// Makes the attempt with this number the one that the next report is about.
    pub fn select(&mut self, call: &mut Call, number: u32) {
        self.bring_forward(call, |other| other.number == number);
    }

    /// Selects the attempt that a cancellation is judged by, as only the oldest can show a hang.
    pub fn select_oldest(&mut self, call: &mut Call) {
        let oldest = self.others.iter().map(|other| other.number).fold(call.attempt(), u32::min);
        self.select(call, oldest);
    }

    /// When the host is to resume although no attempt has ended.
    pub fn resume_at(&self) -> Nanos {
        let times = self.others.iter().map(|other| other.held_until).chain([self.due]);
        times.filter(|time| *time > 0).min().unwrap_or(NEVER)
    }
}

impl Breaker {
    /// Whether a call that its host can hedge is to be.
    #[inline]
    pub(crate) fn hedges(&self, call: &Call) -> bool {
        self.settings.get(Key::HedgeAfter).is_some()
            && call.mode != Mode::Disabled
            && !call.runs_once
    }

    /// As [`Self::report`]. A failure leaves the call to the attempts that still run, and anything
    /// else ends them too.
    pub(crate) fn report_hedged(
        &mut self,
        call: &mut Call,
        hedging: &mut Hedging,
        report: Report,
        turn: &mut Turn,
    ) {
        self.tick(turn);
        let Stage::Running(attempt) = call.stage else {
            self.report(call, report, turn);
            return;
        };
        self.end_attempt(call, attempt, report, turn);
        if let Some((retry, asked)) = report.failure() {
            // What may not be retried, or not yet, must not be sent again as a hedge either.
            if asked > 0 || !retry && call.may_retry() {
                (hedging.due, hedging.used) = (NEVER, u64::MAX);
            }
            if let Some(other) = hedging.others.pop() {
                return call.run(other);
            }
        } else if matches!(report, Report::Cancelled { .. }) && attempt.held_until == 0 {
            hedging.losers.push(attempt.number);
        }
        let judged = turn.effects.judged;
        for loser in hedging.others.drain(..) {
            self.record(loser.permit, Counted::Ignored, self.now, false, turn);
            if loser.held_until == 0 {
                hedging.losers.push(loser.number);
            }
        }
        (turn.effects.judged, hedging.due) = (judged, 0);
        self.retry_or_end(call, report, turn);
    }

    /// The step after any input. It is about the attempt that the host has yet to run, if there is one.
    pub(crate) fn step_hedged(
        &mut self,
        call: &mut Call,
        hedging: &mut Hedging,
        resumed: bool,
        turn: &mut Turn,
    ) -> Step {
        let now = self.tick(turn);
        let Stage::Running(own) = call.stage else { return call.step(now) };
        if hedging.due == 0 {
            hedging.due = self.next_hedge(hedging);
        } else if resumed && now >= hedging.due {
            hedging.used += 1;
            hedging.due = self.next_hedge(hedging);
            if self.has_room_for_hedge(call, turn) {
                hedging.others.push(own);
                (call.hedges, self.totals.hedges) = (call.hedges + 1, self.totals.hedges + 1);
                self.emit(turn, Event::Hedge { attempt: call.attempts + 1 });
                self.start_attempt(call, false, false, turn);
            }
        }
        // One attempt is handed to the host at a time, and `resume_at` brings it back for the next.
        let is_new = call.attempt() != own.number && matches!(call.step(now), Step::Run { .. });
        if resumed && !is_new {
            hedging.bring_forward(call, |other| (1..=now).contains(&other.held_until));
            if let Stage::Running(attempt) = &mut call.stage
                && attempt.held_until <= now
            {
                attempt.held_until = 0;
            }
        }
        if matches!(call.step(now), Step::Wait { .. }) {
            hedging.bring_forward(call, |other| other.held_until == 0);
        }
        match call.step(now) {
            Step::Wait { until, delay } => {
                Step::Wait { until: until.min(hedging.resume_at()), delay }
            }
            step => step,
        }
    }

    fn next_hedge(&self, hedging: &Hedging) -> Nanos {
        match hedging.used < self.settings[Key::Hedges] {
            true => self.now.saturating_add(self.settings[Key::HedgeAfter]),
            false => NEVER,
        }
    }

    /// Spends a retry if a hedge may start now. One that may not is left out, and is no rejection.
    fn has_room_for_hedge(&mut self, call: &Call, turn: &mut Turn) -> bool {
        let closed = self.read(turn).0 == State::Closed
            && (call.mode == Mode::ForceClosed || self.circuit.opened().is_none())
            && self.circuit.ramp(&self.settings, self.now).is_none();
        let mut gate = self.gate(turn);
        gate.serve();
        gate.free_slots() > 0
            && gate.token_wait() == 0
            && !gate.is_strained()
            && closed
            && call.admission != Admission::DryRunOnly
            && self.now < call.deadline
            && self.budget.spend(&self.settings, false)
    }
}
