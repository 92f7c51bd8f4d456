//! Who gets in: the circuit is asked, then the ramp, the slots and the rate limit. Nothing is taken
//! until all have agreed, so a rejected call consumes nothing.

use alloc::boxed::Box;

use super::permit::{Admission, Permit};
use super::{Backing, Breaker, Turn};
use crate::bulkhead::{Place, Progress};
use crate::event::Event;
use crate::options::{Key, OFF};
use crate::summary::Rejection;
use crate::time::Nanos;
use crate::words::{Mode, Reason};

/// A reason, and when to come back.
pub(super) type Refusal = (Reason, Option<Nanos>);

pub(super) enum Entry {
    /// It may enter. A waiter may have been granted its token already.
    Admitted {
        has_token: bool,
    },
    Refused(Refusal),
    Queued(Place),
}

impl Entry {
    pub const ADMITTED: Self = Self::Admitted { has_token: false };
}

/// The mode that an attempt enters under. The circuit has admitted a probe and will judge it, so it
/// does not refuse the calls that are part of that probe, and judges them only through it.
pub(super) fn entry_mode(mode: Mode, in_probe: bool) -> Mode {
    if in_probe && matches!(mode, Mode::Enforce | Mode::DryRun) { Mode::ForceClosed } else { mode }
}

impl Breaker {
    /// Starts a call that the caller runs and settles. It never waits and has no timeout.
    pub fn start(&mut self, turn: &mut Turn) -> Result<Permit, Rejection> {
        self.start_in(false, turn)
    }

    /// As [`Self::start`], for a call that may be part of a running probe.
    pub(crate) fn start_in(
        &mut self,
        in_probe: bool,
        turn: &mut Turn,
    ) -> Result<Permit, Rejection> {
        self.tick(turn);
        let mode = self.settings.mode();
        self.budget.earn(&self.settings, 1);
        self.series(None);
        let entry_mode = entry_mode(mode, in_probe);
        let mut admission = Admission::under(entry_mode);
        self.note_arrival(turn);
        self.seek_lease(entry_mode, false);
        if let Entry::Refused(refusal) = self.arrive(entry_mode, None, turn) {
            let rejection = self.reject(refusal, mode, turn);
            if mode != Mode::DryRun {
                return Err(rejection);
            }
            admission = Admission::DryRunOnly;
        }
        Ok(Permit { in_probe: entry_mode != mode, ..self.admit(admission, 0, false, false, turn) })
    }

    /// Whether the probe with this ticket is still running, and within its `probe_lease`.
    pub(crate) fn is_probing(&mut self, ticket: u64, turn: &Turn) -> bool {
        let now = self.tick(turn);
        match &self.backing {
            Backing::Custom { opened, probe: Some(probe), .. } => {
                *opened && probe.0 == ticket && now < probe.1
            }
            _ => self.circuit.is_probing(ticket, now),
        }
    }

    /// Considers a new attempt, which would wait in the queue until `patience` if that is given.
    pub(super) fn arrive(&mut self, mode: Mode, patience: Option<Nanos>, turn: &mut Turn) -> Entry {
        if mode == Mode::Disabled {
            return Entry::ADMITTED;
        }
        if let Some(refusal) = self.ask_circuit(mode) {
            return Entry::Refused(refusal);
        }
        let (now, asks) = (self.now, mode != Mode::ForceClosed);
        if asks && self.circuit.ramp_refuses(&self.settings, now, &mut self.random) {
            return Entry::Refused((Reason::RampUp, None));
        }

        let mut gate = self.gate(turn);
        gate.serve();
        // The waiters have been served, so whatever is still free is not wanted by any of them.
        let (free, token_wait) = (gate.free_slots(), gate.token_wait());
        if free > 0 && token_wait == 0 {
            return Entry::ADMITTED;
        }
        let (length, shared) = (gate.length(), gate.shared.is_some());
        let [max_queue, shed_above, max_wait] =
            [Key::MaxQueue, Key::ShedAbove, Key::MaxWait].map(|key| gate.limits()[key]);
        let refusal = match free {
            0 if self.settings[Key::OpenAtCapacity] == 1 => {
                let closed = asks && self.circuit.opened().is_none();
                let reason = if closed { Reason::Open } else { Reason::Bulkhead };
                return Entry::Refused((reason, None));
            }
            0 => (Reason::Bulkhead, None),
            _ => (Reason::RateLimit, Some(token_wait)),
        };

        // Waiting for one breaker's rate limit would hold up the others in a shared queue.
        let fits = length < max_queue && !(shared && token_wait > 0);
        let Some(patience) = patience.filter(|_| fits) else {
            return Entry::Refused(refusal);
        };
        if length > shed_above && self.random.below(max_queue - shed_above) < length - shed_above {
            return Entry::Refused((Reason::Shed, None));
        }
        Entry::Queued(self.gate(turn).join(patience.min(now.saturating_add(max_wait))))
    }

    /// Takes a waiter whose wait is over out of the queue, and says whether it gets in.
    pub(super) fn leave_queue(
        &mut self,
        place: Place,
        progress: Progress,
        mode: Mode,
        turn: &mut Turn,
    ) -> Entry {
        let shared = self.shared.is_some();
        let refusal = if progress == Progress::Granted {
            self.seek_lease(mode, false);
            let wait = if shared { self.bucket.wait(&self.settings, self.now, 0) } else { 0 };
            self.ask_circuit(mode).or((wait > 0).then_some((Reason::RateLimit, Some(wait))))
        } else if self.now < place.gives_up && !self.gate(turn).lists(place) {
            self.ask_circuit(self.settings.mode()).or(Some((Reason::Open, None)))
        } else {
            Some((Reason::QueueTimeout, None))
        };
        self.gate(turn).leave(place, refusal.is_none());
        refusal.map_or(Entry::Admitted { has_token: !shared }, Entry::Refused)
    }

    pub(super) fn ask_circuit(&self, mode: Mode) -> Option<Refusal> {
        let retry_after = match (mode, &self.backing) {
            (Mode::ForceClosed | Mode::Disabled, _) => return None,
            (Mode::ForceOpen, _) => None,
            (_, Backing::Custom { refusing, .. }) => refusing.then_some(None)?,
            _ if self.circuit.has_extra_place(&self.settings, self.now) => return None,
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
        self.totals.count_rejections(reason, dry_run, 1);
        self.emit(turn, Event::Rejected { rejection, dry_run });
        // A refusal by an open circuit changes nothing, and an outage makes many of them.
        if reason != Reason::Open || self.shared.is_some() || self.bulkhead.queued() > 0 {
            self.finish(turn);
        }
        rejection
    }

    /// Takes what an admitted attempt needs.
    pub(super) fn admit(
        &mut self,
        admission: Admission,
        series: u8,
        has_token: bool,
        repeat: bool,
        turn: &mut Turn,
    ) -> Permit {
        let mut permit = Permit {
            ticket: self.circuit.next_ticket,
            started: self.now,
            successes: self.totals.enforced_successes(),
            admission,
            watched: self.settings[Key::SlowCall] != OFF,
            series,
            probe: false,
            in_probe: false,
            injected: false,
            repeat,
            unsampled: false,
        };
        if admission == Admission::Uncounted {
            return permit;
        }
        if admission == Admission::Judged {
            permit.ticket = self.circuit.admit(&self.settings, repeat, self.now);
            permit.unsampled = self.skips_learning(permit.ticket, turn);
            if let Backing::Custom { opened: true, probe, .. } = &mut self.backing {
                let end = self.now.saturating_add(self.settings[Key::ProbeLease]);
                (*probe, permit.probe) = (Some(Box::new((permit.ticket, end))), true);
            } else if self.circuit.opened().is_some() {
                permit.probe = true;
                if let Some(member) = self.backing.member_mut() {
                    member.note_probe_start(permit.ticket, self.now, &self.settings);
                }
                self.announce(turn);
            } else if let Some(member) = self.backing.member_mut() {
                member.note_start(self.now, &self.settings);
            }
        }
        if admission.holds_slot() {
            match permit.unsampled {
                true => self.bulkhead.used += 1,
                false => self.gate(turn).take_slot(),
            }
            if !has_token {
                self.bucket.take(&self.settings);
            }
        }
        self.in_flight += 1;
        self.emit(turn, Event::Started);
        self.finish(turn);
        permit
    }
}
