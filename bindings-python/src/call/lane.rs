//! A call's use of the fast lane.

use libbreaker_core::Report;
use libbreaker_core::protocol::{Ending, Injection};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Entry, Exit};
use pyo3::prelude::*;

use super::{Call, RUN, RUN_LIMITED, Running, Stage};
use crate::plan::Plan;
use crate::{call_info, errors, events};

impl Plan {
    #[inline]
    fn fits_lane(&self) -> bool {
        self.timeout.is_none() && self.command.is_none()
    }
}

impl Running {
    #[inline]
    pub(super) fn on_lane(Entry { permit, allowance }: Entry) -> Self {
        let [_, started, _] = permit.to_parts();
        Self {
            number: 1,
            until: started.saturating_add(allowance),
            allowed: Some(allowance).filter(|allowed| *allowed != NEVER),
            permit: Some(permit),
            injection: Injection::None,
        }
    }
}

/// The step of an attempt that the lane has admitted.
#[inline]
pub fn step(allowance: Nanos) -> u8 {
    if allowance == NEVER { RUN } else { RUN_LIMITED }
}

impl Call {
    /// A call on the lane, if that is open to it.
    #[inline(always)]
    pub fn admit(plan: &Bound<'_, Plan>) -> Option<Self> {
        let engine = &plan.get().circuit.get().engine;
        let entry = plan.get().fits_lane().then(|| engine.enter(true))??;
        Some(Self::new(plan, Stage::Lane(entry)))
    }

    /// The same, but only if its step would be [`RUN`]. That saves a form in Python from asking.
    #[inline]
    pub fn admit_without_limit(plan: &Bound<'_, Plan>) -> Option<Self> {
        let engine = &plan.get().circuit.get().engine;
        let permit = plan.get().fits_lane().then(|| engine.enter_without_limit(true))??;
        Some(Self::new(plan, Stage::Lane(Entry { permit, allowance: NEVER })))
    }

    /// Ends the running attempt as a success, on the lane if it can.
    #[inline(always)]
    pub(super) fn succeed(&mut self, py: Python<'_>) -> PyResult<()> {
        let exit = match &self.stage {
            Stage::Lane(Entry { permit, allowance }) => {
                self.plan.get().circuit.get().engine.leave(permit, *allowance)
            }
            _ => Exit::Shut,
        };
        if exit == Exit::Shut {
            return self.report(py, Report::Success, None);
        }
        self.stage = Stage::Succeeded;
        let exited = if self.limit.is_some() { self.leave_limit(py) } else { Ok(()) };
        let Exit::Heard(took) = exit else { return exited };
        events::emit_success(self.plan.get().circuit.bind(py), took).and(exited)
    }
}

/// Raises an open circuit's rejection, if the lane has one and that is all that the caller gets.
#[inline(never)]
pub fn refuse(plan: &Bound<'_, Plan>) -> PyResult<()> {
    let (py, plan) = (plan.py(), plan.get());
    if !plan.fits_lane() || plan.returning || plan.find_fallback(py).is_some() {
        return Ok(());
    }
    let circuit = plan.circuit.bind(py);
    let Some(rejection) = circuit.get().engine.refuse(false) else { return Ok(()) };
    let error = errors::rejection(circuit, &rejection, None)?;
    let ending = Ending::refused(circuit.get().engine.refused_allowance());
    call_info::attach(&error, circuit.get(), None, &ending, None);
    Err(PyErr::from_value(error))
}
