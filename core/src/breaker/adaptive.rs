//! A breaker under the adaptive options. The rules are in [`crate::adaptive`].

use super::attempt::Attempt;
use super::call::{Call, Stage};
use super::permit::Permit;
use super::{Breaker, Turn};
use crate::circuit::Verdict;
use crate::options::Key;
use crate::summary::Learned;
use crate::time::Nanos;
use crate::words::{Mode, Rule};

impl Breaker {
    /// A shared bulkhead brings its own limits.
    pub(super) fn adapts_own_limit(&self) -> bool {
        self.settings[Key::AdaptiveLimit] == 1 && self.shared.is_none()
    }

    /// Notes that an attempt asks to be let in, which may find that the dependency hangs.
    #[inline]
    pub(super) fn note_arrival(&mut self, turn: &mut Turn) {
        let Some(adaptive) = &mut self.circuit.adaptive else { return };
        if adaptive.sampler.skips(self.circuit.next_ticket, self.now) {
            adaptive.sampler.skipped += 1;
        } else {
            adaptive.note_call(self.now);
            self.look_for_hang(turn);
        }
    }

    /// The ticket and the time of the next sample, while not every call is one.
    #[inline]
    pub(super) fn next_sample(&self) -> Option<(u64, Nanos)> {
        self.circuit.adaptive.as_ref()?.sampler.next
    }

    /// Whether the call that has just taken this ticket is only counted. If it is a sample, this plans
    /// the next.
    #[inline]
    pub(super) fn skips_learning(&mut self, ticket: u64, turn: &mut Turn) -> bool {
        let Some(adaptive) = &self.circuit.adaptive else { return false };
        if adaptive.sampler.skips(ticket, self.now) {
            return true;
        }
        let samples = adaptive.sampler.is_busy()
            && adaptive.is_healthy()
            && self.circuit.opened().is_none()
            && self.shared.is_none()
            && !self.gate(turn).is_strained();
        self.circuit.adaptive.iter_mut().for_each(|it| match samples {
            true => it.sampler.plan(ticket, self.now),
            false => it.stop_sampling(self.now),
        });
        false
    }

    /// Counts the successes of calls that were no samples.
    pub(super) fn note_untimed_successes(&mut self, count: u64) {
        if let Some(adaptive) = self.circuit.adaptive.as_mut().filter(|_| count > 0) {
            adaptive.hang.note_untimed_answers();
            self.bulkhead.add_untimed_successes(count);
        }
    }

    /// Opens the circuit if calls or a probe are overdue. No timer does this, so calls and readings do.
    pub(super) fn look_for_hang(&mut self, turn: &mut Turn) {
        let judging = matches!(self.settings.mode(), Mode::Enforce | Mode::DryRun);
        let Some(adaptive) = self.circuit.adaptive.as_mut().filter(|_| judging) else { return };
        adaptive.note_time(self.now);
        if let Some((ticket, waited)) = adaptive.hang.overdue_probe(self.now) {
            self.judge_running_probe(ticket, Verdict::failure(waited));
        } else if let Some(first_ticket) = adaptive.hang.overdue_calls(self.now) {
            self.circuit.open_by_rule(
                Rule::Hang,
                Verdict::failure(0),
                &self.settings,
                self.now,
                &mut self.random,
            );
            self.circuit.adaptive.iter_mut().for_each(|it| it.outage.first_ticket = first_ticket);
            if let Some(member) = self.backing.member_mut() {
                member.note_opening(&self.settings);
            }
        } else {
            return;
        }
        self.gate(turn).note_hang();
        self.finish(turn);
    }

    fn judge_running_probe(&mut self, ticket: u64, verdict: Verdict) {
        self.circuit.leave(ticket);
        self.apply_verdict(ticket, Some(verdict));
        // If the circuit wants more probes, this one's own end must not be one of them.
        if ticket >= self.circuit.first_ticket {
            self.circuit.next_generation();
        }
    }

    /// Whether a call from an earlier generation was taken to hang, and has succeeded after all.
    pub(super) fn answers_late(&self, ticket: u64, verdict: Option<Verdict>) -> bool {
        self.circuit.adaptive.as_ref().is_some_and(|it| ticket >= it.outage.first_ticket)
            && self.circuit.opened().is_some()
            && verdict.is_some_and(|verdict| !verdict.fails_probe(&self.settings))
    }

    /// Learns from an attempt that held a slot, and has succeeded, failed or been given up.
    #[inline]
    pub(super) fn learn(&mut self, permit: Permit, failed: bool, took: Nanos, turn: &mut Turn) {
        if let Some(adaptive) = self.circuit.adaptive.as_mut().filter(|_| !failed) {
            adaptive.hang.note_answer(took);
        }
        // A probe that fails says nothing about the load that the dependency can take.
        if (!failed || !permit.probe) && (self.shared.is_some() || self.adapts_own_limit()) {
            self.gate(turn).observe(failed, permit.started, took);
            if self.gate(turn).is_strained() {
                self.circuit.adaptive.iter_mut().for_each(|it| it.stop_sampling(self.now));
            }
        }
    }

    /// Notes a stream's first item, if it has one. The stream may run for ever, so that is its answer.
    pub(crate) fn note_first_item(&mut self, call: &Call, turn: &mut Turn) {
        self.tick(turn);
        let Stage::Running(Attempt { permit, first_item: Some(at), .. }) = call.stage else {
            return;
        };
        if let (Some(adaptive), Some(ticket)) = (&mut self.circuit.adaptive, permit.ticket()) {
            let took = at.saturating_sub(permit.started);
            // It stays in flight, and must not be taken for a call that hangs.
            adaptive.stop_sampling(self.now);
            adaptive.hang.note_answer(took);
            if permit.probe && ticket >= self.circuit.first_ticket {
                self.judge_running_probe(
                    ticket,
                    Verdict { failed: false, ..Verdict::failure(took) },
                );
                self.finish(turn);
            }
        }
    }

    pub(super) fn learned(&mut self, turn: &mut Turn) -> Learned {
        let gate = self.gate(turn);
        let (limit, unloaded) = (gate.found_limit(), gate.usual_duration());
        let adaptive = self.circuit.adaptive.as_deref();
        Learned::new(
            limit,
            adaptive.and_then(|it| it.score.usual_rate()),
            unloaded.or_else(|| adaptive?.hang.usual_duration()),
            adaptive.and_then(|it| it.hang.overdue_after()),
        )
    }
}
