//! One breaker's part in a fleet: what it knows, and what its calls leave for it to publish.

use alloc::{string::String, vec::Vec};
use core::task::Waker;

use super::log::Log;
use super::record::Record;
use super::{Micros, micros};
use crate::breaker::Effects;
use crate::circuit::{Verdict, wait_for_lease};
use crate::options::{Key, Settings};
use crate::time::{MILLISECOND, NEVER, Nanos, SECOND};
use crate::window::Counts;
use crate::words::Mode;

/// How often a member that is tripped, or whose fleet is open, speaks to the store unprompted.
pub(super) const HEARTBEAT: Nanos = SECOND;
/// How long a call waits for a claim. With a late timer it is still within 50 ms.
pub(super) const CLAIM_WAIT: Nanos = 45 * MILLISECOND;
/// After this much silence the store is taken to be down, and the member probes for itself.
const LONGEST_SILENCE: Nanos = SECOND;
/// How long a `reset`, or a shorter `trip`, waits for a store that is down before it is dropped.
const ORDER_LIFE: Nanos = 5 * SECOND;
/// The longest head start that a member gives the others after its probe has failed.
const LONGEST_HEAD_START: Nanos = SECOND;

#[derive(Debug, Default)]
pub(crate) struct Member {
    pub(super) id: u64,
    /// The fleet's state as far as we know it. We keep it even if the store loses it.
    pub(super) record: Record,
    /// What the store last held.
    pub(super) stored: String,
    /// A moment on our clock and on the store's, once it has answered.
    pub(super) same_moment: Option<(Nanos, Micros)>,
    /// The circuit's generation when it last opened with the fleet.
    pub(super) followed: u64,

    pub(super) log: Log,
    pub(super) intents: Intents,
    pub(super) leases: Vec<Lease>,
    /// A lease was claimed for a call that could not wait for it, and ran out before the next call.
    pub(super) lease_went_unused: bool,
    /// The last claim took longer than any call waits.
    pub(super) slow_claims: bool,
    pub(super) waiters: Vec<Waker>,

    /// An exchange is wanted now.
    pub(super) urgent: bool,
    /// When the counts that have not been reported are to be sent.
    pub(super) report_due: Option<Nanos>,
    pub(super) heartbeat_due: Option<Nanos>,
    /// Recent failures could open the fleet, so the others' reports are read at `next_reading`.
    pub(super) wants_reports: bool,
    pub(super) next_reading: Nanos,
    /// The request that is on its way.
    pub(super) sent: Option<Sent>,
    /// When the store is taken to be down, unless it answers first.
    pub(super) down_at: Option<Nanos>,
    /// The last exchange failed.
    pub(super) faulted: bool,
    /// Listeners have been told of that.
    pub(super) fault_told: bool,
    /// The process is on its way out, so a lease that arrives now is given back.
    pub(super) leaving: bool,
}

/// Changes that we want to make to the record.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Intents {
    pub order: Option<Order>,
    /// The pooled evidence says to open.
    pub open: bool,
    /// Verdicts of probes, and the wait that the last failure asked for.
    pub successes: u64,
    pub failures: u64,
    pub asked: Nanos,
    /// Since when a call has wanted a lease.
    pub claim: Option<Nanos>,
}

/// A `trip` or `reset`, which overrides any epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Order {
    /// The end of a trip's period.
    pub trip: Option<Nanos>,
    pub stale_at: Nanos,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    /// The probe that runs under it, if one does yet.
    pub ticket: Option<u64>,
    pub end: Micros,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub intents: Intents,
    pub claimed: Option<Micros>,
    pub reported: bool,
    pub read: bool,
}

/// Only enforcing members publish, vote and probe. The rest follow.
pub(super) fn takes_part(settings: &Settings) -> bool {
    settings.mode() == Mode::Enforce
}

impl Member {
    pub fn new(seed: u64) -> Self {
        Self { id: seed >> 12 | 1, urgent: true, ..Self::default() }
    }

    /// Keeps only what is known of the fleet. For the child of a fork.
    pub fn after_fork(&mut self, seed: u64) {
        // Dropping a waker runs host code that expects the parent's threads.
        core::mem::forget(core::mem::take(&mut self.waiters));
        let Self { record, stored, same_moment, followed, .. } = core::mem::take(self);
        // A fork starts a new generation of the circuit, which must not look like a change of state.
        *self = Self { record, stored, same_moment, followed: followed + 1, ..Self::new(seed) };
    }

    /// The store's time when ours is `time`.
    pub(super) fn store_time(&self, time: Nanos) -> Micros {
        let (ours, theirs) = self.same_moment.unwrap_or_default();
        (theirs + micros(time)).saturating_sub(micros(ours))
    }

    pub(super) fn local_time(&self, time: Micros) -> Nanos {
        let (ours, theirs) = self.same_moment.unwrap_or_default();
        (micros(ours) + time).saturating_sub(theirs).saturating_mul(1000)
    }

    /// Notes calls that a closed circuit has counted.
    pub fn note_calls(&mut self, counts: Counts, now: Nanos, settings: &Settings) {
        if !takes_part(settings) {
            return;
        }
        self.log.add(now, counts, settings);
        self.wants_reports |= counts.failures + counts.slow > 0;
        self.report_due.get_or_insert_with(|| next_multiple(now, settings[Key::SyncInterval]));
    }

    /// Notes that a closed circuit has admitted calls. Failures tend to return first, so a member
    /// has its vote while it still waits for its first outcome.
    pub fn note_start(&mut self, now: Nanos, settings: &Settings) {
        if self.log.is_silent(now, settings) {
            self.note_calls(Counts::default(), now, settings);
        }
    }

    /// Notes a call that a closed circuit has judged, and whether that opened it.
    pub fn note_call(
        &mut self,
        verdict: Verdict,
        overtaken: u64,
        tripped: bool,
        now: Nanos,
        settings: &Settings,
    ) {
        let counts =
            Counts { calls: 1, failures: verdict.failed.into(), slow: verdict.slow.into() };
        self.note_calls(counts, now, settings);
        if verdict.failed {
            self.log.overtaken = overtaken;
        }
        if tripped {
            self.note_opening(settings);
        }
    }

    /// Notes that the circuit has opened by its own rules.
    pub fn note_opening(&mut self, settings: &Settings) {
        if takes_part(settings) {
            (self.urgent, self.next_reading) = (true, 0);
        }
    }

    /// Notes the end of a probe, and whether that closed the circuit.
    pub fn note_probe(
        &mut self,
        ticket: u64,
        verdict: Option<Verdict>,
        closed: bool,
        now: Nanos,
        settings: &Settings,
    ) {
        self.leases.retain(|lease| lease.ticket != Some(ticket));
        if !takes_part(settings) {
            return;
        }
        self.urgent = true;
        let intents = &mut self.intents;
        match verdict.filter(|_| self.record.is_open()) {
            Some(verdict) if verdict.fails_probe(settings) => {
                intents.failures += 1;
                intents.asked = verdict.asked;
            }
            Some(_) => intents.successes += 1,
            None => {}
        }
        if closed {
            // With the store down, failures of earlier periods may still be waiting.
            intents.failures = 0;
            self.log = Log::default();
            self.report_due = Some(now);
        }
    }

    /// Notes a `trip` until then, or a `reset`.
    pub fn note_order(&mut self, trip: Option<Nanos>, now: Nanos, settings: &Settings) {
        if takes_part(settings) {
            let stale_at = now.saturating_add(ORDER_LIFE).max(trip.unwrap_or(0));
            let order = Some(Order { trip, stale_at });
            (self.intents, self.urgent) = (Intents { order, ..Intents::default() }, true);
            self.log = Log::default();
            self.leases.clear();
        }
    }

    /// Until when the lane may stay open. It is closed while no report is due, so that the first
    /// call after a pause is seen, and an idle member needs no polling.
    pub fn lane_until(&self, now: Nanos, settings: &Settings) -> Option<Nanos> {
        self.report_due.map(|_| now.saturating_add(settings[Key::SyncInterval]))
    }

    /// Whether a probe needs a lease from the fleet.
    fn needs_lease(&self, now: Nanos, settings: &Settings) -> bool {
        takes_part(settings)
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

    fn spare_lease(&self) -> Option<usize> {
        self.leases.iter().position(|lease| lease.ticket.is_none())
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
        if !self.needs_lease(now, settings) {
            return None;
        }
        let half = self.store_time(now.saturating_add(settings[Key::ProbeLease] / 2));
        if let Some(stale) = self.spare_lease().filter(|spare| self.leases[*spare].end < half) {
            self.leases.remove(stale);
            self.lease_went_unused = true;
        }
        if self.spare_lease().is_some() || self.wait_for_turn(now, settings).is_some() {
            return None;
        }
        if self.lease_went_unused && (!patient || self.slow_claims) {
            // On very thin traffic every lease would run out before the next call came. So this
            // call probes at once, and two processes may now and then probe together.
            self.lease_went_unused = false;
            self.leases.push(Lease { ticket: None, end: half });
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

    pub fn refresh(&mut self) {
        self.urgent = true;
    }

    /// Sends all that waits, and gives back the leases that no probe has used.
    pub fn flush(&mut self) {
        self.urgent |=
            self.spare_lease().is_some() || self.report_due.is_some() || self.wants_reports;
        self.leases.retain(|lease| lease.ticket.is_some());
        (self.intents.claim, self.next_reading, self.leaving) = (None, 0, true);
    }

    /// Whether the store has answered all that was wanted now; `None` while it may yet.
    pub fn settled(&self) -> Option<bool> {
        match self.faulted {
            true => Some(false),
            false => (!self.urgent && self.sent.is_none()).then_some(true),
        }
    }

    /// When the next exchange is wanted.
    pub fn due(&self) -> Nanos {
        let judging =
            self.wants_reports.then_some(self.next_reading).filter(|_| self.report_due.is_none());
        let times = [self.urgent.then_some(0), self.report_due, self.heartbeat_due, judging];
        times.into_iter().flatten().min().filter(|_| self.sent.is_none()).unwrap_or(NEVER)
    }

    pub(super) fn expect_answer(&mut self, now: Nanos) {
        self.down_at.get_or_insert(now.saturating_add(LONGEST_SILENCE));
    }
}

/// Reports are due at multiples of their interval, so that a process's breakers share exchanges.
pub(super) fn next_multiple(now: Nanos, interval: Nanos) -> Nanos {
    (now / interval + 1).saturating_mul(interval)
}
