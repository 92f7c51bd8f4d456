//! The native half of `LogGuard`.

use libbreaker_core::log_guard::{GuardOptions, LogGuard};
use libbreaker_core::options::Unit;
use libbreaker_host::{Guarded, Rank, Time};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::clock::{ManualClock, time_of};
use crate::convert;

#[pyclass(frozen)]
pub struct Guard {
    guard: Guarded<LogGuard>,
    time: Time,
}

#[pymethods]
impl Guard {
    #[new]
    fn new(
        given: &Bound<'_, PyDict>,
        error_types: Option<Vec<String>>,
        clock: Option<&ManualClock>,
    ) -> PyResult<Self> {
        let mut options = GuardOptions::default();
        for (key, value) in given {
            convert::parse(&value, |value| options.set(&key.to_string(), value, Unit::Seconds))?;
        }
        if let Some(names) = error_types {
            options.set_error_types(names);
        }
        let guard = Guarded::new(Rank::Leaf, LogGuard::new(options));
        Ok(Self { guard, time: time_of(clock).unwrap_or_default() })
    }

    fn admit(&self, error_type: &Bound<'_, PyString>) -> Option<u64> {
        let (name, now, unix_ms) =
            (error_type.to_string_lossy(), self.time.now(), self.time.unix_ms());
        self.guard.with(|guard| guard.admit(&name, now, unix_ms))
    }

    fn options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::dict(py, self.guard.with(|guard| guard.options().fields()))
    }

    fn snapshot(&self) -> Vec<(String, u64, u64, bool, Vec<u64>)> {
        let now = self.time.now();
        self.guard.with(|guard| {
            let histories = guard.snapshot(now);
            histories
                .map(|(name, it)| (name.into(), it.count, it.suppressed, it.quiet, it.triggered))
                .collect()
        })
    }
}
