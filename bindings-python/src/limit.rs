//! The time that a running attempt has left.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Guarded, Rank, Time};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::context::sole_value;
use crate::convert::seconds;
use crate::interpreter::{call, imported};

/// Shows an attempt's time limit to [`remaining`] for the length of a `with` block.
///
/// A task that the target starts has a copy of the context, and may outlive the attempt. So a limit
/// stops applying when its block ends, and lets go of those around it.
#[pyclass(frozen)]
pub struct Limit {
    time: Time,
    until: AtomicU64,
    active: AtomicBool,
    /// Whether `outer` has been set, so that other limits need not take its lock.
    nested: AtomicBool,
    outer: Guarded<Option<Py<Limit>>>,
}

impl Limit {
    #[inline]
    pub fn new(time: Time, until: Nanos) -> Self {
        let outer = Guarded::new(Rank::Leaf, None);
        Self { time, until: until.into(), active: false.into(), nested: false.into(), outer }
    }

    /// A limit that has been entered. To set a context variable takes longer than a whole call, so
    /// this uses the one that an earlier call has left there, if no other context can see it.
    #[inline]
    pub fn entered<'py>(py: Python<'py>, time: &Time, until: Nanos) -> PyResult<Bound<'py, Self>> {
        if let Some(left) = sole_value::<Self>(py)?
            && let limit @ Self { time: Time::System, .. } = left.get()
            && matches!(time, Time::System)
            && !limit.active()
        {
            limit.until.store(until, Relaxed);
            limit.active.store(true, Relaxed);
            return Ok(left);
        }
        let limit = Bound::new(py, Self::new(time.clone(), until))?;
        Self::enter(&limit).map(|()| limit)
    }

    fn enter(this: &Bound<'_, Self>) -> PyResult<()> {
        let limit = this.get();
        if limit.until.load(Relaxed) == NEVER {
            return Ok(());
        }
        if let Some(around) = innermost(this.py())?.filter(|around| around.get().active()) {
            drop(limit.outer.with(|outer| outer.replace(around.unbind())));
            limit.nested.store(true, Relaxed);
        }
        limit.active.store(true, Relaxed);
        set_innermost(this)
    }

    /// With none around it, it stays in the context, where it does nothing. To take it out would
    /// cost as much as to put it in.
    #[inline]
    pub fn exit(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, limit) = (this.py(), this.get());
        limit.active.store(false, Relaxed);
        // The garbage collector closes a coroutine from another context, which has nothing to undo.
        if limit.nested.load(Relaxed)
            && let Some(outer) = limit.outer.with(Option::take)
            && innermost(py)?.is_some_and(|it| it.is(this))
        {
            set_innermost(outer.bind(py))?;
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

#[inline]
fn set_innermost(limit: &Bound<'_, Limit>) -> PyResult<()> {
    call(imported!(limit.py(), "libbreaker._timing", "set_innermost")?, (limit,)).map(drop)
}

#[inline]
fn innermost(py: Python<'_>) -> PyResult<Option<Bound<'_, Limit>>> {
    let get = imported!(py, "libbreaker._timing", "get_innermost")?;
    Ok(get.call0()?.cast_into_exact().ok())
}

/// The seconds that the running target has left, or None if nothing limits it.
///
/// Inside several calls, it is the nearest of their limits.
#[pyfunction]
pub fn remaining(py: Python<'_>) -> PyResult<Option<f64>> {
    let outer = |limit: &Py<Limit>| {
        limit.get().outer.with(|outer| outer.as_ref().map(|outer| outer.clone_ref(py)))
    };
    let left = std::iter::successors(innermost(py)?.map(Bound::unbind), outer)
        .filter(|limit| limit.get().active())
        .map(|limit| limit.get().until.load(Relaxed).saturating_sub(limit.get().time.now()));
    Ok(left.min().map(seconds))
}
