//! The details attached to an error. Every failing call makes one and few are read, so it is native:
//! nothing is converted until someone asks.

use std::borrow::Cow;
use std::sync::Arc;

use libbreaker_core::protocol::{Ending, ErrorSource};
use pyo3::types::{PyTuple, PyType};
use pyo3::{intern, prelude::*};

use crate::circuit::Circuit;
use crate::convert::seconds;
use crate::errors::is_interruption;
use crate::interpreter::Object;
use crate::rejection::is_rejection;

/// The call that ended in an error, as its `breaker_info`. Times are seconds.
#[pyclass(frozen, module = "libbreaker")]
pub struct CallInfo {
    breaker: Arc<str>,
    #[pyo3(get)]
    command: Option<String>,
    #[pyo3(get)]
    bulkhead: Option<String>,
    #[pyo3(get)]
    status: Cow<'static, str>,
    #[pyo3(get)]
    attempts: u32,
    #[pyo3(get)]
    elapsed: f64,
    #[pyo3(get)]
    timeout: Option<f64>,
}

impl CallInfo {
    pub fn of<'py>(error: &Object<'py>) -> Option<Bound<'py, Self>> {
        error.getattr(intern!(error.py(), "breaker_info")).ok()?.cast_into().ok()
    }

    /// Two breakers may have the same name, but each has its own copy of it.
    pub fn is_from(&self, circuit: &Circuit) -> bool {
        Arc::ptr_eq(&self.breaker, circuit.engine.name())
    }
}

/// Sets `breaker_info` on the error that a call ends with. An interruption is left as it is, and a
/// rejection that the target raised goes on naming the breaker that refused.
#[inline(never)]
pub fn attach(
    error: &Object<'_>,
    circuit: &Circuit,
    command: Option<&str>,
    ending: &Ending,
    bulkhead: Option<&str>,
) {
    let passed_on = ending.error == ErrorSource::Reported && is_rejection(error);
    if is_interruption(error) || passed_on && CallInfo::of(error).is_some() {
        return;
    }
    let info = CallInfo {
        breaker: circuit.engine.name().clone(),
        command: command.map(String::from),
        bulkhead: bulkhead.map(String::from),
        status: ending.status.name().into(),
        attempts: ending.attempts,
        elapsed: seconds(ending.elapsed),
        timeout: ending.allowed.map(seconds),
    };
    // An error that refuses new attributes goes without.
    drop(error.setattr(intern!(error.py(), "breaker_info"), info));
}

const FIELDS: [&str; 7] =
    ["breaker", "command", "bulkhead", "status", "attempts", "elapsed", "timeout"];

#[pymethods]
impl CallInfo {
    #[new]
    fn new(
        breaker: &str,
        command: Option<String>,
        bulkhead: Option<String>,
        status: String,
        attempts: u32,
        elapsed: f64,
        timeout: Option<f64>,
    ) -> Self {
        let (breaker, status) = (breaker.into(), status.into());
        Self { breaker, command, bulkhead, status, attempts, elapsed, timeout }
    }

    #[getter]
    fn breaker(&self) -> &str {
        &self.breaker
    }

    /// The user's error must stay fit to pickle.
    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        let values = FIELDS.iter().map(|name| this.getattr(name)).collect::<PyResult<Vec<_>>>()?;
        Ok((this.get_type(), PyTuple::new(this.py(), values)?))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let fields = FIELDS.iter().map(|name| Ok(format!("{name}={:?}", this.getattr(name)?)));
        Ok(format!("CallInfo({})", fields.collect::<PyResult<Vec<_>>>()?.join(", ")))
    }
}
