//! The attempts of a hedged call. `_hedging.py` runs each in a task of its own.

use libbreaker_core::protocol::Instruction;
use libbreaker_core::time::NEVER;
use libbreaker_host::{Alarm, Time};
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use super::{Call, DONE, Running, Stage};
use crate::clock::Signal;
use crate::interpreter::Object;
use crate::limit::Limit;
use crate::pause::{Checks, Steps, Watch};

/// What a call with one attempt at a time keeps by itself. Its methods are those of [`Call`].
#[pyclass]
pub struct Attempt {
    time: Time,
    running: Running,
    watch: Option<Watch>,
    alarm: Option<Box<Alarm>>,
}

impl Attempt {
    pub(super) fn new(time: Time, running: Running) -> Self {
        Self { time, running, watch: None, alarm: None }
    }
}

#[pymethods]
impl Attempt {
    #[getter]
    fn number(&self) -> u32 {
        self.running.number
    }

    fn is_limited(&self) -> bool {
        self.running.until != NEVER
    }

    fn limit(&self) -> Limit {
        Limit::new(self.time.clone(), self.running.until)
    }

    fn watch(&mut self, callback: Py<PyAny>) -> Option<f64> {
        Signal::new().watch_until(&self.time, self.running.until, callback, &mut self.alarm)
    }

    fn watched<'py>(
        &mut self,
        coroutine: Object<'py>,
        checks: &Bound<'py, Checks>,
    ) -> PyResult<Object<'py>> {
        if !matches!(self.time, Time::System) {
            return Ok(coroutine);
        }
        let steps = Bound::new(checks.py(), Steps::new(coroutine.unbind()))?;
        self.watch = Some(Watch::on_loop(checks, &steps)?);
        Ok(steps.into_any())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.watch.as_ref().map_or(Ok(()), |watch| watch.traverse(&visit))
    }
}

impl Call {
    /// For a call that began as a sync one, and whose target has turned out to give coroutines.
    pub fn allow_hedges(&mut self, py: Python<'_>) -> PyResult<()> {
        let goes_on = self.step() != DONE;
        // The lane is closed while there is a `hedge_after`.
        let (Stage::Driven(driven), true) = (&mut self.stage, goes_on) else { return Ok(()) };
        driven.task.allow_hedges();
        self.resume(py)
    }

    pub(super) fn select_attempt(&mut self, attempt: &mut Attempt) {
        attempt.alarm = None;
        if let Stage::Driven(driven) = &mut self.stage {
            (driven.selected, self.watch) = (Some(attempt.running.into()), attempt.watch.take());
        }
    }

    pub(super) fn watch_resume_at(&mut self, callback: Py<PyAny>) -> Option<f64> {
        let Stage::Driven(driven) = &mut self.stage else { return None };
        let Instruction::Run { resume_at, .. } = driven.task.next_instruction() else {
            return None;
        };
        let time = self.plan.get().circuit.get().engine.time();
        Signal::new().watch_until(time, resume_at, callback, &mut self.alarm)
    }
}
