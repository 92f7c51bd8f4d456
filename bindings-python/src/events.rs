//! Calls listeners and the monitor.

use libbreaker_core::EventKind;
use libbreaker_core::protocol::{MonitorMethod, Notice};
use libbreaker_core::time::Nanos;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{intern, prelude::*};

use crate::circuit::Circuit;
use crate::convert::{self, seconds};
use crate::errors::or_warn;
use crate::interpreter::{Object, call, imported};

pub fn emit(
    circuit: &Bound<'_, Circuit>,
    notice: &Notice<'_>,
    error: Option<&Py<PyAny>>,
) -> PyResult<()> {
    let (py, name) = (circuit.py(), &**circuit.get().engine.name());
    let fields = convert::dict(py, notice.event.fields())?;
    fields.set_item(intern!(py, "breaker"), name)?;
    if let Some(bulkhead) = notice.bulkhead {
        fields.set_item(intern!(py, "bulkhead"), bulkhead)?;
    }
    if let Some(command) = notice.command {
        fields.set_item(intern!(py, "command"), command)?;
    }
    if let Some(error) = error {
        fields.set_item(intern!(py, "error"), error)?;
    }
    let kind = fields.as_any().get_item(intern!(py, "kind"))?;
    tell_listeners(circuit, &kind, &convert::instance(event_class(py)?, &fields)?)
}

/// What [`emit`] does for a success on the lane, with no list of fields and no dict.
#[inline(never)]
pub fn emit_success(circuit: &Bound<'_, Circuit>, duration: Nanos) -> PyResult<()> {
    let py = circuit.py();
    let kind = intern!(py, EventKind::Success.name());
    let event = convert::blank(event_class(py)?, &PyTuple::empty(py))?;
    convert::set_field(&event, intern!(py, "kind"), kind)?;
    convert::set_field(&event, intern!(py, "duration"), seconds(duration))?;
    convert::set_field(&event, intern!(py, "breaker"), &**circuit.get().engine.name())?;
    tell_listeners(circuit, kind, &event)
}

fn event_class(py: Python<'_>) -> PyResult<&Object<'_>> {
    imported!(py, "libbreaker._generated", "Event")
}

/// Hands an event to the breaker's listeners and then to its registry's. If one is interrupted, the
/// others still hear.
fn tell_listeners<'py>(
    circuit: &Bound<'py, Circuit>,
    kind: &Object<'py>,
    event: &Object<'py>,
) -> PyResult<()> {
    let (py, name) = (circuit.py(), circuit.get().engine.name());
    let mut first_error = Ok(());
    for slot in [intern!(py, "_own_listeners"), intern!(py, "_registry_listeners")] {
        let Ok(by_kind) = circuit.getattr(slot)?.cast_into::<PyDict>() else { continue };
        let Some(listeners) = by_kind.get_item(kind)? else { continue };
        // `values` makes a list, so a listener may add and remove others.
        for listener in listeners.cast::<PyDict>()?.values() {
            let culprit = || format!("a listener for '{kind}' on breaker '{name}'");
            first_error =
                first_error.and(or_warn(py, call(&listener, (event,)), culprit).map(drop));
        }
    }
    first_error
}

/// Calls a method of the monitor, unless `configure` has just taken it away.
pub fn tell_monitor(
    circuit: &Bound<'_, Circuit>,
    method: MonitorMethod,
    duration: Nanos,
    error: Option<&Py<PyAny>>,
) -> PyResult<()> {
    let py = circuit.py();
    let name = PyString::intern(py, method.name());
    let Ok(by_method) = circuit.getattr(intern!(py, "_monitor"))?.cast_into::<PyDict>() else {
        return Ok(());
    };
    let Some(monitor) = by_method.get_item(&name)? else { return Ok(()) };
    let called = monitor.getattr(&name).and_then(|function| match method {
        MonitorMethod::LogSuccess | MonitorMethod::LogFailure => {
            call(&function, (seconds(duration) * 1000.0,))
        }
        MonitorMethod::LogError => call(&function, (error,)),
        _ => call(&function, ()),
    });
    let breaker = circuit.get().engine.name();
    or_warn(py, called, || format!("{name} of the monitor of breaker '{breaker}'")).map(drop)
}
