//! The thread that uses the store: the breakers' exchanges, and the chores beside them.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::fleet::Fault;
use libbreaker_core::fleet::full::{Entry, FullReply, Origin};
use libbreaker_core::time::{MILLISECOND, NEVER, Nanos, SECOND};

use super::peer::Peer;
use super::stored::{Presence, json, origin};
use super::transport::{Ask, Attendance, Transport};
use super::{Inside, Store};
use crate::system_now;

/// How often the process says that it is still there.
const RENEWAL: Nanos = 10 * SECOND;
/// The pause after the process has listed its breakers, and what each of them adds to it.
const DESCRIBING_PAUSE: Nanos = 50 * MILLISECOND;
const PAUSE_PER_NAME: Nanos = MILLISECOND / 10;
/// How often the agenda is searched for breakers that were dropped.
const SWEEP: Nanos = SECOND;
/// How often all that is known is read again, since the store does not announce what expires.
const RELOAD: Nanos = 3600 * SECOND;

pub(super) struct Worker {
    transport: Box<dyn Transport>,
    origin: Origin,
    /// The store has heard of this process, and not that it has left.
    present: bool,
    next_renewal: Nanos,
    next_description: Nanos,
    next_sweep: Nanos,
    next_reload: Nanos,
}

impl Worker {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self {
            transport,
            origin: origin(),
            present: false,
            next_renewal: 0,
            next_description: 0,
            next_sweep: 0,
            next_reload: 0,
        }
    }

    /// Does what is due. Gives how long there is nothing to do, or `None` after a fault.
    pub fn round(&mut self, store: &Store) -> Option<Duration> {
        if let Err(fault) = self.use_store(store) {
            fail(store, &fault);
            return None;
        }
        let now = system_now();
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP;
            store.forget_orphans(false);
        }
        let next = store.inside.with(|Inside { agenda, chores, .. }| {
            let busy = chores.reload || !chores.stale.is_empty() || chores.done < chores.asked;
            let times = [
                Some(agenda.next()),
                busy.then_some(0),
                (agenda.next() != NEVER).then_some(self.next_sweep),
                (chores.describe && !chores.leaving).then_some(self.next_description),
                Some(self.next_renewal),
            ];
            times.into_iter().flatten().min().unwrap_or(NEVER)
        });
        Some(Duration::from_nanos(next.saturating_sub(now)))
    }

    /// Tells the store that the process has left, if it is still thought to be there.
    pub fn end(&mut self) {
        if take(&mut self.present) {
            // Should this fail, its presence runs out by itself.
            let _ = self.transport.attend(Attendance::Leave);
        }
    }

    fn use_store(&mut self, store: &Store) -> Result<(), Fault> {
        let (asked, reload, faulted) = store
            .inside
            .with(|inside| (inside.chores.asked, take(&mut inside.chores.reload), inside.faulted));
        if faulted {
            // A write comes first, so that a store which only takes reads does not seem to be back.
            self.attend(store, true)?;
        }
        if reload || system_now() >= self.next_reload {
            let names = self.transport.standing()?;
            self.next_reload = system_now() + RELOAD;
            store.inside.with(|Inside { known, chores, .. }| {
                let names = names.into_iter().chain(known.keys().cloned());
                chores.stale.extend(names.map(|name| (name, true)));
            });
        }
        let loaded = self.exchange(store, asked)?;
        let awaited = store.inside.with(|inside| inside.chores.done < asked);
        self.attend(store, awaited)?;
        if loaded {
            store.inside.with(|inside| inside.chores.done = asked);
        }
        Ok(())
    }

    /// Makes one batch of exchanges, and says whether no stale name is left.
    fn exchange(&mut self, store: &Store, asked: u64) -> Result<bool, Fault> {
        let (now, batch) = (system_now(), self.transport.batch());
        let (due, stale, loaded) = store.inside.with(|Inside { agenda, chores, .. }| {
            let stale: Vec<_> = (0..batch).map_while(|_| chores.stale.pop_first()).collect();
            (agenda.take_due(now, batch), stale, chores.stale.is_empty())
        });
        let begin = |peer: Arc<dyn Peer>| {
            let ask = Ask::new(peer.name().clone(), peer.begin()?, &self.origin, "");
            Some((peer, ask))
        };
        let (peers, mut asks): (Vec<_>, Vec<_>) = due.into_iter().filter_map(begin).unzip();
        let introduces = asks.iter().any(|ask| ask.introduces);
        asks.extend(stale.iter().map(|(name, _)| Ask::look(name)));

        let told = if asks.is_empty() { Ok(Vec::new()) } else { self.transport.exchange(&asks) };
        let mut told = match told {
            Ok(told) => told,
            Err(fault) => {
                peers.into_iter().for_each(|peer| peer.finish(Err(fault.clone())));
                return Err(fault);
            }
        };
        let looks = told.split_off(peers.len());
        let (now, mut changed, mut lost) = (system_now(), Vec::new(), Vec::new());
        let looks: Vec<_> = looks.into_iter().map(|told| told.into_reply(None)).collect();
        let trouble = store.inside.with(|inside| {
            for ((name, unheard), mut reply) in stale.into_iter().zip(looks) {
                let before = inside.known.remove(&name).map(|(reply, _)| reply.entry);
                lost.extend(before.as_ref().and_then(|it| keep_overrides(&name, it, &mut reply)));
                let stands = reply.entry.stands(reply.now);
                if unheard && before.as_ref() != stands.then_some(&reply.entry) {
                    changed.push(name.clone());
                }
                if stands {
                    inside.known.insert(name, (reply, now));
                }
            }
            inside.faulted = false;
            inside.chores.describe |= introduces;
            if loaded {
                inside.chores.loaded = asked;
            }
            inside.trouble.clone()
        });
        for (peer, told) in peers.into_iter().zip(told) {
            peer.finish(Ok(told.into_reply(trouble.as_ref())));
        }
        store.refresh(Some(&changed));
        if !lost.is_empty() {
            self.transport.exchange(&lost)?;
        }
        Ok(loaded)
    }

    /// Keeps the store's account of this process up to date. A change waits for the pause after the
    /// last one, unless it is wanted `at_once`.
    fn attend(&mut self, store: &Store, at_once: bool) -> Result<(), Fault> {
        let now = system_now();
        let may_describe = at_once || now >= self.next_description;
        let (leaving, mut describe) = store.inside.with(|Inside { chores, .. }| {
            (chores.leaving, may_describe && take(&mut chores.describe))
        });
        if leaving {
            self.next_renewal = now + RENEWAL;
            self.end();
            return Ok(());
        }
        if !describe && now >= self.next_renewal {
            describe = !self.transport.attend(Attendance::Renew)?;
            self.next_renewal = now + RENEWAL;
        }
        if describe {
            let (peers, by) = (store.peers(None), self.origin.clone());
            let mut presence = Presence { by, ..Presence::default() };
            for peer in &peers {
                let ((mode, refusal), name) = (peer.status(), peer.name().to_string());
                presence.refusals.extend(refusal.map(|why| (name.clone(), why)));
                presence.breakers.entry(mode.name().into()).or_default().push(name);
            }
            self.transport.attend(Attendance::Describe(&json(&presence)))?;
            self.next_description = now + DESCRIBING_PAUSE + PAUSE_PER_NAME * peers.len() as u64;
            (self.present, self.next_renewal) = (true, now + RENEWAL);
        }
        Ok(())
    }
}

/// If the store has lost overrides that it had `before`, keeps them and gives what puts them back.
fn keep_overrides(name: &str, before: &Entry, reply: &mut FullReply) -> Option<Ask> {
    let lost = before.in_force(reply.now).filter(|_| reply.entry.overrides.is_none());
    let life = lost.clone().map(|one| one.until - reply.now).max()?;
    let list: Vec<_> = lost.cloned().collect();
    Some(Ask::overriding(name, String::new(), reply.entry.overrides.insert(list), life))
}

/// Tells the breakers that are due of a fault at once, rather than after a timeout each. The first
/// fault of an outage goes to the idle ones too.
fn fail(store: &Store, fault: &Fault) {
    let is_first = store.inside.with(|Inside { chores, faulted, .. }| {
        (chores.reload, chores.describe) = (true, true);
        !std::mem::replace(faulted, true)
    });
    if is_first {
        store.refresh(None);
    }
    for peer in store.inside.with(|inside| inside.agenda.take_due(system_now(), usize::MAX)) {
        if peer.begin().is_some() {
            peer.finish(Err(fault.clone()));
        }
    }
    store.forget_orphans(true);
}
