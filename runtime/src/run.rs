//! Runs one call's target and waits, as the core says.

use std::fmt::Debug;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop};
use std::pin::pin;
use std::task::Poll;

use libbreaker_core::protocol::{Ending as CoreEnding, ErrorSource, Injection, Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Call as CoreCall, Permit, Report};
use libbreaker_host::probe::{join_probe, probing};
use libbreaker_host::{Blocker, limited};

use crate::ending::{Ending, Given};
use crate::hedge::race;
use crate::interpreter::{Next, Order, Work};
use crate::wait::{sleep_until, within, wrapped};
use crate::{Attempt, Call, Error, InjectedError, Status, TimedOut};

/// What an HTTP adapter adds to an async call. `()` adds nothing.
pub(crate) trait Adapter<E> {
    /// Whether the call is safe to repeat.
    fn may_hedge(&self) -> bool {
        true
    }

    /// Takes the permit and limit of the attempt whose result the call would end with.
    fn note(&mut self, _permit: Option<Permit>, _until: Nanos) {}

    /// Whether the attempt that gave this error could not be made, and so says nothing.
    fn is_unsent(&self, _error: &E) -> bool {
        false
    }
}

impl<E> Adapter<E> for () {}

impl<T, E: Debug> Call<'_, T, E> {
    #[inline]
    pub(crate) fn run(&self, mut target: impl FnMut(Attempt) -> Result<T, E>) -> Ending<T, E> {
        let first = match self.enter_lane(self.plan.returning) {
            None => None,
            Some(lane) => match self.judge(target(Attempt::default())) {
                Ok(value) if lane.succeed() => return lane.end(value),
                given => Some((lane, given)),
            },
        };
        self.block(first, target)
    }

    #[inline(never)]
    fn block(
        &self,
        first: Option<(LaneAttempt<'_, T, E>, Given<T, E>)>,
        mut target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Ending<T, E> {
        let (time, mut blocker) = (self.breaker.0.time(), None);
        let mut run = Run::new(self, first.as_ref().map(|(lane, _)| lane.permit()));
        let mut next = run.begin(first);
        loop {
            next = match next {
                Next::Run(order) if order.injection != Injection::None => run.inject(order),
                Next::Run(order) => {
                    let result = run.start(order, &mut target);
                    run.report(order.attempt, self.judge(result))
                }
                Next::Wait { until, delay } => {
                    let blocker = blocker.get_or_insert_with(Blocker::default);
                    blocker.wait(time, until, delay);
                    run.work.task.set_waker(blocker.waker());
                    run.follow(Input::Resume)
                }
                last => return run.end(last),
            }
        }
    }

    pub(crate) fn run_async<F>(
        &self,
        target: impl FnMut(Attempt) -> F,
    ) -> impl Future<Output = Ending<T, E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.run_adapted(target, (), |ending| ending)
    }

    /// `answer` shapes the ending in here, which saves a healthy call from moving a whole one out.
    pub(crate) async fn run_adapted<F, R>(
        &self,
        mut target: impl FnMut(Attempt) -> F,
        mut adapter: impl Adapter<E>,
        answer: impl FnOnce(Ending<T, E>) -> R,
    ) -> R
    where
        F: Future<Output = Result<T, E>>,
    {
        let first = match self.enter_lane(true).inspect(|it| adapter.note(Some(it.permit()), NEVER))
        {
            None => None,
            Some(lane) => match self.judge(target(Attempt::default()).await) {
                Ok(value) if lane.succeed() => return answer(lane.end(value)),
                given => Some((lane, given)),
            },
        };
        let time = self.breaker.0.time();
        let mut run = Run::new(self, first.as_ref().map(|(lane, _)| lane.permit()));
        if first.is_none() && adapter.may_hedge() {
            run.work.task.allow_hedges();
        }
        let mut next = run.begin(first);
        loop {
            next = match next {
                Next::Run(order) if order.injection != Injection::None => run.inject(order),
                // Boxed, so that the futures of other calls need no room for it.
                Next::Run(order) if order.resume_at != NEVER => {
                    Box::pin(race(&mut run, order, &mut target, &mut adapter)).await
                }
                Next::Run(order @ Order { attempt, until, probe, .. }) => {
                    adapter.note(run.work.task.permit(), until);
                    let (result, pause) = {
                        let engine = &self.breaker.0;
                        let mut future = pin!(run.start(order, &mut target));
                        within(time, until, |context| {
                            probing(engine, probe, || future.as_mut().poll(context))
                        })
                        .await
                    };
                    run.work.task.set_pause(pause);
                    match result {
                        Some(result) => run.answer(attempt, result, &adapter),
                        None => run.time_out(attempt, run.allowed()),
                    }
                }
                Next::Wait { until, .. } => {
                    // Any second poll may be the core's wake-up, and resuming early does no harm.
                    let (mut sleep, mut polled) = (pin!(sleep_until(time, until)), false);
                    let waker = poll_fn(|context| {
                        let over = mem::replace(&mut polled, true)
                            || sleep.as_mut().poll(context).is_ready();
                        if over { Poll::Ready(wrapped(context.waker())) } else { Poll::Pending }
                    });
                    run.work.task.set_waker(waker.await);
                    run.follow(Input::Resume)
                }
                last => return answer(run.end(last)),
            }
        }
    }

    #[inline]
    fn enter_lane(&self, timed: bool) -> Option<LaneAttempt<'_, T, E>> {
        if self.plan.timeout.is_some() || self.plan.command.is_some() {
            return None;
        }
        let started = timed.then(|| self.breaker.0.time().now());
        Some(LaneAttempt { call: self, parts: self.breaker.0.admit(started)?.to_parts(), started })
    }

    /// Tells the core of an attempt on the fast lane that panicked or was dropped.
    #[cold]
    #[inline(never)]
    fn abandon(&self, ticket: u64, started: u64, tag: u64) {
        drop(Run::new(self, Some(Permit::from_parts([ticket, started, tag]))));
    }

    /// Applies `fail_if`.
    #[inline]
    fn judge(&self, result: Result<T, E>) -> Given<T, E> {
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
                self.breaker.report_for(error.shown(), retry_after, retry(error))
            }
        }
    }
}

/// A first attempt on the fast lane. The core hears of it only if it is no quick success.
struct LaneAttempt<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    /// From [`Permit::to_parts`]. Dropping passes these on as plain numbers, so they can stay in
    /// registers. A whole permit would be stored by every healthy call, in case its target panics.
    parts: [u64; 3],
    started: Option<Nanos>,
}

impl<T, E: Debug> LaneAttempt<'_, T, E> {
    #[inline(always)]
    fn permit(&self) -> Permit {
        Permit::from_parts(self.parts)
    }

    #[inline(always)]
    fn succeed(&self) -> bool {
        self.call.breaker.0.succeed(&self.permit())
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
            log_error: false,
            attempts: 1,
            elapsed,
            allowed: None,
        }
    }
}

impl<T, E: Debug> Drop for LaneAttempt<'_, T, E> {
    #[inline(always)]
    fn drop(&mut self) {
        let [ticket, started, tag] = self.parts;
        self.call.abandon(ticket, started, tag);
    }
}

/// A call that the core drives.
pub(crate) struct Run<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    pub work: Work<'a>,
    /// Kept until the next attempt starts, since that may be rejected.
    pub last: Option<Given<T, E>>,
}

impl<'a, T, E: Debug> Run<'a, T, E> {
    /// `lane` is the permit of a first attempt that began on the fast lane.
    #[inline]
    fn new(call: &'a Call<'a, T, E>, lane: Option<Permit>) -> Self {
        let mut task = match lane {
            Some(permit) => Task::on_lane(call.plan, permit, NEVER),
            None => Task::for_call(call.plan),
        };
        if let Some(retries) = call.retries {
            task.set_retries(retries);
        }
        Self { call, work: Work::new(call.breaker, task), last: None }
    }

    #[inline(always)]
    fn begin(&mut self, first: Option<(LaneAttempt<'a, T, E>, Given<T, E>)>) -> Next {
        let Some((lane, given)) = first else {
            join_probe(&self.call.breaker.0, &mut self.work.task);
            return self.follow(Input::Begin);
        };
        // The task has taken over its permit.
        mem::forget(lane);
        if self.call.retry_if.is_some() {
            // Whether to ask it depends on the core's count of retries.
            self.follow(Input::Resume);
        }
        self.report(1, given)
    }

    /// Calls the target, inside the attempt's limit and probe.
    #[inline(always)]
    pub fn start<R>(&mut self, order: Order, target: &mut impl FnMut(Attempt) -> R) -> R {
        let (engine, Order { attempt: number, until, probe, .. }) = (&self.call.breaker.0, order);
        self.last = None;
        let attempt = Attempt { number, until, time: engine.time().clone() };
        probing(engine, probe, || limited(engine.time(), until, || target(attempt)))
    }

    /// Ends an attempt in the way that the core has picked in place of the target.
    #[cold]
    pub fn inject(&mut self, order: Order) -> Next {
        if order.injection == Injection::Timeout {
            return self.time_out(order.attempt, self.allowed());
        }
        let breaker = self.call.breaker.0.name().clone();
        self.report(order.attempt, Err(Error::Injected(InjectedError { breaker })))
    }

    /// Reports what an async target gave.
    #[inline(always)]
    pub fn answer(
        &mut self,
        attempt: u32,
        result: Result<T, E>,
        adapter: &impl Adapter<E>,
    ) -> Next {
        let unsent = result.as_ref().is_err_and(|error| adapter.is_unsent(error));
        let given = self.call.judge(result);
        if !unsent {
            return self.report(attempt, given);
        }
        self.last = Some(given);
        let report = Report::Refused { retry_after: None, retry: false, own: false };
        self.follow(Input::Ended { attempt, report })
    }

    #[inline(always)]
    fn report(&mut self, attempt: u32, given: Given<T, E>) -> Next {
        let may_retry = self.work.task.call().is_none_or(CoreCall::may_retry);
        let report = self.call.classify(&given, may_retry);
        if let (Report::Failure { .. }, Err(error)) = (report, &given) {
            self.call.breaker.0.note_error_type(|| error.type_name());
        }
        self.last = Some(given);
        self.follow(Input::Ended { attempt, report })
    }

    #[inline(always)]
    pub fn follow(&mut self, input: Input) -> Next {
        let error = self.last.as_ref().and_then(|given| given.as_ref().err());
        self.work.follow(input, error.map(Error::shown))
    }

    /// The time that the attempt of the latest `Run` is allowed.
    pub fn allowed(&self) -> Nanos {
        self.work.task.call().and_then(CoreCall::allowed).unwrap_or(0)
    }

    #[cold]
    pub fn time_out(&mut self, attempt: u32, allowed: Nanos) -> Next {
        let error = TimedOut::new(self.call.breaker.0.name(), allowed);
        self.report(attempt, Err(Error::TimedOut(error)))
    }

    #[inline(always)]
    fn end(&mut self, last: Next) -> Ending<T, E> {
        let Next::Done(ending) = last else { unreachable!("a call ends with `Done`") };
        let CoreEnding { status, attempts, elapsed, allowed, fallback, log_error, .. } = ending;
        let given = match self.work.made.take_if(|_| ending.error == ErrorSource::Made) {
            Some(Error::Rejected(error)) => Err(Error::Rejected(error)),
            Some(Error::TimedOut(error)) => Err(Error::TimedOut(error)),
            _ => self.last.take().expect("only a dropped call ends with nothing"),
        };
        Ending { given, status, fallback, log_error, attempts, elapsed, allowed }
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use libbreaker_host::TAKEN;

    use super::*;
    use crate::{Breaker, EventKind, ManualClock, Options};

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
