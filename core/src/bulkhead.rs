//! Slots, and the queue of calls that wait for one or for the rate limit.
//!
//! Waiters come back by themselves to ask again. Only the first is ever woken for a slot, and
//! whatever makes it leave wakes the next, so a waiter that goes away starves nobody.

use alloc::{boxed::Box, collections::VecDeque, vec, vec::Vec};
use core::task::Waker;

use crate::field::{Field, Fields};
use crate::options::{Key, Settings};
use crate::registry::Config;

#[derive(Debug, Default)]
pub(crate) struct Bulkhead {
    pub used: u64,
    /// In order of `place`.
    queue: VecDeque<Waiter>,
    places: u64,
}

#[derive(Debug)]
struct Waiter {
    place: u64,
    /// Its place in the shared bulkhead, if the breaker uses one.
    shared_place: u64,
    waker: Waker,
    /// It has been woken or knows when its token is due, so it needs no waking.
    coming: bool,
}

impl Bulkhead {
    pub fn queued(&self) -> u64 {
        self.queue.len() as u64
    }

    fn position(&self, place: u64) -> Option<usize> {
        self.queue.binary_search_by_key(&place, |waiter| waiter.place).ok()
    }

    fn find(&mut self, place: u64) -> Option<&mut Waiter> {
        self.position(place).and_then(|index| self.queue.get_mut(index))
    }

    fn push(&mut self, shared_place: u64, waker: Waker) -> u64 {
        self.places += 1;
        self.queue.push_back(Waiter { place: self.places, shared_place, waker, coming: false });
        self.places
    }

    fn remove(&mut self, place: u64) -> Option<Waiter> {
        self.position(place).and_then(|index| self.queue.remove(index))
    }

    fn wake_first(&mut self, limits: &Settings, wakers: &mut Vec<Waker>) {
        let room = self.used < limits[Key::MaxConcurrent];
        if let Some(first) = self.queue.front_mut().filter(|first| room && !first.coming) {
            first.coming = true;
            wakers.push(first.waker.clone());
        }
    }

    /// Forgets every slot and waiter, which after a fork belong to the parent.
    pub fn after_fork(&mut self) {
        self.used = 0;
        // Dropping a waker runs host code that expects the parent's threads.
        core::mem::forget(core::mem::take(&mut self.queue));
    }
}

/// Slots and a queue that several breakers use together.
#[derive(Debug, Default)]
pub(crate) struct SharedBulkhead {
    name: Box<str>,
    bulkhead: Bulkhead,
    limits: Settings,
}

/// A registry's shared bulkheads. Breakers refer to them by position, so none is ever removed.
#[derive(Debug, Default)]
pub struct Bulkheads(pub(crate) Vec<SharedBulkhead>);

impl Bulkheads {
    /// The options that a shared bulkhead takes.
    pub(crate) const KEYS: [Key; 4] =
        [Key::MaxConcurrent, Key::MaxQueue, Key::MaxWait, Key::ShedAbove];

    /// Adds the bulkheads of `config` or sets their limits, and gives the waiters to wake.
    pub fn configure(&mut self, config: &Config) -> Vec<Waker> {
        let mut wakers = Vec::new();
        for (name, limits) in config.bulkheads() {
            let index = self.position(name).unwrap_or_else(|| {
                self.0.push(SharedBulkhead { name: name.into(), ..SharedBulkhead::default() });
                self.0.len() - 1
            });
            let shared = &mut self.0[index];
            shared.limits = limits.clone();
            shared.bulkhead.wake_first(limits, &mut wakers);
        }
        wakers
    }

    /// A reading of each bulkhead of `config`, by name.
    pub fn snapshot<'a>(&self, config: &'a Config) -> Vec<(&'a str, BulkheadSnapshot)> {
        let read = |(name, _)| {
            let SharedBulkhead { bulkhead, limits, .. } = &self.0[self.position(name)?];
            let (in_flight, queued) = (bulkhead.used, bulkhead.queued());
            Some((name, BulkheadSnapshot { in_flight, queued, options: limits.clone() }))
        };
        config.bulkheads().filter_map(read).collect()
    }

    /// Forgets every slot and waiter. For the child of a fork.
    pub fn after_fork(&mut self) {
        self.0.iter_mut().for_each(|shared| shared.bulkhead.after_fork());
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|shared| *shared.name == *name)
    }
}

/// A reading of a shared bulkhead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BulkheadSnapshot {
    /// Slots taken.
    pub in_flight: u64,
    /// Calls waiting.
    pub queued: u64,
    /// Its `max_concurrent`, `max_queue`, `max_wait` and `shed_above`.
    pub options: Settings,
}

impl BulkheadSnapshot {
    /// The same, by name.
    pub fn fields(&self) -> Fields {
        let options = Bulkheads::KEYS.iter().map(|key| (key.name(), self.options.field(*key)));
        vec![
            ("in_flight", Field::Count(self.in_flight)),
            ("queued", Field::Count(self.queued)),
            ("options", Field::Table(options.collect())),
        ]
    }
}

/// A breaker's view of its slots and queue. Its own bulkhead always lists its calls; a shared one
/// lists them too, and then sets the limits and the order.
pub(crate) struct Gate<'a> {
    pub own: &'a mut Bulkhead,
    pub settings: &'a Settings,
    pub shared: Option<&'a mut SharedBulkhead>,
}

impl Gate<'_> {
    pub fn limits(&self) -> &Settings {
        self.shared.as_ref().map_or(self.settings, |shared| &shared.limits)
    }

    fn deciding(&self) -> &Bulkhead {
        self.shared.as_ref().map_or(self.own, |shared| &shared.bulkhead)
    }

    pub fn free_slots(&self) -> u64 {
        self.limits()[Key::MaxConcurrent].saturating_sub(self.deciding().used)
    }

    pub fn queued(&self) -> u64 {
        self.deciding().queued()
    }

    pub fn take_slot(&mut self) {
        self.own.used += 1;
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.used += 1;
        }
    }

    pub fn free_slot(&mut self) {
        let freed = self.own.used.min(1);
        self.own.used -= freed;
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.used = shared.bulkhead.used.saturating_sub(freed);
        }
    }

    /// Gives a place at the back of the queue.
    pub fn join(&mut self) -> u64 {
        let waker = Waker::noop();
        let shared = self.shared.as_mut().map(|shared| shared.bulkhead.push(0, waker.clone()));
        self.own.push(shared.unwrap_or(0), waker.clone())
    }

    /// Whether the waiter is first, unless it has been turned out.
    pub fn is_first(&self, place: u64) -> Option<bool> {
        let waiter = self.own.queue.get(self.own.position(place)?)?;
        let place = if self.shared.is_some() { waiter.shared_place } else { place };
        Some(self.deciding().queue.front().is_some_and(|first| first.place == place))
    }

    /// Notes how to wake a waiter that stays.
    pub fn stay(&mut self, place: u64, waker: &Waker, coming: bool) {
        let Some(own) = self.own.find(place) else { return };
        let shared = self.shared.as_mut().and_then(|shared| shared.bulkhead.find(own.shared_place));
        for waiter in [Some(own), shared].into_iter().flatten() {
            waiter.waker.clone_from(waker);
            waiter.coming = coming;
        }
    }

    pub fn leave(&mut self, place: u64) -> Option<Waker> {
        let waiter = self.own.remove(place)?;
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.remove(waiter.shared_place);
        }
        Some(waiter.waker)
    }

    /// Turns out all of this breaker's waiters.
    pub fn turn_out(&mut self, wakers: &mut Vec<Waker>) {
        while let Some(first) = self.own.queue.front() {
            wakers.extend(self.leave(first.place));
        }
    }

    /// Wakes the first waiter if a slot is free for it.
    pub fn wake_first(&mut self, wakers: &mut Vec<Waker>) {
        match &mut self.shared {
            Some(shared) => shared.bulkhead.wake_first(&shared.limits, wakers),
            None => self.own.wake_first(self.settings, wakers),
        }
    }

    /// Has the first waiter woken again, because the limits that it went by have changed.
    pub fn doubt_first(&mut self) {
        if let Some(first) = self.own.queue.front_mut() {
            first.coming = false;
        }
    }

    /// Enters this breaker's calls in the shared bulkhead.
    pub fn attach(&mut self) {
        let Some(SharedBulkhead { bulkhead, .. }) = &mut self.shared else { return };
        bulkhead.used += self.own.used;
        for waiter in &mut self.own.queue {
            waiter.shared_place = bulkhead.push(0, waiter.waker.clone());
        }
    }

    /// Takes this breaker's calls out of the shared bulkhead.
    pub fn detach(&mut self) {
        let Some(SharedBulkhead { bulkhead, .. }) = &mut self.shared else { return };
        bulkhead.used = bulkhead.used.saturating_sub(self.own.used);
        for waiter in &self.own.queue {
            bulkhead.remove(waiter.shared_place);
        }
    }
}
