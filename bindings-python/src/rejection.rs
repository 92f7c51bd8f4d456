//! Rejections that come back as a target's error, and the failure that is a rejection's cause.

use std::collections::HashSet;

use libbreaker_core::Report;
use pyo3::exceptions::{PyBaseException, PyBaseExceptionGroup};
use pyo3::{intern, prelude::*};

use crate::call_info::CallInfo;
use crate::circuit::Circuit;
use crate::errors::asked_wait;
use crate::interpreter::{Object, imported};

/// Whether the error is any breaker's rejection.
pub fn is_rejection(error: &Object<'_>) -> bool {
    is_a(error, imported!(error.py(), "libbreaker._errors", "RejectedError"))
}

/// Quicker than `isinstance`, which goes on to ask for `__class__`.
fn is_a(error: &Object<'_>, class: PyResult<&Object<'_>>) -> bool {
    class.and_then(|class| error.get_type().is_subclass(class)).unwrap_or(false)
}

/// Whether the error is this breaker's rejection for being open.
fn is_own(circuit: &Circuit, error: &Object<'_>) -> bool {
    is_a(error, imported!(error.py(), "libbreaker._errors", "CircuitOpenError"))
        && CallInfo::of(error).is_some_and(|info| info.get().is_from(circuit))
}

fn members<'py>(error: &Object<'py>) -> Option<Vec<Object<'py>>> {
    let group = error.cast::<PyBaseExceptionGroup>().ok()?;
    group.getattr(intern!(error.py(), "exceptions")).and_then(|it| it.extract()).ok()
}

/// The report for a rejection, or for a group of rejections and errors that are `ignored`.
pub fn as_refusal<'py>(
    circuit: &Circuit,
    error: &Object<'py>,
    ignored: impl Fn(&Object<'py>) -> PyResult<bool>,
) -> PyResult<Option<Report>> {
    if !is_rejection(error) && !error.is_instance_of::<PyBaseExceptionGroup>() {
        return Ok(None);
    }
    let (mut left, mut rejections, mut others) = (vec![error.clone()], vec![], vec![]);
    while let Some(error) = left.pop() {
        match members(&error) {
            Some(members) => left.extend(members),
            None if is_rejection(&error) => rejections.push(error),
            None => others.push(error),
        }
    }
    for other in others {
        if rejections.is_empty() || !ignored(&other)? {
            return Ok(None);
        }
    }
    let retry_after = rejections.iter().filter_map(asked_wait).max();
    let own = rejections.iter().any(|rejection| is_own(circuit, rejection));
    Ok(Some(Report::Refused { retry_after, retry: true, own }))
}

/// Keeps the failure that has opened the circuit, or with `None` drops it.
pub fn keep_cause(circuit: &Bound<'_, Circuit>, failure: Option<&Py<PyAny>>) -> PyResult<()> {
    let py = circuit.py();
    let failure = failure.map(|it| it.bind(py)).filter(|it| it.is_instance_of::<PyBaseException>());
    if let Some(failure) = failure {
        forget_earlier_causes(circuit.get(), failure);
    }
    circuit.setattr(intern!(py, "_cause"), failure)
}

/// A probe that is made while a rejection is handled has that as its context. Left alone, the
/// failures of a long outage would so form one chain, and none of them would ever be freed.
fn forget_earlier_causes(circuit: &Circuit, failure: &Object<'_>) {
    let (py, mut left, mut seen) = (failure.py(), vec![failure.clone()], HashSet::new());
    while let Some(object) = left.pop() {
        if !seen.insert(object.as_ptr()) {
            continue;
        }
        let error = PyErr::from_value(object.clone());
        if is_own(circuit, &object) {
            error.set_cause(py, None);
        }
        let linked = [error.cause(py), error.context(py)].into_iter().flatten();
        left.extend(linked.map(|error| error.value(py).clone().into_any()));
        left.extend(members(&object).unwrap_or_default());
    }
}

/// Gives an open circuit's rejection the failure that is kept, if there is one.
pub fn add_cause(circuit: &Bound<'_, Circuit>, rejection: &Object<'_>) -> PyResult<()> {
    match circuit.getattr(intern!(circuit.py(), "_cause")) {
        Ok(cause) if !cause.is_none() => rejection.setattr(intern!(cause.py(), "__cause__"), cause),
        _ => Ok(()),
    }
}
