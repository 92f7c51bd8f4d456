//! Time, and waking a call that waits.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use libbreaker_core::options::{Unit, parse};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{self as host, Alarm, Guarded, Rank, Time};
use pyo3::prelude::*;

use crate::convert::{self, seconds};
use crate::interpreter::{Object, call, call_back};

/// A clock for tests, which starts at 0 and moves only when it is advanced.
#[pyclass(frozen, module = "libbreaker")]
pub struct ManualClock(host::ManualClock);

#[pymethods]
impl ManualClock {
    #[new]
    fn new() -> Self {
        Self(host::ManualClock::new())
    }

    /// The seconds that it has been advanced by.
    #[getter]
    fn now(&self) -> f64 {
        seconds(self.0.now().as_nanos() as Nanos)
    }

    /// Moves it forward, and ends the timeouts and waits that come due.
    fn advance(&self, duration: &Object<'_>) -> PyResult<()> {
        let length = convert::parse(duration, |it| parse::span("advance", it, Unit::Seconds))?;
        self.0.advance(Duration::from_nanos(length));
        Ok(())
    }
}

pub fn time_of(clock: Option<&ManualClock>) -> Option<Time> {
    clock.map(|clock| Time::Manual(clock.0.clone()))
}

/// A waker that calls Python back once. It remembers a wake-up that comes before the callback does.
pub struct Signal(Guarded<State>);

enum State {
    Idle,
    Watched(Py<PyAny>),
    Woken,
}

impl Signal {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Guarded::new(Rank::Leaf, State::Idle)))
    }

    /// False if it has already been woken, and so will not call back.
    pub fn watch(&self, callback: Py<PyAny>) -> bool {
        !matches!(self.replace(State::Watched(callback)), State::Woken)
    }

    /// Gives the seconds to wait for `until`, or `None` for no end in real time. `callback` is called
    /// if this is woken sooner, as it is by a manual clock for as long as `alarm` is kept.
    pub fn watch_until(
        self: Arc<Self>,
        time: &Time,
        until: Nanos,
        callback: Py<PyAny>,
        alarm: &mut Option<Box<Alarm>>,
    ) -> Option<f64> {
        match time {
            _ if !self.watch(callback) => return Some(0.0),
            _ if until == NEVER => {}
            Time::Manual(clock) => *alarm = Some(clock.alarm(until, self.into()).into()),
            time => return Some(seconds(until.saturating_sub(time.now()))),
        }
        None
    }

    pub fn reset(&self) {
        self.replace(State::Idle);
    }

    fn replace(&self, new: State) -> State {
        self.0.with(|state| std::mem::replace(state, new))
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        if let State::Watched(callback) = self.replace(State::Woken) {
            call_back(|py| call(&callback.into_bound(py), ()).map(drop));
        }
    }
}
