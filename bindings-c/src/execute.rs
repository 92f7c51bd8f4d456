//! A whole call on the caller's thread.

use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::lane::{LIMITED, LaneWord, TIMED};
use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Permit, Plan, Report};
use libbreaker_host::probe::{join_probe, probing};
use libbreaker_host::{Blocker, Entry, limited, nearest_limit};

use crate::convert::{given, millis, optional_retries};
use crate::engine::{breaker_t, unbound, visit};
use crate::interpreter::{OwnTask, Stop, follow, leave_lane, read};
use crate::result::{
    BREAKER_OUTCOME_SUCCESS, breaker_outcome_t, breaker_result_t, plan_of, report_of,
};
use crate::status::{BREAKER_FAILED, BREAKER_OK, Message, Result, boundary_with, breaker_status_t};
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
        if plan.command.is_none() && plan.timeout.is_none() {
            if let Some(entry) = engine.enter(true) {
                return call.run_on_lane(plan.fallback, entry, out.is_some(), &mut result);
            }
            if let Some(rejection) = engine.refuse(plan.fallback) {
                result = breaker_result_t::refused(engine, rejection, plan.fallback);
                return Ok(result.status);
            }
        }
        let own = &mut OwnTask::new(Task::for_call(plan));
        join_probe(engine, &mut own.task);
        call.finish(own, None, &mut result)
    });
    if let Some(out) = out {
        *out = result;
    }
    let fallback = fallback.filter(|_| result.flags & BREAKER_FLAG_FALLBACK != 0);
    fallback.map_or(result.status, |fallback| fallback(context, &result))
}

/// Whether the lane neither times nor limits calls. Only then may a result lack `elapsed_ms`.
#[inline]
fn is_bare(engine: &breaker_t) -> bool {
    engine.lane_words()[LaneWord::Flags as usize].load(Relaxed) & (TIMED | LIMITED) == 0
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
    fn run(&self, number: u32, remaining: Option<Nanos>) -> (breaker_outcome_t, f64) {
        let mut attempt = breaker_attempt_t {
            size: size_of::<breaker_attempt_t>(),
            number: number.into(),
            remaining_ms: millis(remaining),
            retry_after_ms: BREAKER_NONE,
        };
        ((self.target)(self.context, &mut attempt), attempt.retry_after_ms)
    }

    /// Sees through a call that the lane has admitted.
    #[inline(always)]
    fn run_on_lane(
        &self,
        fallback: bool,
        Entry { permit, allowance }: Entry,
        wants_elapsed: bool,
        result: &mut breaker_result_t,
    ) -> Result<breaker_status_t> {
        let (engine, time) = (self.engine, self.engine.time());
        let parts @ [_, started, _] = permit.to_parts();
        let allowed = (allowance != NEVER).then_some(allowance);
        let remaining = nearest_limit().into_iter().chain(allowed).min();
        let ended = limited(time, started.saturating_add(allowance), || self.run(1, remaining));
        if ended.0 == BREAKER_OUTCOME_SUCCESS {
            let elapsed =
                (wants_elapsed && !is_bare(engine)).then(|| time.now().saturating_sub(started));
            if leave_lane(engine, &permit, allowance) {
                *result = breaker_result_t::on_lane(BREAKER_OK, elapsed, allowance, false);
                return Ok(BREAKER_OK);
            }
        }
        self.finish_from_lane(fallback, parts, allowance, ended, result)
    }

    /// Takes the permit's parts, so that a healthy call can keep them in registers.
    #[inline(never)]
    fn finish_from_lane(
        &self,
        fallback: bool,
        parts @ [_, started, _]: [u64; 3],
        allowance: Nanos,
        ended @ (outcome, retry_after_ms): (breaker_outcome_t, f64),
        result: &mut breaker_result_t,
    ) -> Result<breaker_status_t> {
        let (engine, permit) = (self.engine, Permit::from_parts(parts));
        // A fleet is told each failure's type, which takes a task.
        let plain = self.retries.is_none() && engine.has_plain_failures() && !engine.in_fleet();
        if plain && let Ok(Report::Failure { retry_after, .. }) = report_of(outcome, retry_after_ms)
        {
            let elapsed = read(engine, |breaker, turn| {
                let failed = breaker.fail_on_lane(permit, allowance, retry_after, fallback, turn);
                failed.then(|| breaker.last_visit().saturating_sub(started))
            });
            if elapsed.is_some() {
                Message::TARGET_FAILED.leave();
                *result = breaker_result_t::on_lane(BREAKER_FAILED, elapsed, allowance, fallback);
                return Ok(BREAKER_FAILED);
            }
        }
        let plan = Plan { fallback, ..Plan::default() };
        self.finish(&mut OwnTask::new(Task::on_lane(plan, permit, allowance)), Some(ended), result)
    }

    /// Sees through a call that was no quick success. `on_lane` is how its first attempt ended, if that has run.
    #[inline(never)]
    fn finish(
        &self,
        own: &mut OwnTask,
        on_lane: Option<(breaker_outcome_t, f64)>,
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
            visit(engine, time.now(), |breaker, unix_ms, turn| {
                breaker.drive(&mut own.task, input, unix_ms, turn)
            });
            input = match follow(engine, own) {
                Stop::Run { attempt, until, probe } => {
                    let run = || limited(time, until, || self.run(attempt, nearest_limit()));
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
        };
        misuse.map_or(Ok(()), Err)?;
        *result = breaker_result_t::of(engine.name(), own.task.call(), ending, own.notes.injected);
        Ok(result.status)
    }
}
