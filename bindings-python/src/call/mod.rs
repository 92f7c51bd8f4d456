//! One whole call: the core's driver, with the Python objects that go with it.

mod ending;
mod info;
mod outcome;

use std::sync::Arc;
use std::task::Waker;

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{self as core, Report, Step};
use libbreaker_host::{Alarm, Time};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::backing::Token;
use crate::circuit::{Circuit, News};
use crate::clock::Signal;
use crate::convert::seconds;
use crate::interpreter::{Object, while_dropping};
use crate::limit::Limit;
use crate::plan::Plan;
pub use info::CallInfo;

pub const DONE: u8 = 0;
/// Run the target, with no time limit.
pub const RUN: u8 = 1;
pub const RUN_LIMITED: u8 = 2;
pub const WAIT: u8 = 3;

#[pyclass]
pub struct Call {
    plan: Py<Plan>,
    stage: Stage,
    /// The last attempt's. One that `fail_if` matched has both a value and an error.
    value: Option<Py<PyAny>>,
    error: Option<Py<PyAny>>,
    /// The error is a classifier's or a misuse, which even the returning forms raise.
    own_fault: bool,
    fallback: Option<Py<PyAny>>,
    token: Token,
    limit: Option<Py<Limit>>,
    signal: Option<Arc<Signal>>,
    alarm: Option<Box<Alarm>>,
}

enum Stage {
    /// Not begun, or ended in a success on the lane.
    Idle,
    Lane(core::Permit),
    /// Boxed, since moving it about would slow the calls on the lane.
    Driven(Box<core::Call>, Step),
}

impl Call {
    #[inline]
    fn new(plan: &Bound<'_, Plan>, stage: Stage) -> Self {
        Self {
            plan: plan.clone().unbind(),
            stage,
            value: None,
            error: None,
            own_fault: false,
            fallback: None,
            token: None,
            limit: None,
            signal: None,
            alarm: None,
        }
    }

    /// A call on the fast lane, if that is open to it.
    #[inline]
    pub fn admit(plan: &Bound<'_, Plan>) -> Option<Self> {
        let Plan { circuit, timeout: None, command: None, .. } = plan.get() else { return None };
        let engine = &circuit.get().engine;
        Some(Self::new(plan, Stage::Lane(engine.admit(Some(engine.time().now()))?)))
    }

    /// A call that the core sees from its start.
    pub fn begin(plan: &Bound<'_, Plan>) -> PyResult<Self> {
        let mut call = Self::new(plan, Stage::Idle);
        call.arrive(plan.py()).map(|()| call)
    }

    fn arrive(&mut self, py: Python<'_>) -> PyResult<()> {
        self.find_fallback(py)?;
        let (plan, news) = (self.plan.get(), &mut News::default());
        let core_plan = plan.for_core(self.fallback.is_some());
        Circuit::admit(plan.circuit.bind(py), news, &mut self.token, |breaker, turn| {
            let (call, step) = breaker.begin(core_plan, turn);
            self.stage = Stage::Driven(Box::new(call), step);
            call.permit()
        })?;
        self.announce(py, news, None)?;
        // A call that has just queued must hand in its waker before it waits.
        if self.step() == WAIT { self.resume(py) } else { Ok(()) }
    }

    fn find_fallback(&mut self, py: Python<'_>) -> PyResult<()> {
        let plan = self.plan.get();
        let mut fallback = plan.fallback.bind(py).clone();
        if fallback.is(py.Ellipsis()) {
            fallback = plan.circuit.bind(py).getattr(intern!(py, "_fallback"))?;
        }
        self.fallback = (!fallback.is(py.Ellipsis())).then(|| fallback.unbind());
        Ok(())
    }

    /// Brings a call off the lane, for an ending that the core must see.
    fn leave_lane(&mut self, py: Python<'_>) {
        let Stage::Lane(permit) = self.stage else { return };
        // This fails only for a breaker that the garbage collector has begun to take apart.
        drop(self.find_fallback(py));
        let plan = self.plan.get();
        let core_plan = plan.for_core(self.fallback.is_some());
        let engine = &plan.circuit.get().engine;
        // No clock is read: the core takes a time in the past as the latest that it knows.
        let began = permit.to_parts()[1];
        let (call, _) =
            engine.visit_at(began, |breaker, turn| breaker.adopt(permit, NEVER, core_plan, turn));
        self.stage = Stage::Driven(Box::new(call), Step::Run { until: NEVER });
    }

    /// Tells the core how the attempt, or the wait, has ended.
    fn report(
        &mut self,
        py: Python<'_>,
        report: Report,
        error: Option<Object<'_>>,
    ) -> PyResult<()> {
        self.leave_lane(py);
        self.alarm = None;
        self.limit.take().map_or(Ok(()), |limit| Limit::exit(limit.bind(py)))?;
        let Stage::Driven(call, step) = &mut self.stage else { return Ok(()) };
        let (circuit, news) = (self.plan.get().circuit.bind(py), &mut News::default());
        Circuit::settle(
            circuit,
            news,
            self.token.take().as_ref(),
            error.as_ref(),
            |breaker, turn| {
                *step = breaker.report(call, report, turn);
            },
        )?;
        self.announce(py, news, error.as_ref())
    }

    fn time(&self) -> &Time {
        self.plan.get().circuit.get().engine.time()
    }

    /// When the running attempt times out.
    fn until(&self) -> Nanos {
        if let Stage::Driven(_, Step::Run { until }) = self.stage { until } else { NEVER }
    }

    fn is_late(&self) -> bool {
        self.until() != NEVER && self.time().now() >= self.until()
    }
}

impl Plan {
    fn for_core(&self, fallback: bool) -> core::Plan<'_> {
        let Self { timeout, returning, .. } = *self;
        core::Plan {
            timeout,
            command: self.command.as_deref(),
            fallback,
            returning,
            impatient: false,
        }
    }
}

#[pymethods]
impl Call {
    /// What to do next, and 0 once the call is ready to `finish`.
    #[inline]
    pub fn step(&self) -> u8 {
        match self.stage {
            Stage::Lane(_) | Stage::Driven(_, Step::Run { until: NEVER }) => RUN,
            Stage::Driven(_, Step::Run { .. }) => RUN_LIMITED,
            Stage::Driven(_, Step::Wait { .. }) => WAIT,
            Stage::Idle | Stage::Driven(_, Step::Done(_)) => DONE,
        }
    }

    /// The running attempt's time limit. It ends with the attempt, even if it is never exited.
    pub fn limit<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, Limit>> {
        let limit = Bound::new(py, Limit::new(self.time().clone(), self.until()))?;
        self.limit = Some(limit.clone().unbind());
        Ok(limit)
    }

    fn falls_back(&self) -> bool {
        matches!(self.stage, Stage::Driven(_, Step::Done(done)) if done.fallback)
    }

    /// Gives the seconds until the wait or the attempt is over, or `None` for no end in real time.
    /// If it is over sooner, `callback` is called, once and from any thread.
    fn watch(&mut self, callback: Py<PyAny>, blocking: bool) -> Option<f64> {
        let (until, delay, signal) = match self.stage {
            // A signal of its own, since the queue may yet wake the old one.
            Stage::Driven(_, Step::Run { until }) => (until, false, Signal::new()),
            Stage::Driven(_, Step::Wait { until, delay }) => {
                (until, delay, self.signal.get_or_insert_with(Signal::new).clone())
            }
            _ => return Some(0.0),
        };
        match self.time() {
            _ if !signal.watch(callback) => return Some(0.0),
            _ if until == NEVER => {}
            Time::Manual(clock) if blocking && delay => {
                clock.advance_to(until);
                return Some(0.0);
            }
            Time::Manual(clock) => self.alarm = Some(Box::new(clock.alarm(until, signal.into()))),
            time => return Some(seconds(until.saturating_sub(time.now()))),
        }
        None
    }

    /// Carries on after a wait.
    fn resume(&mut self, py: Python<'_>) -> PyResult<()> {
        self.alarm = None;
        let Stage::Driven(call, step) = &mut self.stage else { return Ok(()) };
        let signal = self.signal.get_or_insert_with(Signal::new);
        signal.reset();
        let (waker, news) = (Waker::from(signal.clone()), &mut News::default());
        Circuit::admit(
            self.plan.get().circuit.bind(py),
            news,
            &mut self.token,
            |breaker, turn| {
                *step = breaker.resume(call, &waker, turn);
                call.permit()
            },
        )?;
        let error = self.error.as_ref().map(|error| error.bind(py).clone());
        self.announce(py, news, error.as_ref())
    }

    /// The target gave `value`. True if that is all, and the caller gets it as it is.
    #[pyo3(signature = (value, /))]
    #[inline]
    pub fn returned(&mut self, value: &Object<'_>) -> PyResult<bool> {
        self.take_value(value)
    }

    /// The target, or a wait, raised `error`.
    pub fn raised(&mut self, error: &Object<'_>) -> PyResult<()> {
        self.take_error(error)
    }

    /// The attempt was cancelled at its time limit.
    fn timed_out(&mut self, py: Python<'_>) -> PyResult<()> {
        self.take_timeout(py, None)
    }

    /// A generator has given its first item.
    fn streaming(&mut self, py: Python<'_>) {
        self.leave_lane(py);
        let now = self.time().now();
        if let Stage::Driven(call, step) = &mut self.stage {
            call.first_item(now);
            (*step, self.alarm) = (Step::Run { until: NEVER }, None);
        }
    }

    /// A generator has ended.
    fn exhausted(&mut self, py: Python<'_>) -> PyResult<()> {
        self.error = None;
        self.report(py, Report::Success, None)
    }

    /// Returns or raises what the caller gets. The arguments are for the fallback.
    pub fn finish<'py>(
        &mut self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        self.deliver(args, kwargs)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.plan)?;
        [&self.value, &self.error, &self.fallback, &self.token]
            .into_iter()
            .try_for_each(|held| visit.call(held))
    }
}

/// An interruption can land between any two steps, and must not cost a slot.
impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.step() != DONE {
            while_dropping(|py| self.report(py, Report::Cancelled { timed_out: false }, None));
        }
    }
}
