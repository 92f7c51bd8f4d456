//! The rules for gRPC calls. A code is the number of a status, and a pushback the value of the trailer [`PUSHBACK`].
//!
//! ```
//! use libbreaker::{Outcome, grpc_rules as grpc};
//! use std::time::Duration;
//!
//! let (not_found, unavailable) = (5, 14);
//! assert_eq!(grpc::outcome(not_found), Outcome::Success);
//! assert_eq!(grpc::outcome(unavailable), Outcome::Failure);
//! assert!(grpc::may_retry(unavailable, None, true));
//! assert_eq!(grpc::retry_after("250"), Some(Duration::from_millis(250)));
//! ```

use std::time::Duration;

#[doc(inline)]
pub use libbreaker_core::grpc::{PUSHBACK, breaker_name, may_retry, outcome};

/// The wait that a pushback asks for; `None` if it is negative or malformed.
pub fn retry_after(pushback: &str) -> Option<Duration> {
    libbreaker_core::grpc::retry_after(pushback).map(Duration::from_nanos)
}
