//! A whole call on the caller's thread.

use std::ffi::{c_char, c_void};

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Plan, Report};
use libbreaker_host::probe::{join_probe, probing};
use libbreaker_host::{Blocker, limited, nearest_limit};

use crate::convert::{given, millis, optional_retries};
use crate::engine::{breaker_t, unbound, visit};
use crate::interpreter::{OwnTask, Stop, follow};
use crate::result::{
    BREAKER_OUTCOME_SUCCESS, breaker_outcome_t, breaker_result_t, plan_of, report_of,
};
use crate::status::{BREAKER_OK, Result, boundary_with, breaker_status_t};
use crate::words::{BREAKER_FLAG_FALLBACK, BREAKER_NONE};

/// One run of a target.
#[repr(C)]
pub struct breaker_attempt_t {
    pub size: usize,
    /// From 1.
    pub number: u64,
    /// The time until its limit, or until a nearer one of a target that this thread is inside. Nothing stops a
    /// target, so pass this on to whatever it waits for.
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

/// Runs `target` on this thread under the breaker, with its queue, retries and delays. A healthy call allocates
/// nothing. A target that ends late is counted as a timeout, but its outcome stands: a late failure gets its retries and
/// the fallback. While a probe's target runs, this thread's calls through the same breaker are part of that probe.
/// The call is never hedged.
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
    execute(breaker, || Ok((Plan::default(), None)), target, fallback, context, result)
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
    // SAFETY: the caller's text is NULL or ends with a NUL.
    let plan = || Ok((unsafe { plan_of(command, timeout_ms) }?, None));
    execute(breaker, plan, target, fallback, context, result)
}

/// As `breaker_command_execute`, with the call's own `retries` (or `BREAKER_NONE`, for the command's or the breaker's).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_execute_with_retries(
    breaker: Option<&breaker_t>,
    command: *const c_char,
    timeout_ms: f64,
    retries: i64,
    target: breaker_target_fn,
    fallback: breaker_fallback_fn,
    context: *mut c_void,
    result: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    // SAFETY: the caller's text is NULL or ends with a NUL.
    let plan = || Ok((unsafe { plan_of(command, timeout_ms) }?, optional_retries(retries)?));
    execute(breaker, plan, target, fallback, context, result)
}

#[inline]
fn execute<'a>(
    breaker: Option<&breaker_t>,
    plan_and_retries: impl FnOnce() -> Result<(Plan<'a>, Option<u32>)>,
    target: breaker_target_fn,
    fallback: breaker_fallback_fn,
    context: *mut c_void,
    out: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    let mut result = breaker_result_t::new(BREAKER_OK, 0, None);
    result.status = boundary_with(|| {
        let (engine, target) = (unbound(breaker)?, given("target", target)?);
        let (plan, retries) = plan_and_retries()?;
        let plan = Plan { fallback: fallback.is_some(), ..plan };
        let call = BlockingCall { engine, target, context, retries };
        let (now, plain) = (engine.time().now(), plan.command.is_none() && plan.timeout.is_none());
        let Some(permit) = plain.then(|| engine.enter_without_limit(true)).flatten() else {
            let own = &mut OwnTask::new(Task::for_call(plan));
            join_probe(engine, &mut own.task);
            return call.finish(own, None, now, &mut result);
        };
        match call.run(1) {
            (BREAKER_OUTCOME_SUCCESS, _) if engine.leave_unheard(&permit) => {
                result.attempts = 1;
                Ok(BREAKER_OK)
            }
            ended => {
                let own = &mut OwnTask::new(Task::on_lane(plan, permit, NEVER));
                call.finish(own, Some(ended), engine.time().now(), &mut result)
            }
        }
    });
    if let Some(out) = out {
        *out = result;
    }
    let fallback = fallback.filter(|_| result.flags & BREAKER_FLAG_FALLBACK != 0);
    fallback.map_or(result.status, |fallback| fallback(context, &result))
}

struct BlockingCall<'a> {
    engine: &'a breaker_t,
    target: extern "C" fn(*mut c_void, *mut breaker_attempt_t) -> breaker_outcome_t,
    context: *mut c_void,
    retries: Option<u32>,
}

impl BlockingCall<'_> {
    /// Gives the outcome, and the wait that the target asked for.
    #[inline]
    fn run(&self, number: u32) -> (breaker_outcome_t, f64) {
        let mut attempt = breaker_attempt_t {
            size: size_of::<breaker_attempt_t>(),
            number: number.into(),
            remaining_ms: millis(nearest_limit()),
            retry_after_ms: BREAKER_NONE,
        };
        ((self.target)(self.context, &mut attempt), attempt.retry_after_ms)
    }

    /// Sees through a call that was no quick success. `on_lane` is how its first attempt ended, if that has run.
    #[inline(never)]
    fn finish(
        &self,
        own: &mut OwnTask,
        on_lane: Option<(breaker_outcome_t, f64)>,
        mut now: Nanos,
        result: &mut breaker_result_t,
    ) -> Result<breaker_status_t> {
        let (engine, time) = (self.engine, self.engine.time());
        let (mut misuse, mut blocker) = (None, None::<Blocker>);
        // A target that answers nonsense is ignored, which ends the call and frees what it held.
        let mut ended = |attempt, (outcome, retry_after_ms)| {
            let report = report_of(outcome, retry_after_ms).unwrap_or_else(|error| {
                misuse = Some(error);
                Report::Ignored
            });
            Input::Ended { attempt, report }
        };
        if let Some(retries) = self.retries {
            own.task.set_retries(retries);
        }
        let mut input = on_lane.map_or(Input::Begin, |first| ended(1, first));
        let ending = loop {
            visit(engine, now, |breaker, unix_ms, turn| {
                breaker.drive(&mut own.task, input, unix_ms, turn)
            });
            input = match follow(engine, own) {
                Stop::Run { attempt, until, probe } => {
                    let run = || limited(time, until, || self.run(attempt));
                    ended(attempt, probing(engine, probe, run))
                }
                Stop::Wait { until, delay } => {
                    let blocker = blocker.get_or_insert_default();
                    own.task.set_waker(blocker.waker());
                    blocker.wait(time, until, delay);
                    Input::Resume
                }
                stop => break stop.ending(),
            };
            now = time.now();
        };
        misuse.map_or(Ok(()), Err)?;
        *result = breaker_result_t::of(engine.name(), own.task.call(), ending, own.notes.injected);
        Ok(result.status)
    }
}
