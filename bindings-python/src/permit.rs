//! The token protocol.

use std::sync::atomic::{AtomicBool, Ordering::AcqRel};

use libbreaker_core::{self as core, Report};
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use crate::backing::Token;
use crate::circuit::{About, Circuit, News};
use crate::errors;
use crate::interpreter::{Object, while_dropping};

/// An admitted call, to be settled once. Settling it again does nothing, and dropping it ignores it.
#[pyclass(frozen, module = "libbreaker")]
pub struct Permit {
    circuit: Py<Circuit>,
    permit: core::Permit,
    token: Token,
    settled: AtomicBool,
}

impl Permit {
    pub fn start(circuit: &Bound<'_, Circuit>) -> PyResult<Self> {
        let (engine, news, mut token) = (&circuit.get().engine, &mut News::default(), None);
        let mut verdict = engine.admit(Some(engine.time().now())).map(Ok);
        let visited = match verdict {
            Some(_) => Ok(()),
            None => Circuit::admit(circuit, news, &mut token, |breaker, turn| {
                verdict.insert(breaker.start(turn)).ok()
            }),
        };
        let (circuit_ref, settled) = (circuit.clone().unbind(), false.into());
        let started = verdict.map(|verdict| {
            verdict.map(|permit| Self { circuit: circuit_ref, permit, token, settled })
        });
        visited?;
        match started.expect("a visit that raised nothing has a verdict") {
            Ok(permit) => Circuit::publish(circuit, news, &About::default()).map(|()| permit),
            Err(rejection) => {
                let error = Circuit::rejection_error(circuit, &rejection)?;
                let about = About { last: Some(&error), rejected: true, ..About::default() };
                Circuit::publish(circuit, news, &about)?;
                Err(PyErr::from_value(error))
            }
        }
    }

    fn settle(&self, py: Python<'_>, report: Report, error: Option<&Object<'_>>) -> PyResult<()> {
        let circuit = self.circuit.bind(py);
        if self.settled.swap(true, AcqRel)
            || report == Report::Success && circuit.get().engine.succeed(&self.permit)
        {
            return Ok(());
        }
        let news = &mut News::default();
        Circuit::settle(circuit, news, self.token.as_ref(), error, |breaker, turn| {
            breaker.settle(self.permit, report, turn);
        })?;
        Circuit::publish(circuit, news, &About { attempt: error, ..About::default() })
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
        self.settle(py, Report::Failure { retry_after, retry: false }, error)?;
        given.map(drop)
    }

    /// The call says nothing about the dependency.
    fn ignore(&self, py: Python<'_>) -> PyResult<()> {
        self.settle(py, Report::Ignored, None)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Object<'_>,
        error: Option<&Object<'_>>,
        _traceback: &Object<'_>,
    ) -> PyResult<()> {
        let py = _kind.py();
        let Some(error) = error else { return self.success(py) };
        let report = Circuit::classify(self.circuit.bind(py), error);
        self.settle(py, *report.as_ref().unwrap_or(&Report::Ignored), Some(error))?;
        report.map(drop)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)?;
        visit.call(&self.token)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if !*self.settled.get_mut() {
            while_dropping(|py| self.ignore(py));
        }
    }
}
