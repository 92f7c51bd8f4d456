//! Why a breaker is as it is. Plain figures that become text only when someone reads them, since
//! an open circuit makes one for every call.

use alloc::{format, string::String};
use core::fmt::{self, Write};

use crate::field::Quoted;
use crate::time::{MILLISECOND, Nanos, Spelled};
use crate::words::{Reason, Rule, State};

/// A breaker's state with the figures behind it. While the circuit is not closed, they are the
/// figures that opened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// What the state reads.
    pub state: State,
    /// What opened the circuit, unless it is closed.
    pub rule: Option<Rule>,
    /// Calls in the window.
    pub window_calls: u64,
    /// Failures among them.
    pub window_failures: u64,
    /// Slow calls among them.
    pub window_slow: u64,
    /// Failures since the last success.
    pub consecutive_failures: u64,
    /// Unsettled permits.
    pub in_flight: u64,
    /// How long until the next probe, if a call would be rejected until then.
    pub retry_after: Option<Nanos>,
}

impl Summary {
    /// The summary of the breaker called `name`, as one line.
    pub fn text(&self, name: &str) -> String {
        // Room for all of it: growing the text would be a fifth of a rejected call.
        let mut text = String::with_capacity(name.len() + 128);
        let _ = write!(text, "breaker {} is {self}", Quoted(name));
        text
    }
}

/// Follows "the breaker is": `open (failure_rate): 12 of 20 calls failed, …`.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.fmt(f)?;
        if let Some(rule) = self.rule {
            write!(f, " ({rule})")?;
        }
        write!(f, ": {} of {} calls failed", self.window_failures, self.window_calls)?;
        for (count, what) in [
            (self.consecutive_failures, "in a row"),
            (self.window_slow, "slow"),
            (self.in_flight, "in flight"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        self.retry_after.map_or(Ok(()), |wait| write!(f, "; next probe in {}", rounded(wait)))
    }
}

/// A refused call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// Why.
    pub reason: Reason,
    /// When to come back, where that is known.
    pub retry_after: Option<Nanos>,
    /// The breaker at that moment.
    pub summary: Summary,
}

impl Rejection {
    /// The message of the error, for the breaker called `name`.
    pub fn message(&self, name: &str) -> String {
        let why = match self.reason {
            Reason::Open => return self.summary.text(name),
            Reason::Bulkhead => "its bulkhead is full",
            Reason::RateLimit => "its rate limit is spent",
            Reason::QueueTimeout => "the wait in its queue was too long",
            Reason::Shed => "its queue is shedding load",
            Reason::RampUp => "it is still ramping up",
        };
        format!("breaker {} rejected the call: {why}", Quoted(name))
    }
}

/// The message of the error for an attempt that was allowed so long.
pub fn timeout_message(name: &str, allowed: Nanos) -> String {
    format!("the call through breaker {} timed out after {}", Quoted(name), rounded(allowed))
}

fn rounded(length: Nanos) -> Spelled {
    Spelled(length.div_ceil(MILLISECOND).saturating_mul(MILLISECOND))
}
