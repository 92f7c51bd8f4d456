//! Measures the pauses of the process or of an event loop, as the time by which a regular check
//! comes late. The core decides what they explain.

mod steps;
mod thread;

use std::thread::ThreadId;

use libbreaker_core::PAUSE_CHECK;
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Guarded, Rank, forks, system_now};
use pyo3::{PyTraverseError, PyVisit, prelude::*};
pub use steps::Steps;
pub use thread::stop_checks;

use crate::convert::seconds;
use crate::interpreter::{call, imported};

/// The checks of one event loop, or of the process. They go on while attempts with a limit run.
#[pyclass(frozen)]
pub struct Checks(Guarded<State>);

struct State {
    /// The child of a fork has neither its parent's checks nor its attempts.
    forks: u32,
    attempts: u32,
    /// The thread of the latest attempt that found no checks running.
    thread: Option<ThreadId>,
    /// The checks since an attempt last ran.
    idle: u32,
    /// When the next check should come, and `NEVER` if none will.
    due: Nanos,
    interval: Nanos,
    /// From when until when checks were late. Each is later and shorter than the one before, since
    /// no other could be an attempt's longest.
    pauses: Vec<(Nanos, Nanos)>,
}

impl State {
    fn new() -> Self {
        let (interval, pauses) = (PAUSE_CHECK, Vec::new());
        Self { forks: forks(), attempts: 0, thread: None, idle: 0, due: NEVER, interval, pauses }
    }
}

impl Checks {
    /// Adds an attempt. True if there are no checks and they are `wanted`: the caller must then
    /// start them, or else [`stop`](Self::stop).
    #[inline]
    fn join(&self, wanted: impl FnOnce(&mut State) -> bool) -> bool {
        self.0.with(|state| {
            if state.forks != forks() {
                *state = State::new();
            }
            (state.attempts, state.idle) = (state.attempts + 1, 0);
            let starts = state.due == NEVER && wanted(state);
            if starts {
                (state.due, state.interval) = (system_now() + PAUSE_CHECK, PAUSE_CHECK);
            }
            starts
        })
    }

    /// A check that will never come must not look like a pause.
    fn stop(&self) {
        self.0.with(|state| state.due = NEVER);
    }

    /// Makes a check, and gives the time until the next. There is none after `most_idle` of them
    /// with no attempt.
    fn check(&self, most_idle: u32) -> Option<Nanos> {
        self.0.with(|state| {
            let (due, now) = (state.due, system_now());
            if now > due {
                while state.pauses.pop_if(|(begin, end)| *end - *begin <= now - due).is_some() {}
                state.pauses.push((due, now));
            }
            // A loop on a fake clock skips from timer to timer, and must soon get past ours.
            let early = now + state.interval / 2 < due;
            state.interval = if early { (state.interval * 2).min(NEVER / 4) } else { PAUSE_CHECK };
            state.idle = if state.attempts > 0 { 0 } else { state.idle + 1 };
            let goes_on = due != NEVER && state.idle <= most_idle;
            state.due = if goes_on { now + state.interval } else { NEVER };
            goes_on.then_some(state.interval)
        })
    }

    fn schedule(this: &Bound<'_, Self>, delay: Nanos) -> PyResult<()> {
        imported!(this.py(), "libbreaker._timing", "check_later")
            .and_then(|check_later| call(check_later, (this, seconds(delay))).map(drop))
            .inspect_err(|_| this.get().stop())
    }
}

#[pymethods]
impl Checks {
    #[new]
    fn new() -> Self {
        Self(Guarded::new(Rank::Leaf, State::new()))
    }

    /// What an event loop's timer calls.
    fn on_timer(this: &Bound<'_, Self>) -> PyResult<()> {
        this.get().check(0).map_or(Ok(()), |delay| Self::schedule(this, delay))
    }
}

/// Keeps the checks going for one attempt.
pub struct Watch {
    /// For an async attempt, its loop's checks and its own steps.
    on_loop: Option<(Py<Checks>, Py<Steps>)>,
    forks: u32,
}

impl Watch {
    /// For a sync attempt, which only a pause of the whole process can be seen to hold up.
    #[inline]
    pub fn in_thread() -> Self {
        thread::join();
        Self { on_loop: None, forks: forks() }
    }

    pub fn on_loop(checks: &Bound<'_, Checks>, steps: &Bound<'_, Steps>) -> PyResult<Self> {
        let starts = checks.get().join(|_| true);
        let on_loop = Some((checks.clone().unbind(), steps.clone().unbind()));
        let watch = Self { on_loop, forks: forks() };
        if starts {
            Checks::schedule(checks, PAUSE_CHECK)?;
        }
        Ok(watch)
    }

    #[inline]
    fn with_state<R: Default>(&self, action: impl FnOnce(&mut State) -> R) -> R {
        let checks = self.on_loop.as_ref().map_or_else(thread::checks, |it| it.0.get());
        if self.forks == forks() { checks.0.with(action) } else { R::default() }
    }

    /// The longest pause that began before the attempt's limit, less the target's own time.
    #[cold]
    pub fn longest_pause(&self, started: Nanos, until: Nanos) -> Nanos {
        let longest = self.with_state(|state| {
            // After a pause, the attempt may well end before the check comes.
            let pauses = state.pauses.iter().copied().chain([(state.due, system_now())]);
            pauses
                .filter(|(begin, _)| begin.saturating_sub(PAUSE_CHECK) < until)
                .map(|(begin, end)| end.saturating_sub(begin.max(started)))
                .max()
        });
        let own = self.on_loop.as_ref().map_or(0, |(_, steps)| steps.get().time());
        longest.unwrap_or(0).saturating_sub(own)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.on_loop.as_ref().map(|(_, steps)| steps))
    }
}

impl Drop for Watch {
    #[inline]
    fn drop(&mut self) {
        self.with_state(|state| state.attempts -= 1);
    }
}
