//! What a caller asks of a call, how its attempts end, and how it ends.

use std::ffi::c_char;
use std::sync::Arc;

use libbreaker_core::protocol::{Ending, Input, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Call, Plan, Rejection, Report, Status};

use crate::constants::{BREAKER_REASON_NONE, breaker_reason_t};
use crate::convert::{self, millis, optional_nanos};
use crate::engine::breaker_t;
use crate::status::{BREAKER_OK, BREAKER_REJECTED, Error, Message, Result, breaker_status_t};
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
/// It failed on your own side, as with a breaker's rejection or a full pool. That counts as ignored, but the call may be
/// retried and falls back. A wait that it asks for only delays the retry.
pub const BREAKER_OUTCOME_REFUSED: breaker_outcome_t = 8;
/// As `BREAKER_OUTCOME_REFUSED`, but the call must not be retried.
pub const BREAKER_OUTCOME_FINAL_REFUSAL: breaker_outcome_t = 9;
/// Add this, with `|`, to a timeout that you report while its target is still running. It may keep its slot.
pub const BREAKER_OUTCOME_RUNS_ON: breaker_outcome_t = 256;
/// Add this, with `|`, to a refusal if this same breaker rejected the inner call for being open. If the attempt was a
/// probe, later ones get room for that call.
pub const BREAKER_OUTCOME_OWN_CIRCUIT: breaker_outcome_t = 512;

/// How a call ended, or how far it has come.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct breaker_result_t {
    /// The call's own status, whatever its fallback made of it.
    pub status: breaker_status_t,
    /// Why it, or its last retry, was rejected.
    pub reason: breaker_reason_t,
    /// How many attempts were started.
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

    /// That of a call whose one attempt has ended with no task.
    #[inline]
    pub(crate) fn on_lane(
        status: breaker_status_t,
        elapsed: Option<Nanos>,
        allowance: Nanos,
        falls_back: bool,
    ) -> Self {
        Self {
            flags: flag_if(falls_back, BREAKER_FLAG_FALLBACK),
            elapsed_ms: millis(elapsed),
            timeout_ms: millis((allowance != NEVER).then_some(allowance)),
            ..Self::new(status, 1, None)
        }
    }

    /// That of a call which the lane has just refused. Also leaves its message.
    #[inline]
    pub(crate) fn refused(engine: &breaker_t, rejection: Rejection, falls_back: bool) -> Self {
        Message::leave_rejection(engine.name(), &rejection);
        let ending = Ending::refused(engine.refused_allowance());
        Self {
            flags: flag_if(falls_back, BREAKER_FLAG_FALLBACK),
            elapsed_ms: millis(Some(ending.elapsed)),
            timeout_ms: millis(ending.allowed),
            ..Self::new(BREAKER_REJECTED, ending.attempts, Some(rejection))
        }
    }

    /// Also leaves the message of a call that has ended badly. `injected` is about its last attempt.
    #[inline(always)]
    pub(crate) fn of(
        name: &Arc<str>,
        call: Option<&Call>,
        ending: Option<Ending>,
        injected: bool,
    ) -> Self {
        let (rejection, allowed) = (call.and_then(Call::rejection), call.and_then(Call::allowed));
        let mut result = Self::new(BREAKER_OK, call.map_or(0, Call::attempts), rejection);
        result.timeout_ms = millis(allowed);
        let Some(done) = ending else { return result };
        result.status = done.status as breaker_status_t;
        let injected = injected && matches!(done.status, Status::Failed | Status::TimedOut);
        result.flags = flag_if(done.fallback, BREAKER_FLAG_FALLBACK)
            | flag_if(injected, BREAKER_FLAG_INJECTED);
        result.elapsed_ms = millis(Some(done.elapsed));
        match (done.status, &rejection, allowed) {
            (Status::Ok, ..) => {}
            (Status::Rejected, Some(rejection), _) => Message::leave_rejection(name, rejection),
            (Status::TimedOut, _, Some(allowed)) => {
                Message::TimedOut(name.clone(), allowed).leave()
            }
            (Status::TimedOut, ..) => Message::Fixed("the target timed out").leave(),
            (Status::Cancelled, ..) => Message::Fixed("the call was cancelled").leave(),
            _ if injected => Message::Injected(name.clone()).leave(),
            _ => Message::TARGET_FAILED.leave(),
        }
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
        _ => refusal_of(outcome, retry_after_ms),
    }
}

fn refusal_of(outcome: breaker_outcome_t, retry_after_ms: f64) -> Result<Report> {
    let retry = match outcome & !BREAKER_OUTCOME_OWN_CIRCUIT {
        BREAKER_OUTCOME_REFUSED => true,
        BREAKER_OUTCOME_FINAL_REFUSAL => false,
        _ => return Err(Error::unknown("outcome", outcome, "OUTCOME")),
    };
    let retry_after = optional_nanos("retry_after_ms", retry_after_ms)?;
    Ok(Report::Refused { retry_after, retry, own: outcome & BREAKER_OUTCOME_OWN_CIRCUIT != 0 })
}

/// The input for an outcome that may have `BREAKER_OUTCOME_RUNS_ON`, or may cancel a waiting call.
pub(crate) fn ending_input(
    attempt: u32,
    outcome: breaker_outcome_t,
    retry_after_ms: f64,
) -> Result<Input> {
    let report = match report_of(outcome & !BREAKER_OUTCOME_RUNS_ON, retry_after_ms) {
        Ok(Report::TimedOut { retry, .. }) => {
            Report::TimedOut { retry, runs_on: outcome & BREAKER_OUTCOME_RUNS_ON != 0 }
        }
        _ => report_of(outcome, retry_after_ms)?,
    };
    Ok(match report {
        Report::Cancelled { timed_out } => Input::Cancel { timed_out },
        report => Input::Ended { attempt, report },
    })
}

/// `command` must be NULL or end with a NUL, and last for `'a`.
pub(crate) unsafe fn plan_of<'a>(command: *const c_char, timeout_ms: f64) -> Result<Plan<'a>> {
    let timeout = optional_nanos("timeout_ms", timeout_ms)?;
    // SAFETY: the caller vouches for the text.
    Ok(Plan { command: unsafe { convert::command(command) }?, timeout, ..Plan::default() })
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

/// The task of a call that outlasts the caller's text of its command.
pub(crate) fn owning_task(plan: Plan) -> Task<'static> {
    let Plan { timeout, command, fallback, returning, impatient } = plan;
    let mut task = Task::for_call(Plan { timeout, command: None, fallback, returning, impatient });
    if let Some(command) = command {
        task.set_command(command.to_owned());
    }
    task
}
