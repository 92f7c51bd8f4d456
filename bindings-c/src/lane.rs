//! The fast lane and the custom state, for bindings.

use std::sync::atomic::Ordering::SeqCst;

use libbreaker_core::Plan;
use libbreaker_core::lane::CHECKSUM;
use libbreaker_core::protocol::{Input, Task};
use libbreaker_core::time::NEVER;
use libbreaker_host::Time;

use crate::call::{breaker_call_t, breaker_step_t};
use crate::convert::{cleared, given};
use crate::engine::{breaker_t, lane_address, share, unbound};
use crate::interpreter::{MUTED, OwnTask, Stop, read};
use crate::permit::breaker_permit_t;
use crate::result::{breaker_outcome_t, report_of, with_flags};
use crate::status::{
    BREAKER_OK, BREAKER_REJECTED, Error, boundary, boundary_with, breaker_status_t,
};
use crate::words::breaker_flags_t;

/// For bindings, as are all the functions from here on. Tries to admit a call that has no command or timeout of its
/// own, with no lock and no callback but the clock's. `BREAKER_REJECTED` only means: use a task, or
/// `breaker_call_begin`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_lane_enter(
    breaker: Option<&breaker_t>,
    permit: Option<&mut breaker_permit_t>,
) -> breaker_status_t {
    boundary_with(|| {
        let out = given("permit", permit)?;
        *out = breaker_permit_t::default();
        let engine = given("breaker", breaker)?;
        let Some(permit) = engine.enter_without_limit(true) else {
            return Ok(BREAKER_REJECTED);
        };
        *out = breaker_permit_t::new(engine, permit);
        Ok(BREAKER_OK)
    })
}

/// Tries to count that call's success in the same way. `BREAKER_REJECTED` only means: use a task, or
/// `breaker_lane_report`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_lane_leave(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
) -> breaker_status_t {
    boundary_with(|| {
        let engine = given("breaker", breaker)?;
        // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
        let taken = unsafe { breaker_permit_t::take(engine, permit) }?;
        if engine.leave_unheard(&taken) {
            return Ok(BREAKER_OK);
        }
        // SAFETY: `take` has found it not NULL.
        unsafe { permit.write(breaker_permit_t::new(engine, taken)) };
        Ok(BREAKER_REJECTED)
    })
}

/// As `breaker_call_report`, for a call that entered the lane. `flags` are those of `breaker_call_begin`.
/// It makes a call, to be driven on and freed, only if the step is not `BREAKER_ACTION_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_lane_report(
    breaker: *const breaker_t,
    permit: *mut breaker_permit_t,
    flags: breaker_flags_t,
    outcome: breaker_outcome_t,
    retry_after_ms: f64,
    out: Option<&mut *mut breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, step) = (cleared(out)?, given("step", step)?);
        // SAFETY: the caller's breaker is NULL or a handle.
        let engine = unbound(unsafe { breaker.as_ref() })?;
        let (plan, report) =
            (with_flags(Plan::default(), flags)?, report_of(outcome, retry_after_ms)?);
        // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
        let permit = unsafe { breaker_permit_t::take(engine, permit) }?;
        let mut task = OwnTask::new(Task::on_lane(plan, permit, NEVER));
        let stop = task.run(engine, Input::Ended { attempt: 1, report });
        *step = breaker_step_t::new(engine, &mut task, stop);
        if !matches!(stop, Stop::Done(_)) {
            // SAFETY: it is a handle, and not NULL.
            *out = breaker_call_t::keep(unsafe { share(breaker) }, task);
        }
        Ok(())
    })
}

/// Gives the address of the lane's memory, for a binding that reads and writes it itself. The memory lasts as long as
/// the breaker, and does not know of forks. With `breaker` NULL the address is 0.
///
/// The memory's layout and rules are in the source's schema/lane.toml, and are NOT part of the stable ABI. This fails
/// unless `checksum` is that of the file which the library was built from. A permit that the binding makes there ends
/// with the address, after the three words that the file describes.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_lane_locate(
    breaker: Option<&breaker_t>,
    checksum: u64,
    address: Option<&mut u64>,
) -> breaker_status_t {
    boundary(|| {
        let address = given("address", address)?;
        *address = 0;
        if checksum != CHECKSUM {
            return Err(Error::argument("the binding was built for another version of the lane"));
        }
        *address = breaker.map_or(0, lane_address);
        Ok(())
    })
}

/// Reads the system's clock in the lane's nanoseconds, to be compared with `other_ns`. While that time is well ahead,
/// the reading may be a little behind, which is cheaper. With 0 it is exact.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_lane_time(other_ns: u64) -> u64 {
    Time::System.now_to_compare(other_ns)
}

/// Passes on whether the custom state is open and, just before an admission, whether it allows no health check.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_state_observe(
    breaker: Option<&breaker_t>,
    opened: bool,
    refusing: bool,
) -> breaker_status_t {
    boundary(|| {
        read(unbound(breaker)?, |breaker, turn| breaker.observe(opened, refusing, turn));
        Ok(())
    })
}

/// Stops the library's own thread from calling listeners, for good. For a runtime that is about to shut down.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_background_mute() {
    MUTED.store(true, SeqCst);
}
