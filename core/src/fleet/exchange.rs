//! A member's exchanges with the store: what it proposes, and how it follows what it learns.

use alloc::string::String;

use super::log::{Log, horizon};
use super::member::{
    CLAIM_WAIT, HEARTBEAT, Intents, Lease, Member, Sent, next_multiple, takes_part,
};
use super::record::Record;
use super::{Fault, LARGEST, Micros, Reply, Request, micros, pool};
use crate::chance::Random;
use crate::circuit::Circuit;
use crate::options::{Key, Settings};
use crate::rules::stretched;
use crate::time::{DAY, HOUR, MILLISECOND, Nanos};
use crate::words::Rule;

/// How long a record outlives its period.
const RECORD_LIFE: Nanos = DAY;
/// For how long after its period we put back a record that the store has lost.
const RESTORE_WITHIN: Nanos = HOUR;
/// The pause before a member reads the reports again, for each one that it read. It keeps the store's
/// work in proportion to the fleet rather than to its square.
const PAUSE_PER_REPORT: Nanos = 10 * MILLISECOND;

impl Member {
    /// What to ask of the store, unless the last request is still on its way.
    pub fn request(
        &mut self,
        circuit: &Circuit,
        settings: &Settings,
        now: Nanos,
        random: &mut Random,
    ) -> Option<Request> {
        if self.sent.is_some() {
            return None;
        }
        self.intents.order.take_if(|order| order.stale_at <= now);
        let mut request = Request {
            member: self.id,
            epoch: self.record.epoch,
            expected: self.stored.clone(),
            ..Request::default()
        };
        let mut claimed = None;
        let tripped = circuit.opened().is_some();
        if takes_part(settings) && self.same_moment.is_some() {
            let proposal = self.propose(circuit, settings, now, random, &mut claimed);
            let life = proposal.until.saturating_sub(self.store_time(now)) + micros(RECORD_LIFE);
            request.proposal =
                Some((proposal.spell(), life)).filter(|(text, _)| *text != self.stored);
        }
        if takes_part(settings) && !self.record.is_open() && self.intents.order.is_none() {
            let life = micros(horizon(settings).max(4 * HEARTBEAT));
            let news = tripped || self.report_due.is_some();
            request.report = news.then(|| (self.log.report(now, tripped), life));
            self.wants_reports |= tripped;
            // A host may come a little early, to serve several breakers at once.
            request.read =
                self.wants_reports && self.next_reading <= now.saturating_add(PAUSE_PER_REPORT);
        } else {
            self.wants_reports = false;
        }
        self.wants_reports &= !request.read;
        let (reported, read) = (request.report.is_some(), request.read);
        self.sent = Some(Sent { intents: self.intents, claimed, reported, read });
        (self.urgent, self.report_due, self.heartbeat_due) = (false, None, None);
        self.expect_answer(now);
        Some(request)
    }

    /// The record with our changes applied.
    fn propose(
        &self,
        circuit: &Circuit,
        settings: &Settings,
        now: Nanos,
        random: &mut Random,
        claimed: &mut Option<Micros>,
    ) -> Record {
        let (record, intents, time) = (&self.record, self.intents, self.store_time(now));
        let mut end_of_period = |reopenings: u64| {
            let length = circuit.period(settings, reopenings.min(64) as u32, 0, now);
            now.saturating_add(stretched(length, settings, intents.asked, random))
        };
        if let Some(order) = intents.order {
            return record.next(time, order.trip.map_or(0, |until| self.store_time(until)));
        }
        if !record.is_open() {
            if !intents.open {
                return record.clone();
            }
            let until = end_of_period(0).max(circuit.opened().map_or(0, |open| open.until));
            return record.next(time, self.store_time(until));
        }

        let mut next = record.clone();
        next.successes += intents.successes;
        next.failures += intents.failures;
        if intents.failures > 0 && next.failures >= settings[Key::ReopenAfter] {
            let reopenings = record.reopenings + 1;
            let until = self.store_time(end_of_period(reopenings));
            return Record { reopenings, failed_last: self.id, ..record.next(time, until) };
        }
        if intents.successes > 0 && next.successes >= circuit.close_after(settings) {
            return Record { successes: next.successes, ..record.next(time, 0) };
        }
        if intents.failures > 0 {
            (next.failed_last, next.until) = (self.id, time.max(record.until));
        }
        if intents.claim.is_some() && self.wait_for_turn(now, settings).is_none() {
            *claimed = Some(time + micros(settings[Key::ProbeLease]));
            next.leases.retain(|(_, end)| time < *end);
        }
        // All our leases are written each time, which also corrects the record after a lost reply.
        next.leases.retain(|(member, _)| *member != self.id);
        let ours = self.leases.iter().map(|lease| lease.end).chain(*claimed);
        next.leases.extend(ours.filter(|end| time < *end).map(|end| (self.id, end)));
        next.leases.sort_unstable();
        next
    }

    /// Takes the store's answer. Gives the message for a `store_error`, if there is to be one.
    pub fn reply(
        &mut self,
        reply: Result<Reply, Fault>,
        circuit: &mut Circuit,
        settings: &Settings,
        now: Nanos,
        heard: bool,
    ) -> Option<String> {
        let sent = self.sent.take()?;
        let reply = match reply {
            Ok(reply) => reply,
            Err(fault) => {
                self.resend(sent, now);
                // The evidence may be long out of date when the store is back, so it is read again.
                self.wants_reports |= core::mem::take(&mut self.intents.open);
                if !fault.timed_out {
                    self.down_at = Some(now);
                }
                // One event for an outage, however often we try; but not before anyone listens.
                self.faulted = true;
                return (!core::mem::replace(&mut self.fault_told, heard)).then_some(fault.message);
            }
        };
        let time = reply.now.min(LARGEST);
        let first = self.same_moment.replace((now, time)).is_none();
        (self.down_at, self.faulted, self.fault_told) = (None, false, false);
        if reply.swapped {
            self.fulfil(sent, now);
        }
        let theirs = Record::parse(&reply.record, time);
        let garbage = reply.garbage || theirs.is_none();
        let (theirs, epoch) = (theirs.unwrap_or_default(), self.record.epoch);
        let same_epoch = theirs.epoch == epoch;
        self.stored = reply.record;
        if theirs.epoch > epoch {
            self.record = theirs;
            self.follow(first, reply.swapped, circuit, settings, now);
        } else if same_epoch || !self.is_worth_restoring(&theirs, now, settings) {
            self.record = theirs;
        }

        if !same_epoch {
            self.resend(sent, now);
        } else if sent.read {
            circuit.adaptive.iter_mut().for_each(|it| it.members = reply.reports.len() as u64);
            // The fleet makes more calls than any member, which gives chance more tries.
            let score = circuit.adaptive.as_ref().map(|adaptive| 2 * adaptive.threshold());
            self.intents.open = pool::opens(&reply.reports, time, settings, score);
            let pause = PAUSE_PER_REPORT.saturating_mul(reply.reports.len() as u64);
            self.next_reading = now.saturating_add(pause);
        }
        self.plan_next(circuit, settings, now);
        garbage.then(|| "the store held data that libbreaker did not write; it is replaced".into())
    }

    /// Puts back what a request took, because the store may not have kept it.
    fn resend(&mut self, sent: Sent, now: Nanos) {
        self.urgent = true;
        self.wants_reports |= sent.read;
        if sent.reported {
            self.report_due = Some(now);
        }
    }

    /// Removes the intents that the store has taken, and keeps those added since the request.
    fn fulfil(&mut self, sent: Sent, now: Nanos) {
        let intents = &mut self.intents;
        intents.order.take_if(|order| Some(*order) == sent.intents.order);
        intents.successes = intents.successes.saturating_sub(sent.intents.successes);
        intents.failures = intents.failures.saturating_sub(sent.intents.failures);
        if let Some(end) = sent.claimed.filter(|_| !self.leaving) {
            self.slow_claims = intents.claim.take().is_some_and(|since| now - since >= CLAIM_WAIT);
            self.leases.push(Lease { ticket: None, end });
        }
    }

    /// Whether to put our record back in a store that has an older one, because it was flushed or
    /// restarted from an old copy.
    fn is_worth_restoring(&self, theirs: &Record, now: Nanos, settings: &Settings) -> bool {
        let recent = now < self.local_time(self.record.until).saturating_add(RESTORE_WITHIN);
        takes_part(settings) && (theirs.is_open() || self.record.is_open() && recent)
    }

    /// Brings the circuit into a new epoch, which is `ours` if we made it.
    fn follow(
        &mut self,
        first: bool,
        ours: bool,
        circuit: &mut Circuit,
        settings: &Settings,
        now: Nanos,
    ) {
        // A new member's circuit is not reset by a fleet that is closed. And a `trip` or `reset` that
        // we have yet to send will override this epoch.
        if first && !self.record.is_open() || self.intents.order.is_some() {
            return;
        }
        // Our own closing has been applied already, if our circuit has changed since it followed.
        let applied = ours && !self.record.is_open() && circuit.generation != self.followed;
        (self.intents, self.lease_went_unused, self.next_reading) = (Intents::default(), false, 0);
        self.leases.clear();
        if applied {
            self.report_due = Some(now);
            return;
        }
        self.log = Log::default();
        if self.record.is_open() {
            let rule = circuit.opened().filter(|_| ours).map_or(Rule::Fleet, |open| open.rule);
            circuit.open(self.local_time(self.record.until), rule, now);
            self.followed = circuit.generation;
        } else {
            circuit.close(settings, now, self.record.successes > 0);
        }
    }

    fn plan_next(&mut self, circuit: &Circuit, settings: &Settings, now: Nanos) {
        if !takes_part(settings) {
            self.intents = Intents::default();
            return self.leases.clear();
        }
        if !self.record.is_open() {
            self.intents = Intents {
                order: self.intents.order,
                open: self.intents.open,
                ..Intents::default()
            };
            self.leases.clear();
        } else if self.wait_for_turn(now, settings).is_some() {
            self.intents.claim = None;
        }
        self.urgent |=
            self.propose(circuit, settings, now, &mut Random(0), &mut None).spell() != self.stored;
        // The heartbeat keeps a tripped member's vote fresh, and notices a store that has lost our record.
        let recent = |until: Nanos| now < until.saturating_add(horizon(settings));
        if circuit.opened().is_some_and(|open| recent(open.until)) {
            self.heartbeat_due = Some(next_multiple(now.saturating_add(HEARTBEAT / 2), HEARTBEAT));
        }
    }
}
