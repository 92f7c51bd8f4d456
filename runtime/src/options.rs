//! A breaker's options. The typed method for each plain one is generated, in setters.rs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::time::Nanos;

use crate::state::SharedState;
use crate::{ConfigError, CustomState, ManualClock, Monitor, Storage};
use libbreaker_host::{Setup, Time};

/// The options of a breaker. What is not given keeps its default.
///
/// A bad value is reported as a [`ConfigError`] by whatever takes the options.
///
/// ```
/// use libbreaker::{Breaker, Options};
/// use std::time::Duration;
///
/// let options = Options::new().open_for(Duration::from_secs(30)).set("failing_for", "off");
/// assert!(Breaker::new("payments", options).is_ok());
///
/// let error = Breaker::new("payments", Options::new().failure_rate(50.0)).unwrap_err();
/// assert!(error.to_string().contains("50%"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    layer: Layer,
    error: Option<ConfigError>,
    clock: Option<ManualClock>,
    pub(crate) monitor: Option<Arc<dyn Monitor>>,
    pub(crate) state: Option<Arc<SharedState>>,
    pub(crate) storage: Option<Arc<dyn Storage>>,
}

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives any option as a config file spells it: `"30s"`, `"50%"`, `"off"`, `"default"`.
    pub fn set(self, key: &str, text: impl fmt::Display) -> Self {
        self.put(key, Value::Text(&text.to_string()))
    }

    /// Runs a new breaker on a clock that tests advance.
    pub fn clock(self, clock: &ManualClock) -> Self {
        Self { clock: Some(clock.clone()), ..self }
    }

    /// Gives a new breaker a monitor.
    pub fn monitor(self, monitor: impl Monitor) -> Self {
        Self { monitor: Some(Arc::new(monitor)), ..self }
    }

    /// Lets `state` decide in place of a new breaker's circuit. Clones of the options share it.
    pub fn state(self, state: impl CustomState) -> Self {
        Self { state: Some(Arc::new(SharedState::new(state))), ..self }
    }

    /// Keeps a new breaker's failures in `storage`. It needs [`Self::failure_count`].
    pub fn storage(self, storage: impl Storage) -> Self {
        Self { storage: Some(Arc::new(storage)), ..self }
    }

    pub(crate) fn duration(self, key: &str, length: Duration) -> Self {
        self.put(key, Value::Duration(nanos(length)))
    }

    pub(crate) fn number(self, key: &str, number: impl fmt::Display) -> Self {
        self.put(key, Value::Number(&number.to_string()))
    }

    fn put(mut self, key: &str, value: Value<'_>) -> Self {
        self.error = self.error.or_else(|| self.layer.set(key, value, Unit::Refused).err());
        self
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        self.error.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn setup(&self) -> Result<Setup, ConfigError> {
        self.check()?;
        Ok(Setup {
            options: self.layer.clone(),
            time: self.clock.clone().map(Time::Manual),
            custom_state: self.state.is_some(),
            storage: self.storage.is_some(),
        })
    }

    /// The options as a change to a running breaker.
    pub(crate) fn into_patch(mut self) -> Result<Layer, ConfigError> {
        for (key, given) in [
            ("clock", self.clock.is_some()),
            ("monitor", self.monitor.is_some()),
            ("state", self.state.is_some()),
            ("storage", self.storage.is_some()),
        ] {
            if given {
                self = self.put(key, Value::Unsupported(key));
            }
        }
        self.check().map(|()| self.layer)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Options").field(&self.layer).finish_non_exhaustive()
    }
}

pub(crate) fn nanos(length: Duration) -> Nanos {
    length.as_nanos().try_into().unwrap_or(Nanos::MAX)
}
