//! Makes the errors of `_errors.py`, and reads the user's.

use libbreaker_core::options::{Unit, parse};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Reason, Rejection, injected_message, timeout_message};
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::{intern, prelude::*};

use crate::circuit::Circuit;
use crate::convert::{self, seconds};
use crate::interpreter::{Object, call, call_method, imported};
use crate::rejection::add_cause;

/// `summary` is a custom state's, which replaces the core's.
pub fn rejection<'py>(
    circuit: &Bound<'py, Circuit>,
    rejection: &Rejection,
    summary: Option<Py<PyAny>>,
) -> PyResult<Object<'py>> {
    let (py, name) = (circuit.py(), circuit.get().engine.name());
    let open = rejection.reason == Reason::Open;
    let class = match open {
        true => imported!(py, "libbreaker._errors", "CircuitOpenError")?,
        false => imported!(py, "libbreaker._errors", "RejectedError")?,
    };
    let error = convert::blank(class, &(rejection.message(name),).into_pyobject(py)?)?;
    error.setattr(intern!(py, "retry_after"), rejection.retry_after.map(seconds))?;
    error.setattr(intern!(py, "breaker_info"), py.None())?;
    if open {
        add_cause(circuit, &error)?;
    } else {
        // The class's defaults are those of an open circuit, whose message is its summary.
        error.setattr(intern!(py, "reason"), rejection.reason.name())?;
        error.setattr(intern!(py, "summary"), rejection.summary.text(name))?;
    }
    if let Some(summary) = summary {
        error.setattr(intern!(py, "summary"), summary)?;
    }
    Ok(error)
}

/// `class` is an HTTP adapter's own.
pub fn timeout<'py>(
    py: Python<'py>,
    name: &str,
    allowed: Nanos,
    class: Option<&Py<PyAny>>,
) -> PyResult<Object<'py>> {
    let class = match class {
        Some(class) => class.bind(py),
        None => imported!(py, "libbreaker._errors", "CallTimeoutError")?,
    };
    call(class, (timeout_message(name, allowed),))
}

pub fn injected<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    call(imported!(py, "libbreaker._errors", "InjectedError")?, (injected_message(name),))
}

/// The error of a `store_error` event that no Python code raised.
pub fn store(py: Python<'_>, message: &str) -> PyResult<Py<PyAny>> {
    call(imported!(py, "libbreaker._errors", "BreakerError")?, (message,)).map(Bound::unbind)
}

/// The error for an awaitable that a sync form cannot await. `giver` is the target or the fallback.
pub fn misuse(giver: &str, awaitable: &Object<'_>, returning: bool) -> PyErr {
    let py = awaitable.py();
    // Closed, a coroutine does not go on to warn that it was never awaited.
    if imported!(py, "types", "CoroutineType").is_ok_and(|it| awaitable.is_exact_instance(it)) {
        drop(call_method(awaitable, intern!(py, "close"), ()));
    }
    let form = if returning { "try_execute_async" } else { "execute_async" };
    PyTypeError::new_err(format!(
        "the {giver} of a sync call gave an awaitable; use {form}, or decorate an `async def`"
    ))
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

/// Turns an error of a listener, a monitor or a custom state into a warning, and gives `None`. An
/// interruption stays an error, as does the `RecursionError` when there is no stack left to warn.
pub fn or_warn<T>(
    py: Python<'_>,
    result: PyResult<T>,
    culprit: impl FnOnce() -> String,
) -> PyResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_interruption(error.value(py)) => Err(error),
        Err(error) => {
            let warn = imported!(py, "libbreaker._events", "warn")?;
            call(warn, (culprit(), error.into_value(py))).map(|_| None)
        }
    }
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
