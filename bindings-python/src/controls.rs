//! The methods that `Breaker` inherits: all that is not a whole call.

use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::options::{Unit, parse};
use libbreaker_core::protocol::{Audience, Input, MonitorMethod, Task};
use libbreaker_core::{Breaker, EventKind};
use libbreaker_host::{Engine, Setup};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::circuit::{Circuit, PythonHost};
use crate::clock::{ManualClock, time_of};
use crate::convert::{self, config_error};
use crate::driver::{self, Objects};
use crate::hub::Hub;
use crate::interpreter::{Object, imported};
use crate::permit::Permit;

#[pymethods]
impl Circuit {
    #[new]
    fn new(
        name: &Object<'_>,
        options: &Bound<'_, PyDict>,
        clock: Option<&ManualClock>,
        custom_state: bool,
        storage: bool,
        hub: Option<&Hub>,
    ) -> PyResult<Self> {
        let (py, name) = (name.py(), convert::name(name)?);
        let setup = Setup {
            options: convert::layer(options)?,
            time: time_of(clock),
            custom_state,
            storage,
        };
        let engine = match hub {
            Some(hub) => hub.add(py, &name, setup)?,
            None => Engine::new(&name, setup, PythonHost::default()).map_err(config_error)?,
        };
        let has_custom = custom_state || storage;
        Ok(Self { engine, has_custom, has_fail_if: false.into(), probes: 0.into() })
    }

    fn _name(&self) -> &str {
        self.engine.name()
    }

    fn _state(this: &Bound<'_, Self>) -> PyResult<&'static str> {
        Ok(driver::read(this, Breaker::state)?.name())
    }

    fn _summary(this: &Bound<'_, Self>) -> PyResult<String> {
        if let Some(custom) = driver::control(this, Input::Summarize)?.summary {
            return custom.extract(this.py());
        }
        driver::read(this, Breaker::describe)
    }

    fn _snapshot<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let fields = convert::dict(this.py(), driver::read(this, Breaker::snapshot)?.fields())?;
        convert::instance(imported!(this.py(), "libbreaker._generated", "Snapshot")?, &fields)
    }

    fn _configure(this: &Bound<'_, Self>, options: &Bound<'_, PyDict>) -> PyResult<()> {
        this.get().engine.configure(&convert::layer(options)?).map_err(config_error)?;
        driver::deliver(this)
    }

    fn _trip(this: &Bound<'_, Self>, duration: Option<&Object<'_>>) -> PyResult<()> {
        let period = |it| convert::parse(it, |value| parse::duration("trip", value, Unit::Seconds));
        driver::control(this, Input::Trip(duration.map(period).transpose()?)).map(drop)
    }

    fn _reset(this: &Bound<'_, Self>) -> PyResult<()> {
        driver::control(this, Input::Reset).map(drop)
    }

    fn _start(this: &Bound<'_, Self>) -> PyResult<Permit> {
        Permit::start(this)
    }

    fn _record_fallback(this: &Bound<'_, Self>, error: Option<Py<PyAny>>) -> PyResult<()> {
        let objects = &mut Objects { reported: error, ..Objects::default() };
        driver::drive(this, None, &mut Task::default(), objects, Input::RecordFallback)
    }

    /// Says which kinds of event have listeners, and which methods the monitor has. The caller holds
    /// a lock, so that an older answer cannot overwrite a newer one.
    fn _set_hooks(&self, kinds: Vec<String>, methods: Vec<String>, has_fail_if: bool) {
        let among = |names: &[String], name| names.iter().any(|it| it == name);
        let kinds = EventKind::ALL.iter().filter(|kind| among(&kinds, kind.name()));
        let methods = MonitorMethod::ALL.iter().filter(|method| among(&methods, method.name()));
        let audience = kinds.copied().fold(Audience::NOBODY, Audience::with);
        let audience = methods.copied().fold(audience, Audience::with_monitor);
        self.has_fail_if.store(has_fail_if, Relaxed);
        self.engine.read(|breaker, _| breaker.set_audience(audience));
    }
}

/// Checks each option on its own, for a breaker that is made later.
#[pyfunction]
pub fn check_options(options: &Bound<'_, PyDict>) -> PyResult<()> {
    convert::layer(options).map(drop)
}
