//! Classifies what an attempt gave, and reports it.

use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::protocol::{Injection, Input, Instruction};
use libbreaker_core::{Outcome, Report};
use pyo3::{intern, prelude::*};

use super::{Call, DONE, Running, Stage, WAIT};
use crate::body::Body;
use crate::circuit::Circuit;
use crate::errors::{self, is_interruption};
use crate::interpreter::{Object, call, is_awaitable, is_coroutine};
use crate::plan::Gives;

const CANCELLED: Report = Report::Cancelled { timed_out: false };
const TIMED_OUT: Report = Report::TimedOut { retry: true, runs_on: false };

impl Call {
    #[inline(always)]
    pub(super) fn take_value(&mut self, value: &Object<'_>) -> PyResult<bool> {
        let plan = self.plan.get();
        let misused = !self.awaits && is_awaitable(value);
        if misused && plan.gives.may_be_coroutines() && is_coroutine(value)? {
            plan.gives.set(Gives::COROUTINES);
            self.make_async(value.py())?;
            return self.allow_hedges(value.py()).map(|()| false);
        }
        if misused || plan.client.is_some() || plan.circuit.get().has_fail_if.load(Relaxed) {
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
        match plan.client {
            None => self.succeed(value.py())?,
            Some(_) => self.succeed_with_body(value)?,
        }
        let returning = self.plan.get().returning;
        if returning {
            self.value = Some(value.clone().unbind());
        }
        Ok(!returning)
    }

    /// Lets an HTTP adapter watch the response's body, unless the response came too late to count
    /// as a success.
    #[inline(never)]
    fn succeed_with_body(&mut self, response: &Object<'_>) -> PyResult<()> {
        let (py, permit, late) = (response.py(), self.permit(), self.is_late());
        self.succeed(py)?;
        let counted = match &self.stage {
            Stage::Driven(driven) => {
                driven.task.judged().map_or(!late, |it| it == Outcome::Success)
            }
            _ => true,
        };
        let plan = self.plan.get();
        let watch = plan.client.as_ref().and_then(|client| client.watch.as_ref());
        if let (Some(watch), Some(permit), true) = (watch, permit, counted) {
            call(watch.bind(py), (response, Body::new(plan.circuit.clone_ref(py), permit)))?;
        }
        Ok(())
    }

    /// The error that a value stands for, if it is a failure.
    fn judge<'py>(&self, value: &Object<'py>, misused: bool) -> PyResult<Option<Object<'py>>> {
        let (py, plan) = (value.py(), self.plan.get());
        if misused {
            return Err(errors::misuse("target", value, plan.returning));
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
        let (py, has_client) = (error.py(), self.plan.get().client.is_some());
        let report = match self.step() {
            // The error is an interruption of the driver, which has already ended the call.
            DONE => return Err(PyErr::from_value(error.clone())),
            // Only a signal's handler or the event loop raises during a wait.
            WAIT => Ok(CANCELLED),
            _ if is_interruption(error) => Ok(CANCELLED),
            _ => match self.ask_blame(error).transpose() {
                // An HTTP client was given the time limit, so its error after that is a timeout.
                None | Some(Ok(Report::Refused { retry: true, .. }))
                    if has_client && self.is_late() =>
                {
                    return self.take_timeout(py, Some(error));
                }
                Some(Ok(Report::Success)) => {
                    self.report(py, Report::Success, None)?;
                    return Err(PyErr::from_value(error.clone()));
                }
                Some(report) => report,
                None => Circuit::classify(self.plan.get().circuit.bind(py), error),
            },
        };
        self.fail(report, error.clone(), None)
    }

    /// The report for an error that an adapter knows is no failure of the dependency.
    fn ask_blame(&mut self, error: &Object<'_>) -> PyResult<Option<Report>> {
        let (py, late, plan) = (error.py(), self.is_late(), self.plan.get());
        let Some(blame) = plan.client.as_ref().and_then(|client| client.blame.as_ref()) else {
            return Ok(None);
        };
        let Some(word) = call(blame.bind(py), (error,))?.extract::<Option<String>>()? else {
            return Ok(None);
        };
        if word == "answered" {
            return Ok(Some(Report::Success));
        }
        let retry = word == "refused"
            && Circuit::classify(plan.circuit.bind(py), error)? != Report::Ignored;
        // Only a refusal stays neutral when it comes late.
        Ok(Some(match retry || late {
            true => Report::Refused { retry_after: None, retry, own: false },
            false => Report::Ignored,
        }))
    }

    pub(super) fn take_timeout(
        &mut self,
        py: Python<'_>,
        cause: Option<&Object<'_>>,
    ) -> PyResult<()> {
        let Some(running) = self.running() else { return Ok(()) };
        let error = self.timeout_error(py, running)?;
        if cause.is_some() {
            error.setattr(intern!(py, "__cause__"), cause)?;
        }
        let report = self.ask_blame(&error);
        self.fail(report.map(|blamed| blamed.unwrap_or(TIMED_OUT)), error, None)
    }

    fn timeout_error<'py>(&self, py: Python<'py>, running: Running) -> PyResult<Object<'py>> {
        let plan = self.plan.get();
        let name = plan.circuit.get().engine.name();
        errors::timeout(py, name, running.allowed.unwrap_or(0), plan.timeout_class())
    }

    /// Ends an attempt that has just started, if the core has picked trouble in place of the target.
    /// So no form sees such an attempt, and an HTTP adapter is not asked whose fault it is.
    #[inline(never)]
    pub(super) fn inject(&mut self, py: Python<'_>) -> PyResult<()> {
        let Some(running) = self.running() else { return Ok(()) };
        match running.injection {
            Injection::Failure => {
                let circuit = self.plan.get().circuit.bind(py);
                let error = errors::injected(py, circuit.get().engine.name())?;
                self.fail(Circuit::classify(circuit, &error), error, None)
            }
            Injection::Timeout => self.fail(Ok(TIMED_OUT), self.timeout_error(py, running)?, None),
            _ => Ok(()),
        }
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
        let (report, error, value) = match report.and_then(|it| self.narrow_retry(it, &error)) {
            Ok(report) => (report, error, value),
            Err(raised) if self.step() == DONE => return Err(raised),
            Err(raised) if is_interruption(raised.value(py)) => {
                (CANCELLED, errors::replacing(raised, &error), None)
            }
            Err(raised) => {
                if let Some((driven, _)) = self.driven(py) {
                    driven.must_raise = true;
                }
                (Report::Ignored, errors::replacing(raised, &error), None)
            }
        };
        self.value = value.map(|value| value.clone().unbind());
        self.report(py, report, Some(error))
    }

    /// Rules out a retry if the adapter's rules or `retry_if` do.
    fn narrow_retry(&mut self, mut report: Report, error: &Object<'_>) -> PyResult<Report> {
        if let Report::Failure { retry: retry @ true, .. }
        | Report::TimedOut { retry: retry @ true, .. }
        | Report::Refused { retry: retry @ true, .. } = &mut report
        {
            *retry = self.plan.get().may_repeat_after(error)? && self.ask_retry_if(error)?;
        }
        Ok(report)
    }

    /// `retry_if` is asked only when there could be a retry.
    fn ask_retry_if(&mut self, error: &Object<'_>) -> PyResult<bool> {
        let py = error.py();
        let Some((driven, plan)) = self.driven(py) else { return Ok(false) };
        let retry_if = plan.circuit.bind(py).getattr(intern!(py, "_retry_if"))?;
        if retry_if.is_none() {
            return Ok(true);
        }
        if driven.task.call().is_none() {
            // A call from the lane has not had its `Run` yet.
            driven.drive(py, plan, Input::Resume)?;
        }
        let may_retry =
            matches!(driven.task.next_instruction(), Instruction::Run { may_retry: true, .. });
        Ok(may_retry && call(&retry_if, (error,))?.is_truthy()?)
    }
}
