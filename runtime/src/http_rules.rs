//! The rules that the HTTP adapters follow, for a client that has none.
//!
//! ```
//! use libbreaker::http_rules as http;
//! use std::time::Duration;
//!
//! assert!(http::is_failure(503) && !http::is_failure(404));
//! assert!(http::may_retry("GET", false, true) && !http::may_retry("POST", false, true));
//! assert_eq!(http::retry_after("120"), Some(Duration::from_secs(120)));
//! assert_eq!(http::retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
//! assert_eq!(http::breaker_name("https://ann:secret@example.com/prices"), "https://example.com");
//! ```

use std::time::Duration;

#[doc(inline)]
pub use libbreaker_core::http::{breaker_name, is_failure, may_retry};
use libbreaker_core::time::MILLISECOND;
use libbreaker_host::Time;

/// The wait that a `Retry-After` header asks for, in seconds or by a date; `None` if it is malformed.
pub fn retry_after(header: &str) -> Option<Duration> {
    let now = Time::System.unix_ms().saturating_mul(MILLISECOND);
    libbreaker_core::http::retry_after(header, now).map(Duration::from_nanos)
}
