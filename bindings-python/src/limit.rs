//! The time that a running attempt has left.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Guarded, Rank, Time};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::seconds;
use crate::interpreter::{call, imported};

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
        set_innermost(py, Some(this.as_unbound()))
    }

    pub fn exit(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, limit) = (this.py(), this.get());
        let outer = limit.outer.with(Option::take);
        // The garbage collector closes a coroutine from another context, which has nothing to undo.
        if limit.active.swap(false, Relaxed) && innermost(py)?.is_some_and(|it| it.is(this)) {
            set_innermost(py, outer.as_ref())?;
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

fn set_innermost(py: Python<'_>, limit: Option<&Py<Limit>>) -> PyResult<()> {
    call(imported!(py, "libbreaker._timing", "set_innermost")?, (limit,)).map(drop)
}

fn innermost(py: Python<'_>) -> PyResult<Option<Py<Limit>>> {
    Ok(call(imported!(py, "libbreaker._timing", "get_innermost")?, ())?.extract()?)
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
