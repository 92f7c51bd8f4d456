//! A breaker as a member of a fleet. The rules are in [`crate::fleet`].

use super::{Backing, Breaker, Turn};
use crate::event::Event;
use crate::fleet::{Fault, Member, Reply, Request};
use crate::time::{NEVER, Nanos};
use crate::words::{EventKind, Mode};

impl Backing {
    /// Without the feature this is never a fleet, so the linker leaves out its rules.
    #[inline]
    pub(super) fn member(&self) -> Option<&Member> {
        match self {
            Self::Fleet(member) if cfg!(feature = "fleet") => Some(member),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn member_mut(&mut self) -> Option<&mut Member> {
        match self {
            Self::Fleet(member) if cfg!(feature = "fleet") => Some(member),
            _ => None,
        }
    }
}

impl Breaker {
    /// Joins a fleet as a new member, or with `None` leaves it. The circuit stays as it is. It needs
    /// the `fleet` feature.
    pub fn set_fleet(&mut self, seed: Option<u64>, turn: &mut Turn) {
        if let Some(member) = self.backing.member_mut() {
            member.release_waiters(&mut turn.effects);
        } else if !matches!(self.backing, Backing::Memory) {
            return;
        }
        self.backing =
            seed.map_or(Backing::Memory, |seed| Backing::Fleet(Member::new(seed).into()));
    }

    /// When the breaker wants its next exchange with the store, or `NEVER`. Any visit may change it.
    #[inline]
    pub fn exchange_due(&self) -> Nanos {
        self.backing.member().map_or(NEVER, Member::due)
    }

    /// How long from the latest visit until [`Self::exchange_due`].
    pub fn exchange_wait(&self) -> Nanos {
        self.exchange_due().saturating_sub(self.now)
    }

    /// Makes an exchange due now, because the store may have changed.
    pub fn refresh(&mut self) {
        if let Some(member) = self.backing.member_mut() {
            member.refresh();
        }
    }

    /// Makes an exchange due now if anything is left to send, because the process is leaving.
    pub fn flush(&mut self) {
        if let Some(member) = self.backing.member_mut() {
            member.flush();
        }
    }

    /// Claims a lease if a probe is due, so that a first call that cannot wait finds one.
    pub fn claim_ahead(&mut self, turn: &Turn) {
        self.tick(turn);
        self.seek_lease(self.settings.mode(), true);
    }

    /// Whether the store has answered all that was due now; `None` while it may yet.
    pub fn is_settled(&self) -> Option<bool> {
        self.backing.member().map_or(Some(true), Member::settled)
    }

    /// Starts an exchange, which [`Self::finish_exchange`] must end.
    pub fn begin_exchange(&mut self, turn: &Turn) -> Option<Request> {
        let now = self.tick(turn);
        self.backing.member_mut()?.request(&self.circuit, &self.settings, now, &mut self.random)
    }

    /// Ends the exchange that is on its way.
    pub fn finish_exchange(&mut self, reply: Result<Reply, Fault>, turn: &mut Turn) {
        let now = self.tick(turn);
        let Some(member) = self.backing.member_mut() else { return };
        member.release_waiters(&mut turn.effects);
        let heard = self.audience.needs(EventKind::StoreError);
        if let Some(message) = member.reply(reply, &mut self.circuit, &self.settings, now, heard) {
            self.emit(turn, Event::StoreError { message });
        }
        self.finish(turn);
    }

    /// If a call would be a probe and its lease is being claimed: until when it may wait for that.
    pub(super) fn seek_lease(&mut self, mode: Mode, patient: bool) -> Option<Nanos> {
        let member = self.backing.member_mut()?;
        let probing = mode == Mode::Enforce
            && self.circuit.opened().is_some()
            && self.circuit.refusal(&self.settings, self.now).is_none()
            && !self.circuit.has_extra_place(&self.settings, self.now);
        probing.then(|| member.seek_lease(patient, self.now, &self.settings))?
    }
}
