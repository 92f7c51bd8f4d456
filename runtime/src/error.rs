//! Why a call gave no value.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::time::Nanos;
use libbreaker_core::{Rejection, injected_message, timeout_message};

use crate::Reason;
use crate::nested::{self, Counted};
use crate::refuser::Refuser;

const FAILED_RESULT: &str = "the target returned a value that counts as a failure";

/// Why a call gave no value. `E` is the target's own error.
///
/// Only a fallback and [`Call::retry_if`](crate::Call::retry_if) see a `T`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E, T = Infallible> {
    /// The target's own error, from its last attempt.
    Failed(E),
    /// The target did not run.
    Rejected(Rejected),
    /// The target ran out of time.
    TimedOut(TimedOut),
    /// The target returned this value, which [`Call::fail_if`](crate::Call::fail_if) matched.
    FailedResult(T),
    /// The target did not run, because `inject_failure_rate` made this attempt fail.
    Injected(InjectedError),
}

impl<E> Error<E> {
    /// Converts to the target's own error type, where that can hold any error, as
    /// `Box<dyn Error>` and `anyhow::Error` can.
    ///
    /// `E` need not take an [`InjectedError`], so one becomes a [`TimedOut`] that has its message,
    /// and has it as its source.
    ///
    /// ```
    /// # use libbreaker::{Breaker, Error, Options};
    /// fn port() -> Result<u16, Box<dyn std::error::Error>> {
    ///     Ok("8080".parse()?)
    /// }
    ///
    /// let breaker = Breaker::new("settings", Options::new())?;
    /// assert_eq!(breaker.execute(|_| port()).map_err(Error::flatten)?, 8080);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn flatten(self) -> E
    where
        E: From<Rejected> + From<TimedOut>,
    {
        match self {
            Self::Failed(error) => error,
            Self::Rejected(error) => error.into(),
            Self::TimedOut(error) => error.into(),
            Self::Injected(error) => {
                let breaker = error.breaker.clone();
                TimedOut { breaker, allowed: 0, injected: Some(error) }.into()
            }
        }
    }

    pub(crate) fn widen<T>(self) -> Error<E, T> {
        match self {
            Self::Failed(error) => Error::Failed(error),
            Self::Rejected(error) => Error::Rejected(error),
            Self::TimedOut(error) => Error::TimedOut(error),
            Self::Injected(error) => Error::Injected(error),
        }
    }
}

impl<E: fmt::Debug, T> Error<E, T> {
    /// What listeners and a custom state are shown.
    pub(crate) fn shown(&self) -> &dyn fmt::Debug {
        match self {
            Self::Failed(error) => error,
            Self::Rejected(error) => error,
            Self::TimedOut(error) => error,
            Self::FailedResult(_) => &FAILED_RESULT,
            Self::Injected(error) => error,
        }
    }

    /// What a fleet is told of a failure. One that `fail_if` made of a value has no type.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Failed(_) => std::any::type_name::<E>(),
            Self::Injected(_) => "libbreaker::InjectedError",
            _ => "",
        }
    }
}

impl<E: fmt::Display, T> fmt::Display for Error<E, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::Rejected(error) => error.fmt(f),
            Self::TimedOut(error) => error.fmt(f),
            Self::FailedResult(_) => f.write_str(FAILED_RESULT),
            Self::Injected(error) => error.fmt(f),
        }
    }
}

impl<E: std::error::Error, T: fmt::Debug> std::error::Error for Error<E, T> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let Self::Failed(error) = self else { return None };
        error.source()
    }
}

impl<E, T> From<Rejected> for Error<E, T> {
    fn from(error: Rejected) -> Self {
        Self::Rejected(error)
    }
}

/// A call that the breaker refused.
#[derive(Clone, PartialEq, Eq)]
pub struct Rejected {
    refuser: Refuser,
    rejection: Rejection,
    counted: Counted,
}

impl Rejected {
    /// `summary` is a custom state's.
    #[inline(always)]
    pub(crate) fn new(breaker: &Arc<str>, rejection: Rejection, summary: Option<String>) -> Self {
        Self { refuser: Refuser::new(breaker, summary), rejection, counted: Counted::new() }
    }

    /// The breaker's name.
    pub fn breaker(&self) -> &str {
        self.refuser.name()
    }

    /// Why it refused.
    pub fn reason(&self) -> Reason {
        self.rejection.reason
    }

    /// When to come back, where that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.rejection.retry_after.map(Duration::from_nanos)
    }

    /// The breaker's [summary](crate::Breaker::summary) at that moment.
    pub fn summary(&self) -> String {
        self.refuser
            .summary()
            .map_or_else(|| self.rejection.summary.text(self.breaker()), Into::into)
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        nested::note_shown(self);
        f.write_str(&self.rejection.message(self.breaker()))
    }
}

impl fmt::Debug for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rejected({self})")
    }
}

impl std::error::Error for Rejected {}

/// An attempt that ran out of time.
#[derive(Clone, PartialEq, Eq)]
pub struct TimedOut {
    breaker: Arc<str>,
    allowed: Nanos,
    /// What it stands for, if [`Error::flatten`] made it.
    injected: Option<InjectedError>,
}

impl TimedOut {
    pub(crate) fn new(breaker: &Arc<str>, allowed: Nanos) -> Self {
        Self { breaker: breaker.clone(), allowed, injected: None }
    }

    /// The breaker's name.
    pub fn breaker(&self) -> &str {
        &self.breaker
    }

    /// The time that the attempt was allowed.
    pub fn timeout(&self) -> Duration {
        Duration::from_nanos(self.allowed)
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.injected {
            Some(error) => error.fmt(f),
            None => f.write_str(&timeout_message(&self.breaker, self.allowed)),
        }
    }
}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TimedOut({self})")
    }
}

impl std::error::Error for TimedOut {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.injected.as_ref()?)
    }
}

/// A failure that the breaker made in place of running the target, as `inject_failure_rate` asks.
#[derive(Clone, PartialEq, Eq)]
pub struct InjectedError {
    pub(crate) breaker: Arc<str>,
}

impl InjectedError {
    /// The breaker's name.
    pub fn breaker(&self) -> &str {
        &self.breaker
    }
}

impl fmt::Display for InjectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&injected_message(&self.breaker))
    }
}

impl fmt::Debug for InjectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "InjectedError({self})")
    }
}

impl std::error::Error for InjectedError {}
