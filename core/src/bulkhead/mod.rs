//! Slots, and the queue of calls that wait for one or for the rate limit.

mod gate;
mod queue;

use alloc::{boxed::Box, vec, vec::Vec};
use core::task::Waker;

pub(crate) use gate::{Gate, Place, Progress};
use queue::{Line, Queue, Waiter, WaiterId};

use crate::adaptive::Limit;
use crate::field::{Field, Fields};
use crate::options::{Key, Settings};
use crate::registry::Config;
use crate::time::{MINUTE, Nanos};

#[derive(Debug, Default)]
pub(crate) struct Bulkhead {
    pub used: u64,
    /// There is one only while someone waits.
    queue: Option<Box<Queue>>,
    /// How many calls have ever joined the queue.
    joined: u64,
    /// There is one under `adaptive_limit`.
    adaptive: Option<Box<Limit>>,
}

impl Bulkhead {
    /// Switches `adaptive_limit` on or off. What it has learned stays while it is on.
    pub fn adapt(&mut self, on: bool) {
        if on != self.adaptive.is_some() {
            self.adaptive = on.then(Box::default);
        }
    }

    /// The limit that `adaptive_limit` has found, while it has one.
    #[inline]
    fn found_limit(&self, limits: &Settings, now: Nanos) -> Option<u64> {
        Some(self.adaptive.as_ref()?.get(now)?.min(limits[Key::MaxConcurrent]))
    }

    #[inline]
    fn slots(&self, limits: &Settings, now: Nanos) -> u64 {
        self.found_limit(limits, now).unwrap_or(limits[Key::MaxConcurrent])
    }

    /// Tells `adaptive_limit` how many slots have been in use, before that changes.
    #[inline]
    fn pass(&mut self, now: Nanos) {
        if let Some(limit) = &mut self.adaptive {
            limit.pass(self.used, now);
        }
    }

    /// Tells `adaptive_limit` of successes whose time is not to be learned.
    pub fn add_untimed_successes(&mut self, count: u64) {
        self.adaptive.iter_mut().for_each(|limit| limit.add_untimed_successes(count));
    }

    #[inline]
    pub fn queued(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.waiters.len() as u64)
    }

    #[inline]
    fn granted(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.length(Line::Granted))
    }

    fn join(&mut self, gives_up: Nanos, shared: Option<WaiterId>) -> WaiterId {
        self.joined += 1;
        self.queue.get_or_insert_default().join(self.joined, gives_up, shared.unwrap_or_default())
    }

    fn remove(&mut self, id: WaiterId, wakers: &mut Vec<Waker>) -> Option<Waiter> {
        let queue = self.queue.as_mut()?;
        let waiter = queue.remove(queue.find(id)?, wakers);
        self.drop_empty_queue();
        Some(waiter)
    }

    fn drop_empty_queue(&mut self) {
        self.queue.take_if(|queue| queue.waiters.is_empty());
    }

    /// Forgets every slot and waiter, which after a fork belong to the parent.
    pub fn after_fork(&mut self) {
        self.used = 0;
        // Dropping a waker runs host code that expects the parent's threads.
        core::mem::forget(self.queue.take());
    }
}

/// Slots and a queue that several breakers use together.
#[derive(Debug, Default)]
pub(crate) struct SharedBulkhead {
    name: Box<str>,
    bulkhead: Bulkhead,
    limits: Settings,
    /// The time of the latest visit to one of its breakers.
    served: Nanos,
    /// Until when it adapts for the sake of a breaker that has `adaptive_limit`.
    adapts_until: Nanos,
}

impl SharedBulkhead {
    /// Notes a visit by a breaker, which may have `adaptive_limit`. Breakers come and go unseen, so
    /// that holds for a minute. The bulkhead's own option overrides it.
    pub fn visited(&mut self, now: Nanos, adaptive: bool) -> &mut Self {
        self.served = self.served.max(now);
        if adaptive {
            self.adapts_until = now.saturating_add(MINUTE);
        }
        let given = self.limits.given(Key::AdaptiveLimit);
        self.bulkhead.adapt(given.map_or(self.served < self.adapts_until, |flag| flag == 1));
        self
    }
}

/// A registry's shared bulkheads. Breakers refer to them by position, so none is ever removed.
#[derive(Debug, Default)]
pub struct Bulkheads(pub(crate) Vec<SharedBulkhead>);

impl Bulkheads {
    /// The options that a shared bulkhead takes.
    pub(crate) const KEYS: [Key; 5] =
        [Key::MaxConcurrent, Key::MaxQueue, Key::MaxWait, Key::ShedAbove, Key::AdaptiveLimit];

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
            shared.visited(shared.served, false);
            // There may be room now. The waiter's visit brings the time that a grant needs.
            if let Some(queue) = &mut shared.bulkhead.queue {
                wakers.extend(queue.next_up().and_then(|next| queue.waiters[next].waker.take()));
            }
        }
        wakers
    }

    /// A reading of each bulkhead of `config`, by name.
    pub fn snapshot<'a>(&self, config: &'a Config) -> Vec<(&'a str, BulkheadSnapshot)> {
        let read = |(name, _)| {
            let SharedBulkhead { bulkhead, limits, served, .. } = &self.0[self.position(name)?];
            let (in_flight, queued) = (bulkhead.used, bulkhead.queued());
            Some((
                name,
                BulkheadSnapshot {
                    in_flight,
                    queued,
                    concurrency_limit: bulkhead.found_limit(limits, *served),
                    options: limits.clone(),
                },
            ))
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
    /// The limit that `adaptive_limit` has found, while it has one.
    pub concurrency_limit: Option<u64>,
    /// Its `max_concurrent`, `max_queue`, `max_wait`, `shed_above` and `adaptive_limit`.
    pub options: Settings,
}

impl BulkheadSnapshot {
    /// The same, by name.
    pub fn fields(&self) -> Fields {
        let options = Bulkheads::KEYS.iter().map(|key| (key.name(), self.options.field(*key)));
        vec![
            ("in_flight", Field::Count(self.in_flight)),
            ("queued", Field::Count(self.queued)),
            ("concurrency_limit", self.concurrency_limit.map_or(Field::Null, Field::Count)),
            ("options", Field::Table(options.collect())),
        ]
    }
}
