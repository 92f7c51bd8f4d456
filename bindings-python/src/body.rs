//! The body of a response, which may break after its call has ended as a success.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::NEVER;
use libbreaker_core::{Broken, Permit, Report};
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use crate::circuit::Circuit;
use crate::driver::{Objects, drive};
use crate::interpreter::Object;

/// It holds nothing of the breaker's, so one that is never used needs no ending.
#[pyclass(frozen)]
pub struct Body {
    circuit: Py<Circuit>,
    permit: Permit,
    /// When the latest read began.
    reading_since: AtomicU64,
    reported: AtomicBool,
}

impl Body {
    pub fn new(circuit: Py<Circuit>, permit: Permit) -> Self {
        Self { circuit, permit, reading_since: NEVER.into(), reported: false.into() }
    }
}

#[pymethods]
impl Body {
    fn reading(&self) {
        self.reading_since.store(self.circuit.get().engine.time().now(), Relaxed);
    }

    #[pyo3(signature = (error, timed_out=false))]
    fn broke(&self, error: &Object<'_>, timed_out: bool) -> PyResult<()> {
        if self.reported.swap(true, Relaxed) {
            return Ok(());
        }
        let circuit = self.circuit.bind(error.py());
        let how = match Circuit::classify(circuit, error)? {
            Report::Cancelled { .. } => {
                let now = circuit.get().engine.time().now();
                Broken::Cancelled { waited: now.saturating_sub(self.reading_since.load(Relaxed)) }
            }
            Report::Failure { .. } if timed_out => Broken::TimedOut,
            Report::Failure { .. } => Broken::Failed,
            _ => return Ok(()),
        };
        let objects = &mut Objects { reported: Some(error.clone().unbind()), ..Objects::default() };
        let input = Input::BodyBroke { permit: self.permit, how };
        drive(circuit, None, &mut Task::default(), objects, input)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)
    }
}
