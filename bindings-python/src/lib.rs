//! `libbreaker._native`, the private half of the Python package. `_native.pyi` describes it.

mod backing;
mod call;
mod circuit;
mod clock;
mod convert;
mod errors;
mod http;
mod hub;
mod interpreter;
mod limit;
mod log_guard;
mod permit;
mod plan;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        call::{Call, CallInfo},
        circuit::{Circuit, check_options},
        clock::ManualClock,
        http::{http_breaker_name, http_is_failure, http_may_retry, http_retry_after},
        hub::{Hub, rejoin},
        interpreter::stop_callbacks,
        limit::{Limit, remaining},
        log_guard::Guard,
        permit::Permit,
        plan::{Function, Plan},
    };

    #[pymodule_export]
    const RUN: u8 = crate::call::RUN;
    #[pymodule_export]
    const WAIT: u8 = crate::call::WAIT;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
