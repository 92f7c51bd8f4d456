//! Making and controlling a breaker.

use std::ffi::c_char;
use std::sync::Arc;

use libbreaker_core::ConfigError;
use libbreaker_core::protocol::Input;
use libbreaker_host::Engine;

use crate::convert::{cleared, given, period, text};
use crate::engine::{breaker_t, unbound};
use crate::interpreter::{control, deliver};
use crate::options::{Options, breaker_options_t};
use crate::status::{boundary, breaker_status_t, free};

/// Makes a breaker. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_create(
    name: *const c_char,
    options: Option<&breaker_options_t>,
    out: Option<&mut *mut breaker_t>,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let (out, name, options) =
            (cleared(out)?, unsafe { text("name", name) }?, Options::of(options));
        let engine = Engine::new(name, options.setup()?, options.extras(None))?;
        *out = Arc::into_raw(engine).cast_mut();
        Ok(())
    })
}

/// Frees the handle. Its permits need not be settled first, unless they hold a slot of a registry's shared bulkhead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_free(breaker: *mut breaker_t) {
    // SAFETY: a handle is one count of an `Arc`, and is freed once.
    free((!breaker.is_null()).then(|| unsafe { Arc::from_raw(breaker) }));
}

/// Merges these options with those given before, and applies them at once. The state and the counts stay.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_configure(
    breaker: Option<&breaker_t>,
    options: Option<&breaker_options_t>,
) -> breaker_status_t {
    boundary(|| {
        let engine = given("breaker", breaker)?;
        let options = Options::of(Some(given("options", options)?));
        let setup = options.setup()?;
        if setup.time.is_some() || setup.custom_state || setup.storage || options.binding.is_some()
        {
            Err(ConfigError::new(
                "a binding, a clock, a state or a storage can be given only to a new breaker",
            ))?;
        }
        engine.configure(&setup.options)?;
        deliver(engine);
        Ok(())
    })
}

/// Closes the circuit and empties its window. In any mode, this reaches its fleet.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_reset(breaker: Option<&breaker_t>) -> breaker_status_t {
    boundary(|| unbound(breaker).map(|engine| control(engine, Input::Reset)))
}

/// Opens the circuit now, for `duration_ms`, or for `open_for` if that is `BREAKER_NONE`. In any mode, this reaches its
/// fleet.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_trip(breaker: Option<&breaker_t>, duration_ms: f64) -> breaker_status_t {
    boundary(|| {
        let period = period(duration_ms)?;
        control(unbound(breaker)?, Input::Trip(period));
        Ok(())
    })
}
