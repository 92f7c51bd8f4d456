//! What the caller gets from a call.

use libbreaker_core::Status;
use libbreaker_core::protocol::{ErrorSource, MonitorMethod};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{intern, prelude::*};

use super::{Call, Stage};
use crate::errors::misuse;
use crate::interpreter::{Object, call, imported, is_awaitable};
use crate::{convert, events};

impl Call {
    pub(super) fn answer<'py>(
        &mut self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, plan) = (args.py(), self.plan.get());
        let value = self.value.take().map(|value| value.into_bound(py));
        let Stage::Driven(driven) = &mut self.stage else {
            return result(py, Status::Ok, value, None, 1);
        };
        let ending = driven.task.ending().expect("a call is finished only once it is done");
        // Taken, since the error's traceback holds the frame that holds this call.
        let (reported, made) = (driven.objects.reported.take(), driven.objects.made.take());
        let error = match ending.error {
            ErrorSource::Reported => reported.map(|error| error.into_bound(py)),
            ErrorSource::Made => made.map(|error| error.into_bound(py)),
            _ => None,
        };
        match (value, error, driven.fallback.as_ref().filter(|_| ending.fallback)) {
            (_, Some(error), _) if ending.status == Status::Cancelled || driven.must_raise => {
                Err(PyErr::from_value(error))
            }
            (value, error, _) if plan.returning => {
                result(py, ending.status, value, error, ending.attempts)
            }
            (_, error, Some(fallback)) => {
                let mut value = fallback.bind(py).clone();
                if value.is_callable() {
                    let call_fallback = imported!(py, "libbreaker._fallback", "call_fallback")?;
                    value = call(call_fallback, (fallback, &error, args, kwargs))?;
                    if !self.awaits && is_awaitable(&value) {
                        return Err(misuse("fallback", &value, plan.returning));
                    }
                }
                driven.hidden_error = error.filter(|_| ending.log_error).map(Bound::unbind);
                Ok(value)
            }
            (None, Some(error), None) => Err(PyErr::from_value(error)),
            (value, ..) => Ok(value.unwrap_or_else(|| py.None().into_bound(py))),
        }
    }

    pub(super) fn log_hidden_error(&mut self, py: Python<'_>) -> PyResult<()> {
        let Stage::Driven(driven) = &mut self.stage else { return Ok(()) };
        let Some(error) = driven.hidden_error.take() else { return Ok(()) };
        let circuit = self.plan.get().circuit.bind(py);
        events::tell_monitor(circuit, MonitorMethod::LogError, 0, Some(&error))
    }
}

/// The `Result` of a returning form.
fn result<'py>(
    py: Python<'py>,
    status: Status,
    value: Option<Object<'py>>,
    error: Option<Object<'py>>,
    attempts: u32,
) -> PyResult<Object<'py>> {
    let fields = PyDict::new(py);
    fields.set_item(intern!(py, "status"), status.name())?;
    fields.set_item(intern!(py, "value"), value)?;
    fields.set_item(intern!(py, "error"), error)?;
    fields.set_item(intern!(py, "attempts"), attempts)?;
    convert::instance(imported!(py, "libbreaker._values", "Result")?, &fields)
}
