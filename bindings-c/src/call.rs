//! A whole call that its owner drives step by step.

use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};

use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, Call, Outcome, Plan, Report, Step, Turn};
use libbreaker_host::{Guarded, Rank};

use crate::breaker::{breaker_t, share, visit};
use crate::convert::{Context, boxed, breaker_context_fn, cleared, given, millis, millis_left};
use crate::execute::{breaker_outcome_t, breaker_result_t, plan_of, report_of};
use crate::status::*;
use crate::words::*;

/// What the driver of a call does next: a `BREAKER_ACTION_` constant.
pub type breaker_action_t = i32;
/// Run the target, for at most `time_ms`, then call `breaker_call_report`.
pub const BREAKER_ACTION_RUN: breaker_action_t = 0;
/// Call `breaker_call_resume` when woken, or after `time_ms`, which may be 0 or `BREAKER_NONE`.
pub const BREAKER_ACTION_WAIT: breaker_action_t = 1;
/// The same, where only time is waited for: a retry delay or the rate limit.
pub const BREAKER_ACTION_DELAY: breaker_action_t = 2;
/// The call is over. Run the fallback if the result has `BREAKER_FLAG_FALLBACK`.
pub const BREAKER_ACTION_DONE: breaker_action_t = 3;

/// Add this, with `|`, to a timeout that you report while its target is still running. See `overrun_ms`.
pub const BREAKER_OUTCOME_RUNS_ON: breaker_outcome_t = 256;

/// A call in progress, for an event loop or another language. It keeps its breaker alive.
pub struct breaker_call_t {
    engine: Arc<breaker_t>,
    command: Option<Box<str>>,
    /// Locked inside the breaker's lock, so that no callback finds it held.
    progress: Guarded<(Call, Step)>,
    waker: OnceLock<Waker>,
}

/// What to do next for a call.
#[repr(C)]
pub struct breaker_step_t {
    pub action: breaker_action_t,
    pub time_ms: f64,
    /// Unless `BREAKER_NONE`, the target just reported with `BREAKER_OUTCOME_RUNS_ON` keeps its slot.
    /// Call `breaker_overrun_end` once, when it ends or after this long.
    pub overrun_ms: f64,
    pub result: breaker_result_t,
}

/// A call as one visit left it.
pub(crate) struct Moved {
    call: Call,
    step: Step,
    now: Nanos,
    overrun: Option<Nanos>,
    judged: Option<Outcome>,
}

impl Moved {
    pub(crate) fn new(call: &mut Call, step: Step, turn: &Turn) -> Self {
        Self {
            overrun: call.take_overrun(),
            call: *call,
            step,
            now: turn.now,
            judged: turn.effects.judged,
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.step, Step::Done(_))
    }

    pub(crate) fn describe(&self, engine: &breaker_t) -> breaker_step_t {
        let Self { ref call, step, now, overrun, judged } = *self;
        let (action, time_ms) = match step {
            Step::Run { until } => (BREAKER_ACTION_RUN, millis_left(until, now)),
            Step::Wait { until, delay: false } => (BREAKER_ACTION_WAIT, millis_left(until, now)),
            Step::Wait { until, delay: true } => (BREAKER_ACTION_DELAY, millis_left(until, now)),
            Step::Done(_) => (BREAKER_ACTION_DONE, BREAKER_NONE),
        };
        let overrun_ms = overrun.map_or(BREAKER_NONE, |until| {
            engine.host.overruns.fetch_add(1, Relaxed);
            millis(Some(until.saturating_sub(now)))
        });
        let mut result = breaker_result_t::of(engine, call, step);
        result.flags |=
            flag_if(action == BREAKER_ACTION_RUN && call.may_retry(), BREAKER_FLAG_MAY_RETRY)
                | flag_if(
                    call.permit().is_some_and(|permit| permit.ticket().is_some()),
                    BREAKER_FLAG_JUDGED,
                )
                | flag_if(judged == Some(Outcome::Success), BREAKER_FLAG_COUNTED_SUCCESS)
                | flag_if(judged == Some(Outcome::Failure), BREAKER_FLAG_COUNTED_FAILURE);
        breaker_step_t { action, time_ms, overrun_ms, result }
    }

    pub(crate) fn keep(
        &self,
        engine: Arc<breaker_t>,
        command: Option<&str>,
    ) -> *mut breaker_call_t {
        let progress = Guarded::new(Rank::Leaf, (self.call, self.step));
        boxed(breaker_call_t {
            engine,
            command: command.map(Box::from),
            progress,
            waker: OnceLock::new(),
        })
    }
}

impl breaker_call_t {
    fn advance(
        &self,
        action: impl FnOnce(&mut Breaker, &mut Call, &mut Turn) -> Result<Step>,
    ) -> Result<breaker_step_t> {
        let moved = visit(&self.engine, self.command.as_deref(), |breaker, turn| {
            self.progress.with(|(call, step)| {
                if let Step::Done(_) = step {
                    return Err(Error::new(BREAKER_ERROR_SETTLED, "the call is already done"));
                }
                *step = action(breaker, call, turn)?;
                Ok(Moved::new(call, *step, turn))
            })
        })?;
        Ok(moved.describe(&self.engine))
    }
}

impl Drop for breaker_call_t {
    fn drop(&mut self) {
        let (mut call, step) = self.progress.with(|progress| *progress);
        if !matches!(step, Step::Done(_)) {
            let cancelled = Report::Cancelled { timed_out: false };
            visit(&self.engine, self.command.as_deref(), |breaker, turn| {
                breaker.report(&mut call, cancelled, turn)
            });
        }
    }
}

struct Watcher(extern "C" fn(*mut c_void), Context);

impl Wake for Watcher {
    fn wake(self: Arc<Self>) {
        self.0(self.1.0);
    }
}

pub(crate) fn with_flags(plan: Plan, flags: breaker_flags_t) -> Result<Plan> {
    if flags & !(BREAKER_FLAG_FALLBACK | BREAKER_FLAG_RETURNING) != 0 {
        return Err(Error::argument(format!(
            "flags takes BREAKER_FLAG_FALLBACK and _RETURNING, not {flags}"
        )));
    }
    Ok(Plan {
        fallback: flags & BREAKER_FLAG_FALLBACK != 0,
        returning: flags & BREAKER_FLAG_RETURNING != 0,
        ..plan
    })
}

/// Begins a call that never blocks: you run its target and its timers, as each step says. `command` and `timeout_ms`
/// are those of `breaker_command_execute`. `flags` may have `BREAKER_FLAG_FALLBACK` and `BREAKER_FLAG_RETURNING`.
///
/// These functions return `BREAKER_OK` whenever they give a step. The call's own status is in the last one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_call_begin(
    breaker: *const breaker_t,
    command: *const c_char,
    timeout_ms: f64,
    flags: breaker_flags_t,
    out: Option<&mut *mut breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, step, engine) = (cleared(out)?, given("step", step)?, unsafe { share(breaker) }?);
        let plan = with_flags(unsafe { plan_of(command, timeout_ms) }?, flags)?;
        let moved = visit(&engine, plan.command, |breaker, turn| {
            let (mut call, step) = breaker.begin(plan, turn);
            Moved::new(&mut call, step, turn)
        });
        *step = moved.describe(&engine);
        *out = moved.keep(engine, plan.command);
        Ok(())
    })
}

/// Has `wake` called, from any thread, when a wait ends early. Call this once, before the first
/// `breaker_call_resume`. No wake is lost before that, as a queued call's first wait is for no time.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_watch(
    call: Option<&breaker_call_t>,
    wake: breaker_context_fn,
    release: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let context = Context(context, release);
        let (call, waker) =
            (given("call", call)?, Arc::new(Watcher(given("wake", wake)?, context)).into());
        call.waker.set(waker).map_err(|_| Error::argument("the call is already watched"))
    })
}

/// Carries on after a wait. Coming early does no harm.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_resume(
    call: Option<&breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (handle, step) = (given("call", call)?, given("step", step)?);
        let waker = handle.waker.get().unwrap_or(Waker::noop());
        *step = handle.advance(|breaker, call, turn| match call.permit() {
            None => Ok(breaker.resume(call, waker, turn)),
            Some(_) => {
                Err(Error::argument("the call is not waiting; report how its attempt ended"))
            }
        })?;
        Ok(())
    })
}

/// Says how the running attempt ended, or cancels a call that is waiting. `retry_after_ms` is the wait that a
/// failing dependency asked for, or `BREAKER_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_report(
    call: Option<&breaker_call_t>,
    outcome: breaker_outcome_t,
    retry_after_ms: f64,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (call, step) = (given("call", call)?, given("step", step)?);
        let report = match report_of(outcome & !BREAKER_OUTCOME_RUNS_ON, retry_after_ms) {
            Ok(Report::TimedOut { retry, .. }) => {
                Report::TimedOut { retry, runs_on: outcome & BREAKER_OUTCOME_RUNS_ON != 0 }
            }
            _ => report_of(outcome, retry_after_ms)?,
        };
        *step = call.advance(|breaker, call, turn| match (call.permit(), report) {
            (Some(_), _) | (_, Report::Cancelled { .. }) => Ok(breaker.report(call, report, turn)),
            _ => Err(Error::argument("the call is waiting; resume it or cancel it")),
        })?;
        Ok(())
    })
}

/// Frees the call, and cancels it if it is not done.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_free(call: Option<Box<breaker_call_t>>) {
    free(call);
}

/// Frees the slot of a target that ran on after its timeout.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_overrun_end(breaker: Option<&breaker_t>) -> breaker_status_t {
    boundary(|| {
        let engine = given("breaker", breaker)?;
        let ended =
            engine.host.overruns.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        ended.map_err(|_| Error::new(BREAKER_ERROR_SETTLED, "no target is running on"))?;
        visit(engine, None, Breaker::end_overrun);
        Ok(())
    })
}
