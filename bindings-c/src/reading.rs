//! Reading a breaker.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use libbreaker_core::{Breaker, Field, timeout_message};

use crate::constants::breaker_state_t;
use crate::convert::{checked_size, cleared, fraction, given, millis, nanos};
use crate::engine::breaker_t;
use crate::interpreter::read;
use crate::snapshot::breaker_snapshot_t;
use crate::status::{boundary, breaker_status_t, c_text};

/// What an option's value is: a `BREAKER_TYPE_` constant.
pub type breaker_type_t = i32;
pub const BREAKER_TYPE_OFF: breaker_type_t = 0;
pub const BREAKER_TYPE_TEXT: breaker_type_t = 1;
pub const BREAKER_TYPE_BOOLEAN: breaker_type_t = 2;
pub const BREAKER_TYPE_COUNT: breaker_type_t = 3;
/// A share, or a factor such as `retry_factor`.
pub const BREAKER_TYPE_SHARE: breaker_type_t = 4;
pub const BREAKER_TYPE_DURATION: breaker_type_t = 5;

/// The effective value of one option.
#[repr(C)]
pub struct breaker_option_t {
    pub size: usize,
    pub key: *const c_char,
    /// As a config file spells it.
    pub text: *const c_char,
    /// A count, a share from 0 to 1, a factor, milliseconds, or 1 for true. Otherwise 0.
    pub number: f64,
    pub r#type: breaker_type_t,
}

/// Takes one option.
pub type breaker_option_fn =
    Option<extern "C" fn(context: *mut c_void, option: *const breaker_option_t)>;

/// Reads the state.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_state_read(
    breaker: Option<&breaker_t>,
    state: Option<&mut breaker_state_t>,
) -> breaker_status_t {
    boundary(|| {
        *given("state", state)? =
            read(given("breaker", breaker)?, Breaker::state) as breaker_state_t;
        Ok(())
    })
}

/// Reads the state and the counts at one moment. `size` becomes the number of bytes written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_snapshot_read(
    breaker: Option<&breaker_t>,
    snapshot: *mut breaker_snapshot_t,
) -> breaker_status_t {
    /// Programs that were built before the struct had `hedges` give this size.
    const FIRST_SIZE: usize = offset_of!(breaker_snapshot_t, hedges);
    boundary(|| {
        // SAFETY: the caller's struct is NULL, or as long as its `size` says.
        let room = unsafe { checked_size("snapshot", snapshot, FIRST_SIZE) }?;
        let whole = breaker_snapshot_t::from(read(given("breaker", breaker)?, Breaker::snapshot));
        let size = whole.size.min(room);
        let part = breaker_snapshot_t { size, ..whole };
        // SAFETY: neither struct is shorter than `size`.
        unsafe { snapshot.cast::<u8>().copy_from_nonoverlapping((&raw const part).cast(), size) };
        Ok(())
    })
}

/// Gives one line for people: the state, the figures behind it, and who opened its fleet. Free it with
/// `breaker_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_summary_read(
    breaker: Option<&breaker_t>,
    out: Option<&mut *mut c_char>,
) -> breaker_status_t {
    boundary(|| {
        let (out, engine) = (cleared(out)?, given("breaker", breaker)?);
        *out = c_text(read(engine, Breaker::describe)).into_raw();
        Ok(())
    })
}

/// Gives the message of an attempt that timed out after `allowed_ms`, for a caller that runs the timer and makes the
/// error itself. Free it with `breaker_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_timeout_message(
    breaker: Option<&breaker_t>,
    allowed_ms: f64,
    out: Option<&mut *mut c_char>,
) -> breaker_status_t {
    boundary(|| {
        let (out, engine) = (cleared(out)?, given("breaker", breaker)?);
        *out = c_text(timeout_message(engine.name(), nanos("allowed_ms", allowed_ms)?)).into_raw();
        Ok(())
    })
}

/// Hands each of the breaker's effective options to `visitor`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_visit(
    breaker: Option<&breaker_t>,
    visitor: breaker_option_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let visitor = given("visitor", visitor)?;
        for (key, field) in
            read(given("breaker", breaker)?, |breaker, _| breaker.settings().clone()).fields()
        {
            let (r#type, number) = match field {
                Field::Null => (BREAKER_TYPE_OFF, 0.0),
                Field::Flag(flag) => (BREAKER_TYPE_BOOLEAN, flag.into()),
                Field::Count(count) => (BREAKER_TYPE_COUNT, count as f64),
                Field::Share(share) => (BREAKER_TYPE_SHARE, fraction(Some(share))),
                Field::Duration(length) => (BREAKER_TYPE_DURATION, millis(Some(length))),
                _ => (BREAKER_TYPE_TEXT, 0.0),
            };
            let (size, key, text) =
                (size_of::<breaker_option_t>(), c_text(key), c_text(field.to_string()));
            visitor(
                context,
                &breaker_option_t { size, key: key.as_ptr(), text: text.as_ptr(), number, r#type },
            );
        }
        Ok(())
    })
}
