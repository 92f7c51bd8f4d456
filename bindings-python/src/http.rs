//! The core's HTTP rules.

use libbreaker_core::http;
use libbreaker_core::time::MILLISECOND;
use libbreaker_host::Time;
use pyo3::prelude::*;

use crate::convert::seconds;

#[pyfunction]
pub fn http_breaker_name(url: &str) -> String {
    http::breaker_name(url)
}

#[pyfunction]
pub fn http_is_failure(status: u16) -> bool {
    http::is_failure(status)
}

#[pyfunction]
pub fn http_may_retry(method: &str, has_idempotency_key: bool, can_resend_body: bool) -> bool {
    http::may_retry(method, has_idempotency_key, can_resend_body)
}

#[pyfunction]
pub fn http_retry_after(header: &str) -> Option<f64> {
    http::retry_after(header, Time::System.unix_ms() * MILLISECOND).map(seconds)
}
