//! A whole call on the caller's thread.

use std::ffi::{c_char, c_void};

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::NEVER;
use libbreaker_core::{Plan, Report};
use libbreaker_host::{Blocker, limited, nearest_limit};

use crate::convert::{given, millis};
use crate::engine::{breaker_t, unbound, visit};
use crate::interpreter::{OwnTask, Stop, follow};
use crate::result::{breaker_outcome_t, breaker_result_t, plan_of, report_of};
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
    // SAFETY: the caller's text is NULL or ends with a NUL.
    let plan = || unsafe { plan_of(command, timeout_ms) };
    execute(breaker, plan, target, fallback, context, result)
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
        let (engine, target) = (unbound(breaker)?, given("target", target)?);
        result = drive(engine, Plan { fallback: fallback.is_some(), ..plan()? }, |number| {
            let remaining_ms = millis(nearest_limit());
            let (size, number) = (size_of::<breaker_attempt_t>(), number.into());
            let mut attempt =
                breaker_attempt_t { size, number, remaining_ms, retry_after_ms: BREAKER_NONE };
            report_of(target(context, &mut attempt), attempt.retry_after_ms)
        })?;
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
    mut run: impl FnMut(u32) -> Result<Report>,
) -> Result<breaker_result_t> {
    // A target that answers nonsense is ignored, which ends the call and frees what it held.
    let mut misuse = None;
    let mut run = |attempt| {
        run(attempt).unwrap_or_else(|error| {
            misuse = Some(error);
            Report::Ignored
        })
    };
    let time = engine.time();
    let (mut now, plain) = (time.now(), plan.command.is_none() && plan.timeout.is_none());
    let (task, input) = match plain.then(|| engine.admit(Some(now))).flatten() {
        None => (Task::for_call(plan), Input::Begin),
        Some(permit) => match run(1) {
            Report::Success if engine.succeed(&permit) => {
                return Ok(breaker_result_t::new(BREAKER_OK, 1, None));
            }
            report => {
                now = time.now();
                (Task::on_lane(plan, permit, NEVER), Input::Ended { attempt: 1, report })
            }
        },
    };
    let (mut own, mut blocker) = (OwnTask::new(task), None::<Blocker>);
    visit(engine, now, |breaker, unix_ms, turn| breaker.drive(&mut own.task, input, unix_ms, turn));
    loop {
        let input = match follow(engine, &mut own) {
            Stop::Run { attempt, until } => {
                Input::Ended { attempt, report: limited(time, until, || run(attempt)) }
            }
            Stop::Wait { until, delay } => {
                let blocker = blocker.get_or_insert_default();
                own.task.set_waker(blocker.waker());
                blocker.wait(time, until, delay);
                Input::Resume
            }
            stop => {
                let ended =
                    || Ok(breaker_result_t::of(engine.name(), own.task.call(), stop.ending()));
                return misuse.map_or_else(ended, Err);
            }
        };
        engine.drive(&mut own.task, input);
    }
}
