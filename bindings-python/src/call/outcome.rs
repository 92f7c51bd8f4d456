//! Classifies what an attempt gave, and reports it.

use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::{Report, timeout_message};
use pyo3::exceptions::PyTypeError;
use pyo3::{ffi, intern, prelude::*};

use super::{Call, DONE, Stage, WAIT};
use crate::circuit::Circuit;
use crate::errors::{self, is_interruption};
use crate::interpreter::{Object, call, call_method, imported};

const CANCELLED: Report = Report::Cancelled { timed_out: false };

impl Call {
    #[inline]
    pub(super) fn take_value(&mut self, value: &Object<'_>) -> PyResult<bool> {
        let plan = self.plan.get();
        let misused = !plan.awaits && is_awaitable(value);
        if misused || plan.client.is_some() || plan.circuit.get().judges_values.load(Relaxed) {
            match self.judge(value, misused) {
                Ok(None) => {}
                Ok(Some(error)) => {
                    let report =
                        Report::Failure { retry_after: errors::asked_wait(&error), retry: true };
                    return self.fail(Ok(report), error, Some(value)).map(|()| false);
                }
                Err(raised) => return self.fail(Err(raised), value.clone(), None).map(|()| false),
            }
        }
        match &self.stage {
            Stage::Lane(permit) if plan.circuit.get().engine.succeed(permit) => {
                self.stage = Stage::Idle;
            }
            _ => {
                let late = self.is_late().then(|| self.timeout_error(value.py())).transpose()?;
                self.error = None;
                self.report(value.py(), Report::Success, late)?;
            }
        }
        let returning = self.plan.get().returning;
        if returning {
            self.value = Some(value.clone().unbind());
        }
        Ok(!returning)
    }

    /// The error that a value stands for, if it is a failure.
    fn judge<'py>(&self, value: &Object<'py>, misused: bool) -> PyResult<Option<Object<'py>>> {
        let (py, plan) = (value.py(), self.plan.get());
        if misused {
            return Err(self.misuse("target", value));
        }
        if let Some(client) = &plan.client {
            let error = call(client.judge.bind(py), (value,))?;
            if !error.is_none() {
                return Ok(Some(error));
            }
        }
        let failed = Circuit::ask(plan.circuit.bind(py), intern!(py, "_fail_if"), value)?;
        let name = plan.circuit.get().engine.name();
        (failed == Some(true)).then(|| errors::failed_result(name, value)).transpose()
    }

    pub(super) fn take_error(&mut self, error: &Object<'_>) -> PyResult<()> {
        let (py, plan) = (error.py(), self.plan.get());
        let report = match self.step() {
            // A listener was interrupted after the call had ended.
            DONE => return Err(PyErr::from_value(error.clone())),
            // Only a signal's handler or the event loop raises during a wait.
            WAIT => Ok(CANCELLED),
            _ if plan.client.is_some() && !is_interruption(error) && self.is_late() => {
                return self.take_timeout(py, Some(error));
            }
            _ => Circuit::classify(plan.circuit.bind(py), error),
        };
        self.fail(report, error.clone(), None)
    }

    pub(super) fn take_timeout(
        &mut self,
        py: Python<'_>,
        cause: Option<&Object<'_>>,
    ) -> PyResult<()> {
        let error = self.timeout_error(py)?;
        if cause.is_some() {
            error.setattr(intern!(py, "__cause__"), cause)?;
        }
        self.fail(Ok(Report::TimedOut { retry: true, runs_on: false }), error, None)
    }

    /// Reports an attempt that did not succeed. If `report` is a classifier's error, that error
    /// takes the place of the attempt's.
    fn fail<'py>(
        &mut self,
        report: PyResult<Report>,
        error: Object<'py>,
        value: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let py = error.py();
        self.leave_lane(py);
        let (report, error, value) = match report.and_then(|it| self.narrow_retry(it, &error)) {
            Ok(report) => (report, error, value),
            Err(raised) if is_interruption(raised.value(py)) => {
                (CANCELLED, errors::replacing(raised, &error), None)
            }
            Err(raised) => {
                self.own_fault = true;
                (Report::Ignored, errors::replacing(raised, &error), None)
            }
        };
        self.value = value.map(|value| value.clone().unbind());
        self.error = Some(error.clone().unbind());
        self.report(py, report, Some(error))
    }

    fn narrow_retry(&self, mut report: Report, error: &Object<'_>) -> PyResult<Report> {
        let (py, plan) = (error.py(), self.plan.get());
        if let Report::Failure { retry, .. } | Report::TimedOut { retry, .. } = &mut report {
            *retry = matches!(&self.stage, Stage::Driven(call, _) if call.may_retry())
                && plan.client.as_ref().is_none_or(|client| client.may_retry)
                && Circuit::ask(plan.circuit.bind(py), intern!(py, "_retry_if"), error)?
                    != Some(false);
        }
        Ok(report)
    }

    pub(super) fn timeout_error<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let plan = self.plan.get();
        let allowed = if let Stage::Driven(call, _) = &self.stage { call.allowed() } else { None };
        let class = match &plan.client {
            Some(client) => client.timeout_error.bind(py),
            None => imported!(py, "libbreaker._errors", "CallTimeoutError")?,
        };
        call(class, (timeout_message(plan.circuit.get().engine.name(), allowed.unwrap_or(0)),))
    }

    /// The error for an awaitable that a sync form cannot await.
    pub(super) fn misuse(&self, giver: &str, awaitable: &Object<'_>) -> PyErr {
        let py = awaitable.py();
        // Closed, a coroutine does not go on to warn that it was never awaited.
        if imported!(py, "types", "CoroutineType").is_ok_and(|it| awaitable.is_exact_instance(it)) {
            drop(call_method(awaitable, intern!(py, "close"), ()));
        }
        let form = if self.plan.get().returning { "try_execute_async" } else { "execute_async" };
        PyTypeError::new_err(format!(
            "the {giver} of a sync call gave an awaitable; use {form}, or decorate an `async def`"
        ))
    }
}

#[inline]
pub(super) fn is_awaitable(value: &Object<'_>) -> bool {
    // SAFETY: the type of a live object is live, and the slot is only compared with null.
    unsafe { !ffi::PyType_GetSlot(value.get_type_ptr(), ffi::Py_am_await).is_null() }
}
