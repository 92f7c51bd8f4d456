//! What a caller asks of its calls. The methods that Python sees are in `forms.rs`.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use libbreaker_core::time::Nanos;
use pyo3::prelude::*;

use crate::circuit::Circuit;
use crate::interpreter::{Object, call};

#[pyclass(frozen)]
pub struct Plan {
    pub circuit: Py<Circuit>,
    /// `...` if the breaker's applies, or for an adapter if there is none.
    pub fallback: Py<PyAny>,
    pub timeout: Option<Nanos>,
    pub command: Option<String>,
    pub retries: Option<u32>,
    pub returning: bool,
    /// The form awaits what its target and its fallback give.
    pub awaits: bool,
    pub client: Option<Client>,
    pub gives: Gives,
}

/// What is known of the target of a [`Function`](crate::function::Function), which may give a
/// coroutine without being an `async def`, or a generator without being a generator function.
#[derive(Default)]
pub struct Gives(AtomicU8);

impl Gives {
    /// The plan is not a function's, and its caller expects no coroutine.
    const ONLY_VALUES: u8 = 0;
    pub const VALUES: u8 = 1;
    /// It wraps an `async def`, and has not run yet.
    pub const LIKELY_COROUTINES: u8 = 2;
    pub const COROUTINES: u8 = 3;
    /// It wraps a generator function, and has given nothing else yet.
    pub const LIKELY_GENERATORS: u8 = 4;

    #[inline]
    pub fn get(&self) -> u8 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, known: u8) {
        self.0.store(known, Relaxed);
    }

    pub fn may_be_coroutines(&self) -> bool {
        self.get() != Self::ONLY_VALUES
    }

    /// Leaves it alone if another thread has just seen a coroutine.
    pub fn settle_on_values(&self, likely: u8) {
        _ = self.0.compare_exchange(likely, Self::VALUES, Relaxed, Relaxed);
    }
}

/// The rules of an HTTP or gRPC adapter, whose client keeps to the time limit even when it is sync.
#[derive(FromPyObject)]
pub struct Client {
    /// Gives the error for a response that is a failure, and otherwise `None`.
    pub judge: Py<PyAny>,
    pub may_retry: bool,
    pub timeout_error: Py<PyAny>,
    /// Narrows `may_retry` by the error that an attempt has ended with.
    #[pyo3(default)]
    pub may_retry_after: Option<Py<PyAny>>,
    /// Gives `"refused"` or `"ignored"` for an error that is not the dependency's, `"answered"` for
    /// one that shows that the dependency works, or else `None`.
    #[pyo3(default)]
    pub blame: Option<Py<PyAny>>,
    /// Is given the response that counted as a success, and its [`Body`](crate::body::Body).
    #[pyo3(default)]
    pub watch: Option<Py<PyAny>>,
    /// Its `waited` is the seconds that the running attempt has waited on the caller's side.
    #[pyo3(default)]
    pub fault: Option<Py<PyAny>>,
}

impl Client {
    /// The wait for the pool and for the request's body, which explains a timeout as a pause does.
    pub fn waited(&self, py: Python<'_>) -> Option<Nanos> {
        let seconds = self.fault.as_ref()?.bind(py).getattr(pyo3::intern!(py, "waited")).ok()?;
        Some((seconds.extract::<f64>().ok()? * 1e9) as Nanos)
    }
}

impl Plan {
    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }

    /// Its own, or else the breaker's as it is now.
    #[inline]
    pub fn find_fallback<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        let mut fallback = Some(self.fallback.bind(py).clone());
        if self.fallback.is(py.Ellipsis()) && self.client.is_none() {
            // This fails only for a breaker that the garbage collector has begun to take apart.
            fallback = self.circuit.bind(py).getattr(pyo3::intern!(py, "_fallback")).ok();
        }
        fallback.filter(|it| !it.is(py.Ellipsis()))
    }

    /// An HTTP adapter hedges only what it may retry.
    #[inline]
    pub fn may_repeat(&self) -> bool {
        self.client.as_ref().is_none_or(|client| client.may_retry)
    }

    pub fn may_repeat_after(&self, error: &Object<'_>) -> PyResult<bool> {
        match self.client.as_ref().and_then(|client| client.may_retry_after.as_ref()) {
            Some(ask) if self.may_repeat() => call(ask.bind(error.py()), (error,))?.is_truthy(),
            _ => Ok(self.may_repeat()),
        }
    }

    /// What makes its timeouts, if that is not `CallTimeoutError` itself.
    pub fn timeout_class(&self) -> Option<&Py<PyAny>> {
        self.client.as_ref().map(|client| &client.timeout_error)
    }
}
