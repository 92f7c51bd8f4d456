//! Finding a breaker's rejection inside a target's error.
//!
//! A target's error is only `Debug`, so it cannot be downcast, and the rejection may be wrapped in
//! an enum, a box or an `anyhow::Error`. All of those show what they hold. So the error is formatted
//! into nothing, and a rejection says when its turn comes. That is done only while some rejection
//! is alive, so other failures do not pay for it.

use std::cell::Cell;
use std::fmt::{self, Debug, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libbreaker_core::Report;
use libbreaker_core::time::Nanos;

use crate::listeners::contained;
use crate::{Breaker, Reason, Rejected};

#[derive(Clone, Copy)]
enum Search {
    Off,
    /// For a target of the breaker with this name, which is only ever compared.
    Running(*const str),
    Found {
        own: bool,
    },
}

/// The rejections that exist. A task may carry one to any thread.
static ALIVE: AtomicUsize = AtomicUsize::new(0);

thread_local!(static SEARCH: Cell<Search> = const { Cell::new(Search::Off) });

/// Counts the rejection that holds it as alive.
#[derive(PartialEq, Eq)]
pub(crate) struct Counted(());

impl Counted {
    #[inline]
    pub fn new() -> Self {
        ALIVE.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl Drop for Counted {
    #[inline]
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

/// A rejection is being formatted.
pub(crate) fn note_shown(rejected: &Rejected) {
    if let Search::Running(name) = SEARCH.get() {
        let own = std::ptr::eq(name, rejected.breaker()) && rejected.reason() == Reason::Open;
        SEARCH.set(Search::Found { own });
    }
}

impl Breaker {
    /// The report for a target's error: a refusal if it holds a rejection, and else a failure.
    #[inline]
    pub(crate) fn report_for(
        &self,
        error: &dyn Debug,
        retry_after: Option<Nanos>,
        retry: bool,
    ) -> Report {
        match (ALIVE.load(Relaxed) > 0).then(|| self.search(error)) {
            Some(Search::Found { own }) => Report::Refused { retry_after, retry, own },
            _ => Report::Failure { retry_after, retry },
        }
    }

    #[cold]
    fn search(&self, error: &dyn Debug) -> Search {
        struct Nothing;

        impl Write for Nothing {
            fn write_str(&mut self, _: &str) -> fmt::Result {
                Ok(())
            }
        }

        let outer = SEARCH.replace(Search::Running(Arc::as_ptr(self.0.name())));
        contained(|| write!(Nothing, "{error:?}"));
        SEARCH.replace(outer)
    }
}
