//! The native half of `Registry`.

use std::path::PathBuf;
use std::sync::Arc;

use libbreaker_core::Breaker;
use libbreaker_core::protocol::Audience;
use libbreaker_host::{self as host, Engine, Host, Obtained, Setup};
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit, intern, prelude::*};

use crate::circuit::{Circuit, PythonHost};
use crate::clock::{ManualClock, time_of};
use crate::convert::{self, config_error};
use crate::driver;
use crate::interpreter::{Object, call_back, call_method, imported};

type SharedEngine = Arc<Engine<PythonHost>>;

impl Host for PythonHost {
    fn audience(&self) -> Audience {
        host::first_audience(self.in_fleet)
    }

    fn changed(engine: &SharedEngine) {
        if engine.has_events() {
            call_back(|py| deliver(py, engine));
        }
    }
}

/// Delivers an engine's events, if its registry still knows its breaker.
fn deliver(py: Python<'_>, engine: &SharedEngine) -> PyResult<()> {
    let Some(alive) = engine.host.alive.as_ref().filter(|_| engine.has_events()) else {
        return Ok(());
    };
    let breaker = call_method(alive.bind(py), intern!(py, "get"), (&**engine.name(),))?;
    match breaker.cast::<Circuit>() {
        Ok(circuit) if Arc::ptr_eq(&circuit.get().engine, engine) => driver::deliver(circuit),
        _ => Ok(()),
    }
}

/// Delivers the events of a new configuration. If one listener is interrupted, the others still hear.
fn deliver_all(py: Python<'_>, engines: Vec<SharedEngine>) -> PyResult<()> {
    engines.iter().map(|engine| deliver(py, engine)).reduce(Result::and).unwrap_or(Ok(()))
}

/// Connects the child of a fork to its fleets.
#[pyfunction]
pub fn rejoin() {
    host::rejoin();
}

#[pyclass(frozen)]
pub struct Hub {
    hub: host::Hub<PythonHost>,
    alive: Py<PyAny>,
    /// The breakers that the core keeps, by name, so that they stay alive.
    kept: Py<PyDict>,
}

impl Hub {
    pub fn add(&self, py: Python<'_>, name: &str, setup: Setup) -> PyResult<SharedEngine> {
        let host =
            PythonHost { alive: Some(self.alive.clone_ref(py)), in_fleet: self.hub.has_store() };
        self.release(py, self.hub.add(name, setup, host).map_err(config_error)?)
    }

    fn release(&self, py: Python<'_>, obtained: Obtained<PythonHost>) -> PyResult<SharedEngine> {
        for engine in obtained.released {
            call_method(self.kept.bind(py), intern!(py, "pop"), (&**engine.name(), py.None()))?;
        }
        Ok(obtained.engine)
    }
}

#[pymethods]
impl Hub {
    #[new]
    fn new(
        config: &Object<'_>,
        path: Option<PathBuf>,
        clock: Option<&ManualClock>,
        alive: Py<PyAny>,
        kept: Py<PyDict>,
    ) -> PyResult<Self> {
        let time = time_of(clock).unwrap_or_default();
        let hub = match path {
            Some(path) => config.py().detach(|| host::Hub::load(&path, time)),
            None => host::Hub::new(convert::draft(config)?, time),
        };
        Ok(Self { hub: hub.map_err(config_error)?, alive, kept })
    }

    /// Marks a breaker as just used.
    fn touch(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.hub.get(name).map_or(Ok(()), |obtained| self.release(py, obtained).map(drop))
    }

    fn configure(&self, config: &Object<'_>) -> PyResult<()> {
        let changes = self.hub.configure(convert::draft(config)?).map_err(config_error)?;
        deliver_all(config.py(), changes)
    }

    fn reload(&self, py: Python<'_>) -> PyResult<()> {
        let changes = py.detach(|| self.hub.reload()).map_err(config_error)?;
        deliver_all(py, changes)
    }

    fn listed(&self) -> Vec<String> {
        self.hub.listed().iter().map(|engine| engine.name().to_string()).collect()
    }

    fn bulkheads<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let class = imported!(py, "libbreaker._values", "BulkheadSnapshot")?;
        let bulkheads = PyDict::new(py);
        for (name, reading) in self.hub.bulkheads() {
            let fields = convert::dict(py, reading.fields())?;
            bulkheads.set_item(name, convert::instance(class, &fields)?)?;
        }
        Ok(bulkheads)
    }

    fn prometheus(&self, breakers: Vec<Bound<'_, Circuit>>) -> PyResult<String> {
        let snapshots = breakers.iter().map(|breaker| driver::read(breaker, Breaker::snapshot));
        Ok(self.hub.prometheus(&snapshots.collect::<PyResult<Vec<_>>>()?))
    }

    fn store_is_up(&self) -> Option<bool> {
        self.hub.store_is_up()
    }

    fn clear(&self) {
        self.hub.clear();
    }

    fn ready(&self, py: Python<'_>) -> bool {
        py.detach(|| self.hub.ready())
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.hub.close());
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.alive)?;
        visit.call(&self.kept)
    }
}
