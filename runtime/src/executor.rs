//! The execute family on a breaker, and as a trait.

use std::fmt::Debug;

use libbreaker_core::Plan;

use crate::{Attempt, Breaker, Call, CallResult, Error};

impl Breaker {
    /// Prepares a call with its own timeout, retries, command or classifiers.
    #[inline]
    pub fn call<T, E>(&self) -> Call<'_, T, E> {
        let plan = Plan::default();
        Call {
            breaker: self,
            plan,
            retries: None,
            ignore: None,
            fail_if: None,
            retry_if: None,
            retry_after: None,
        }
    }

    /// Runs `target` on this thread, which blocks in the queue and between retries.
    ///
    /// A target that ends after its timeout counts as one, but the caller still gets what it gave.
    /// One that panics counts as ignored.
    #[inline]
    pub fn execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, Error<E>> {
        // A call with no classifiers owns nothing, and to find that out takes a tenth of its time.
        std::mem::ManuallyDrop::new(self.call()).run(target).into_result()
    }

    /// As [`Self::execute`], but `fallback` answers a failure, a timeout or a rejection.
    ///
    /// ```
    /// # use libbreaker::{Breaker, Options};
    /// # let prices = Breaker::new("prices", Options::new())?;
    /// assert_eq!(prices.execute_or(|_| Err("down"), |_| Ok(100)), Ok(100));
    /// # Ok::<(), libbreaker::ConfigError>(())
    /// ```
    #[inline]
    pub fn execute_or<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
        fallback: impl FnOnce(Error<E, T>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.call().execute_or(target, fallback)
    }

    /// As [`Self::execute`], with the details of the call.
    pub fn try_execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> CallResult<T, E> {
        self.call().try_execute(target)
    }

    /// Awaits the future that `target` makes for each attempt, on any executor. A timeout drops it.
    ///
    /// Dropping this future cancels the call. That is neutral, unless the attempt had run for
    /// `abandoned_after` while no other call succeeded: then it counts as a timeout.
    ///
    /// ```
    /// # use libbreaker::{Breaker, Error, Options};
    /// # use std::{future::pending, time::Duration};
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), libbreaker::ConfigError> {
    /// let breaker = Breaker::new("search", Options::new().timeout(Duration::from_millis(5)))?;
    /// let hung = breaker.execute_async(|_| pending::<Result<(), ()>>()).await;
    /// assert!(matches!(hung, Err(Error::TimedOut(_))));
    /// # Ok(()) }
    /// ```
    pub fn execute_async<T, E: Debug, F: Future<Output = Result<T, E>>>(
        &self,
        target: impl FnMut(Attempt) -> F,
    ) -> impl Future<Output = Result<T, Error<E>>> {
        self.call().execute_async(target)
    }

    /// As [`Self::execute_async`], but `fallback` answers a failure, a timeout or a rejection.
    pub fn execute_or_async<
        T,
        E: Debug,
        F: Future<Output = Result<T, E>>,
        G: Future<Output = Result<T, E>>,
    >(
        &self,
        target: impl FnMut(Attempt) -> F,
        fallback: impl FnOnce(Error<E, T>) -> G,
    ) -> impl Future<Output = Result<T, E>> {
        self.call().execute_or_async(target, fallback)
    }

    /// As [`Self::execute_async`], with the details of the call.
    pub fn try_execute_async<T, E: Debug, F: Future<Output = Result<T, E>>>(
        &self,
        target: impl FnMut(Attempt) -> F,
    ) -> impl Future<Output = CallResult<T, E>> {
        self.call().try_execute_async(target)
    }
}

/// The execute family, so that tests can hand application code a fake in place of a [`Breaker`].
/// A fake needs only the two methods without a body.
///
/// ```
/// use libbreaker::{Attempt, Error, Executor};
///
/// struct Direct;
///
/// impl Executor for Direct {
///     fn execute<T, E>(&self, mut target: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, Error<E>> {
///         target(Attempt::default()).map_err(Error::Failed)
///     }
///
///     async fn execute_async<T, E, F: Future<Output = Result<T, E>>>(
///         &self,
///         mut target: impl FnMut(Attempt) -> F,
///     ) -> Result<T, Error<E>> {
///         target(Attempt::default()).await.map_err(Error::Failed)
///     }
/// }
///
/// fn price(prices: &impl Executor) -> Result<u32, &'static str> {
///     prices.execute_or(|_| Err("down"), |_| Ok(100))
/// }
///
/// assert_eq!(price(&Direct), Ok(100));
/// ```
pub trait Executor: Sync {
    /// As [`Breaker::execute`].
    fn execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, Error<E>>;

    /// As [`Breaker::execute_async`].
    fn execute_async<T: Send, E: Debug + Send, F: Future<Output = Result<T, E>> + Send>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
    ) -> impl Future<Output = Result<T, Error<E>>> + Send;

    /// As [`Breaker::execute_or`].
    fn execute_or<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
        fallback: impl FnOnce(Error<E, T>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.execute(target).or_else(|error| fallback(error.widen()))
    }

    /// As [`Breaker::execute_or_async`].
    fn execute_or_async<T: Send, E: Debug + Send, F, G>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
        fallback: impl FnOnce(Error<E, T>) -> G + Send,
    ) -> impl Future<Output = Result<T, E>> + Send
    where
        F: Future<Output = Result<T, E>> + Send,
        G: Future<Output = Result<T, E>> + Send,
    {
        async {
            match self.execute_async(target).await {
                Ok(value) => Ok(value),
                Err(error) => fallback(error.widen()).await,
            }
        }
    }

    /// As [`Breaker::try_execute`].
    fn try_execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> CallResult<T, E> {
        self.execute(target).into()
    }

    /// As [`Breaker::try_execute_async`].
    fn try_execute_async<T: Send, E: Debug + Send, F: Future<Output = Result<T, E>> + Send>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
    ) -> impl Future<Output = CallResult<T, E>> + Send {
        async { self.execute_async(target).await.into() }
    }
}

impl Executor for Breaker {
    fn execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, Error<E>> {
        self.execute(target)
    }

    fn execute_async<T: Send, E: Debug + Send, F: Future<Output = Result<T, E>> + Send>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
    ) -> impl Future<Output = Result<T, Error<E>>> + Send {
        self.execute_async(target)
    }

    fn execute_or<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
        fallback: impl FnOnce(Error<E, T>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.execute_or(target, fallback)
    }

    fn execute_or_async<T: Send, E: Debug + Send, F, G>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
        fallback: impl FnOnce(Error<E, T>) -> G + Send,
    ) -> impl Future<Output = Result<T, E>> + Send
    where
        F: Future<Output = Result<T, E>> + Send,
        G: Future<Output = Result<T, E>> + Send,
    {
        self.execute_or_async(target, fallback)
    }

    fn try_execute<T, E: Debug>(
        &self,
        target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> CallResult<T, E> {
        self.try_execute(target)
    }

    fn try_execute_async<T: Send, E: Debug + Send, F: Future<Output = Result<T, E>> + Send>(
        &self,
        target: impl FnMut(Attempt) -> F + Send,
    ) -> impl Future<Output = CallResult<T, E>> + Send {
        self.try_execute_async(target)
    }
}
