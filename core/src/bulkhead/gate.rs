//! Hands slots and tokens to the waiters as they come free.
//!
//! A waiter may be unable to run: its event loop has stopped, its future is not polled, or its
//! thread is blocked in another call. So nothing here needs a waiter's help. Any visit expires those
//! past their time and makes the grants, and a grant that is not collected soon goes to the next.

use alloc::vec::Vec;
use core::task::Waker;

use super::queue::{Line, Queue, WaiterId};
use super::{Bulkhead, SharedBulkhead};
use crate::bucket::Bucket;
use crate::options::{Key, OFF, Settings};
use crate::time::{MILLISECOND, NEVER, Nanos, SECOND};

/// How long a waiter that has been woken may take to come before it is passed over.
const GRACE: Nanos = 250 * MILLISECOND;
/// A waiter with others before it looks again after as long as it has waited so far, up to this, in
/// case none of them can run and no other call comes.
const LONGEST_SLEEP: Nanos = 10 * SECOND;
/// Timers fire late. A token that arrived within this much is granted as of that time, so that
/// lateness does not add up to a lower rate.
const TIMER_SLACK: Nanos = 5 * MILLISECOND;

/// A call's place in the queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    id: WaiterId,
    joined: Nanos,
    pub gives_up: Nanos,
}

/// What a waiter finds when it looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// Its turn has come.
    Granted,
    /// It is to look again at `until`. With `delay` it waits only for a token.
    Waiting { until: Nanos, delay: bool },
    /// It has expired, or been turned out.
    Removed,
}

/// A breaker's view of its slots, tokens and queue, for one visit. Its own bulkhead always lists its
/// calls. A shared one lists them too, and then sets the limits and the order.
pub(crate) struct Gate<'a> {
    pub own: &'a mut Bulkhead,
    pub settings: &'a Settings,
    pub bucket: &'a mut Bucket,
    pub shared: Option<&'a mut SharedBulkhead>,
    pub now: Nanos,
    pub wakers: &'a mut Vec<Waker>,
}

impl Gate<'_> {
    pub fn limits(&self) -> &Settings {
        self.shared.as_ref().map_or(self.settings, |shared| &shared.limits)
    }

    /// Whether slots can run out.
    pub fn has_limit(&self) -> bool {
        self.limits()[Key::MaxConcurrent] != OFF || self.deciding().adaptive.is_some()
    }

    pub fn found_limit(&self) -> Option<u64> {
        self.deciding().found_limit(self.limits(), self.now)
    }

    pub fn usual_duration(&self) -> Option<Nanos> {
        self.deciding().adaptive.as_ref()?.usual_duration()
    }

    /// Tells `adaptive_limit` of an attempt that has just ended.
    #[inline]
    pub fn observe(&mut self, failed: bool, started: Nanos, took: Nanos) {
        let (ceiling, now) = (self.limits()[Key::MaxConcurrent], self.now);
        let deciding = self.deciding_mut();
        deciding.pass(now);
        if let Some(limit) = &mut deciding.adaptive {
            limit.observe(failed, started, took, ceiling);
        }
    }

    /// Tells `adaptive_limit` that the calls in flight hang.
    pub fn note_hang(&mut self) {
        let (now, used) = (self.now, self.own.used);
        if let Some(limit) = &mut self.deciding_mut().adaptive {
            limit.note_hang(used, now);
        }
    }

    pub fn is_strained(&self) -> bool {
        self.deciding().adaptive.as_ref().is_some_and(|limit| limit.is_strained(self.now))
    }

    fn deciding_mut(&mut self) -> &mut Bulkhead {
        self.shared.as_mut().map_or(self.own, |shared| &mut shared.bulkhead)
    }

    fn deciding(&self) -> &Bulkhead {
        self.shared.as_ref().map_or(self.own, |shared| &shared.bulkhead)
    }

    /// Slots that are neither in use nor kept for a waiter.
    pub fn free_slots(&self) -> u64 {
        let deciding = self.deciding();
        deciding.slots(self.limits(), self.now).saturating_sub(deciding.used + deciding.granted())
    }

    /// The waiters that fill the queue, which those on their way in no longer do.
    pub fn length(&self) -> u64 {
        self.deciding().queued() - self.deciding().granted()
    }

    /// How long until a newcomer has a token.
    pub fn token_wait(&mut self) -> Nanos {
        let ahead = self.own.queue.as_deref().map_or(0, in_line);
        self.bucket.wait(self.settings, self.now, ahead)
    }

    pub fn take_slot(&mut self) {
        let now = self.now;
        self.deciding_mut().pass(now);
        self.own.used += 1;
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.used += 1;
        }
    }

    pub fn free_slot(&mut self) {
        let now = self.now;
        self.deciding_mut().pass(now);
        let freed = self.own.used.min(1);
        self.own.used -= freed;
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.used = shared.bulkhead.used.saturating_sub(freed);
        }
    }

    /// Gives a place at the back of the queue.
    pub fn join(&mut self, gives_up: Nanos) -> Place {
        let join = |shared: &mut &mut SharedBulkhead| shared.bulkhead.join(gives_up, None);
        let id = self.own.join(gives_up, self.shared.as_mut().map(join));
        Place { id, joined: self.now, gives_up }
    }

    /// Brings the queue up to date.
    #[inline]
    pub fn serve(&mut self) {
        if self.own.queue.is_some() || self.deciding().queue.is_some() {
            self.serve_waiters();
        }
    }

    fn serve_waiters(&mut self) {
        let Self { own, settings, bucket, shared, now, wakers } = self;
        let Some(SharedBulkhead { bulkhead, limits, .. }) = shared else {
            let tokens = Some(&mut **bucket);
            return Serving { limits: settings, tokens, now: *now, wakers }.serve(own);
        };
        // The breaker's own list only follows the shared queue, and so only expires.
        if let Some(queue) = &mut own.queue {
            while let Some(index) =
                queue.next_up().filter(|first| queue.waiters[*first].gives_up <= *now)
            {
                bulkhead.remove(queue.remove(index, wakers).shared, wakers);
            }
        }
        own.drop_empty_queue();
        Serving { limits, tokens: None, now: *now, wakers }.serve(bulkhead);
    }

    /// Notes that the waiter can run, and finds out how it stands. If it is to wait, it leaves `waker`.
    pub fn look(&mut self, place: Place, waker: &Waker) -> Progress {
        let now = self.now;
        // A lower limit takes back a grant that has no slot any more.
        let full = self.deciding().used >= self.deciding().slots(self.limits(), self.now);
        let Some((queue, index)) = self.find(place) else { return Progress::Removed };
        let waiter = &mut queue.waiters[index];
        (waiter.woken_at, waiter.looks_at) = (NEVER, now);
        // Waking the waker before could make the waiter look again for ever, so it is dropped. That
        // runs no host code, since a task keeps its last two wakers.
        waiter.waker = None;
        let line = waiter.line;
        let mut displaced = None;
        if line == Line::Absent || line == Line::Granted && full {
            queue.move_to(index, Line::Returned);
            // The first in line set no timer, as it had nobody before it.
            let first = queue.first(Line::Waiting);
            displaced = first.and_then(|first| queue.waiters[first].waker.take());
        }
        self.wakers.extend(displaced);
        if line == Line::Granted && full {
            self.refund();
        }
        self.serve();

        let wants_token = self.shared.is_none() && self.free_slots() > 0;
        let Self { own, shared, bucket, settings, .. } = self;
        let Some((queue, index)) = find(own, shared, place).filter(|_| now < place.gives_up) else {
            return Progress::Removed;
        };
        let waiter = &queue.waiters[index];
        let Some(next) = queue.next_up().filter(|_| waiter.line != Line::Granted) else {
            return Progress::Granted;
        };
        let (token, check) = if next == index {
            let granted = queue.first(Line::Granted).map(|first| queue.waiters[first].woken_at);
            let token = wants_token.then(|| queue.token_due.max(paused_until(queue, settings)));
            (token, granted.map_or(NEVER, |woken_at| woken_at.saturating_add(GRACE)))
        } else {
            // Some of those who came between may have left, so this can only be too many.
            let ahead = waiter.number.abs_diff(queue.waiters[next].number).min(in_line(queue) - 1);
            // Refilling the bucket itself as of now would lose the tokens that came late.
            let wait = wants_token.then(|| bucket.clone().wait(settings, now, ahead));
            let token = wait.map(|wait| now.saturating_add(wait));
            let sleep = now.saturating_sub(place.joined).clamp(GRACE, LONGEST_SLEEP);
            let roll_call = Some(queue.roll_call_ends).filter(|end| now < *end);
            (token, roll_call.unwrap_or(now.saturating_add(sleep)))
        };
        let token = token.filter(|due| now < *due).unwrap_or(NEVER);
        let until = place.gives_up.min(token).min(check);
        let waiter = &mut queue.waiters[index];
        // A roll call that its own visit began does not apply to it.
        (waiter.woken_at, waiter.looks_at, waiter.waker) = (NEVER, until, Some(waker.clone()));
        Progress::Waiting { until, delay: token != NEVER }
    }

    /// Whether the breaker's own list has the waiter, as it does until it expires or is turned out.
    pub fn lists(&self, place: Place) -> bool {
        self.own.queue.as_ref().is_some_and(|queue| queue.find(place.id).is_some())
    }

    fn find(&mut self, place: Place) -> Option<(&mut Queue, usize)> {
        find(self.own, &mut self.shared, place)
    }

    /// Takes a waiter out of the queue. One that `enters` keeps the token that it was granted.
    pub fn leave(&mut self, place: Place, enters: bool) {
        let Some(waiter) = self.own.remove(place.id, self.wakers) else { return };
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.remove(waiter.shared, self.wakers);
        } else if waiter.line == Line::Granted && !enters {
            self.refund();
        }
    }

    fn refund(&mut self) {
        if self.shared.is_none() {
            self.bucket.give_back();
        }
    }

    fn own_places(&self) -> Vec<Place> {
        let Some(queue) = &self.own.queue else { return Vec::new() };
        let place = |index| {
            let waiter: &super::queue::Waiter = &queue.waiters[index];
            Place { id: WaiterId { index, number: waiter.number }, joined: 0, gives_up: NEVER }
        };
        queue.in_order().into_iter().map(place).collect()
    }

    /// Turns out all of this breaker's waiters.
    pub fn turn_out(&mut self) {
        self.own_places().into_iter().for_each(|place| self.leave(place, false));
    }

    /// Takes this breaker's calls out of the bulkhead that decides, and wakes those that wait.
    pub fn detach(&mut self) {
        if let Some(shared) = &mut self.shared {
            shared.bulkhead.used = shared.bulkhead.used.saturating_sub(self.own.used);
        }
        let Some(queue) = &mut self.own.queue else { return };
        for index in queue.in_order() {
            let waiter = &mut queue.waiters[index];
            self.wakers.extend(waiter.waker.take());
            match &mut self.shared {
                Some(shared) => drop(shared.bulkhead.remove(waiter.shared, self.wakers)),
                None if waiter.line == Line::Granted => self.bucket.give_back(),
                None => {}
            }
            waiter.woken_at = NEVER;
            queue.move_to(index, Line::Waiting);
        }
    }

    /// Enters this breaker's calls in the shared bulkhead, if it now uses one.
    pub fn attach(&mut self) {
        let Some(SharedBulkhead { bulkhead, .. }) = &mut self.shared else { return };
        bulkhead.used += self.own.used;
        let Some(queue) = &mut self.own.queue else { return };
        for index in queue.in_order() {
            let waiter = &mut queue.waiters[index];
            waiter.shared = bulkhead.join(waiter.gives_up, None);
        }
    }
}

/// The queue that decides about a waiter, and its index there.
fn find<'a>(
    own: &'a mut Bulkhead,
    shared: &'a mut Option<&mut SharedBulkhead>,
    place: Place,
) -> Option<(&'a mut Queue, usize)> {
    let own = own.queue.as_deref_mut()?;
    let index = own.find(place.id)?;
    let Some(shared) = shared else { return Some((own, index)) };
    let queue = shared.bulkhead.queue.as_deref_mut()?;
    queue.find(own.waiters[index].shared).map(|index| (queue, index))
}

/// How many waiters are in line for a grant.
fn in_line(queue: &Queue) -> u64 {
    queue.length(Line::Returned) + queue.length(Line::Waiting)
}

/// Once a `burst` of tokens is granted, their waiters get a moment to collect them. Otherwise a late
/// timer would start more than the burst at once, and out of order.
fn paused_until(queue: &Queue, limits: &Settings) -> Nanos {
    let full = limits[Key::RateLimit] != OFF && queue.length(Line::Granted) >= limits[Key::Burst];
    let last = queue.last(Line::Granted).filter(|_| full);
    last.map_or(0, |last| queue.waiters[last].woken_at.saturating_add(TIMER_SLACK))
}

/// One round of serving a queue.
struct Serving<'a> {
    limits: &'a Settings,
    /// A shared bulkhead has none: waiting for one breaker's tokens would hold up the others.
    tokens: Option<&'a mut Bucket>,
    now: Nanos,
    wakers: &'a mut Vec<Waker>,
}

impl Serving<'_> {
    fn serve(&mut self, bulkhead: &mut Bulkhead) {
        let room = bulkhead.slots(self.limits, self.now).saturating_sub(bulkhead.used);
        let Some(queue) = &mut bulkhead.queue else { return };
        for line in [Line::Granted, Line::Absent] {
            while queue.first(line).is_some_and(|first| self.set_aside(queue, first)) {}
        }
        let mut token_due = NEVER;
        while let Some(next) = queue.next_up() {
            if self.set_aside(queue, next) {
                continue;
            }
            if queue.length(Line::Granted) >= room {
                break;
            }
            if self.tokens.is_some() && self.now < paused_until(queue, self.limits) {
                // The next grant follows when one is collected, as of the time that it was due.
                token_due = queue.token_due;
                break;
            }
            let missing = self.take_token(queue);
            let waiter = &mut queue.waiters[next];
            if missing.is_none_or(|due| due < waiter.looks_at) {
                waiter.wake(self.now, self.wakers);
            }
            if let Some(due) = missing {
                token_due = due;
                break;
            }
            queue.move_to(next, Line::Granted);
        }
        queue.token_due = token_due;
        bulkhead.drop_empty_queue();
    }

    /// Takes a token, or says when there will be one.
    fn take_token(&mut self, queue: &mut Queue) -> Option<Nanos> {
        let bucket = self.tokens.as_mut()?;
        loop {
            let late = self.now.checked_sub(queue.token_due);
            let on_time = late.is_some_and(|late| late <= TIMER_SLACK);
            let as_of = if on_time { queue.token_due } else { self.now };
            let wait = bucket.wait(self.limits, as_of, 0);
            if wait == 0 {
                bucket.take(self.limits);
                return None;
            }
            queue.token_due = as_of.saturating_add(wait);
            if queue.token_due > self.now {
                return Some(queue.token_due);
            }
        }
    }

    /// Removes a waiter that has expired, or passes over one that has not come. Says whether it did.
    fn set_aside(&mut self, queue: &mut Queue, index: usize) -> bool {
        let waiter = &queue.waiters[index];
        let (line, expired) = (waiter.line, waiter.gives_up <= self.now);
        let absent = line != Line::Absent && waiter.woken_at.saturating_add(GRACE) <= self.now;
        if expired {
            queue.remove(index, self.wakers);
        } else if absent {
            queue.move_to(index, Line::Absent);
            self.call_roll(queue);
        }
        if let Some(bucket) = &mut self.tokens
            && line == Line::Granted
            && (expired || absent)
        {
            bucket.give_back();
        }
        expired || absent
    }

    /// Wakes every waiter. Where one cannot run, others often cannot either, and so they all use up
    /// their grace together and not one after the other.
    fn call_roll(&mut self, queue: &mut Queue) {
        if queue.roll_call_ends < self.now {
            queue.roll_call_ends = self.now.saturating_add(GRACE);
            queue.waiters.iter_mut().for_each(|(_, waiter)| waiter.wake(self.now, self.wakers));
        }
    }
}
