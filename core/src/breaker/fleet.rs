//! A breaker as a member of a fleet. The rules are in [`crate::fleet`].

use alloc::{format, string::String};

use super::{Backing, Breaker, Turn};
use crate::event::Event;
use crate::field::Quoted;
use crate::fleet::full::{Cause, FullReply, FullRequest, Origin};
use crate::fleet::{Fault, Member, Reply, Request};
use crate::options::{Layer, Settings};
use crate::registry::Config;
use crate::time::{NEVER, Nanos};
use crate::words::{EventKind, Mode, Rule};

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
        self.replace_member(seed.map(|seed| Member::new(seed, false)), turn);
    }

    /// Joins a fleet as a member that makes full exchanges, and starts from what is `known` of it.
    /// The turn must bring the registry's bulkheads, as must that of leaving.
    #[doc(hidden)]
    pub fn join_fleet(&mut self, seed: u64, known: Option<FullReply>, turn: &mut Turn) {
        let now = self.tick(turn);
        let mut member = Member::new(seed, true);
        member.note_mode(&self.settings);
        self.replace_member(Some(member), turn);
        let Some(known) = known else { return };
        self.update_overrides(Some(&known), turn);
        // The first exchange announces the state, by when the host has had time to listen.
        if let Some(member) = self.backing.member_mut() {
            member.learn(known.entry, known.now, false, &mut self.circuit, &self.settings, now);
        }
    }

    fn replace_member(&mut self, new: Option<Member>, turn: &mut Turn) {
        let mut overridden = false;
        if let Some(member) = self.backing.member_mut() {
            member.release_waiters(&mut turn.effects);
            overridden = !member.overrides.is_empty();
        } else if !matches!(self.backing, Backing::Memory) {
            return;
        }
        self.backing = new.map_or(Backing::Memory, |member| Backing::Fleet(member.into()));
        if overridden {
            self.resolve_again(turn);
        }
    }

    fn update_overrides(&mut self, reply: Option<&FullReply>, turn: &mut Turn) {
        if self.backing.member_mut().is_some_and(|it| it.overrides.update(reply, self.now)) {
            self.resolve_again(turn);
        }
    }

    fn resolve_again(&mut self, turn: &mut Turn) {
        // These layers were checked together when the last of them changed.
        if let Ok(settings) = self.resolve(self.config.as_deref(), &self.own) {
            self.apply(settings, turn);
        }
    }

    /// The options that are about to apply, with the fleet's overrides on top.
    #[inline]
    pub(super) fn with_overrides(&mut self, settings: Settings, turn: &mut Turn) -> Settings {
        let Self { backing, config, name, code, own, .. } = self;
        let Some(member) = backing.member_mut() else { return settings };
        let resolve = |top: &Layer| Config::resolve_under(config.as_deref(), name, code, own, top);
        let own_mode = settings.mode();
        let (settings, refusal) = member.overrides.apply(settings, resolve);
        let is_news = member.note_status(own_mode, refusal.clone());
        member.note_mode(&settings);
        if let Some(message) = refusal.filter(|_| is_news) {
            self.emit(turn, Event::StoreError { message });
        }
        settings
    }

    /// Its mode apart from overrides, and why one of those does not apply to it.
    #[doc(hidden)]
    pub fn fleet_status(&self) -> (Mode, Option<String>) {
        let member = self.backing.member();
        // With no override yet, its options are its own.
        let mode = member.and_then(|member| member.own_mode).unwrap_or(self.settings.mode());
        (mode, member.and_then(|member| member.overrides.refusal.clone()))
    }

    /// Notes the type of the error that an attempt is about to be reported as failing with. If that
    /// opens the fleet, the type is part of the cause.
    #[doc(hidden)]
    #[inline]
    pub fn note_error_type(&mut self, name: &str) {
        if let Some(member) = self.backing.member_mut() {
            member.note_error_type(name);
        }
    }

    /// The [`Self::summary`] as one line. If the circuit is open with its fleet, it also says who
    /// opened that, with their note or the type of the last error.
    #[doc(hidden)]
    pub fn describe(&mut self, turn: &mut Turn) -> String {
        let summary = self.summary(turn);
        let mut text = summary.text(&self.name);
        let cause = self.backing.member().and_then(Member::cause);
        let follows =
            summary.rule.is_some() && summary.rule == self.circuit.opened().map(|o| o.rule);
        if let Some(Cause { rule, by, error, note, .. }) = cause.filter(|_| follows) {
            let Origin { host, pid, user, .. } = by;
            text += &match rule == Rule::Trip.name() && !user.is_empty() {
                true => format!("; tripped by {} on {}", Quoted(user), Quoted(host)),
                false => format!("; opened by process {pid} on {}", Quoted(host)),
            };
            for (what, words) in [("last error", error), ("note", note)] {
                if !words.is_empty() {
                    text += &format!(", {what} {}", Quoted(words));
                }
            }
        }
        text
    }

    /// When the breaker wants its next exchange with the store, or `NEVER`. Any visit may change it.
    /// 0 means that it is urgent, and should go before the routine exchanges of other breakers.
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
            member.refresh(true);
        }
    }

    /// As [`Self::refresh`], but behind the exchanges of other breakers that are urgent.
    #[doc(hidden)]
    pub fn refresh_in_turn(&mut self) {
        if let Some(member) = self.backing.member_mut() {
            member.refresh(false);
        }
    }

    /// Whether the store would miss something if the breaker were dropped now.
    #[doc(hidden)]
    pub fn has_unsent(&self) -> bool {
        self.backing.member().is_some_and(Member::has_unsent)
    }

    /// Whether it has heard from the store, and the store has its last `trip` or `reset`. One that
    /// was given up makes this false once.
    #[doc(hidden)]
    pub fn confirm_fleet(&mut self) -> bool {
        self.backing.member_mut().is_none_or(Member::confirm)
    }

    /// Makes an exchange due now if anything is left to send, because the process is leaving.
    pub fn flush(&mut self) {
        if let Some(member) = self.backing.member_mut() {
            member.flush();
        }
    }

    /// Claims a lease if a probe is due, so that a first call that cannot wait finds one.
    pub fn claim_ahead(&mut self, turn: &Turn) {
        let now = self.tick(turn);
        let probing = self.would_probe(self.settings.mode());
        if let Some(member) = self.backing.member_mut().filter(|_| probing) {
            member.claim_ahead(now, &self.settings);
        }
    }

    /// Whether the store has answered all that was due now; `None` while it may yet.
    pub fn is_settled(&self) -> Option<bool> {
        self.backing.member().map_or(Some(true), Member::settled)
    }

    /// Starts an exchange, which [`Self::finish_exchange`] must end.
    pub fn begin_exchange(&mut self, turn: &Turn) -> Option<Request> {
        self.begin_full_exchange(turn).map(|full| full.request)
    }

    /// As [`Self::begin_exchange`], after [`Self::join_fleet`].
    #[doc(hidden)]
    pub fn begin_full_exchange(&mut self, turn: &Turn) -> Option<FullRequest> {
        let now = self.tick(turn);
        self.backing.member_mut()?.request(&self.circuit, &self.settings, now, &mut self.random)
    }

    /// Ends the exchange that is on its way.
    pub fn finish_exchange(&mut self, reply: Result<Reply, Fault>, turn: &mut Turn) {
        self.finish_full_exchange(reply.map(FullReply::from), turn);
    }

    /// Ends a full exchange. The turn must bring the registry's bulkheads.
    #[doc(hidden)]
    pub fn finish_full_exchange(&mut self, reply: Result<FullReply, Fault>, turn: &mut Turn) {
        let now = self.tick(turn);
        self.update_overrides(reply.as_ref().ok(), turn);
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
        let probing = self.backing.member().is_some() && self.would_probe(mode);
        self.backing.member_mut().filter(|_| probing)?.seek_lease(patient, self.now, &self.settings)
    }

    fn would_probe(&self, mode: Mode) -> bool {
        matches!(mode, Mode::Enforce | Mode::DryRun)
            && self.circuit.opened().is_some()
            && self.circuit.refusal(&self.settings, self.now).is_none()
            && !self.circuit.has_extra_place(&self.settings, self.now)
    }
}
