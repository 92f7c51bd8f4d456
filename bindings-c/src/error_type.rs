//! The type of a failure, which only the caller knows, for a fleet to show.

use std::cell::Cell;
use std::ffi::c_char;

use libbreaker_core::protocol::Input;
use libbreaker_core::{Broken, Report};

use crate::convert::{given, text};
use crate::engine::breaker_t;
use crate::status::{BREAKER_OK, BREAKER_REJECTED, boundary_with, breaker_status_t};

thread_local! {
    /// The breaker for whose next attempt this thread has noted a type. It is only compared.
    static NOTED: Cell<*const breaker_t> = const { Cell::new(std::ptr::null()) };
}

/// Names the kind of failure, such as "ECONNREFUSED", that this thread is about to report or to return from a target.
/// If the breaker's fleet opens, its members and operators see the latest one, so put no message or secret in it.
/// It is optional: a failure without it has no type.
///
/// `BREAKER_REJECTED` only means that the breaker is in no fleet, which lasts until its registry is configured or
/// reloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_error_type_note(
    breaker: Option<&breaker_t>,
    name: *const c_char,
) -> breaker_status_t {
    boundary_with(|| {
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let (engine, name) = (given("breaker", breaker)?, unsafe { text("name", name) }?);
        if !engine.in_fleet() {
            return Ok(BREAKER_REJECTED);
        }
        engine.note_error_type(|| name);
        NOTED.set(engine);
        Ok(BREAKER_OK)
    })
}

/// Comes before each input, so that an older type is not blamed for a failure that has none.
#[inline]
pub(crate) fn forget_older_type(engine: &breaker_t, input: &Input) {
    let failed = match input {
        Input::Ended { report: Report::Success, .. } => return,
        Input::Ended { report, .. } => matches!(report, Report::Failure { .. }),
        Input::BodyBroke { how, .. } => *how == Broken::Failed,
        _ => return,
    };
    if engine.in_fleet() && !std::ptr::eq(NOTED.replace(std::ptr::null()), engine) && failed {
        engine.note_error_type(|| "");
    }
}
