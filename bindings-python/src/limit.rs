//! The time that a running attempt has left.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker::host::core::time::{NEVER, Nanos};
use libbreaker::host::{Guarded, Rank, Time};
use pyo3::types::PyTuple;
use pyo3::{intern, prelude::*};

use crate::convert::seconds;
use crate::interpreter::{Object, call_method, imported};

/// Shows an attempt's time limit to [`remaining`] for the length of a `with` block.
///
/// A task that the target starts has a copy of the context, and may outlive the attempt. So a limit
/// stops applying when its block ends, and lets go of those around it.
#[pyclass(frozen)]
pub struct Limit {
    time: Time,
    until: Nanos,
    active: AtomicBool,
    outer: Guarded<Option<Py<Limit>>>,
}

impl Limit {
    pub fn new(time: Time, until: Nanos) -> Self {
        Self { time, until, active: false.into(), outer: Guarded::new(Rank::Leaf, None) }
    }

    pub fn enter(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, limit) = (this.py(), this.get());
        if limit.until == NEVER {
            return Ok(());
        }
        let around = innermost(py)?;
        drop(limit.outer.with(|outer| std::mem::replace(outer, around)));
        limit.active.store(true, Relaxed);
        call_method(variable(py)?, intern!(py, "set"), (this,)).map(drop)
    }

    pub fn exit(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, limit) = (this.py(), this.get());
        let outer = limit.outer.with(Option::take);
        // The garbage collector closes a coroutine from another context, which has nothing to undo.
        if limit.active.swap(false, Relaxed) && innermost(py)?.is_some_and(|it| it.is(this)) {
            call_method(variable(py)?, intern!(py, "set"), (outer,))?;
        }
        Ok(())
    }
}

#[pymethods]
impl Limit {
    #[getter]
    fn active(&self) -> bool {
        self.active.load(Relaxed)
    }

    fn __enter__(this: &Bound<'_, Self>) -> PyResult<()> {
        Self::enter(this)
    }

    #[pyo3(signature = (*_args))]
    fn __exit__(this: &Bound<'_, Self>, _args: &Bound<'_, PyTuple>) -> PyResult<()> {
        Self::exit(this)
    }
}

fn variable(py: Python<'_>) -> PyResult<&Object<'_>> {
    imported!(py, "libbreaker._timing", "innermost_limit")
}

fn innermost(py: Python<'_>) -> PyResult<Option<Py<Limit>>> {
    Ok(call_method(variable(py)?, intern!(py, "get"), ())?.extract()?)
}

/// The seconds that the running target has left, or None if nothing limits it.
///
/// Inside several calls, it is the nearest of their limits.
#[pyfunction]
pub fn remaining(py: Python<'_>) -> PyResult<Option<f64>> {
    let outer = |limit: &Py<Limit>| {
        limit.get().outer.with(|outer| outer.as_ref().map(|outer| outer.clone_ref(py)))
    };
    let left = std::iter::successors(innermost(py)?, outer)
        .filter(|limit| limit.get().active())
        .map(|limit| limit.get().until.saturating_sub(limit.get().time.now()));
    Ok(left.min().map(seconds))
}
