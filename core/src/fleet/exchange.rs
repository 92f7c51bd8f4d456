//! What a member asks of the store, and what it proposes.

use super::facts::{Cause, Change, FullRequest};
use super::log::horizon;
use super::member::{HEARTBEAT, Member, Sent};
use super::operator::epoch_of;
use super::record::Record;
use super::{Micros, Request, micros};
use crate::chance::Random;
use crate::circuit::Circuit;
use crate::options::{Key, Settings};
use crate::rules::stretched;
use crate::time::{MILLISECOND, Nanos};
use crate::words::Rule;

/// The pause before a member reads the reports again, for each one that it read. It keeps the store's
/// work in proportion to the fleet rather than to its square.
pub(super) const PAUSE_PER_REPORT: Nanos = 10 * MILLISECOND;

impl Member {
    /// What to ask of the store, unless the last request is still on its way.
    pub fn request(
        &mut self,
        circuit: &Circuit,
        settings: &Settings,
        now: Nanos,
        random: &mut Random,
    ) -> Option<FullRequest> {
        if self.sent.is_some() {
            return None;
        }
        if self.intents.order.take_if(|order| order.stale_at <= now).is_some() {
            self.order_lost = true;
            self.out_of_step |= self.record.is_open();
        }
        self.note_mode(settings);
        self.yield_lease(now, 0);
        let mut request = Request {
            member: self.id,
            epoch: self.record.epoch,
            expected: self.stored.clone(),
            ..Request::default()
        };
        let (mut claimed, mut change, mut cause) = (None, None, None);
        let (tripped, takes_part) = (circuit.opened().is_some(), self.takes_part(settings));
        if (takes_part || self.intents.order.is_some()) && self.same_moment.is_some() {
            let proposal = self.propose(circuit, settings, now, random, &mut claimed);
            let life = proposal.life(self.store_time(now));
            request.proposal =
                Some((proposal.spell(), life)).filter(|(text, _)| *text != self.stored);
            change = self.change_to(&proposal).map(|change| (change, proposal.until));
            if proposal.is_open() && proposal.epoch != epoch_of(&self.stored) {
                cause = self.cause_of(change.map(|(change, _)| change), proposal.epoch);
            }
        }
        let votes = takes_part && !self.out_of_step && self.intents.order.is_none();
        if votes && !self.record.is_open() {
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
        let introduces = !core::mem::replace(&mut self.introduced, true);
        self.sent = Some(Sent {
            intents: self.intents,
            claimed,
            reported: request.report.is_some(),
            read: request.read,
            in_step: epoch_of(&self.stored) == self.record.epoch,
            dry_run: self.dry_run,
            introduces,
            urgent: core::mem::take(&mut self.urgent),
            wanted: core::mem::take(&mut self.wanted),
        });
        (self.report_due, self.heartbeat_due) = (None, None);
        self.expect_answer(now);
        Some(FullRequest { request, dry_run: self.dry_run, cause, change, introduces })
    }

    /// What our proposal does to the fleet, unless it stays in its epoch.
    fn change_to(&self, proposal: &Record) -> Option<Change> {
        let change = match (self.intents.order.is_some(), proposal.is_open()) {
            (true, true) => Change::Tripped,
            (true, false) => Change::Reset,
            (false, true) if self.record.is_open() => Change::Reopened,
            (false, true) => Change::Opened,
            (false, false) => Change::Closed,
        };
        (proposal.epoch != self.record.epoch).then_some(change)
    }

    /// The cause of the open epoch that we propose. With no change, we are putting one back.
    fn cause_of(&self, change: Option<Change>, epoch: Micros) -> Option<Cause> {
        let by_rule =
            |rule: Rule| Cause { at: epoch, rule: rule.name().into(), ..Cause::default() };
        let mut cause = match change {
            Some(Change::Tripped) => return Some(Cause { epoch, ..by_rule(Rule::Trip) }),
            Some(Change::Opened) => Cause { at: epoch, ..self.finding.as_deref()?.clone() },
            Some(_) => self.cause().cloned().unwrap_or_else(|| by_rule(Rule::ReopenAfter)),
            None => return self.cause().cloned(),
        };
        if !self.last_error.is_empty() {
            cause.error.clone_from(&self.last_error);
        }
        Some(Cause { epoch, ..cause })
    }

    /// The record with our changes applied.
    pub(super) fn propose(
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
            if self.finding.is_none() {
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
}
