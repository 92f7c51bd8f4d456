//! One whole call: its task, with the Python objects that go with it.

mod ending;
mod hedge;
mod lane;
mod outcome;
mod pauses;

use std::sync::Arc;

use libbreaker_core::protocol::{Injection, Input, Instruction, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{self as core, Report};
use libbreaker_host::{Alarm, Entry, Time};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, prelude::*};

pub use self::hedge::Attempt;
pub use self::lane::refuse;
use crate::clock::Signal;
use crate::driver::{self, Objects};
use crate::interpreter::{Object, while_dropping};
use crate::limit::Limit;
use crate::pause::{Checks, Watch};
use crate::plan::Plan;
use crate::probe::{self, Probe};

pub const DONE: u8 = 0;
/// Run the target, with no time limit.
pub const RUN: u8 = 1;
pub const RUN_LIMITED: u8 = 2;
pub const WAIT: u8 = 3;
/// Run the target as a probe, with or without a limit.
pub const PROBE: u8 = 4;
/// Run the target so that other attempts can start beside it.
pub const HEDGED: u8 = 5;

#[pyclass]
pub struct Call {
    plan: Py<Plan>,
    stage: Stage,
    /// The last attempt's. One that `fail_if` matched has both a value and an error.
    value: Option<Py<PyAny>>,
    /// As its plan says, until a sync target gives a coroutine.
    awaits: bool,
    // These two are the running attempt's, if it has a time limit.
    limit: Option<Py<Limit>>,
    watch: Option<Watch>,
    /// Ends the attempt or the wait, on a manual clock.
    alarm: Option<Box<Alarm>>,
}

enum Stage {
    Lane(Entry),
    /// It has ended in a success on the lane.
    Succeeded,
    /// Boxed, since moving it about would slow the calls on the lane.
    Driven(Box<Driven>),
}

/// A call that the core sees.
struct Driven {
    task: Task<'static>,
    objects: Objects,
    /// The error is a classifier's or a misuse, which even the returning forms raise.
    must_raise: bool,
    fallback: Option<Py<PyAny>>,
    /// The error that the fallback has answered, if the monitor is to hear of it.
    hidden_error: Option<Py<PyAny>>,
    /// What the lane allowed the first attempt.
    allowance: Nanos,
    signal: Option<Arc<Signal>>,
    /// The attempt of a hedged call that the next report is about.
    selected: Option<Box<Running>>,
}

/// What the core has said of an attempt that is running.
#[derive(Clone, Copy)]
struct Running {
    number: u32,
    until: Nanos,
    allowed: Option<Nanos>,
    permit: Option<core::Permit>,
    injection: Injection,
}

impl Driven {
    /// `lane` is the entry of a call that began on the lane.
    #[inline]
    fn new(py: Python<'_>, plan: &Plan, lane: Option<Entry>) -> Box<Self> {
        let fallback = plan.find_fallback(py).map(Bound::unbind);
        let core_plan = core::Plan {
            timeout: plan.timeout,
            fallback: fallback.is_some(),
            returning: plan.returning,
            ..core::Plan::default()
        };
        let mut driven = Box::new(Self {
            task: match lane {
                Some(Entry { permit, allowance }) => Task::on_lane(core_plan, permit, allowance),
                None => Task::for_call(core_plan),
            },
            objects: Objects::default(),
            must_raise: false,
            fallback,
            hidden_error: None,
            allowance: lane.map_or(NEVER, |entry| entry.allowance),
            signal: None,
            selected: None,
        });
        if let Some(command) = &plan.command {
            driven.task.set_command(command.clone());
        }
        if let Some(retries) = plan.retries {
            driven.task.set_retries(retries);
        }
        driven
    }

    /// The attempt that the next report is about.
    #[inline(always)]
    fn running(&mut self) -> Option<Running> {
        if let Some(selected) = &self.selected {
            return Some(**selected);
        }
        let Instruction::Run { attempt, until, allowed, injection, .. } =
            self.task.next_instruction()
        else {
            // A call from the lane has no instruction before its first input.
            let permit = self.task.permit().filter(|_| self.task.call().is_none())?;
            return Some(Running::on_lane(Entry { permit, allowance: self.allowance }));
        };
        Some(Running { number: attempt, until, allowed, permit: self.task.permit(), injection })
    }

    #[inline]
    fn drive(&mut self, py: Python<'_>, plan: &Plan, input: Input) -> PyResult<()> {
        driver::drive(plan.circuit.bind(py), Some(plan), &mut self.task, &mut self.objects, input)
    }

    #[inline]
    fn step(&mut self) -> u8 {
        match self.task.next_instruction() {
            Instruction::Run { resume_at, .. } if resume_at != NEVER => HEDGED,
            Instruction::Run { probe: Some(_), .. } => PROBE,
            Instruction::Run { until: NEVER, .. } => RUN,
            Instruction::Run { .. } => RUN_LIMITED,
            Instruction::Wait { .. } => WAIT,
            Instruction::Done(_) => DONE,
            _ => self.task.permit().map_or(DONE, |_| lane::step(self.allowance)),
        }
    }

    fn resume(&mut self, py: Python<'_>, plan: &Plan) -> PyResult<()> {
        let signal = self.signal.get_or_insert_with(Signal::new);
        signal.reset();
        self.task.set_waker(signal.clone().into());
        self.drive(py, plan, Input::Resume)
    }
}

impl Call {
    #[inline]
    fn new(plan: &Bound<'_, Plan>, stage: Stage) -> Self {
        let (awaits, plan) = (plan.get().awaits, plan.clone().unbind());
        Self { plan, stage, value: None, awaits, limit: None, watch: None, alarm: None }
    }

    /// A call that the core sees from its start. With `hedged`, its form knows the step [`HEDGED`].
    pub fn begin(plan: &Bound<'_, Plan>, hedged: bool) -> PyResult<Self> {
        let mut driven = Driven::new(plan.py(), plan.get(), None);
        if hedged && plan.get().may_repeat() {
            driven.task.allow_hedges();
        }
        probe::join(plan.get().circuit.bind(plan.py()), &mut driven.task)?;
        driven.drive(plan.py(), plan.get(), Input::Begin)?;
        let mut call = Self::new(plan, Stage::Driven(driven));
        match call.instruction() {
            Some(Instruction::Run { injection: Injection::None, .. }) => {}
            // The first wait in a queue is for no time, and only brings the waker.
            Some(Instruction::Wait { .. }) => call.resume(plan.py())?,
            _ => call.inject(plan.py())?,
        }
        Ok(call)
    }

    /// Brings the call off the lane, if it is there. `None` if it has already succeeded there.
    #[inline]
    fn driven(&mut self, py: Python<'_>) -> Option<(&mut Driven, &Plan)> {
        if let Stage::Lane(entry) = self.stage {
            self.stage = Stage::Driven(Driven::new(py, self.plan.get(), Some(entry)));
        }
        let Stage::Driven(driven) = &mut self.stage else { return None };
        Some((driven, self.plan.get()))
    }

    /// Tells the core how the attempt, or the wait, has ended.
    fn report(
        &mut self,
        py: Python<'_>,
        report: Report,
        error: Option<Object<'_>>,
    ) -> PyResult<()> {
        let exited = self.exit_limit(py);
        let pause = self.end_watch(matches!(report, Report::Cancelled { .. }));
        let Some((driven, plan)) = self.driven(py) else { return exited };
        driven.task.set_pause(pause);
        let (attempt, injection) = match (driven.selected.take(), driven.task.next_instruction()) {
            (Some(selected), _) => (selected.number, selected.injection),
            (_, Instruction::Run { attempt, injection, .. }) => (attempt, injection),
            _ => (1, Injection::None),
        };
        let input = match report {
            Report::Cancelled { timed_out } => Input::Cancel { timed_out },
            _ => Input::Ended { attempt, report },
        };
        let client = plan.client.as_ref().filter(|_| injection == Injection::None);
        if let Some(waited) = client.and_then(|client| client.waited(py)) {
            driven.task.set_pause(waited);
        }
        driven.objects.reported = error.map(Bound::unbind);
        driven.drive(py, plan, input).and(exited)
    }

    /// What a `with` block on [`Self::limit`] does, for a sync attempt that has a limit.
    #[inline]
    pub fn enter_limit(&mut self, py: Python<'_>) -> PyResult<()> {
        let until = self.until();
        self.limit = Some(Limit::entered(py, self.time(), until)?.unbind());
        self.watch_thread();
        Ok(())
    }

    /// Lets another form go on with the running attempt, and enter its limit anew.
    pub fn leave_limit(&mut self, py: Python<'_>) -> PyResult<()> {
        self.watch = None;
        self.exit_limit(py)
    }

    #[inline]
    fn exit_limit(&mut self, py: Python<'_>) -> PyResult<()> {
        self.alarm = None;
        self.limit.take().map_or(Ok(()), |limit| Limit::exit(&limit.into_bound(py)))
    }

    /// The instruction that the task has stopped at, if there is a task.
    #[inline]
    fn instruction(&mut self) -> Option<Instruction<'_>> {
        let Stage::Driven(driven) = &mut self.stage else { return None };
        Some(driven.task.next_instruction())
    }

    #[inline(always)]
    fn running(&mut self) -> Option<Running> {
        match &mut self.stage {
            Stage::Lane(entry) => Some(Running::on_lane(*entry)),
            Stage::Succeeded => None,
            Stage::Driven(driven) => driven.running(),
        }
    }

    fn time(&self) -> &Time {
        self.plan.get().circuit.get().engine.time()
    }

    /// When the running attempt times out.
    fn until(&mut self) -> Nanos {
        self.running().map_or(NEVER, |running| running.until)
    }

    fn is_late(&mut self) -> bool {
        self.time().now() >= self.until()
    }

    /// The permit of the running attempt.
    fn permit(&self) -> Option<core::Permit> {
        match &self.stage {
            Stage::Lane(entry) => Some(entry.permit),
            Stage::Succeeded => None,
            Stage::Driven(driven) => match &driven.selected {
                Some(selected) => selected.permit,
                None => driven.task.permit(),
            },
        }
    }
}

#[pymethods]
impl Call {
    /// What to do next, and 0 once the call is ready to `finish`.
    #[inline]
    pub fn step(&mut self) -> u8 {
        match &mut self.stage {
            Stage::Lane(entry) => lane::step(entry.allowance),
            Stage::Succeeded => DONE,
            Stage::Driven(driven) => driven.step(),
        }
    }

    /// The running attempt's time limit. It ends with the attempt, even if it is never exited.
    fn limit<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, Limit>> {
        let limit = Bound::new(py, Limit::new(self.time().clone(), self.until()))?;
        self.limit = Some(limit.clone().unbind());
        if !self.awaits {
            self.watch_thread();
        }
        Ok(limit)
    }

    /// What to await in place of the attempt's coroutine, so that its loop's pauses are known.
    fn watched<'py>(
        &mut self,
        coroutine: Object<'py>,
        checks: &Bound<'py, Checks>,
    ) -> PyResult<Object<'py>> {
        self.watch_loop(coroutine, checks)
    }

    #[inline]
    pub fn awaits(&self) -> bool {
        self.awaits
    }

    /// Turns a sync call into an async one. An attempt that is running goes on.
    pub fn make_async(&mut self, py: Python<'_>) -> PyResult<()> {
        self.awaits = true;
        self.leave_limit(py)
    }

    fn is_limited(&mut self) -> bool {
        self.until() != NEVER
    }

    /// The running attempt's probe, if it is one.
    fn probe(&self, py: Python<'_>) -> Option<Probe> {
        Probe::of(self.plan.get().circuit.bind(py), self.permit()?)
    }

    fn falls_back(&mut self) -> bool {
        matches!(self.instruction(), Some(Instruction::Done(ending)) if ending.fallback)
    }

    /// Gives the seconds until the wait or the attempt is over, or `None` for no end in real time.
    /// If it is over sooner, `callback` is called, once and from any thread.
    #[pyo3(signature = (callback, blocking=false))]
    fn watch(&mut self, callback: Py<PyAny>, blocking: bool) -> Option<f64> {
        let (until, delay, signal) = match (self.running(), &mut self.stage) {
            // A signal of its own, since the queue may yet wake the old one.
            (Some(Running { until, .. }), _) => (until, false, Signal::new()),
            (_, Stage::Driven(driven)) => match driven.task.next_instruction() {
                Instruction::Wait { until, delay } => {
                    (until, delay, driven.signal.get_or_insert_with(Signal::new).clone())
                }
                _ => return Some(0.0),
            },
            _ => return Some(0.0),
        };
        match self.plan.get().circuit.get().engine.time() {
            Time::Manual(clock) if blocking && delay && until != NEVER => {
                if signal.watch(callback) {
                    clock.advance_to(until);
                }
                Some(0.0)
            }
            time => signal.watch_until(time, until, callback, &mut self.alarm),
        }
    }

    /// The attempt that a hedged call is to run, or is running already.
    fn attempt(&mut self) -> Option<Attempt> {
        Some(Attempt::new(self.time().clone(), self.running()?))
    }

    /// Makes this the attempt that the next report is about.
    fn select(&mut self, attempt: &mut Attempt) {
        self.select_attempt(attempt);
    }

    /// As `watch`, for the time at which a hedged call is to `resume` if no attempt has ended.
    fn watch_hedges(&mut self, callback: Py<PyAny>) -> Option<f64> {
        self.watch_resume_at(callback)
    }

    /// Carries on after a wait.
    fn resume(&mut self, py: Python<'_>) -> PyResult<()> {
        self.alarm = None;
        self.driven(py).map_or(Ok(()), |(driven, plan)| driven.resume(py, plan))?;
        self.inject(py)
    }

    /// The target gave `value`. True if that is all, and the caller gets it as it is. If it is a
    /// coroutine that a decorated function gave, the call now `awaits` it.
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
    fn streaming(&mut self, py: Python<'_>) -> PyResult<()> {
        // Only a call that was not known to give a generator is on the lane.
        if let Stage::Lane(_) = self.stage {
            self.resume(py)?;
        }
        let (now, pause) = (self.time().now(), self.end_watch(false));
        self.alarm = None;
        if let Stage::Driven(driven) = &mut self.stage {
            driven.task.set_pause(pause);
            driven.task.first_item(now);
            // The core must hear of it now, or a long stream would look like a hang.
            driven.drive(py, self.plan.get(), Input::Resume)?;
        }
        Ok(())
    }

    /// A generator has ended.
    fn exhausted(&mut self, py: Python<'_>) -> PyResult<()> {
        self.report(py, Report::Success, None)
    }

    /// Returns or raises what the caller gets. The arguments are for the fallback.
    pub fn finish<'py>(
        &mut self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        self.answer(args, kwargs)
    }

    /// What `finish` gave has been awaited or iterated, as far as it needs that, and did not raise.
    pub fn answered(&mut self, py: Python<'_>) -> PyResult<()> {
        self.log_hidden_error(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.plan)?;
        visit.call(&self.value)?;
        self.watch.as_ref().map_or(Ok(()), |watch| watch.traverse(&visit))?;
        let Stage::Driven(driven) = &self.stage else { return Ok(()) };
        visit.call(&driven.fallback)?;
        visit.call(&driven.hidden_error)?;
        driven.objects.traverse(&visit)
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
