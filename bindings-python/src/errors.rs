//! Makes the errors of `_errors.py`, and reads the user's.

use libbreaker_core::options::{Unit, parse};
use libbreaker_core::time::Nanos;
use libbreaker_core::{ConfigError, Reason, Rejection};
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
    let open = rejection.reason == Reason::Open;
    let class = match open {
        true => imported!(py, "libbreaker._errors", "CircuitOpenError")?,
        false => imported!(py, "libbreaker._errors", "RejectedError")?,
    };
    let error = convert::blank(class, &(rejection.message(name),).into_pyobject(py)?)?;
    error.setattr(intern!(py, "retry_after"), rejection.retry_after.map(seconds))?;
    error.setattr(intern!(py, "breaker_info"), py.None())?;
    // The class's defaults are those of an open circuit, whose message is its summary.
    if !open {
        error.setattr(intern!(py, "reason"), rejection.reason.name())?;
        error.setattr(intern!(py, "summary"), rejection.summary.text(name))?;
    }
    if let Some(summary) = summary {
        error.setattr(intern!(py, "summary"), summary)?;
    }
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
