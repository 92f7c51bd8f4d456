//! The ways to begin a call, and the native sync form. The other forms are in `_forms.py`.

use libbreaker_core::options::{Unit, parse};
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::call::{Call, DONE, RUN, RUN_LIMITED};
use crate::circuit::Circuit;
use crate::convert;
use crate::interpreter::{Object, call, call_with, imported};
use crate::limit::Limit;
use crate::plan::{Client, Plan};

#[pymethods]
impl Plan {
    #[new]
    #[pyo3(signature = (circuit, fallback, timeout, command, returning=false, awaits=false, client=None))]
    fn new(
        circuit: Py<Circuit>,
        fallback: Py<PyAny>,
        timeout: Option<&Object<'_>>,
        command: Option<&Object<'_>>,
        returning: bool,
        awaits: bool,
        client: Option<Client>,
    ) -> PyResult<Self> {
        let limit = |timeout| convert::parse(timeout, |it| parse::timeout(it, Unit::Seconds));
        let (timeout, command) = (timeout.map(limit).transpose()?, command.map(convert::name));
        Ok(Self {
            circuit,
            fallback,
            timeout,
            command: command.transpose()?,
            returning,
            awaits,
            client,
        })
    }

    fn admit(this: &Bound<'_, Self>) -> Option<Call> {
        Call::admit(this)
    }

    fn begin(this: &Bound<'_, Self>) -> PyResult<Call> {
        Call::begin(this)
    }

    /// A whole sync call of `target()`.
    fn run<'py>(this: &Bound<'py, Self>, target: &Object<'py>) -> PyResult<Object<'py>> {
        run(this, target, &PyTuple::empty(this.py()), None)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)?;
        visit.call(&self.fallback)?;
        let Some(client) = &self.client else { return Ok(()) };
        visit.call(&client.judge)?;
        visit.call(&client.blame)?;
        visit.call(&client.fault)?;
        visit.call(&client.watch)
    }
}

/// Makes the first attempt here, since healthy, failing and rejected calls must all be quick.
/// The loop in `_forms.py` takes over at a wait, a retry or a probe.
#[inline]
fn run<'py>(
    plan: &Bound<'py, Plan>,
    target: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    let py = plan.py();
    let mut running = match Call::admit(plan) {
        Some(running) => running,
        None => Call::begin(plan)?,
    };
    if let step @ (RUN | RUN_LIMITED) = running.step() {
        if step == RUN_LIMITED {
            Limit::enter(&running.limit(py)?)?;
        }
        match call_with(target, args, kwargs) {
            Ok(value) if running.returned(&value)? => return Ok(value),
            Ok(_) => {}
            Err(error) => running.raised(error.into_value(py).bind(py))?,
        }
    }
    match running.step() {
        DONE => running.finish(args, kwargs).and_then(|value| running.answered(py).map(|()| value)),
        _ => call(imported!(py, "libbreaker._forms", "drive")?, (running, target, args, kwargs)),
    }
}

/// A decorated sync function. A closure in Python would add half again to a healthy call.
#[pyclass(frozen, dict, weakref, module = "libbreaker._native")]
pub struct Function {
    plan: Py<Plan>,
    target: Py<PyAny>,
}

#[pymethods]
impl Function {
    #[new]
    fn new(plan: Py<Plan>, target: Py<PyAny>) -> Self {
        Self { plan, target }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        run(self.plan.bind(args.py()), self.target.bind(args.py()), args, kwargs)
    }

    fn __get__<'py>(
        this: &Bound<'py, Self>,
        instance: &Object<'py>,
        _owner: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        if instance.is_none() {
            return Ok(this.clone().into_any());
        }
        call(imported!(this.py(), "types", "MethodType")?, (this, instance))
    }

    /// Frameworks tell handlers and methods from other objects by `inspect.isfunction`. This makes
    /// it true, and `__getattr__` supplies the `__code__` and the rest that they then read.
    #[getter(__class__)]
    fn class<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.target.bind(py).getattr(intern!(py, "__class__"))
    }

    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
        self.target.bind(name.py()).getattr(name)
    }

    /// Pickled and copied by name, as functions are.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        this.getattr(intern!(this.py(), "__qualname__"))
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        self.target.bind(py).repr()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.plan)?;
        visit.call(&self.target)
    }
}
