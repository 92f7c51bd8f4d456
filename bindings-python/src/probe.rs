//! Lets the calls that are made inside a probe find it. A context variable maps each breaker to the
//! ticket of its probe, so that tasks and `asyncio.to_thread` take it along.

use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::Permit;
use libbreaker_core::protocol::Task;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use crate::circuit::Circuit;
use crate::interpreter::{call, imported};

/// Calls that its breaker begins in a `with` block on this are part of the probe. It may be entered
/// again and again.
#[pyclass(frozen)]
pub struct Probe {
    circuit: Py<Circuit>,
    ticket: u64,
}

impl Probe {
    /// `None` unless the permit is a probe's.
    #[inline]
    pub fn of(circuit: &Bound<'_, Circuit>, permit: Permit) -> Option<Self> {
        let ticket = permit.probe()?;
        circuit.get().probes.fetch_add(1, Relaxed);
        Some(Self { circuit: circuit.clone().unbind(), ticket })
    }

    pub fn enter(&self, py: Python<'_>) -> PyResult<()> {
        call(imported!(py, "libbreaker._probes", "enter")?, (&self.circuit, self.ticket)).map(drop)
    }

    pub fn exit(&self, py: Python<'_>) -> PyResult<()> {
        call(imported!(py, "libbreaker._probes", "leave")?, (&self.circuit, self.ticket)).map(drop)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)
    }
}

#[pymethods]
impl Probe {
    fn __enter__(&self, py: Python<'_>) -> PyResult<()> {
        self.enter(py)
    }

    #[pyo3(signature = (*_args))]
    fn __exit__(&self, _args: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.exit(_args.py())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.traverse(&visit)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.circuit.get().probes.fetch_sub(1, Relaxed);
    }
}

/// Makes a new task part of the probe that its caller is inside, if there is one.
#[inline]
pub fn join(circuit: &Bound<'_, Circuit>, task: &mut Task<'_>) -> PyResult<()> {
    if circuit.get().probes.load(Relaxed) > 0 {
        let find = imported!(circuit.py(), "libbreaker._probes", "ticket_of")?;
        if let Some(ticket) = call(find, (circuit,))?.extract()? {
            task.set_probe(ticket);
        }
    }
    Ok(())
}
