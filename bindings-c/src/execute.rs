//! A whole call on the caller's thread.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Call, Plan, Rejection, Report, Status, Step};
use libbreaker_host::Time;

use crate::breaker::{breaker_t, visit};
use crate::convert::{self, given, millis, millis_left, optional_nanos};
use crate::status::{BREAKER_OK, Error, Message, Result, boundary_with, breaker_status_t};
use crate::words::*;

/// How an attempt ended: a `BREAKER_OUTCOME_` constant.
pub type breaker_outcome_t = i32;
/// The dependency worked.
pub const BREAKER_OUTCOME_SUCCESS: breaker_outcome_t = 0;
/// It failed, and the call may be retried.
pub const BREAKER_OUTCOME_FAILURE: breaker_outcome_t = 1;
/// It failed, and the call must not be retried.
pub const BREAKER_OUTCOME_FINAL_FAILURE: breaker_outcome_t = 2;
/// The call failed for a cause that says nothing about the dependency: no count, retry or fallback.
pub const BREAKER_OUTCOME_IGNORED: breaker_outcome_t = 3;
/// The attempt was stopped because its time ran out, and the call may be retried.
pub const BREAKER_OUTCOME_TIMED_OUT: breaker_outcome_t = 4;
/// The caller gave up: no retry or fallback. It counts as a timeout only if the dependency seems hung.
pub const BREAKER_OUTCOME_CANCELLED: breaker_outcome_t = 5;
/// As `BREAKER_OUTCOME_TIMED_OUT`, but the call must not be retried.
pub const BREAKER_OUTCOME_FINAL_TIMEOUT: breaker_outcome_t = 6;
/// The caller gave up because of a timeout of its own, so it always counts as one.
pub const BREAKER_OUTCOME_CALLER_TIMED_OUT: breaker_outcome_t = 7;

/// How a call ended, or how far it has come.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct breaker_result_t {
    /// The call's own status, whatever its fallback made of it.
    pub status: breaker_status_t,
    /// Why it, or its last retry, was rejected.
    pub reason: breaker_reason_t,
    /// How many times the target was started.
    pub attempts: u32,
    pub flags: breaker_flags_t,
    /// After a rejection, when to come back.
    pub retry_after_ms: f64,
    /// How long the call took. Not known for a quick success that nothing needed to time.
    pub elapsed_ms: f64,
    /// The time that the last attempt was allowed.
    pub timeout_ms: f64,
    pub reserved: [u64; 3],
}

/// One run of a target.
#[repr(C)]
pub struct breaker_attempt_t {
    pub size: usize,
    /// From 1.
    pub number: u64,
    /// Its time limit. Nothing stops a target, so pass this on to whatever it waits for.
    pub remaining_ms: f64,
    /// A target that fails may set this to the wait that the dependency asked for.
    pub retry_after_ms: f64,
}

/// Does the protected work. Values go in and out through the context.
pub type breaker_target_fn = Option<
    extern "C" fn(context: *mut c_void, attempt: *mut breaker_attempt_t) -> breaker_outcome_t,
>;

/// Answers a failure, a timeout or a rejection. What it returns becomes the status of `breaker_execute`.
pub type breaker_fallback_fn = Option<
    extern "C" fn(context: *mut c_void, result: *const breaker_result_t) -> breaker_status_t,
>;

impl breaker_result_t {
    pub(crate) fn new(
        status: breaker_status_t,
        attempts: u32,
        rejection: Option<Rejection>,
    ) -> Self {
        Self {
            status,
            reason: rejection
                .map_or(BREAKER_REASON_NONE, |rejection| reason_number(rejection.reason)),
            attempts,
            flags: 0,
            retry_after_ms: millis(rejection.and_then(|rejection| rejection.retry_after)),
            elapsed_ms: BREAKER_NONE,
            timeout_ms: BREAKER_NONE,
            reserved: [0; 3],
        }
    }

    /// Also leaves the message of a call that has ended badly.
    pub(crate) fn of(engine: &breaker_t, call: &Call, step: Step) -> Self {
        let mut result = Self::new(BREAKER_OK, call.attempts(), call.rejection());
        result.timeout_ms = millis(call.allowed());
        let Step::Done(done) = step else { return result };
        result.status = done.status as breaker_status_t;
        result.flags = flag_if(done.fallback, BREAKER_FLAG_FALLBACK);
        result.elapsed_ms = millis(Some(call.elapsed()));
        let message = match (done.status, call.rejection(), call.allowed()) {
            (Status::Ok, ..) => return result,
            (Status::Rejected, Some(rejection), _) => {
                Message::Rejected(engine.name().clone(), rejection)
            }
            (Status::TimedOut, _, Some(allowed)) => {
                Message::TimedOut(engine.name().clone(), allowed)
            }
            (Status::TimedOut, ..) => Message::Fixed("the target timed out"),
            (Status::Cancelled, ..) => Message::Fixed("the call was cancelled"),
            _ => Message::Fixed("the target failed"),
        };
        message.leave();
        result
    }
}

#[inline]
pub(crate) fn report_of(outcome: breaker_outcome_t, retry_after_ms: f64) -> Result<Report> {
    let failure = |retry| {
        Ok(Report::Failure {
            retry_after: optional_nanos("retry_after_ms", retry_after_ms)?,
            retry,
        })
    };
    match outcome {
        BREAKER_OUTCOME_SUCCESS => Ok(Report::Success),
        BREAKER_OUTCOME_FAILURE => failure(true),
        BREAKER_OUTCOME_FINAL_FAILURE => failure(false),
        BREAKER_OUTCOME_IGNORED => Ok(Report::Ignored),
        BREAKER_OUTCOME_TIMED_OUT => Ok(Report::TimedOut { retry: true, runs_on: false }),
        BREAKER_OUTCOME_FINAL_TIMEOUT => Ok(Report::TimedOut { retry: false, runs_on: false }),
        BREAKER_OUTCOME_CANCELLED => Ok(Report::Cancelled { timed_out: false }),
        BREAKER_OUTCOME_CALLER_TIMED_OUT => Ok(Report::Cancelled { timed_out: true }),
        _ => Err(Error::argument(format!("the outcome {outcome} is no BREAKER_OUTCOME_ constant"))),
    }
}

/// Runs `target` on this thread under the breaker, with its queue, retries and delays. A healthy call allocates
/// nothing. A target that ends late is counted as a timeout, but its outcome stands and it is not retried.
///
/// Returns the call's status, or the fallback's if that ran. `fallback` and `result` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_execute(
    breaker: Option<&breaker_t>,
    target: breaker_target_fn,
    fallback: breaker_fallback_fn,
    context: *mut c_void,
    result: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    execute(breaker, || Ok(Plan::default()), target, fallback, context, result)
}

/// As `breaker_execute`, with a label for events and metrics (or NULL), and the call's own timeout (or
/// `BREAKER_NONE`, for the command's or the breaker's). A timeout of 0 has expired already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_command_execute(
    breaker: Option<&breaker_t>,
    command: *const c_char,
    timeout_ms: f64,
    target: breaker_target_fn,
    fallback: breaker_fallback_fn,
    context: *mut c_void,
    result: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    execute(breaker, || unsafe { plan_of(command, timeout_ms) }, target, fallback, context, result)
}

pub(crate) unsafe fn plan_of<'a>(command: *const c_char, timeout_ms: f64) -> Result<Plan<'a>> {
    let timeout = optional_nanos("timeout_ms", timeout_ms)?;
    Ok(Plan { command: unsafe { convert::command(command) }?, timeout, ..Plan::default() })
}

#[inline]
fn execute<'a>(
    breaker: Option<&breaker_t>,
    plan: impl FnOnce() -> Result<Plan<'a>>,
    target: breaker_target_fn,
    fallback: breaker_fallback_fn,
    context: *mut c_void,
    out: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    let mut result = breaker_result_t::new(BREAKER_OK, 0, None);
    result.status = boundary_with(|| {
        let (engine, target) = (given("breaker", breaker)?, given("target", target)?);
        result = drive(
            engine,
            Plan { fallback: fallback.is_some(), ..plan()? },
            |number, remaining_ms| {
                let (size, number) = (size_of::<breaker_attempt_t>(), number.into());
                let mut attempt =
                    breaker_attempt_t { size, number, remaining_ms, retry_after_ms: BREAKER_NONE };
                report_of(target(context, &mut attempt), attempt.retry_after_ms)
            },
        )?;
        Ok(result.status)
    });
    if let Some(out) = out {
        *out = result;
    }
    let fallback = fallback.filter(|_| result.flags & BREAKER_FLAG_FALLBACK != 0);
    fallback.map_or(result.status, |fallback| fallback(context, &result))
}

#[inline]
fn drive(
    engine: &breaker_t,
    plan: Plan,
    mut run: impl FnMut(u32, f64) -> Result<Report>,
) -> Result<breaker_result_t> {
    // A target that answers nonsense is ignored, which ends the call and frees what it held.
    let mut misuse = None;
    let mut run = |number, remaining_ms| {
        run(number, remaining_ms).unwrap_or_else(|error| {
            misuse = Some(error);
            Report::Ignored
        })
    };
    let time = engine.time();
    let plain = plan.command.is_none() && plan.timeout.is_none();
    let (mut call, mut step) = match plain.then(|| engine.admit(Some(time.now()))).flatten() {
        None => visit(engine, plan.command, |breaker, turn| breaker.begin(plan, turn)),
        Some(permit) => match run(1, BREAKER_NONE) {
            Report::Success if engine.succeed(&permit) => {
                return Ok(breaker_result_t::new(BREAKER_OK, 1, None));
            }
            report => visit(engine, None, |breaker, turn| {
                let mut call = breaker.adopt(permit, NEVER, plan, turn);
                let step = breaker.report(&mut call, report, turn);
                (call, step)
            }),
        },
    };
    let mut waker = None;
    loop {
        step = match step {
            Step::Run { until } => {
                let report = run(call.attempts(), millis_left(until, time.now()));
                visit(engine, plan.command, |breaker, turn| breaker.report(&mut call, report, turn))
            }
            Step::Wait { until, delay } => {
                let waker =
                    waker.get_or_insert_with(|| Arc::new(Sleeper(thread::current())).into());
                sleep(time, until, delay, waker);
                visit(engine, plan.command, |breaker, turn| breaker.resume(&mut call, waker, turn))
            }
            Step::Done(_) => {
                return misuse.map_or_else(|| Ok(breaker_result_t::of(engine, &call, step)), Err);
            }
        };
    }
}

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn sleep(time: &Time, until: Nanos, delay: bool, waker: &Waker) {
    match time {
        Time::Manual(clock) if delay => clock.advance_to(until),
        Time::Manual(clock) => {
            let _alarm = clock.alarm(until, waker.clone());
            thread::park();
        }
        _ if until == NEVER => thread::park(),
        _ => thread::park_timeout(Duration::from_nanos(until.saturating_sub(time.now()))),
    }
}
