//! The core's rules for HTTP, gRPC and metrics.

use libbreaker_core::time::MILLISECOND;
use libbreaker_core::{grpc, http, prometheus};
use libbreaker_host::Time;
use pyo3::prelude::*;

use crate::convert::seconds;

#[pyfunction]
pub fn http_breaker_name(url: &str) -> String {
    http::breaker_name(url)
}

#[pyfunction]
pub fn http_is_failure(status: i64) -> bool {
    u16::try_from(status).is_ok_and(http::is_failure)
}

#[pyfunction]
pub fn http_may_retry(method: &str, has_idempotency_key: bool, can_resend_body: bool) -> bool {
    http::may_retry(method, has_idempotency_key, can_resend_body)
}

#[pyfunction]
pub fn http_retry_after(header: &str) -> Option<f64> {
    http::retry_after(header, Time::System.unix_ms() * MILLISECOND).map(seconds)
}

#[pyfunction]
pub fn grpc_outcome(code: u32) -> &'static str {
    grpc::outcome(code).name()
}

#[pyfunction]
#[pyo3(signature = (code, pushback, can_resend))]
pub fn grpc_may_retry(code: u32, pushback: Option<&str>, can_resend: bool) -> bool {
    grpc::may_retry(code, pushback, can_resend)
}

#[pyfunction]
pub fn grpc_retry_after(pushback: &str) -> Option<f64> {
    grpc::retry_after(pushback).map(seconds)
}

#[pyfunction]
pub fn grpc_breaker_name(method: &str) -> &str {
    grpc::breaker_name(method)
}

#[pyfunction]
pub fn across_workers(metric: &str) -> &'static str {
    prometheus::across_workers(metric)
}
