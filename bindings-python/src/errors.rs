//! Makes the errors of `_errors.py`, and reads the user's.

use libbreaker::host::core::options::{Unit, parse};
use libbreaker::host::core::time::Nanos;
use libbreaker::host::core::{ConfigError, Reason, Rejection};
use pyo3::exceptions::PyException;
use pyo3::{intern, prelude::*};

use crate::convert::{self, seconds};
use crate::interpreter::{Object, call, imported};

pub fn config_error(error: ConfigError) -> PyErr {
    Python::attach(|py| {
        let class = imported!(py, "libbreaker._errors", "ConfigError");
        class
            .and_then(|class| call(class, (error.message(),)))
            .map_or_else(|e| e, PyErr::from_value)
    })
}

/// `summary` is a custom state's, which replaces the core's.
pub fn rejection<'py>(
    py: Python<'py>,
    name: &str,
    rejection: &Rejection,
    summary: Option<Object<'py>>,
) -> PyResult<Object<'py>> {
    let message = rejection.message(name).into_pyobject(py)?.into_any();
    let (class, own_summary) = match rejection.reason {
        Reason::Open => (imported!(py, "libbreaker._errors", "CircuitOpenError")?, message.clone()),
        _ => (
            imported!(py, "libbreaker._errors", "RejectedError")?,
            rejection.summary.text(name).into_pyobject(py)?.into_any(),
        ),
    };
    let error = convert::blank(class, &(message,).into_pyobject(py)?)?;
    // `open` is the class's own default.
    if rejection.reason != Reason::Open {
        error.setattr(intern!(py, "reason"), rejection.reason.name())?;
    }
    error.setattr(intern!(py, "retry_after"), rejection.retry_after.map(seconds))?;
    error.setattr(intern!(py, "summary"), summary.unwrap_or(own_summary))?;
    Ok(error)
}

pub fn failed_result<'py>(name: &str, value: &Object<'py>) -> PyResult<Object<'py>> {
    let py = value.py();
    let message = format!("the call through breaker {name:?} gave a value that fail_if matched");
    let error = call(imported!(py, "libbreaker._errors", "FailedResultError")?, (message,))?;
    error.setattr(intern!(py, "value"), value)?;
    Ok(error)
}

/// Whether the error is the caller giving up, as are Ctrl-C and a cancelled task.
pub fn is_interruption(error: &Object<'_>) -> bool {
    !error.is_instance_of::<PyException>()
}

/// The error's `retry_after`, if that makes sense as a wait.
pub fn asked_wait(error: &Object<'_>) -> Option<Nanos> {
    let py = error.py();
    // With a default, `getattr` makes no AttributeError, which would cost as much as the whole call.
    let getattr = imported!(py, "builtins", "getattr").ok()?;
    let asked = call(getattr, (error, intern!(py, "retry_after"), py.None())).ok()?;
    (!asked.is_none()).then(|| wait(&asked).ok())?
}

pub fn wait(asked: &Object<'_>) -> PyResult<Nanos> {
    convert::parse(asked, |value| parse::span("retry_after", value, Unit::Seconds))
}

/// The error that a classifier raised, shown as having happened while `judged` was handled.
pub fn replacing<'py>(raised: PyErr, judged: &Object<'py>) -> Object<'py> {
    let py = judged.py();
    if !raised.value(py).is(judged) && judged.is_instance_of::<PyException>() {
        raised.set_context(py, Some(PyErr::from_value(judged.clone())));
    }
    raised.into_value(py).into_bound(py).into_any()
}
