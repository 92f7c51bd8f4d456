//! A decorated function that is neither an `async def` nor a generator.

use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::call::{Call, DONE, WAIT};
use crate::forms::run;
use crate::interpreter::{Object, call, call_method, imported};
use crate::plan::{Gives, Plan};

/// A closure in Python would add half again to a healthy call.
#[pyclass(frozen, dict, weakref, module = "libbreaker._native")]
pub struct Function {
    plan: Py<Plan>,
    target: Py<PyAny>,
    /// The `HiddenGenerator` of a target that wraps a generator function.
    hidden: Option<Py<PyAny>>,
}

#[pymethods]
impl Function {
    /// The plan must be this function's alone.
    #[new]
    #[pyo3(signature = (plan, target, wraps_async, hidden=None))]
    fn new(
        plan: Py<Plan>,
        target: Py<PyAny>,
        wraps_async: bool,
        hidden: Option<Py<PyAny>>,
    ) -> Self {
        plan.get().gives.set(match hidden {
            Some(_) => Gives::LIKELY_GENERATORS,
            None if wraps_async => Gives::LIKELY_COROUTINES,
            None => Gives::VALUES,
        });
        Self { plan, target, hidden }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (plan, target) = (self.plan.bind(args.py()), self.target.bind(args.py()));
        let hidden = self.hidden.as_ref().map(|hidden| hidden.bind(args.py()));
        match (plan.get().gives.get(), hidden) {
            (Gives::VALUES, _) => run(plan, target, args, kwargs, hidden),
            (Gives::LIKELY_GENERATORS, Some(hidden)) => {
                call_method(hidden, intern!(args.py(), "run"), (args, kwargs))
            }
            _ => run_maybe_async(plan, target, args, kwargs),
        }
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

    /// cloudpickle takes this for a function, and rebuilds it from these parts. With the plan among
    /// them it fails, where it would otherwise deliver the target without its breaker.
    #[getter(__closure__)]
    fn closure<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let cells = self.target.bind(py).getattr(intern!(py, "__closure__"))?;
        let mut cells = cells.extract::<Option<Vec<Object<'py>>>>()?.unwrap_or_default();
        cells.push(call(imported!(py, "types", "CellType")?, (&self.plan,))?);
        PyTuple::new(py, cells)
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
        visit.call(&self.hidden)?;
        visit.call(&self.target)
    }
}

/// A call of a target that has given a coroutine, or is likely to.
#[inline(never)]
fn run_maybe_async<'py>(
    plan: &Bound<'py, Plan>,
    target: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    let (py, gives) = (plan.py(), &plan.get().gives);
    if gives.get() == Gives::COROUTINES {
        return call(
            imported!(py, "libbreaker._forms", "run_later")?,
            (plan, target, args, kwargs),
        );
    }
    let mut running = Call::begin(plan, false)?;
    let mut driver = imported!(py, "libbreaker._forms", "drive")?;
    if !matches!(running.step(), DONE | WAIT) {
        // The attempt is about to show which it is.
        gives.settle_on_values(Gives::LIKELY_COROUTINES);
    } else if call(imported!(py, "libbreaker._timing", "loop_is_running")?, ())?.is_truthy()? {
        // A wrapper that runs its coroutine to the end could not do that here.
        running.make_async(py)?;
        running.allow_hedges(py)?;
        driver = imported!(py, "libbreaker._forms", "take_over")?;
    }
    call(driver, (running, target, args, kwargs))
}
