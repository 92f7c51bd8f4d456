//! The time limits of the attempts that are running on this thread, one inside another.

use std::cell::Cell;
use std::ptr;

use libbreaker_core::time::{NEVER, Nanos};

use crate::Time;

/// One attempt's limit, on the stack of [`limited`].
struct Limit {
    time: *const Time,
    until: Nanos,
    outer: *const Limit,
}

thread_local!(static INNERMOST: Cell<*const Limit> = const { Cell::new(ptr::null()) });

impl Drop for Limit {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

/// Runs a target, or polls it once, with its limit shown to [`nearest_limit`].
#[inline]
pub fn limited<R>(time: &Time, until: Nanos, target: impl FnOnce() -> R) -> R {
    if until == NEVER {
        return target();
    }
    let limit = Limit { time, until, outer: INNERMOST.get() };
    INNERMOST.set(&raw const limit);
    target()
}

/// The least time that any attempt around the caller has left, if one has a limit.
#[inline]
pub fn nearest_limit() -> Option<Nanos> {
    let (mut nearest, mut next) = (None::<Nanos>, INNERMOST.get());
    // SAFETY: a limit is in this thread's list only while `limited` runs further up its stack.
    while let Some(limit) = unsafe { next.as_ref() } {
        // SAFETY: `limited` borrows the clock for as long.
        let left = limit.until.saturating_sub(unsafe { &*limit.time }.now());
        (nearest, next) = (Some(nearest.map_or(left, |nearest| nearest.min(left))), limit.outer);
    }
    nearest
}
