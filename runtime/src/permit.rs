//! Calls that the caller runs and settles itself.

use std::fmt::{self, Debug};
use std::time::Duration;

use libbreaker_core::Report;
use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::probe::join_probe;

use crate::interpreter::{Next, Work};
use crate::options::nanos;
use crate::state::Token;
use crate::{Breaker, Error, Rejected};

impl Breaker {
    /// Admits one call, which you run yourself. This never waits, and no timeout or retry applies.
    ///
    /// ```
    /// # use libbreaker::{Breaker, Options};
    /// # let breaker = Breaker::new("files", Options::new())?;
    /// let permit = breaker.start()?;
    /// match std::fs::read("no such file") {
    ///     Ok(_) => permit.success(),
    ///     Err(error) => permit.failure(error),
    /// }
    /// assert_eq!(breaker.snapshot().failures, 1);
    /// # Ok::<(), libbreaker::BoxError>(())
    /// ```
    #[inline]
    pub fn start(&self) -> Result<Permit, Rejected> {
        let mut token = None;
        let permit =
            self.0.enter(false).map_or_else(|| self.ask(&mut token), |it| Ok(it.permit))?;
        Ok(Permit { breaker: self.clone(), unsettled: Some(permit), token })
    }

    fn ask(&self, token: &mut Option<Token>) -> Result<libbreaker_core::Permit, Rejected> {
        self.refuse_on_lane(false).map_or(Ok(()), Err)?;
        let mut work = Work::new(self, Task::default());
        join_probe(&self.0, &mut work.task);
        match (work.follow(Input::Start, None), work.made.take()) {
            (Next::Permit(permit), _) => {
                // The caller's permit takes over from the task.
                (work.task, *token) = (Task::default(), work.token.take());
                Ok(permit)
            }
            (_, Some(Error::Rejected(rejected))) => Err(rejected),
            _ => unreachable!("a permit is granted or refused"),
        }
    }

    /// Notes that a fallback of your own answered a call from [`Self::start`], because of `error`.
    pub fn record_fallback(&self, error: impl Debug) {
        Work::new(self, Task::default()).follow(Input::RecordFallback, Some(&error));
    }
}

/// An admitted call. Dropping it is the same as [`Self::ignore`].
#[must_use = "a permit that is dropped counts as ignored"]
pub struct Permit {
    breaker: Breaker,
    unsettled: Option<libbreaker_core::Permit>,
    token: Option<Token>,
}

impl Permit {
    /// The dependency worked.
    #[inline]
    pub fn success(mut self) {
        if self.unsettled.take_if(|permit| self.breaker.leave_lane(permit, NEVER)).is_none() {
            self.settle(Report::Success, None);
        }
    }

    /// The dependency failed. Listeners are shown `error`.
    pub fn failure(self, error: impl Debug) {
        self.fail(error, None);
    }

    /// The dependency failed, and asked to be left alone for `wait`.
    pub fn failure_with_retry_after(self, error: impl Debug, wait: Duration) {
        self.fail(error, Some(nanos(wait)));
    }

    /// The call says nothing about the dependency.
    pub fn ignore(self) {}

    fn fail<E: Debug>(mut self, error: E, retry_after: Option<Nanos>) {
        let report = self.breaker.report_for(&error, retry_after, false);
        if let Report::Failure { .. } = report {
            self.breaker.0.note_error_type(std::any::type_name::<E>);
        }
        self.settle(report, Some(&error));
    }

    fn settle(&mut self, report: Report, error: Option<&dyn Debug>) {
        let Some(permit) = self.unsettled.take() else { return };
        let mut work = Work::new(&self.breaker, Task::for_permit(permit));
        work.token = self.token.take();
        work.follow(Input::Ended { attempt: 1, report }, error);
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        self.settle(Report::Ignored, None);
    }
}

impl Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.breaker.name()).finish()
    }
}
