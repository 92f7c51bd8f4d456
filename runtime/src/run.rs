//! Carries out the core's steps for one call: runs the target, waits, and reports back.

use std::fmt::Debug;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop};
use std::pin::pin;
use std::task::{Poll, Waker};

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{
    Answer, Breaker as Core, Call as CoreCall, Done, Event as CoreEvent, Permit, Plan, Report,
    Step, Turn,
};

use crate::ending::{Ending, Given};
use crate::event::Subject;
use crate::hooks::Errand;
use crate::state::Token;
use crate::wait::{Blocker, sleep_until, within};
use crate::{Attempt, Call, Error, Status, TimedOut};

impl<T, E: Debug> Call<'_, T, E> {
    #[inline]
    pub(crate) fn run(&self, mut target: impl FnMut(Attempt) -> Result<T, E>) -> Ending<T, E> {
        let first = match self.enter_lane(self.plan.returning) {
            None => None,
            Some(pass) => match self.sort(target(Attempt::default())) {
                Ok(value) if pass.succeed() => return pass.end(value),
                given => Some((pass, given)),
            },
        };
        self.block(first, target)
    }

    #[inline(never)]
    fn block(
        &self,
        first: Option<(Pass<'_, T, E>, Given<T, E>)>,
        mut target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Ending<T, E> {
        let mut run = Run::new(self, None);
        let mut blocker = None;
        run.begin(first);
        loop {
            match run.step {
                Step::Run { until } => {
                    let given = self.sort(target(run.attempt(until)));
                    run.report(given);
                }
                Step::Wait { until, delay } => {
                    let blocker = blocker.get_or_insert_with(Blocker::new);
                    blocker.wait(self.breaker.0.time(), until, delay);
                    run.resume(&blocker.waker);
                }
                Step::Done(done) => return run.end(done),
            }
        }
    }

    pub(crate) async fn run_async<F>(&self, mut target: impl FnMut(Attempt) -> F) -> Ending<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let first = match self.enter_lane(true) {
            None => None,
            Some(pass) => match self.sort(target(Attempt::default()).await) {
                Ok(value) if pass.succeed() => return pass.end(value),
                given => Some((pass, given)),
            },
        };
        let mut run = Run::new(self, None);
        let time = self.breaker.0.time();
        run.begin(first);
        loop {
            match run.step {
                Step::Run { until } => {
                    match within(time, until, target(run.attempt(until))).await {
                        Some(result) => run.report(self.sort(result)),
                        None => run.report(Err(run.timed_out())),
                    }
                }
                Step::Wait { until, .. } => {
                    // Any second poll may be the core's wake-up, and resuming early does no harm.
                    let (mut sleep, mut polled) = (pin!(sleep_until(time, until)), false);
                    poll_fn(|context| {
                        if mem::replace(&mut polled, true)
                            || sleep.as_mut().poll(context).is_ready()
                        {
                            run.resume(context.waker());
                            return Poll::Ready(());
                        }
                        Poll::Pending
                    })
                    .await;
                }
                Step::Done(done) => return run.end(done),
            }
        }
    }

    #[inline]
    fn enter_lane(&self, timed: bool) -> Option<Pass<'_, T, E>> {
        if self.plan.timeout.is_some() || self.plan.command.is_some() {
            return None;
        }
        let started = timed.then(|| self.breaker.0.time().now());
        Some(Pass { call: self, permit: self.breaker.0.admit(started)?, started })
    }

    #[inline]
    fn sort(&self, result: Result<T, E>) -> Given<T, E> {
        match (result, &self.fail_if) {
            (Ok(value), Some(fails)) if fails(&value) => Err(Error::FailedResult(value)),
            (result, _) => result.map_err(Error::Failed),
        }
    }

    fn classify(&self, given: &Given<T, E>, may_retry: bool) -> Report {
        let retry = |error| may_retry && self.retry_if.as_ref().is_none_or(|test| test(error));
        match (given, &self.ignore) {
            (Ok(_), _) => Report::Success,
            (Err(Error::Failed(error)), Some(ignores)) if ignores(error) => Report::Ignored,
            (Err(error @ Error::TimedOut(_)), _) => {
                Report::TimedOut { retry: retry(error), runs_on: false }
            }
            (Err(error), _) => {
                let retry_after = self.retry_after.as_ref().and_then(|read| read(error));
                Report::Failure { retry_after, retry: retry(error) }
            }
        }
    }
}

/// A first attempt on the fast lane. The core hears of it only if it is no quick success.
struct Pass<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    permit: Permit,
    started: Option<Nanos>,
}

impl<T, E: Debug> Pass<'_, T, E> {
    #[inline(always)]
    fn succeed(&self) -> bool {
        self.call.breaker.0.succeed(&self.permit)
    }

    #[inline]
    fn end(self, value: T) -> Ending<T, E> {
        let Self { call, started, .. } = *ManuallyDrop::new(self);
        let started = started.filter(|_| call.plan.returning);
        let elapsed =
            started.map_or(0, |started| call.breaker.0.time().now().saturating_sub(started));
        Ending {
            given: Ok(value),
            status: Status::Ok,
            fallback: false,
            attempts: 1,
            elapsed,
            allowed: None,
        }
    }
}

impl<T, E: Debug> Drop for Pass<'_, T, E> {
    #[cold]
    fn drop(&mut self) {
        drop(Run::new(self.call, Some(self.permit)));
    }
}

/// A call that the core drives. Dropping it early gives back its slot or its place in the queue.
struct Run<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    /// Filled in by the first visit, in place, since it is large.
    core: Option<CoreCall>,
    /// The permit of a first attempt that began on the fast lane.
    lane: Option<Permit>,
    step: Step,
    token: Option<Token>,
    /// Kept until the next attempt starts, since that may be rejected.
    last: Option<Given<T, E>>,
}

impl<'a, T, E: Debug> Run<'a, T, E> {
    #[inline]
    fn new(call: &'a Call<'a, T, E>, lane: Option<Permit>) -> Self {
        Self { call, core: None, lane, step: Step::Run { until: NEVER }, token: None, last: None }
    }

    #[inline]
    fn begin(&mut self, first: Option<(Pass<'a, T, E>, Given<T, E>)>) {
        let Some((pass, given)) = first else { return self.resume(Waker::noop()) };
        self.lane = Some(ManuallyDrop::new(pass).permit);
        if self.call.retry_if.is_some() {
            // Whether to ask it depends on the core's count of retries.
            self.call.breaker.0.visit(|core, turn| {
                _ = adopted(&mut self.core, self.lane, self.call.plan, core, turn)
            });
        }
        self.report(given);
    }

    fn attempt(&mut self, until: Nanos) -> Attempt {
        self.last = None;
        let number = self.core.as_ref().map_or(0, CoreCall::attempts);
        Attempt { number, until, time: self.call.breaker.0.time().clone() }
    }

    /// Begins the call, or carries on after a wait.
    fn resume(&mut self, waker: &Waker) {
        let ((), events) = self.call.breaker.visit(Errand::Admit(&mut self.token), |core, turn| {
            match &mut self.core {
                Some(call) => self.step = core.resume(call, waker, turn),
                None => {
                    let (call, step) = core.begin(self.call.plan, turn);
                    (self.core, self.step) = (Some(call), step);
                }
            }
            ((), self.core.as_ref().and_then(CoreCall::permit))
        });
        self.advance(&events);
    }

    fn report(&mut self, given: Given<T, E>) {
        let report = self.call.classify(&given, self.core.as_ref().is_none_or(CoreCall::may_retry));
        self.last = Some(given);
        self.settle(report);
    }

    fn settle(&mut self, report: Report) {
        let errand = Errand::Settle(self.token.take(), subject(self.call, &self.last));
        let ((), events) = self.call.breaker.visit(errand, |core, turn| {
            if let Some(call) = adopted(&mut self.core, self.lane, self.call.plan, core, turn) {
                self.step = core.report(call, report, turn);
            }
            ((), None)
        });
        self.advance(&events);
    }

    #[inline]
    fn advance(&mut self, events: &[CoreEvent]) {
        if let Step::Done(Done { answer, fallback, .. }) = self.step {
            match (answer, self.core.as_ref().and_then(CoreCall::rejection)) {
                (Answer::Rejection, Some(rejection)) => {
                    self.last = Some(Err(self.call.breaker.rejected(rejection).into()))
                }
                (Answer::Timeout, _) if self.last.is_none() => {
                    self.last = Some(Err(self.timed_out()))
                }
                _ => {}
            }
            if let (true, Some(Err(error))) = (fallback, &self.last) {
                self.call.breaker.track_fallback(error.shown());
            }
        }
        self.call.breaker.tell(events, subject(self.call, &self.last));
    }

    fn timed_out(&self) -> Error<E, T> {
        let breaker = self.call.breaker.0.name().clone();
        Error::TimedOut(TimedOut {
            breaker,
            allowed: self.core.as_ref().and_then(CoreCall::allowed).unwrap_or(0),
        })
    }

    #[inline]
    fn end(&mut self, Done { status, fallback, .. }: Done) -> Ending<T, E> {
        let (Some(given), Some(core)) = (self.last.take(), &self.core) else {
            unreachable!("only a dropped call ends with nothing")
        };
        let (attempts, elapsed, allowed) = (core.attempts(), core.elapsed(), core.allowed());
        Ending { given, status, fallback, attempts, elapsed, allowed }
    }
}

impl<T, E: Debug> Drop for Run<'_, T, E> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.step, Step::Done(_)) {
            self.last = None;
            let panicked = std::thread::panicking();
            self.settle(if panicked {
                Report::Ignored
            } else {
                Report::Cancelled { timed_out: false }
            });
        }
    }
}

#[inline]
fn adopted<'a>(
    call: &'a mut Option<CoreCall>,
    lane: Option<Permit>,
    plan: Plan<'_>,
    core: &mut Core,
    turn: &Turn,
) -> Option<&'a mut CoreCall> {
    if call.is_none() {
        *call = Some(core.adopt(lane?, NEVER, plan, turn));
    }
    call.as_mut()
}

#[inline]
fn subject<'a, T, E: Debug>(call: &Call<'a, T, E>, last: &'a Option<Given<T, E>>) -> Subject<'a> {
    let error = last.as_ref().and_then(|given| given.as_ref().err());
    Subject { command: call.plan.command, error: error.map(Error::shown) }
}

#[cfg(test)]
mod tests {
    use std::task::Context;

    use super::*;
    use crate::{Breaker, EventKind, ManualClock, Options};
    use libbreaker_host::TAKEN;

    #[test]
    fn a_healthy_call_takes_no_lock() {
        let options = Options::new().retries(2).clock(&ManualClock::new());
        let breaker = Breaker::new("test", options).unwrap();
        breaker.on(EventKind::Opened, |_| {});
        let (before, up) = (TAKEN.get(), |_| Ok::<_, ()>(1));
        breaker.execute_or(up, |_| Err(())).unwrap();
        breaker.start().unwrap().success();
        let future = pin!(breaker.try_execute_async(async |attempt| up(attempt)));
        assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_ready());
        assert_eq!(TAKEN.get(), before);
        assert_eq!(breaker.snapshot().successes, 3);
        assert!(TAKEN.get() > before);
    }
}
