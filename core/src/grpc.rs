//! What gRPC means to a breaker, shared by every adapter.
//!
//! A code is the number of a gRPC status. A pushback is the value of the trailer [`PUSHBACK`].
//! An attempt that meets the breaker's own timeout is treated as `DEADLINE_EXCEEDED`, so it is not retried.
//! No call is hedged, since nothing in a call says that it is safe to run twice.

use crate::Outcome;
use crate::http::number;
use crate::time::MILLISECOND;

/// The trailer in which a server says how many milliseconds to wait before a retry.
pub const PUSHBACK: &str = "grpc-retry-pushback-ms";

const CANCELLED: u32 = 1;
const UNKNOWN: u32 = 2;
const DEADLINE_EXCEEDED: u32 = 4;
const RESOURCE_EXHAUSTED: u32 = 8;
const INTERNAL: u32 = 13;
const UNAVAILABLE: u32 = 14;
const DATA_LOSS: u32 = 15;
/// gRPC has its clients read a code that it does not define as `UNKNOWN`.
const FIRST_UNDEFINED: u32 = 17;

/// What a call that ended with this code counts as. A code such as `NOT_FOUND` shows that the server works.
pub fn outcome(code: u32) -> Outcome {
    match code {
        CANCELLED => Outcome::Ignored,
        UNKNOWN | DEADLINE_EXCEEDED | RESOURCE_EXHAUSTED | INTERNAL | UNAVAILABLE | DATA_LOSS => {
            Outcome::Failure
        }
        FIRST_UNDEFINED.. => Outcome::Failure,
        _ => Outcome::Success,
    }
}

/// Whether a call that ended with this code may be sent again: only after `UNAVAILABLE`.
///
/// A call cannot be resent if its requests are a stream, or if the caller has had a response from it.
/// A pushback that is negative or malformed is the server's way to forbid a retry.
pub fn may_retry(code: u32, pushback: Option<&str>, can_resend: bool) -> bool {
    code == UNAVAILABLE && can_resend && pushback.is_none_or(|value| retry_after(value).is_some())
}

/// The wait, in nanoseconds, that a pushback asks for; `None` if it is negative or malformed.
pub fn retry_after(pushback: &str) -> Option<u64> {
    Some(number(pushback.trim_ascii())?.saturating_mul(MILLISECOND))
}

/// The name of the breaker that guards a method: its service, as in `shop.Prices` for `/shop.Prices/Get`.
///
/// Methods with no service share the name `no-service`.
pub fn breaker_name(method: &str) -> &str {
    let path = method.strip_prefix('/').unwrap_or(method);
    let mut end =
        path.bytes().position(|b| b == b'/').unwrap_or(0).min(crate::http::MAX_NAME_BYTES);
    while !path.is_char_boundary(end) {
        end -= 1;
    }
    path.get(..end).filter(|service| !service.is_empty()).unwrap_or("no-service")
}
