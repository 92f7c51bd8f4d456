//! The details attached to an error. Every failing call makes one and few are read, so it is native:
//! nothing is converted until someone asks.

use std::borrow::Cow;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// The call that ended in an error, as its `breaker_info`. Times are seconds.
#[pyclass(frozen, module = "libbreaker")]
pub struct CallInfo {
    pub breaker: Arc<str>,
    #[pyo3(get)]
    pub command: Option<String>,
    #[pyo3(get)]
    pub bulkhead: Option<String>,
    #[pyo3(get)]
    pub status: Cow<'static, str>,
    #[pyo3(get)]
    pub attempts: u32,
    #[pyo3(get)]
    pub elapsed: f64,
    #[pyo3(get)]
    pub timeout: Option<f64>,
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
