//! How a member follows what the store tells it.

use alloc::{boxed::Box, string::String};

use super::exchange::PAUSE_PER_REPORT;
use super::facts::{Entry, FullReply};
use super::lease::CLAIM_WAIT;
use super::log::{Log, horizon};
use super::member::{HEARTBEAT, Intents, Member, Sent, next_multiple};
use super::record::Record;
use super::{Fault, LARGEST, Micros, pool};
use crate::chance::Random;
use crate::circuit::Circuit;
use crate::options::Settings;
use crate::time::{HOUR, Nanos};
use crate::words::Rule;

/// For how long after its period we put back a record that the store has lost.
const RESTORE_WITHIN: Nanos = HOUR;

impl Member {
    /// Takes the store's answer. Gives the message for a `store_error`, if there is to be one.
    pub fn reply(
        &mut self,
        reply: Result<FullReply, Fault>,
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
                self.introduced &= !sent.introduces;
                // The evidence may be long out of date when the store is back, so it is read again.
                self.wants_reports |= self.finding.take().is_some();
                if !fault.timed_out {
                    self.down_at = Some(now);
                }
                self.faulted = true;
                return self.tell_once(Some(fault.message), heard);
            }
        };
        (self.down_at, self.faulted) = (None, false);
        let trouble = self.tell_once(reply.trouble, heard);
        if sent.dry_run != self.dry_run {
            self.resend(sent, now);
            return trouble;
        }
        if reply.swapped {
            self.fulfil(sent, now);
        }
        let (time, epoch) = (reply.now.min(LARGEST), self.record.epoch);
        let theirs = self.learn(reply.entry, time, reply.swapped, circuit, settings, now);

        if theirs.unwrap_or(0) != epoch || !sent.in_step && (sent.reported || sent.read) {
            self.resend(sent, now);
        } else if sent.read {
            circuit.adaptive.iter_mut().for_each(|it| it.members = reply.reports.len() as u64);
            // The fleet makes more calls than any member, which gives chance more tries.
            let score = circuit.adaptive.as_ref().map(|adaptive| 2 * adaptive.threshold());
            let own = circuit.opened().map(|open| (open.rule, open.evidence));
            self.finding = pool::opens(&reply.reports, time, settings, score, own).map(Box::new);
            let pause = PAUSE_PER_REPORT.saturating_mul(reply.reports.len() as u64);
            self.next_reading = now.saturating_add(pause);
        }
        self.note_mode(settings);
        self.plan_next(circuit, settings, now);
        let garbage = "the store held data that libbreaker did not write; it is replaced";
        trouble.or((reply.garbage || theirs.is_none()).then(|| garbage.into()))
    }

    /// One event for an outage, however often we try; but not before anyone listens.
    fn tell_once(&mut self, trouble: Option<String>, heard: bool) -> Option<String> {
        let told = core::mem::replace(&mut self.fault_told, heard && trouble.is_some());
        trouble.filter(|_| !told)
    }

    /// Takes what the store held at its `time`, which is `ours` if we have just put it there. Gives
    /// its epoch, unless it is garbage.
    pub fn learn(
        &mut self,
        entry: Entry,
        time: Micros,
        ours: bool,
        circuit: &mut Circuit,
        settings: &Settings,
        now: Nanos,
    ) -> Option<Micros> {
        let first = self.same_moment.replace((now, time)).is_none();
        let (mut theirs, mut cause) = (Record::parse(&entry.record, time), entry.cause);
        self.stored = if self.dry_run { entry.dry_record } else { entry.record };
        if self.dry_run {
            // Each change of the real record overrules the dry run's, and is then proposed for it.
            let dry = Record::parse(&self.stored, time);
            let epoch = |record: &Option<Record>| record.as_ref().map_or(0, |record| record.epoch);
            if epoch(&dry) >= epoch(&theirs) {
                (theirs, cause) = (dry, entry.dry_cause);
            }
        }
        let epoch = theirs.as_ref().map(|record| record.epoch);
        let theirs = theirs.unwrap_or_default();
        if theirs.epoch < self.record.epoch && self.is_worth_restoring(&theirs, now, settings) {
            return epoch;
        }
        let newer = theirs.epoch > self.record.epoch;
        self.cause = cause.filter(|cause| cause.epoch == theirs.epoch).map(Box::new);
        self.record = theirs;
        if newer || self.out_of_step {
            self.follow(first && !self.out_of_step, ours, circuit, settings, now);
        }
        epoch
    }

    /// Puts back what a request took, because the store may not have kept it.
    fn resend(&mut self, sent: Sent, now: Nanos) {
        self.refresh(sent.urgent);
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
            self.add_lease(end, now);
        }
    }

    /// Whether to put our record back in a store that has an older one, because it was flushed or
    /// restarted from an old copy.
    fn is_worth_restoring(&self, theirs: &Record, now: Nanos, settings: &Settings) -> bool {
        let recent = now < self.local_time(self.record.until).saturating_add(RESTORE_WITHIN);
        self.takes_part(settings) && (theirs.is_open() || self.record.is_open() && recent)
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
        self.out_of_step = false;
        // Our own closing has been applied already, if our circuit has changed since it followed.
        let applied = ours && !self.record.is_open() && circuit.generation != self.followed;
        (self.intents, self.lease_went_unused, self.next_reading) = (Intents::default(), false, 0);
        self.finding = None;
        self.leases.clear();
        if applied {
            self.report_due = Some(now);
            return;
        }
        self.log = Log::default();
        if self.record.is_open() {
            let rule = match self.cause() {
                Some(cause) => cause.rule_after(self.record.reopenings),
                None => circuit.opened().filter(|_| ours).map_or(Rule::Fleet, |open| open.rule),
            };
            circuit.open(self.local_time(self.record.until), rule, now);
            if let Some(evidence) = self.cause().and_then(|cause| cause.evidence()) {
                circuit.replace_evidence(evidence);
            }
            self.followed = circuit.generation;
        } else {
            circuit.close(settings, now, self.record.successes > 0);
        }
    }

    fn plan_next(&mut self, circuit: &Circuit, settings: &Settings, now: Nanos) {
        let takes_part = self.takes_part(settings);
        if !takes_part || !self.record.is_open() {
            self.intents = Intents { order: self.intents.order, ..Intents::default() };
            self.leases.clear();
        } else if self.wait_for_turn(now, settings).is_some() {
            self.intents.claim = None;
        }
        if !takes_part {
            self.finding = None;
            return self.urgent |= self.intents.order.is_some();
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
