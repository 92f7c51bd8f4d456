//! `libbreaker._native`, the private half of the Python package. `_native.pyi` describes it.
#![warn(clippy::undocumented_unsafe_blocks)]

mod body;
mod call;
mod call_info;
mod circuit;
mod clock;
mod context;
mod controls;
mod convert;
mod custom;
mod driver;
mod errors;
mod events;
mod forms;
mod function;
mod hub;
mod interpreter;
mod limit;
mod log_guard;
mod pause;
mod permit;
mod plan;
mod probe;
mod rejection;
mod rules;
mod target;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        body::Body,
        call::{Attempt, Call},
        call_info::CallInfo,
        circuit::Circuit,
        clock::ManualClock,
        controls::check_options,
        forms::execute,
        function::Function,
        hub::{Hub, rejoin},
        interpreter::stop_callbacks,
        limit::{Limit, remaining},
        log_guard::Guard,
        pause::{Checks, stop_checks},
        permit::Permit,
        plan::Plan,
        probe::Probe,
        rules::{
            across_workers, grpc_breaker_name, grpc_may_retry, grpc_outcome, grpc_retry_after,
            http_breaker_name, http_is_failure, http_may_retry, http_retry_after,
        },
        target::is_plain,
    };

    #[pymodule_export]
    const RUN: u8 = crate::call::RUN;
    #[pymodule_export]
    const PROBE: u8 = crate::call::PROBE;
    #[pymodule_export]
    const HEDGED: u8 = crate::call::HEDGED;
    #[pymodule_export]
    const WAIT: u8 = crate::call::WAIT;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
