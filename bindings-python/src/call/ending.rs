//! What listeners and the caller get from a call.

use libbreaker_core::{self as core, Answer, Done, Status, Step};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{intern, prelude::*};

use super::outcome::is_awaitable;
use super::{Call, CallInfo, Stage};
use crate::circuit::{About, Circuit, News};
use crate::convert::{self, seconds};
use crate::errors::is_interruption;
use crate::interpreter::{Object, call, imported};

impl Call {
    /// Publishes the events of a visit, having first made the call's error if the visit ended it.
    pub(super) fn announce<'py>(
        &mut self,
        py: Python<'py>,
        news: &News,
        attempt: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let (plan, mut rejected) = (self.plan.get(), false);
        let circuit = plan.circuit.bind(py);
        if let Stage::Driven(call, Step::Done(done)) = &self.stage {
            match (done.answer, call.rejection()) {
                (Answer::Rejection, Some(rejection)) => {
                    rejected = true;
                    self.error = Some(Circuit::rejection_error(circuit, &rejection)?.unbind());
                }
                (Answer::Timeout, _) if self.error.is_none() => {
                    self.error = Some(self.timeout_error(py)?.unbind());
                }
                _ => {}
            }
            if let Some(error) = &self.error {
                self.attach_details(error.bind(py), call, done, news);
            }
            if done.fallback {
                Circuit::tell_state(circuit, intern!(py, "fallback"), (&self.error,))?;
            }
        }
        let (command, last) = (plan.command.as_deref(), self.error.as_ref().map(|it| it.bind(py)));
        Circuit::publish(circuit, news, &About { command, attempt, last, rejected })
    }

    fn attach_details(&self, error: &Object<'_>, call: &core::Call, done: &Done, news: &News) {
        let (py, plan) = (error.py(), self.plan.get());
        if is_interruption(error) {
            return;
        }
        let info = CallInfo {
            breaker: plan.circuit.get().engine.name().clone(),
            command: plan.command.clone(),
            bulkhead: news.bulkhead.clone(),
            status: done.status.name().into(),
            attempts: call.attempts(),
            elapsed: seconds(call.elapsed()),
            timeout: call.allowed().map(seconds),
        };
        // An error that refuses new attributes goes without.
        drop(error.setattr(intern!(py, "breaker_info"), info));
    }

    pub(super) fn deliver<'py>(
        &mut self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, plan) = (args.py(), self.plan.get());
        // Taken, since the error's traceback holds the frame that holds this call.
        let [value, error] =
            [self.value.take(), self.error.take()].map(|it| it.map(|it| it.into_bound(py)));
        let (status, attempts, fallback) = match &self.stage {
            Stage::Driven(call, Step::Done(done)) => {
                (done.status, call.attempts(), self.fallback.as_ref().filter(|_| done.fallback))
            }
            _ => (Status::Ok, 1, None),
        };
        match (value, error, fallback.map(|fallback| fallback.bind(py))) {
            (_, Some(error), _) if status == Status::Cancelled || self.own_fault => {
                Err(PyErr::from_value(error))
            }
            (value, error, _) if plan.returning => {
                let fields = PyDict::new(py);
                fields.set_item(intern!(py, "status"), status.name())?;
                fields.set_item(intern!(py, "value"), value)?;
                fields.set_item(intern!(py, "error"), error)?;
                fields.set_item(intern!(py, "attempts"), attempts)?;
                convert::instance(imported!(py, "libbreaker._values", "Result")?, &fields)
            }
            (_, error, Some(fallback)) if fallback.is_callable() => {
                let shaped = imported!(py, "libbreaker._fallback", "call_fallback")?;
                let value = call(shaped, (fallback, error, args, kwargs))?;
                if !plan.awaits && is_awaitable(&value) {
                    return Err(self.misuse("fallback", &value));
                }
                Ok(value)
            }
            (.., Some(fallback)) => Ok(fallback.clone()),
            (None, Some(error), None) => Err(PyErr::from_value(error)),
            (value, ..) => Ok(value.unwrap_or_else(|| py.None().into_bound(py))),
        }
    }
}
