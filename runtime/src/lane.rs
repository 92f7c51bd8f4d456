//! A call's use of the fast lane.

use std::fmt::Debug;
use std::mem::{self, ManuallyDrop};
use std::ops::ControlFlow::{self, Break, Continue};

use libbreaker_core::protocol::{Input, Notice};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Event, Permit, Report};
use libbreaker_host::{Entry, Exit, limited};

use crate::ending::{Ending, Given};
use crate::run::Run;
use crate::{Attempt, Breaker, Call, Error, Rejected, Status};

impl Breaker {
    /// Counts a success on the lane and tells the listeners. If this is false, nothing has happened.
    #[inline(always)]
    pub(crate) fn leave_lane(&self, permit: &Permit, allowance: Nanos) -> bool {
        let exit = self.0.leave(permit, allowance);
        if let Exit::Heard(took) = exit {
            self.tell(&Notice::on_lane(&Event::Success { duration: Some(took) }), None);
        }
        exit != Exit::Shut
    }

    #[inline(always)]
    pub(crate) fn refuse_on_lane(&self, falls_back: bool) -> Option<Rejected> {
        Some(Rejected::new(self.0.name(), self.0.refuse(falls_back)?, None))
    }
}

impl<T, E: Debug> Call<'_, T, E> {
    #[inline(always)]
    fn fits_lane(&self) -> bool {
        self.plan.timeout.is_none() && self.plan.command.is_none()
    }

    #[inline(always)]
    pub(crate) fn enter_lane(&self, timed: bool) -> Option<LaneAttempt<'_, T, E>> {
        let Entry { permit, allowance } =
            self.fits_lane().then(|| self.breaker.0.enter(timed))??;
        Some(LaneAttempt { call: self, parts: permit.to_parts(), allowance })
    }

    /// Ends the call, if the lane refuses it. A returning form needs details that only the core has.
    #[inline(always)]
    pub(crate) fn refuse_on_lane(&self) -> Option<Ending<T, E>> {
        let (fits, fallback) = (self.fits_lane() && !self.plan.returning, self.plan.fallback);
        let rejected = fits.then(|| self.breaker.refuse_on_lane(fallback))??;
        Some(Ending::without_details(Err(Error::Rejected(rejected)), Status::Rejected, fallback))
    }

    /// Tells the core of an attempt that panicked or was dropped.
    #[cold]
    #[inline(never)]
    fn abandon(&self, ticket: u64, started: u64, tag: u64, allowance: Nanos) {
        let permit = Permit::from_parts([ticket, started, tag]);
        drop(Run::new(self, Some(Entry { permit, allowance })));
    }
}

/// A first attempt on the fast lane. The core hears of it only if it is no quick success.
pub(crate) struct LaneAttempt<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    /// From [`Permit::to_parts`]. Dropping passes these on as plain numbers, so they can stay in
    /// registers. A whole permit would be stored by every healthy call, in case its target panics.
    parts: [u64; 3],
    allowance: Nanos,
}

impl<T, E: Debug> LaneAttempt<'_, T, E> {
    #[inline(always)]
    pub fn entry(&self) -> Entry {
        Entry { permit: Permit::from_parts(self.parts), allowance: self.allowance }
    }

    /// When it times out, or `NEVER`.
    #[inline(always)]
    pub fn until(&self) -> Nanos {
        self.parts[1].saturating_add(self.allowance)
    }

    /// Calls the target, inside the attempt's limit.
    #[inline(always)]
    pub fn start<R>(&self, target: &mut impl FnMut(Attempt) -> R) -> R {
        if self.allowance == NEVER {
            return target(Attempt::default());
        }
        let (time, until) = (self.call.breaker.0.time(), self.until());
        limited(time, until, || target(Attempt { number: 1, until, time: time.clone() }))
    }

    #[inline(always)]
    pub fn succeed(&self) -> bool {
        self.call.breaker.leave_lane(&Permit::from_parts(self.parts), self.allowance)
    }

    /// Ends the call with this failure, unless that takes a task. Then it gives both back.
    #[inline(always)]
    pub fn fail(
        self,
        given: Given<T, E>,
        report: Report,
    ) -> ControlFlow<Ending<T, E>, (Self, Given<T, E>)> {
        let Call { breaker, plan, retries, .. } = self.call;
        let plain = !plan.returning && retries.is_none() && breaker.0.has_plain_failures();
        let (Report::Failure { retry_after, .. }, true) = (report, plain) else {
            return Continue((self, given));
        };
        let (Entry { permit, allowance }, fallback) = (self.entry(), plan.fallback);
        let (ended, has_events) = breaker.0.read(|core, turn| {
            let ended = core.fail_on_lane(permit, allowance, retry_after, fallback, turn);
            (ended, !turn.effects.events.is_empty() || core.has_events())
        });
        if !ended {
            return Continue((self, given));
        }
        mem::forget(self);
        if has_events {
            breaker.perform(Input::Deliver);
        }
        Break(Ending::without_details(given, Status::Failed, fallback))
    }

    #[inline]
    pub fn end(self, value: T) -> Ending<T, E> {
        let Self { call, parts: [_, started, _], allowance } = *ManuallyDrop::new(self);
        let now = call.plan.returning.then(|| call.breaker.0.time().now());
        Ending {
            given: Ok(value),
            status: Status::Ok,
            fallback: false,
            log_error: false,
            attempts: 1,
            elapsed: now.map_or(0, |now| now.saturating_sub(started)),
            allowed: Some(allowance).filter(|allowed| *allowed != NEVER),
        }
    }
}

impl<T, E: Debug> Drop for LaneAttempt<'_, T, E> {
    #[inline(always)]
    fn drop(&mut self) {
        let [ticket, started, tag] = self.parts;
        self.call.abandon(ticket, started, tag, self.allowance);
    }
}
