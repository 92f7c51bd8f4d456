//! One breaker's part in a fleet: what it knows, and what its calls leave for it to publish.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::task::Waker;

use super::facts::Cause;
use super::lease::Lease;
use super::log::Log;
use super::overrides::Overrides;
use super::record::Record;
use super::{Micros, micros};
use crate::circuit::Verdict;
use crate::options::{Key, Settings};
use crate::time::{NEVER, Nanos, SECOND};
use crate::window::Counts;
use crate::words::Mode;

/// How often a member that is tripped, or whose fleet is open, speaks to the store unprompted.
pub(super) const HEARTBEAT: Nanos = SECOND;
/// After this much silence the store is taken to be down, and the member probes for itself.
const LONGEST_SILENCE: Nanos = SECOND;
/// How long a `reset`, or a shorter `trip`, waits for a store that is down before it is dropped.
const ORDER_LIFE: Nanos = 5 * SECOND;
/// The most letters of an error's type that are kept.
const LONGEST_TYPE: usize = 120;

#[derive(Debug, Default)]
pub(crate) struct Member {
    pub(super) id: u64,
    /// Its host makes full exchanges, which have causes, overrides and a record for dry runs.
    pub(super) full: bool,
    /// `record` is the one that members in `dry_run` keep among themselves.
    pub(super) dry_run: bool,
    /// The fleet's state as far as we know it. We keep it even if the store loses it.
    pub(super) record: Record,
    /// Why it is open, if we know.
    pub(super) cause: Option<Box<Cause>>,
    pub overrides: Overrides,
    /// Its mode apart from overrides, once its options have changed.
    pub own_mode: Option<Mode>,
    /// The store has been told of that mode, and of any refusal of an override.
    pub(super) introduced: bool,
    /// What the store last held.
    pub(super) stored: String,
    /// A moment on our clock and on the store's, once it has answered.
    pub(super) same_moment: Option<(Nanos, Micros)>,
    /// The circuit's generation when it last opened with the fleet.
    pub(super) followed: u64,
    /// The circuit is not as an open record had it, or followed a record that is no longer ours. So
    /// the store's next answer is followed, even if it is of no new epoch.
    pub(super) out_of_step: bool,

    pub(super) log: Log,
    pub(super) last_error: String,
    pub(super) intents: Intents,
    /// The pooled evidence says to open, and why.
    pub(super) finding: Option<Box<Cause>>,
    /// A `trip` or `reset` was dropped before it reached the store.
    pub(super) order_lost: bool,
    pub(super) leases: Vec<Lease>,
    /// When a lease that no call has used is given back.
    pub(super) spare_until: Nanos,
    /// A lease has been claimed ahead, and no call has wanted one since.
    pub(super) claimed_ahead: bool,
    /// A lease was claimed for a call that could not wait for it, and ran out before the next call.
    pub(super) lease_went_unused: bool,
    /// The last claim took longer than any call waits.
    pub(super) slow_claims: bool,
    pub(super) waiters: Vec<Waker>,

    /// An exchange is wanted now, ahead of other breakers' routine ones.
    pub(super) urgent: bool,
    /// An exchange is wanted now, in its turn.
    pub(super) wanted: bool,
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
pub(super) struct Sent {
    pub intents: Intents,
    pub claimed: Option<Micros>,
    pub reported: bool,
    pub read: bool,
    /// The store's record was of our epoch, as far as we knew, so it would take a report.
    pub in_step: bool,
    pub dry_run: bool,
    pub introduces: bool,
    pub urgent: bool,
    pub wanted: bool,
}

impl Member {
    /// The ids of full members are even, which tells their reports from those of older releases.
    pub fn new(seed: u64, full: bool) -> Self {
        let id = if full { (seed >> 12 | 2) & !1 } else { seed >> 12 | 1 };
        Self { id, full, wanted: true, ..Self::default() }
    }

    /// Whether it publishes, votes and probes. The rest only follow, and pass on `trip` and `reset`.
    pub(super) fn takes_part(&self, settings: &Settings) -> bool {
        self.dry_run || settings.mode() == Mode::Enforce
    }

    /// Moves to the record that the mode calls for. A `trip` or `reset` is always for the real one.
    pub fn note_mode(&mut self, settings: &Settings) {
        let order = self.intents.order;
        let dry_run = self.full && settings.mode() == Mode::DryRun && order.is_none();
        if core::mem::replace(&mut self.dry_run, dry_run) != dry_run {
            self.out_of_step |= self.record.is_open();
            (self.record, self.stored) = Default::default();
            (self.cause, self.finding, self.same_moment) = (None, None, None);
            (self.intents, self.wanted) = (Intents { order, ..Intents::default() }, true);
            self.leases.clear();
        }
    }

    /// Keeps its mode apart from overrides, and why one of those does not apply here. Says whether
    /// that refusal is news.
    pub fn note_status(&mut self, mode: Mode, refusal: Option<String>) -> bool {
        let is_news = refusal != self.overrides.refusal;
        if is_news || self.own_mode != Some(mode) {
            (self.introduced, self.wanted) = (false, self.wanted || self.full);
        }
        (self.own_mode, self.overrides.refusal) = (Some(mode), refusal);
        is_news
    }

    /// Notes the type of the error that an attempt failed with.
    pub fn note_error_type(&mut self, name: &str) {
        self.last_error.clear();
        self.last_error.extend(name.chars().take(LONGEST_TYPE));
    }

    /// Why the fleet is open, if it is and we know.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }

    /// Keeps only what is known of the fleet. For the child of a fork.
    pub fn after_fork(&mut self, seed: u64) {
        // Dropping a waker runs host code that expects the parent's threads.
        core::mem::forget(core::mem::take(&mut self.waiters));
        let old = core::mem::take(self);
        *self = Self {
            dry_run: old.dry_run,
            record: old.record,
            cause: old.cause,
            overrides: old.overrides,
            own_mode: old.own_mode,
            stored: old.stored,
            same_moment: old.same_moment,
            // A fork starts a new generation of the circuit, which must not look like a change of state.
            followed: old.followed + 1,
            out_of_step: old.out_of_step,
            ..Self::new(seed, old.full)
        };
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
        if !self.takes_part(settings) {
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
        if self.takes_part(settings) {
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
        if !self.takes_part(settings) {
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
        let stale_at = now.saturating_add(ORDER_LIFE).max(trip.unwrap_or(0));
        let order = Some(Order { trip, stale_at });
        (self.intents, self.urgent) = (Intents { order, ..Intents::default() }, true);
        (self.log, self.finding, self.order_lost) = (Log::default(), None, false);
        self.leases.clear();
        self.note_mode(settings);
    }

    /// Until when the lane may stay open. It is closed while no report is due, so that the first
    /// call after a pause is seen, and an idle member needs no polling.
    pub fn lane_until(&self, now: Nanos, settings: &Settings) -> Option<Nanos> {
        self.report_due.map(|_| now.saturating_add(settings[Key::SyncInterval]))
    }

    pub fn refresh(&mut self, urgent: bool) {
        (self.urgent, self.wanted) = (self.urgent || urgent, true);
    }

    /// Sends all that waits, and gives back the leases that no probe has used.
    pub fn flush(&mut self) {
        self.wanted |= self.spare_lease().is_some() || self.has_unsent() || self.wants_reports;
        self.leases.retain(|lease| lease.ticket.is_some());
        (self.intents.claim, self.next_reading, self.leaving) = (None, 0, true);
    }

    /// Whether anything would be lost if the member went now.
    pub fn has_unsent(&self) -> bool {
        self.urgent || self.wanted || self.report_due.is_some() || self.sent.is_some()
    }

    /// Whether the store has answered all that was wanted now; `None` while it may yet.
    pub fn settled(&self) -> Option<bool> {
        let awaited = self.sent.is_some_and(|sent| sent.urgent || sent.wanted);
        match self.faulted {
            true => Some(false),
            false => (!(self.urgent || self.wanted || awaited)).then_some(true),
        }
    }

    /// Whether we know the fleet's state and have no `trip` or `reset` that the store lacks.
    pub fn confirm(&mut self) -> bool {
        let lost = core::mem::take(&mut self.order_lost);
        !lost && !self.faulted && self.same_moment.is_some() && self.intents.order.is_none()
    }

    /// When the next exchange is wanted: 0 if it is urgent, and 1 if it is wanted now.
    /// Only the hosts of full members tell the two apart, so others get 0 for both.
    pub fn due(&self) -> Nanos {
        let judging =
            self.wants_reports.then_some(self.next_reading).filter(|_| self.report_due.is_none());
        let times = [
            self.urgent.then_some(0),
            self.wanted.then_some(self.full.into()),
            self.report_due,
            self.heartbeat_due,
            judging,
            self.spare_lease().map(|_| self.spare_until),
            self.overrides.first_end(),
        ];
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
