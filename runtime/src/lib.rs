//! A circuit breaker.

#[doc(hidden)]
pub mod host;

pub use host::ManualClock;
