//! Leases: the right to run one of the fleet's probes.

use core::task::Waker;

use super::member::Member;
use super::{Micros, micros};
use crate::breaker::Effects;
use crate::circuit::wait_for_lease;
use crate::options::{Key, Settings};
use crate::time::{MILLISECOND, NEVER, Nanos, SECOND};

/// How long a call waits for a claim. With a late timer it is still within 50 ms.
pub(super) const CLAIM_WAIT: Nanos = 45 * MILLISECOND;
/// How long a member keeps a lease that no call uses, before it lets the others have it.
const SPARE_LIFE: Nanos = 250 * MILLISECOND;
/// The longest head start that a member gives the others after its probe has failed.
const LONGEST_HEAD_START: Nanos = SECOND;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    /// The probe that runs under it, if one does yet.
    pub ticket: Option<u64>,
    pub end: Micros,
}

impl Member {
    /// Whether a probe needs a lease from the fleet.
    fn needs_lease(&self, now: Nanos, settings: &Settings) -> bool {
        self.takes_part(settings)
            && (self.record.is_open() || self.intents.order.is_some())
            && now < self.down_at.unwrap_or(NEVER)
    }

    /// How long until a lease can be claimed, unless one can now.
    pub(super) fn wait_for_turn(&self, now: Nanos, settings: &Settings) -> Option<Nanos> {
        let others = self.record.leases.iter().filter(|(member, _)| *member != self.id);
        let ends = others.map(|(_, end)| *end).chain(self.leases.iter().map(|lease| lease.end));
        let head_start = match self.record.failed_last == self.id {
            true => LONGEST_HEAD_START.min(settings[Key::ProbeLease] / 2),
            false => 0,
        };
        let turn = self.local_time(self.record.until).saturating_add(head_start);
        let lease = wait_for_lease(ends.map(|end| self.local_time(end)), settings, now);
        lease.max(turn.checked_sub(now).filter(|wait| *wait > 0))
    }

    pub(super) fn spare_lease(&self) -> Option<usize> {
        self.leases.iter().position(|lease| lease.ticket.is_none())
    }

    /// Keeps a lease for the next call.
    pub(super) fn add_lease(&mut self, end: Micros, now: Nanos) {
        self.leases.push(Lease { ticket: None, end });
        self.spare_until = now.saturating_add(SPARE_LIFE);
    }

    /// Gives up a spare lease that has waited too long for a call, or that ends before `needed`.
    pub(super) fn yield_lease(&mut self, now: Nanos, needed: Micros) {
        let stale = |spare: &usize| now >= self.spare_until || self.leases[*spare].end < needed;
        if let Some(stale) = self.spare_lease().filter(stale) {
            self.leases.remove(stale);
            (self.lease_went_unused, self.urgent) = (true, true);
        }
    }

    /// Claims a lease before any call has come. A member with no calls does so only once, or one
    /// that is asked again and again whether it is ready would keep the others from probing.
    pub fn claim_ahead(&mut self, now: Nanos, settings: &Settings) {
        if !self.claimed_ahead {
            self.claimed_ahead = self.seek_lease(true, now, settings).is_some();
        }
    }

    /// Whether the fleet refuses a probe that the circuit would admit, and if it is known, for how
    /// long.
    pub fn refusal(&self, now: Nanos, settings: &Settings) -> Option<Option<Nanos>> {
        let refuses = self.needs_lease(now, settings) && self.spare_lease().is_none();
        refuses.then(|| self.wait_for_turn(now, settings))
    }

    /// Claims a lease, if one is needed, for a call that the circuit would admit as a probe. If one is being
    /// claimed, gives the time until which that is worth waiting for.
    pub fn seek_lease(&mut self, patient: bool, now: Nanos, settings: &Settings) -> Option<Nanos> {
        self.claimed_ahead = false;
        if !self.needs_lease(now, settings) {
            return None;
        }
        let half = self.store_time(now.saturating_add(settings[Key::ProbeLease] / 2));
        self.yield_lease(now, half);
        if self.spare_lease().is_some() || self.wait_for_turn(now, settings).is_some() {
            return None;
        }
        if self.lease_went_unused && (!patient || self.slow_claims) {
            // On very thin traffic every lease would run out before the next call came. So this
            // call probes at once, and two processes may now and then probe together.
            self.lease_went_unused = false;
            self.add_lease(half, now);
            return None;
        }
        self.urgent |= self.intents.claim.is_none();
        self.expect_answer(now);
        Some(self.intents.claim.get_or_insert(now).saturating_add(CLAIM_WAIT))
    }

    /// Wakes `waker` when the store next answers.
    pub fn await_lease(&mut self, waker: &Waker) {
        if !self.waiters.last().is_some_and(|last| last.will_wake(waker)) {
            self.waiters.push(waker.clone());
        }
    }

    /// Puts an admitted probe under the spare lease, which is renewed if it has been waiting.
    pub fn note_probe_start(&mut self, ticket: u64, now: Nanos, settings: &Settings) {
        let Some(spare) = self.spare_lease() else { return };
        let end = self.store_time(now.saturating_add(settings[Key::ProbeLease]));
        let lease = &mut self.leases[spare];
        lease.ticket = Some(ticket);
        if end > lease.end + micros(CLAIM_WAIT) {
            (lease.end, self.urgent) = (end, true);
        }
    }

    pub fn release_waiters(&mut self, effects: &mut Effects) {
        effects.wakers.append(&mut self.waiters);
    }
}
