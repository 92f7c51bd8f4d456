//! The ways to begin a call, and the native sync form. The other forms are in `_forms.py`.

use libbreaker_core::options::{Unit, parse};
use pyo3::exceptions::PyTypeError;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::call::{Call, DONE, RUN, RUN_LIMITED, refuse};
use crate::circuit::Circuit;
use crate::convert;
use crate::interpreter::{Object, call, call_method, call_with, imported};
use crate::plan::{Client, Gives, Plan};
use crate::target::{is_generator, is_plain};

#[pymethods]
impl Plan {
    #[new]
    #[pyo3(signature = (circuit, fallback, timeout, command, retries=None, returning=false, awaits=false, client=None))]
    #[expect(clippy::too_many_arguments, reason = "keywords would slow every call")]
    fn new(
        circuit: Py<Circuit>,
        fallback: Py<PyAny>,
        timeout: Option<&Object<'_>>,
        command: Option<&Object<'_>>,
        retries: Option<&Object<'_>>,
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
            retries: retries.map(|retries| convert::parse(retries, parse::retries)).transpose()?,
            returning,
            awaits,
            client,
            gives: Gives::default(),
        })
    }

    fn admit(this: &Bound<'_, Self>) -> Option<Call> {
        Call::admit(this)
    }

    fn admit_without_limit(this: &Bound<'_, Self>) -> Option<Call> {
        Call::admit_without_limit(this)
    }

    fn begin(this: &Bound<'_, Self>) -> PyResult<Call> {
        Call::begin(this, false)
    }

    /// For a form that can run several attempts at once. It tries the lane, which may raise a rejection.
    fn begin_hedged(this: &Bound<'_, Self>) -> PyResult<Call> {
        Call::admit(this).map_or_else(|| refuse(this).and_then(|()| Call::begin(this, true)), Ok)
    }

    /// Its target, which wraps a generator function, has given something else.
    fn settle_on_values(&self) {
        self.gives.settle_on_values(Gives::LIKELY_GENERATORS);
    }

    /// A whole sync call of `target()`.
    fn run<'py>(this: &Bound<'py, Self>, target: &Object<'py>) -> PyResult<Object<'py>> {
        run(this, target, &PyTuple::empty(this.py()), None, None)
    }

    /// Only a decorated function that is pickled by value comes to this. A copy of its breaker
    /// for each task would never see enough failures to open.
    fn __reduce__(&self) -> PyResult<()> {
        Err(PyTypeError::new_err(format!(
            "cannot pickle a function that breaker {:?} protects by value, since the breaker stays \
             in this process; define the function at the top level of a module that the other \
             process imports, or use `circuit_for` inside it",
            self.circuit.get().engine.name()
        )))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)?;
        visit.call(&self.fallback)?;
        let Some(client) = &self.client else { return Ok(()) };
        visit.call(&client.judge)?;
        visit.call(&client.may_retry_after)?;
        visit.call(&client.blame)?;
        visit.call(&client.fault)?;
        visit.call(&client.watch)
    }
}

/// `Breaker.execute`. Doing it in one native call pays for the look at its target.
#[pyfunction]
#[pyo3(signature = (circuit, target, fallback, timeout, command, retries, /))]
pub fn execute<'py>(
    circuit: Py<Circuit>,
    target: &Object<'py>,
    fallback: Py<PyAny>,
    timeout: Option<&Object<'py>>,
    command: Option<&Object<'py>>,
    retries: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let py = target.py();
    let plan = Plan::new(circuit, fallback, timeout, command, retries, false, false, None)?;
    let plan = Bound::new(py, plan)?;
    match is_plain(target)? {
        true => Plan::run(&plan, target),
        false => call(imported!(py, "libbreaker._decorator", "run_generator")?, (plan, target)),
    }
}

/// Makes the first attempt here, since healthy, failing and rejected calls must all be quick.
/// The loop in `_forms.py` takes over at a wait, a retry or a probe, and `hidden` at a generator.
#[inline]
pub fn run<'py>(
    plan: &Bound<'py, Plan>,
    target: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
    hidden: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let py = plan.py();
    let mut running = match Call::admit(plan) {
        Some(running) => running,
        None => {
            refuse(plan)?;
            Call::begin(plan, false)?
        }
    };
    if let step @ (RUN | RUN_LIMITED) = running.step() {
        if step == RUN_LIMITED {
            running.enter_limit(py)?;
        }
        let given = call_with(target, args, kwargs);
        if let (Some(hidden), Ok(value)) = (hidden, &given)
            && is_generator(value)?
        {
            running.leave_limit(py)?;
            return call_method(hidden, intern!(py, "go_on"), (running, args, kwargs, value));
        }
        match given {
            Ok(value) if running.returned(&value)? => return Ok(value),
            Ok(coroutine) if running.awaits() => {
                let take_over = imported!(py, "libbreaker._forms", "take_over")?;
                return call(take_over, (running, target, args, kwargs, coroutine));
            }
            Ok(_) => {}
            Err(error) => running.raised(error.into_value(py).bind(py))?,
        }
    }
    match (running.step(), hidden) {
        (DONE, _) => {
            running.finish(args, kwargs).and_then(|value| running.answered(py).map(|()| value))
        }
        (_, Some(hidden)) => call_method(hidden, intern!(py, "go_on"), (running, args, kwargs)),
        _ => call(imported!(py, "libbreaker._forms", "drive")?, (running, target, args, kwargs)),
    }
}
