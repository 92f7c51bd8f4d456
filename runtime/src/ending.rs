//! The forms of a call's answer.

use std::fmt::Debug;
use std::time::Duration;

use libbreaker_core::time::Nanos;

use crate::listeners::contained;
use crate::{Error, Status};

/// How a call ended, from the `try_` forms.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct CallResult<T, E> {
    /// What [`Breaker::execute`](crate::Breaker::execute) would have given.
    pub result: Result<T, Error<E>>,
    /// [`Status::Failed`] also where `result` is a value that [`fail_if`](crate::Call::fail_if) matched.
    pub status: Status,
    /// How many attempts started, hedges included.
    pub attempts: u32,
    /// The time of the whole call.
    pub elapsed: Duration,
    /// The time that the last attempt was allowed.
    pub timeout: Option<Duration>,
}

impl<T, E> CallResult<T, E> {
    /// Whether the status is [`Status::Ok`].
    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }
}

/// A call that ended so at once, for a fake [`Executor`](crate::Executor).
impl<T, E> From<Result<T, Error<E>>> for CallResult<T, E> {
    fn from(result: Result<T, Error<E>>) -> Self {
        let (status, attempts) = match result {
            Ok(_) => (Status::Ok, 1),
            Err(Error::Rejected(_)) => (Status::Rejected, 0),
            Err(Error::TimedOut(_)) => (Status::TimedOut, 1),
            Err(_) => (Status::Failed, 1),
        };
        Self { result, status, attempts, elapsed: Duration::ZERO, timeout: None }
    }
}

/// What an attempt gave, once `fail_if` has seen it.
pub(crate) type Given<T, E> = Result<T, Error<E, T>>;

/// How a call ended, before it takes the form that the caller chose.
pub(crate) struct Ending<T, E> {
    pub given: Given<T, E>,
    pub status: Status,
    pub fallback: bool,
    /// The monitor is to hear of the error if the fallback gives a value.
    pub log_error: bool,
    pub attempts: u32,
    pub elapsed: Nanos,
    pub allowed: Option<Nanos>,
}

impl<T, E> Ending<T, E> {
    /// That of a call whose form gives no details, and whose monitor hears of no error.
    #[inline(always)]
    pub fn without_details(given: Given<T, E>, status: Status, fallback: bool) -> Self {
        Self { given, status, fallback, log_error: false, attempts: 0, elapsed: 0, allowed: None }
    }

    #[inline(always)]
    pub fn into_result(self) -> Result<T, Error<E>> {
        match self.given {
            Ok(value) | Err(Error::FailedResult(value)) => Ok(value),
            Err(Error::Failed(error)) => Err(Error::Failed(error)),
            Err(Error::Rejected(error)) => Err(Error::Rejected(error)),
            Err(Error::TimedOut(error)) => Err(Error::TimedOut(error)),
            Err(Error::Injected(error)) => Err(Error::Injected(error)),
        }
    }

    /// What the caller gets, or else what the fallback does.
    #[inline]
    pub fn unless_falling_back(self) -> Result<Result<T, E>, Error<E, T>> {
        match (self.given, self.fallback) {
            (Ok(value), _) | (Err(Error::FailedResult(value)), false) => Ok(Ok(value)),
            (Err(Error::Failed(error)), false) => Ok(Err(error)),
            (Err(error), _) => Err(error),
        }
    }

    /// The error as text, if the monitor may need it after the fallback has taken the error itself.
    #[inline]
    pub fn error_to_log(&self) -> Option<String>
    where
        E: Debug,
    {
        let error = self.given.as_ref().err().filter(|_| self.log_error)?;
        contained(|| format!("{:?}", error.shown()))
    }

    pub fn into_details(self) -> CallResult<T, E> {
        let Self { status, attempts, elapsed, allowed, .. } = self;
        let (elapsed, timeout) = (Duration::from_nanos(elapsed), allowed.map(Duration::from_nanos));
        CallResult { result: self.into_result(), status, attempts, elapsed, timeout }
    }
}
