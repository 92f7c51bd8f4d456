//! Permits, which live in the caller's memory.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::NEVER;
use libbreaker_core::{Permit, Rejection, Report};
use libbreaker_host::probe::{join_probe, probing};

use crate::convert::{breaker_context_fn, given};
use crate::engine::{breaker_t, lane_address, unbound};
use crate::interpreter::{OwnTask, Stop, control, leave_lane};
use crate::result::{BREAKER_OUTCOME_FAILURE, breaker_result_t, report_of};
use crate::status::*;
use crate::words::{BREAKER_FLAG_JUDGED, flag_if};

/// Permission to make one call. Settle it exactly once, from any thread. It may be moved, but settle no copy as well.
#[repr(C)]
#[derive(Default)]
pub struct breaker_permit_t {
    pub opaque: [u64; 4],
}

impl breaker_permit_t {
    #[inline]
    pub(crate) fn new(engine: &breaker_t, permit: Permit) -> Self {
        let parts @ [ticket, started, tag] = permit.to_parts();
        Self { opaque: [ticket, started, tag, seal(engine, parts)] }
    }

    /// Takes the permit out, so that of two threads only one can settle it. The pointer must be NULL
    /// or lead to a `breaker_permit_t`.
    #[inline]
    pub(crate) unsafe fn take(engine: &breaker_t, permit: *mut Self) -> Result<Permit> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { Self::unseal(engine, permit, |_| 0) }
    }

    /// Checks the permit's seal, and puts what `leave` makes of that in its place.
    #[inline]
    unsafe fn unseal(
        engine: &breaker_t,
        permit: *mut Self,
        leave: impl FnOnce(u64) -> u64,
    ) -> Result<Permit> {
        // SAFETY: the struct is four `u64`, which have the layout of atomics on 64-bit targets.
        let words = given("permit", unsafe { permit.cast::<[AtomicU64; 4]>().as_ref() })?;
        let parts = [0, 1, 2].map(|index| words[index].load(Relaxed));
        // A binding that takes tickets itself has no seal to put on them.
        let lane = lane_address(engine);
        let sealed = if words[3].load(Relaxed) == lane { lane } else { seal(engine, parts) };
        match words[3].compare_exchange(sealed, leave(sealed), Relaxed, Relaxed) {
            Ok(_) => Ok(Permit::from_parts(parts)),
            Err(0) => Err(Error::new(
                BREAKER_ERROR_SETTLED,
                "the permit is already settled, or was not granted",
            )),
            Err(_) => Err(Error::argument("the permit is not one of this breaker's")),
        }
    }

    /// As [`Self::take`], only if it is this very permit.
    pub(crate) unsafe fn take_back(engine: &breaker_t, permit: *mut Self, granted: Permit) -> bool {
        // SAFETY: as in `unseal`.
        let words = unsafe { permit.cast::<[AtomicU64; 4]>().as_ref() };
        let sealed = seal(engine, granted.to_parts());
        words.is_some_and(|words| words[3].compare_exchange(sealed, 0, Relaxed, Relaxed).is_ok())
    }
}

/// Tells a live permit from another breaker's and from stray bytes. Never 0, which marks a settled one.
#[inline]
fn seal(engine: &breaker_t, parts: [u64; 3]) -> u64 {
    let mix =
        |hash: u64, part: u64| (hash ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    parts.into_iter().fold(std::ptr::from_ref(engine).addr() as u64, mix) | 1
}

/// Asks for a permit, for a call that you run yourself. It never waits or allocates, and the call has no timeout or retry.
///
/// Returns `BREAKER_OK` with a permit, or `BREAKER_REJECTED` with the details in `result`, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_permit_start(
    breaker: Option<&breaker_t>,
    permit: Option<&mut breaker_permit_t>,
    result: Option<&mut breaker_result_t>,
) -> breaker_status_t {
    boundary_with(|| {
        let out = given("permit", permit)?;
        *out = breaker_permit_t::default();
        let engine = unbound(breaker)?;
        let ending =
            match engine.enter(false).map(|entry| entry.permit).map_or_else(|| start(engine), Ok) {
                Ok(permit) => {
                    *out = breaker_permit_t::new(engine, permit);
                    let flags = flag_if(permit.ticket().is_some(), BREAKER_FLAG_JUDGED);
                    breaker_result_t { flags, ..breaker_result_t::new(BREAKER_OK, 1, None) }
                }
                Err(rejection) => {
                    rejection.inspect(|it| Message::leave_rejection(engine.name(), it));
                    breaker_result_t::new(BREAKER_REJECTED, 0, rejection)
                }
            };
        if let Some(result) = result {
            *result = ending;
        }
        Ok(ending.status)
    })
}

fn start(engine: &breaker_t) -> std::result::Result<Permit, Option<Rejection>> {
    if let Some(rejection) = engine.refuse(false) {
        return Err(Some(rejection));
    }
    let mut task = OwnTask::default();
    join_probe(engine, &mut task.task);
    match task.run(engine, Input::Start) {
        Stop::Permit(permit) => Ok(permit),
        _ => Err(task.notes.rejection),
    }
}

#[inline]
unsafe fn settle(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
    report: Report,
) -> Result<()> {
    let engine = unbound(breaker)?;
    // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
    let permit = unsafe { breaker_permit_t::take(engine, permit) }?;
    if report != Report::Success || !leave_lane(engine, &permit, NEVER) {
        OwnTask::new(Task::for_permit(permit)).run(engine, Input::Ended { attempt: 1, report });
    }
    Ok(())
}

/// Settles a permit: the dependency worked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_permit_success(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
) -> breaker_status_t {
    // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
    boundary(|| unsafe { settle(breaker, permit, Report::Success) })
}

/// Settles a permit: the dependency failed. `retry_after_ms` is the wait that it asked for, or `BREAKER_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_permit_failure(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
    retry_after_ms: f64,
) -> breaker_status_t {
    // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
    boundary(|| unsafe {
        settle(breaker, permit, report_of(BREAKER_OUTCOME_FAILURE, retry_after_ms)?)
    })
}

/// Settles a permit: the call says nothing about the dependency, as when another breaker has rejected it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_permit_ignore(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
) -> breaker_status_t {
    // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
    boundary(|| unsafe { settle(breaker, permit, Report::Ignored) })
}

/// Runs `work` on this thread as part of the permit's call, and leaves the permit unsettled. If that call is a probe,
/// the calls and permits that `work` begins on the same breaker are part of the probe, and the circuit lets them in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_permit_within(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
    work: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let (engine, work) = (unbound(breaker)?, given("work", work)?);
        // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
        let permit = unsafe { breaker_permit_t::unseal(engine, permit, |sealed| sealed) }?;
        probing(engine, permit.probe(), || work(context));
        Ok(())
    })
}

/// Notes that a user of permits answered with a fallback.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_fallback_record(breaker: Option<&breaker_t>) -> breaker_status_t {
    boundary(|| unbound(breaker).map(|engine| control(engine, Input::RecordFallback)))
}
