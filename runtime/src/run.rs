//! Runs one call's target and waits, as the core says.

use std::fmt::Debug;
use std::future::poll_fn;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;
use std::task::{Context, Poll};

use libbreaker_core::protocol::{Ending as CoreEnding, ErrorSource, Injection, Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Call as CoreCall, Permit, Report};
use libbreaker_host::probe::{join_probe, probing};
use libbreaker_host::{Blocker, Entry, limited};

use crate::ending::{Ending, Given};
use crate::hedge::race;
use crate::interpreter::{Next, Order, Work};
use crate::lane::LaneAttempt;
use crate::wait::{sleep_until, within, wrapped};
use crate::{Attempt, Call, Error, InjectedError, TimedOut};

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
            None => match self.refuse_on_lane() {
                Some(ending) => return ending,
                None => None,
            },
            Some(lane) => match self.judge(lane.start(&mut target)) {
                Ok(value) if lane.succeed() => return lane.end(value),
                given => match self.fail_first(lane, given) {
                    Break(ending) => return ending,
                    Continue(first) => Some(first),
                },
            },
        };
        self.block(first, target)
    }

    #[inline(never)]
    fn block(
        &self,
        first: Option<First<'_, T, E>>,
        mut target: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Ending<T, E> {
        let (time, mut blocker) = (self.breaker.0.time(), None);
        let mut run = Run::new(self, first.as_ref().map(|first| first.lane.entry()));
        let mut next = run.begin(first, 0);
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
        let (time, mut pause) = (self.breaker.0.time(), 0);
        let first = match self.enter_lane(true) {
            None => match self.refuse_on_lane() {
                Some(ending) => return answer(ending),
                None => None,
            },
            Some(lane) => {
                adapter.note(Some(lane.entry().permit), lane.until());
                let result = if lane.until() == NEVER {
                    Some(target(Attempt::default()).await)
                } else {
                    let mut future = pin!(lane.start(&mut target));
                    let poll = |context: &mut Context<'_>| future.as_mut().poll(context);
                    let result;
                    (result, pause) = within(time, lane.until(), poll).await;
                    result
                };
                let given = match result.map(|result| self.judge(result)) {
                    Some(Ok(value)) if lane.succeed() => return answer(lane.end(value)),
                    given => given.unwrap_or_else(|| self.timed_out(lane.entry().allowance)),
                };
                match self.fail_first(lane, given) {
                    Break(ending) => return answer(ending),
                    Continue(first) => Some(first),
                }
            }
        };
        let mut run = Run::new(self, first.as_ref().map(|first| first.lane.entry()));
        if first.is_none() && adapter.may_hedge() {
            run.work.task.allow_hedges();
        }
        let mut next = run.begin(first, pause);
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

    /// Ends a call whose attempt on the lane was no quick success, unless that takes a task.
    #[inline(always)]
    fn fail_first<'a>(
        &self,
        lane: LaneAttempt<'a, T, E>,
        given: Given<T, E>,
    ) -> ControlFlow<Ending<T, E>, First<'a, T, E>> {
        if self.retry_if.is_some() {
            return Continue(First { lane, given, report: None });
        }
        let report = self.classify(&given, true);
        lane.fail(given, report).map_continue(|(lane, given)| First {
            lane,
            given,
            report: Some(report),
        })
    }

    /// Applies `fail_if`.
    #[inline]
    fn judge(&self, result: Result<T, E>) -> Given<T, E> {
        match (result, &self.fail_if) {
            (Ok(value), Some(fails)) if fails(&value) => Err(Error::FailedResult(value)),
            (result, _) => result.map_err(Error::Failed),
        }
    }

    #[cold]
    fn timed_out(&self, allowed: Nanos) -> Given<T, E> {
        Err(Error::TimedOut(TimedOut::new(self.breaker.0.name(), allowed)))
    }

    #[inline]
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
                let report = self.breaker.report_for(error.shown(), retry_after, retry(error));
                if let Report::Failure { .. } = report {
                    self.breaker.0.note_error_type(|| error.type_name());
                }
                report
            }
        }
    }
}

/// A first attempt that began on the lane, and that the core is yet to hear of.
struct First<'a, T, E: Debug> {
    lane: LaneAttempt<'a, T, E>,
    given: Given<T, E>,
    /// There is none yet if `retry_if` may have to be asked, which depends on the core's count of retries.
    report: Option<Report>,
}

/// A call that the core drives.
pub(crate) struct Run<'a, T, E: Debug> {
    call: &'a Call<'a, T, E>,
    pub work: Work<'a>,
    /// Kept until the next attempt starts, since that may be rejected.
    pub last: Option<Given<T, E>>,
}

impl<'a, T, E: Debug> Run<'a, T, E> {
    /// `lane` is a first attempt that began on the fast lane.
    #[inline]
    pub fn new(call: &'a Call<'a, T, E>, lane: Option<Entry>) -> Self {
        let mut task = match lane {
            Some(Entry { permit, allowance }) => Task::on_lane(call.plan, permit, allowance),
            None => Task::for_call(call.plan),
        };
        if let Some(retries) = call.retries {
            task.set_retries(retries);
        }
        Self { call, work: Work::new(call.breaker, task), last: None }
    }

    /// `pause` is the longest during that first attempt.
    #[inline(always)]
    fn begin(&mut self, first: Option<First<'a, T, E>>, pause: Nanos) -> Next {
        let Some(First { lane, given, report }) = first else {
            join_probe(&self.call.breaker.0, &mut self.work.task);
            return self.follow(Input::Begin);
        };
        // The task has taken over its permit.
        mem::forget(lane);
        if report.is_none() {
            self.follow(Input::Resume);
        }
        self.work.task.set_pause(pause);
        match report {
            Some(report) => self.tell_ending(1, given, report),
            None => self.report(1, given),
        }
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
        self.tell_ending(attempt, given, report)
    }

    #[inline(always)]
    fn tell_ending(&mut self, attempt: u32, given: Given<T, E>, report: Report) -> Next {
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
        self.report(attempt, self.call.timed_out(allowed))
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
    use std::time::Duration;

    use libbreaker_host::TAKEN;

    use super::*;
    use crate::{Breaker, EventKind, ManualClock, Options};

    #[test]
    fn a_healthy_call_takes_no_lock() {
        let options = Options::new().retries(2).max_concurrent(1).histogram(true);
        let options = options.timeout(Duration::from_secs(1)).clock(&ManualClock::new());
        let breaker = Breaker::new("test", options).unwrap();
        breaker.on(EventKind::Failure, |_| {});
        let (before, up) = (TAKEN.get(), |_| Ok::<_, ()>(1));
        breaker.execute_or(up, |_| Err(())).unwrap();
        breaker.start().unwrap().success();
        let future = pin!(breaker.try_execute_async(async |attempt| up(attempt)));
        assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_ready());
        assert_eq!(TAKEN.get(), before);
        assert_eq!(breaker.snapshot().successes, 3);
        assert!(TAKEN.get() > before);
    }

    #[test]
    fn an_open_circuit_refuses_with_no_lock() {
        let breaker = Breaker::new("test", Options::new().clock(&ManualClock::new())).unwrap();
        breaker.trip();
        let (before, up) = (TAKEN.get(), |_| Ok::<_, ()>(1));
        assert_eq!(breaker.execute_or(up, |_| Ok(2)), Ok(2));
        let rejected = breaker.start().unwrap_err();
        assert_eq!(TAKEN.get(), before);
        assert_eq!(rejected.summary(), breaker.summary());
        assert_eq!((breaker.snapshot().rejected, breaker.snapshot().fallbacks), (2, 1));
    }
}
