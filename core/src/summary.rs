//! Why a breaker is as it is. Plain figures that become text only when someone reads them, since
//! an open circuit makes one for every call.

use alloc::{format, string::String};
use core::fmt::{self, Write};

use crate::chance::{Share, WHOLE};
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
    pub(crate) learned: Learned,
}

/// What the adaptive options have found, kept small because every rejection copies it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Learned {
    limit: Small,
    failure_rate: Small,
    duration_us: Small,
    overdue_ms: Small,
}

/// A number that may be absent, as one more than itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Small(u32);

impl Small {
    fn new(number: Option<u64>, unit: u64) -> Self {
        Self(number.map_or(0, |number| (number / unit).min(u64::from(u32::MAX - 1)) as u32 + 1))
    }

    fn get(self, unit: u64) -> Option<u64> {
        self.0.checked_sub(1).map(|number| u64::from(number) * unit)
    }
}

impl Learned {
    pub fn new(
        limit: Option<u64>,
        failure_rate: Option<Share>,
        duration: Option<Nanos>,
        overdue: Option<Nanos>,
    ) -> Self {
        Self {
            limit: Small::new(limit, 1),
            failure_rate: Small::new(failure_rate, 1),
            duration_us: Small::new(duration, 1000),
            overdue_ms: Small::new(overdue, MILLISECOND),
        }
    }
}

impl Summary {
    /// The limit that `adaptive_limit` has found, while it has one.
    pub fn concurrency_limit(&self) -> Option<u64> {
        self.learned.limit.get(1)
    }

    /// The share of calls that fail on a good day, as `adaptive_circuit` has learned it.
    pub fn usual_failure_rate(&self) -> Option<Share> {
        self.learned.failure_rate.get(1)
    }

    /// How long a success takes on a good day, once an adaptive option has learned it.
    pub fn usual_duration(&self) -> Option<Nanos> {
        self.learned.duration_us.get(1000)
    }

    /// The age at which `adaptive_circuit` takes an unanswered call to hang.
    pub fn overdue_after(&self) -> Option<Nanos> {
        self.learned.overdue_ms.get(MILLISECOND)
    }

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
        if let Some(rate) = self.usual_failure_rate() {
            write!(f, "; {}% usually fail", (rate + WHOLE / 200) / (WHOLE / 100))?;
        }
        for (time, what) in [
            (self.usual_duration(), "a success usually takes"),
            (self.overdue_after(), "a call is overdue after"),
        ] {
            time.map_or(Ok(()), |time| write!(f, "; {what} {}", rounded(time)))?;
        }
        if let Some(limit) = self.concurrency_limit() {
            write!(f, "; limited to {limit} at once")?;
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
            Reason::Bulkhead if self.summary.concurrency_limit().is_some() => {
                "calls are slow, and its adaptive limit is reached"
            }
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

/// The message of the error that `inject_failure_rate` gives.
pub fn injected_message(name: &str) -> String {
    format!("breaker {} injected this failure, as inject_failure_rate asks", Quoted(name))
}

fn rounded(length: Nanos) -> Spelled {
    Spelled(length.div_ceil(MILLISECOND).saturating_mul(MILLISECOND))
}
