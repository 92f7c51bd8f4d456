//! A breaker's options, as typed methods over the core's one table.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::time::Nanos;

use crate::state::SharedState;
use crate::{ConfigError, CustomState, ManualClock, Mode, Monitor, Storage};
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

macro_rules! setters {
    ($($type:ty, $put:ident { $($(#[$doc:meta])+ $key:ident)+ })+) => {$($(
        $(#[$doc])+
        pub fn $key(self, value: $type) -> Self {
            self.$put(stringify!($key), value)
        }
    )+)+};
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

    setters! {
        Duration, duration {
            /// Opens once calls have done nothing but fail for this long.
            failing_for
            /// The length from which a call is slow.
            slow_call
            /// The window, as time.
            window
            /// How long the circuit stays open.
            open_for
            /// The cap on that period, which doubles each time probes fail.
            open_for_max
            /// The cap on an open period that the dependency asks for.
            retry_after_max
            /// How long a silent probe keeps its place.
            probe_lease
            /// The time over which traffic returns after probes close the circuit.
            ramp_up
            /// How long a call may wait in the queue.
            max_wait
            /// The limit on one attempt.
            timeout
            /// The limit on a whole call, with its waits and retries.
            deadline
            /// The age from which a dropped future may count as a timeout.
            abandoned_after
            /// The delay before the first retry. It doubles for each later one.
            retry_delay
            /// The cap on that delay.
            retry_delay_max
            /// How often to exchange counts with a store, or read a storage.
            sync_interval
        }
        f64, number {
            /// Opens at this share of failures in the window, from 0 to 1.
            failure_rate
            /// Opens at this share of slow calls in the window.
            slow_call_rate
            /// The largest share by which chance lengthens an open period.
            open_jitter
            /// The largest share by which chance shortens a retry's delay.
            retry_jitter
            /// The share of a retry that each call earns.
            retry_budget
            /// The share of a fleet's processes that must be failing for all to open.
            quorum
        }
        u32, number {
            /// Opens at this many failures in a row.
            consecutive_failures
            /// Opens at this many failures in the window.
            failure_count
            /// The calls that the window must hold for a rate to apply.
            min_calls
            /// The window, as a number of calls.
            window_calls
            /// Probes that may run at once.
            probes
            /// Successful probes that close the circuit.
            close_after
            /// Failed probes that reopen it.
            reopen_after
            /// The bulkhead's slots.
            max_concurrent
            /// Calls that the rate limit lets through at once.
            burst
            /// Calls that may wait for a slot or for the rate limit.
            max_queue
            /// The queue length past which newcomers are dropped at random.
            shed_above
            /// Attempts after the first.
            retries
        }
        u64, number {
            /// Makes all randomness repeatable.
            seed
        }
        bool, set {
            /// Makes a full bulkhead read as an open circuit.
            open_at_capacity
            /// Keeps a histogram of durations for [`Registry::prometheus`](crate::Registry::prometheus).
            histogram
        }
        &str, set {
            /// A token bucket, such as `100/s` or `10/250ms`.
            rate_limit
            /// A registry's shared bulkhead, to use in place of the breaker's own.
            bulkhead
            /// A bundle of options: `coldfusion`, `breaker_box` or `mjolnir`.
            preset
        }
        Mode, set {
            /// How far the breaker acts on its circuit.
            mode
        }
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

    fn duration(self, key: &str, length: Duration) -> Self {
        self.put(key, Value::Duration(nanos(length)))
    }

    fn number(self, key: &str, number: impl fmt::Display) -> Self {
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
