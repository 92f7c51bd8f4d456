//! The core's rules for HTTP and gRPC.

use std::ffi::c_char;

use libbreaker_core::time::MILLISECOND;
use libbreaker_core::{Outcome, grpc, http};
use libbreaker_host::Time;

use crate::convert::{cleared, millis, text};
use crate::result::{
    BREAKER_OUTCOME_FAILURE, BREAKER_OUTCOME_IGNORED, BREAKER_OUTCOME_SUCCESS, breaker_outcome_t,
};
use crate::status::{boundary, breaker_status_t, c_text};

/// Text from the network. NULL is none, and what is not UTF-8 reads as empty, which no rule accepts.
unsafe fn received<'a>(value: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's text is NULL or ends with a NUL.
    (!value.is_null()).then(|| unsafe { text("value", value) }.unwrap_or(""))
}

/// A negative code is as undefined as a large one.
fn grpc_code(code: i32) -> u32 {
    code.cast_unsigned()
}

/// Whether a response with this status counts against the server: 408, 429 and 500 to 599 do.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_http_is_failure(status: i64) -> bool {
    u16::try_from(status).is_ok_and(http::is_failure)
}

/// Whether a request may be sent a second time: its method is idempotent or it has an Idempotency-Key header, and its
/// body, if it has one, can be sent again. With `method` NULL it gives false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_http_may_retry(
    method: *const c_char,
    has_idempotency_key: bool,
    can_resend_body: bool,
) -> bool {
    // SAFETY: the caller's text is NULL or ends with a NUL.
    unsafe { received(method) }
        .is_some_and(|method| http::may_retry(method, has_idempotency_key, can_resend_body))
}

/// The milliseconds that a Retry-After header asks for, or `BREAKER_NONE` if it is NULL or malformed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_http_retry_after(header: *const c_char) -> f64 {
    let now = Time::System.unix_ms().saturating_mul(MILLISECOND);
    // SAFETY: the caller's text is NULL or ends with a NUL.
    millis(unsafe { received(header) }.and_then(|header| http::retry_after(header, now)))
}

/// The name that the adapters give the breaker for a URL: its origin, without credentials.
/// Free it with `breaker_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_http_breaker_name(
    url: *const c_char,
    out: Option<&mut *mut c_char>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        // SAFETY: the caller's text is NULL or ends with a NUL.
        *out = c_text(http::breaker_name(unsafe { text("url", url) }?)).into_raw();
        Ok(())
    })
}

/// What a gRPC call that ended with this status code counts as: a success, a failure or ignored.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_grpc_outcome(code: i32) -> breaker_outcome_t {
    match grpc::outcome(grpc_code(code)) {
        Outcome::Success => BREAKER_OUTCOME_SUCCESS,
        Outcome::Failure => BREAKER_OUTCOME_FAILURE,
        _ => BREAKER_OUTCOME_IGNORED,
    }
}

/// Whether a gRPC call may be sent again. `pushback` is its grpc-retry-pushback-ms trailer, or NULL.
/// A call cannot be resent if its requests are a stream, or if the caller has had a response from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_grpc_may_retry(
    code: i32,
    pushback: *const c_char,
    can_resend: bool,
) -> bool {
    // SAFETY: the caller's text is NULL or ends with a NUL.
    grpc::may_retry(grpc_code(code), unsafe { received(pushback) }, can_resend)
}

/// The milliseconds that a grpc-retry-pushback-ms trailer asks for, or `BREAKER_NONE` if it is NULL, negative or
/// malformed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_grpc_retry_after(pushback: *const c_char) -> f64 {
    // SAFETY: the caller's text is NULL or ends with a NUL.
    millis(unsafe { received(pushback) }.and_then(grpc::retry_after))
}
