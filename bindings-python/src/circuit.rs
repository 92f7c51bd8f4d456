//! The native base of `Breaker`. It holds the engine, and finds the user's objects in the slots of
//! its Python subclass, where the garbage collector can see them. Its methods are in `controls.rs`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32};

use libbreaker_core::Report;
use libbreaker_host::Engine;
use pyo3::types::PyString;
use pyo3::{intern, prelude::*};

use crate::interpreter::{Object, call};
use crate::{errors, rejection};

#[pyclass(frozen, subclass, weakref)]
pub struct Circuit {
    pub engine: Arc<Engine<PythonHost>>,
    /// Whether it has a custom state or storage.
    pub has_custom: bool,
    /// Whether there is a `fail_if`, so that a healthy call need not look for one.
    pub has_fail_if: AtomicBool,
    /// How many [`Probe`](crate::probe::Probe)s it has, so that other calls need not look for one.
    pub probes: AtomicU32,
}

/// What each engine keeps for this binding.
#[derive(Default)]
pub struct PythonHost {
    /// Its registry's weak mapping from names to breakers, by which the engine finds its `Circuit`.
    pub alive: Option<Py<PyAny>>,
    /// Whether it was made in a fleet.
    pub in_fleet: bool,
}

impl Circuit {
    /// What the user's predicate in `slot` says of `subject`, if there is one.
    pub fn ask<'py>(
        this: &Bound<'py, Self>,
        slot: &Bound<'py, PyString>,
        subject: &Object<'py>,
    ) -> PyResult<Option<bool>> {
        let predicate = this.getattr(slot)?;
        (!predicate.is_none()).then(|| call(&predicate, (subject,))?.is_truthy()).transpose()
    }

    /// What an error of the target counts as. It fails if `ignore` raises.
    pub fn classify<'py>(this: &Bound<'py, Self>, error: &Object<'py>) -> PyResult<Report> {
        let ignored = |error: &Object<'py>| {
            Self::ask(this, intern!(this.py(), "_ignore"), error).map(|said| said == Some(true))
        };
        Ok(if errors::is_interruption(error) {
            Report::Cancelled { timed_out: false }
        } else if ignored(error)? {
            Report::Ignored
        } else if let Some(refusal) = rejection::as_refusal(this.get(), error, ignored)? {
            refusal
        } else {
            Report::Failure { retry_after: errors::asked_wait(error), retry: true }
        })
    }
}
