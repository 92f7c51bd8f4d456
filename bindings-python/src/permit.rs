//! Permits, for calls that the user runs.

use std::sync::atomic::{AtomicBool, Ordering::AcqRel};

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::NEVER;
use libbreaker_core::{self as core, Report};
use libbreaker_host::Exit;
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use crate::circuit::Circuit;
use crate::driver::{Objects, drive};
use crate::interpreter::{Object, while_dropping};
use crate::probe::{self, Probe};
use crate::{errors, events, rejection};

/// An admitted call, to be settled once. Settling it again does nothing, and dropping it ignores it.
#[pyclass(frozen, module = "libbreaker")]
pub struct Permit {
    circuit: Py<Circuit>,
    permit: core::Permit,
    /// What a custom state gave for it.
    token: Option<Py<PyAny>>,
    probe: Option<Probe>,
    settled: AtomicBool,
}

impl Permit {
    pub fn start(circuit: &Bound<'_, Circuit>) -> PyResult<Self> {
        let mut permit = circuit.get().engine.enter(true).map(|entry| entry.permit);
        let mut objects = Objects::default();
        if permit.is_none() {
            let task = &mut Task::default();
            probe::join(circuit, task)?;
            drive(circuit, None, task, &mut objects, Input::Start)?;
            permit = task.permit();
        }
        let Some(permit) = permit else {
            let rejection = objects.made.expect("a refused permit has its rejection");
            return Err(PyErr::from_value(rejection.into_bound(circuit.py())));
        };
        let (probe, circuit) = (Probe::of(circuit, permit), circuit.clone().unbind());
        Ok(Self { circuit, permit, token: objects.token, probe, settled: false.into() })
    }

    fn settle(&self, py: Python<'_>, report: Report, error: Option<&Object<'_>>) -> PyResult<()> {
        let circuit = self.circuit.bind(py);
        if self.settled.swap(true, AcqRel) {
            return Ok(());
        }
        if report == Report::Success {
            match circuit.get().engine.leave(&self.permit, NEVER) {
                Exit::Counted => return Ok(()),
                Exit::Heard(took) => return events::emit_success(circuit, took),
                Exit::Shut => {}
            }
        }
        let objects = &mut Objects {
            reported: error.map(|error| error.clone().unbind()),
            token: self.token.as_ref().map(|token| token.clone_ref(py)),
            ..Objects::default()
        };
        let task = &mut Task::for_permit(self.permit);
        drive(circuit, None, task, objects, Input::Ended { attempt: 1, report })
    }
}

#[pymethods]
impl Permit {
    /// The dependency worked.
    fn success(&self, py: Python<'_>) -> PyResult<()> {
        self.settle(py, Report::Success, None)
    }

    /// The dependency failed. `retry_after`, by default the error's, is the wait that it asked for.
    #[pyo3(signature = (error=None, retry_after=None))]
    fn failure(
        &self,
        py: Python<'_>,
        error: Option<&Object<'_>>,
        retry_after: Option<&Object<'_>>,
    ) -> PyResult<()> {
        // The failure counts even if its wait is refused.
        let given = retry_after.map(errors::wait).transpose();
        let retry_after = given.as_ref().ok().and_then(|wait| *wait);
        let retry_after = retry_after.or_else(|| errors::asked_wait(error?));
        let refusal = |error| rejection::as_refusal(self.circuit.get(), error, |_| Ok(false));
        let refusal = error.map_or(Ok(None), refusal)?;
        self.settle(py, refusal.unwrap_or(Report::Failure { retry_after, retry: false }), error)?;
        given.map(drop)
    }

    /// The call says nothing about the dependency.
    fn ignore(&self, py: Python<'_>) -> PyResult<()> {
        self.settle(py, Report::Ignored, None)
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().probe.as_ref().map_or(Ok(()), |probe| probe.enter(this.py()))?;
        Ok(this)
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Object<'_>,
        error: Option<&Object<'_>>,
        _traceback: &Object<'_>,
    ) -> PyResult<()> {
        let py = _kind.py();
        let exited = self.probe.as_ref().map_or(Ok(()), |probe| probe.exit(py));
        let Some(error) = error else { return self.success(py).and(exited) };
        let report = Circuit::classify(self.circuit.bind(py), error);
        self.settle(py, *report.as_ref().unwrap_or(&Report::Ignored), Some(error))?;
        report.and(exited)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)?;
        visit.call(&self.token)?;
        self.probe.as_ref().map_or(Ok(()), |probe| probe.traverse(&visit))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if !*self.settled.get_mut() {
            while_dropping(|py| self.ignore(py));
        }
    }
}
