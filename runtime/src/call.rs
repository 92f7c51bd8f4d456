//! The execute family: what a caller may ask of one call.

use std::fmt::{self, Debug};
use std::io::Write;
use std::time::Duration;

use libbreaker_core::Plan;
use libbreaker_core::options::{Value, parse};
use libbreaker_core::protocol::MonitorMethod;
use libbreaker_core::time::{NEVER, Nanos};

use crate::ending::Ending;
use crate::options::nanos;
use crate::{Breaker, CallResult, Error};
use libbreaker_host::{Time, nearest_limit};

/// A box around a closure that captures nothing takes no allocation.
type Classifier<'a, A, R> = Option<Box<dyn Fn(&A) -> R + Send + Sync + 'a>>;

/// One call with options of its own, from [`Breaker::call`].
///
/// If a classifier panics, the attempt counts as ignored and the panic goes on to the caller.
///
/// ```
/// use libbreaker::{Breaker, Options};
/// use std::{fs, io, time::Duration};
///
/// let files = Breaker::new("files", Options::new().retries(2))?;
/// let text = files
///     .call()
///     .command("read")
///     .timeout(Duration::from_secs(60))
///     .ignore(|error: &io::Error| error.kind() == io::ErrorKind::NotFound)
///     .execute(|_| fs::read_to_string("no such file"));
/// assert!(text.is_err());
/// assert_eq!(files.snapshot().ignored, 1);
/// # Ok::<(), libbreaker::ConfigError>(())
/// ```
#[must_use]
pub struct Call<'a, T, E> {
    pub(crate) breaker: &'a Breaker,
    pub(crate) plan: Plan<'a>,
    pub(crate) retries: Option<u32>,
    pub(crate) ignore: Classifier<'a, E, bool>,
    pub(crate) fail_if: Classifier<'a, T, bool>,
    pub(crate) retry_if: Classifier<'a, Error<E, T>, bool>,
    pub(crate) retry_after: Classifier<'a, Error<E, T>, Option<Nanos>>,
}

impl<'a, T, E: Debug> Call<'a, T, E> {
    /// Limits each attempt, in place of the command's or the breaker's `timeout`. Zero has already
    /// run out, and [`Duration::MAX`] is no limit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.plan.timeout = Some(nanos(timeout));
        self
    }

    /// Allows this many retries, in place of the command's or the breaker's `retries`. With 0 the
    /// call is not hedged either.
    ///
    /// # Panics
    ///
    /// If the `retries` option would refuse the number, as it does any above a billion.
    #[track_caller]
    pub fn retries(self, retries: u32) -> Self {
        // The core checks a number as text, and a healthy call must not allocate.
        let mut digits = [0; 10];
        _ = write!(&mut digits[..], "{retries}");
        let text = str::from_utf8(&digits).unwrap_or_default().trim_end_matches('\0');
        match parse::retries(Value::Number(text)) {
            Ok(retries) => Self { retries: Some(retries), ..self },
            Err(error) => panic!("{error}"),
        }
    }

    /// Labels this kind of call, for events, metrics and a registry's `commands.NAME`.
    pub fn command(mut self, command: &'a str) -> Self {
        self.plan.command = Some(command).filter(|command| !command.is_empty());
        self
    }

    /// Picks the errors that say nothing about the dependency. They get no retry and no fallback.
    pub fn ignore(self, test: impl Fn(&E) -> bool + Send + Sync + 'a) -> Self {
        Self { ignore: Some(Box::new(test)), ..self }
    }

    /// Picks the values that count as failures. With no fallback, the caller still gets the last one.
    pub fn fail_if(self, test: impl Fn(&T) -> bool + Send + Sync + 'a) -> Self {
        Self { fail_if: Some(Box::new(test)), ..self }
    }

    /// Picks the failures and timeouts that may be retried, injected ones included.
    pub fn retry_if(self, test: impl Fn(&Error<E, T>) -> bool + Send + Sync + 'a) -> Self {
        Self { retry_if: Some(Box::new(test)), ..self }
    }

    /// Reads from an error the wait that the dependency asked for.
    pub fn retry_after(self, read: impl Fn(&E) -> Option<Duration> + Send + Sync + 'a) -> Self {
        let read = move |error: &Error<E, T>| match error {
            Error::Failed(error) => read(error).map(nanos),
            _ => None,
        };
        Self { retry_after: Some(Box::new(read)), ..self }
    }

    /// As [`Breaker::execute`].
    #[inline]
    pub fn execute(self, target: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, Error<E>> {
        self.run(target).into_result()
    }

    /// As [`Breaker::execute_or`].
    #[inline]
    pub fn execute_or(
        mut self,
        target: impl FnMut(Attempt) -> Result<T, E>,
        fallback: impl FnOnce(Error<E, T>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.plan.fallback = true;
        let ending = self.run(target);
        let hidden = ending.error_to_log();
        ending.unless_falling_back().unwrap_or_else(fallback).inspect(|_| self.log_error(hidden))
    }

    #[inline]
    fn log_error(&self, error: Option<String>) {
        if let Some(text) = error {
            self.breaker.log(
                MonitorMethod::LogError,
                Duration::ZERO,
                Some(&format_args!("{text}")),
            );
        }
    }

    /// As [`Breaker::try_execute`].
    pub fn try_execute(mut self, target: impl FnMut(Attempt) -> Result<T, E>) -> CallResult<T, E> {
        self.plan.returning = true;
        self.run(target).into_details()
    }

    /// As [`Breaker::execute_async`].
    pub async fn execute_async<F>(self, target: impl FnMut(Attempt) -> F) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.run_adapted(target, (), Ending::into_result).await
    }

    /// As [`Breaker::execute_or_async`].
    pub async fn execute_or_async<F, G>(
        mut self,
        target: impl FnMut(Attempt) -> F,
        fallback: impl FnOnce(Error<E, T>) -> G,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        G: Future<Output = Result<T, E>>,
    {
        self.plan.fallback = true;
        let ending = self.run_async(target).await;
        let hidden = ending.error_to_log();
        match ending.unless_falling_back() {
            Ok(result) => result,
            Err(error) => fallback(error).await.inspect(|_| self.log_error(hidden)),
        }
    }

    /// As [`Breaker::try_execute_async`].
    pub async fn try_execute_async<F>(
        mut self,
        target: impl FnMut(Attempt) -> F,
    ) -> CallResult<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.plan.returning = true;
        self.run_async(target).await.into_details()
    }
}

impl<T, E> Debug for Call<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(self.breaker).field(&self.plan).finish_non_exhaustive()
    }
}

/// What a target is told. The default is a first attempt with no limit.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub(crate) number: u32,
    pub(crate) until: Nanos,
    pub(crate) time: Time,
}

impl Attempt {
    /// Which attempt this is, from 1. Hedges and retries both count.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The time left, if there is a limit. Inside the targets of several calls it is the nearest of
    /// their limits. A blocking target cannot be stopped, so it should hand this to whatever it
    /// waits on.
    pub fn remaining(&self) -> Option<Duration> {
        let own = (self.until != NEVER).then(|| self.until.saturating_sub(self.time.now()));
        own.into_iter().chain(nearest_limit()).min().map(Duration::from_nanos)
    }
}

impl Default for Attempt {
    #[inline]
    fn default() -> Self {
        Self { number: 1, until: NEVER, time: Time::System }
    }
}
