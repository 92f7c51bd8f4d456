//! The time for which a coroutine itself runs. A target that blocks its loop is slow, not paused.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libbreaker_core::time::Nanos;
use libbreaker_host::system_now;
use pyo3::types::{PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::interpreter::{Object, call_method};

/// Awaits a coroutine, and adds up the time of its steps.
#[pyclass(frozen)]
pub struct Steps {
    coroutine: Py<PyAny>,
    time: AtomicU64,
}

impl Steps {
    pub fn new(coroutine: Py<PyAny>) -> Self {
        Self { coroutine, time: 0.into() }
    }

    pub fn time(&self) -> Nanos {
        self.time.load(Relaxed)
    }

    fn step<'py>(
        &self,
        method: &Bound<'py, PyString>,
        args: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Object<'py>> {
        let began = system_now();
        let result = call_method(self.coroutine.bind(method.py()), method, args);
        self.time.fetch_add(system_now().saturating_sub(began), Relaxed);
        result
    }
}

#[pymethods]
impl Steps {
    fn __await__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.step(intern!(py, "send"), (py.None(),))
    }

    fn send<'py>(&self, value: &Object<'py>) -> PyResult<Object<'py>> {
        self.step(intern!(value.py(), "send"), (value,))
    }

    #[pyo3(signature = (*error))]
    fn throw<'py>(&self, error: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        self.step(intern!(error.py(), "throw"), error)
    }

    fn close<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.step(intern!(py, "close"), ())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.coroutine)
    }
}
