//! Calls that the caller runs and settles itself.

use std::fmt::{self, Debug};
use std::time::Duration;

use libbreaker_core::Report;

use crate::event::Subject;
use crate::hooks::Errand;
use crate::options::nanos;
use crate::state::Token;
use crate::{Breaker, Rejected};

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
        let permit = self.0.admit(None).map_or_else(|| self.ask(&mut token), Ok)?;
        Ok(Permit { breaker: self.clone(), unsettled: Some(permit), token })
    }

    fn ask(&self, token: &mut Option<Token>) -> Result<libbreaker_core::Permit, Rejected> {
        let (answer, events) = self.visit(Errand::Admit(token), |core, turn| {
            let answer = core.start(turn);
            (answer, answer.ok())
        });
        self.tell(&events, Subject::default());
        answer.map_err(|rejection| self.rejected(rejection))
    }

    /// Notes that a fallback of your own answered a call from [`Self::start`], because of `error`.
    pub fn record_fallback(&self, error: impl Debug) {
        let ((), effects) = self.0.visit(|core, turn| core.record_fallback(turn));
        self.track_fallback(&error);
        self.tell(&effects.events, Subject { command: None, error: Some(&error) });
    }

    #[inline]
    pub(crate) fn track_fallback(&self, error: &dyn Debug) {
        if let Some(mut held) = self.custom_state() {
            held.state.fall_back(error);
        }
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
        if self.unsettled.take_if(|permit| self.breaker.0.succeed(permit)).is_none() {
            self.settle(Report::Success, None);
        }
    }

    /// The dependency failed. Listeners are shown `error`.
    pub fn failure(mut self, error: impl Debug) {
        self.settle(Report::Failure { retry_after: None, retry: false }, Some(&error));
    }

    /// The dependency failed, and asked to be left alone for `wait`.
    pub fn failure_with_retry_after(mut self, error: impl Debug, wait: Duration) {
        self.settle(Report::Failure { retry_after: Some(nanos(wait)), retry: false }, Some(&error));
    }

    /// The call says nothing about the dependency.
    pub fn ignore(self) {}

    fn settle(&mut self, report: Report, error: Option<&dyn Debug>) {
        let Some(permit) = self.unsettled.take() else { return };
        let subject = Subject { command: None, error };
        let errand = Errand::Settle(self.token.take(), subject);
        let ((), events) =
            self.breaker.visit(errand, |core, turn| (core.settle(permit, report, turn), None));
        self.breaker.tell(&events, subject);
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
