//! Making and controlling a breaker, and the one way in to its core.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use libbreaker_core::options::{Unit, Value, parse};
use libbreaker_core::{Breaker, ConfigError, Event, Turn};
use libbreaker_host::{Engine, Host};

use crate::bindings::{Storage, is_muted};
use crate::convert::{cleared, given, text};
use crate::events::{Listeners, dispatch};
use crate::options::{Options, breaker_options_t};
use crate::status::{Result, boundary, breaker_status_t, free};
use crate::words::BREAKER_NONE;

/// A handle is one count of an `Arc`.
pub type breaker_t = Engine<Extras>;

pub struct Extras {
    pub(crate) listeners: Listeners,
    pub(crate) registry_listeners: Option<Arc<Listeners>>,
    pub(crate) storage: Option<Arc<Storage>>,
    /// Slots held by targets that run on after their timeout.
    pub(crate) overruns: AtomicU32,
}

impl Extras {
    pub(crate) fn new(options: Options, registry_listeners: Option<Arc<Listeners>>) -> Self {
        let (listeners, overruns) = Default::default();
        Self { listeners, registry_listeners, storage: options.storage, overruns }
    }
}

impl Host for Extras {
    fn exchanged(engine: &Arc<breaker_t>, events: Vec<Event>) {
        if !is_muted() {
            dispatch(engine, None, events);
        }
    }
}

/// Runs `action` on the core, with the storage's work around it, and tells the listeners.
#[inline]
pub(crate) fn visit<R>(
    engine: &breaker_t,
    command: Option<&str>,
    action: impl FnOnce(&mut Breaker, &mut Turn) -> R,
) -> R {
    Storage::serve(engine);
    let (result, effects) = engine.visit(action);
    dispatch(engine, command, effects.events);
    Storage::serve(engine);
    result
}

/// Another handle to the same breaker.
pub(crate) unsafe fn share(breaker: *const breaker_t) -> Result<Arc<breaker_t>> {
    given("breaker", unsafe { breaker.as_ref() })?;
    unsafe { Arc::increment_strong_count(breaker) };
    Ok(unsafe { Arc::from_raw(breaker) })
}

/// Makes a breaker. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_create(
    name: *const c_char,
    options: Option<&breaker_options_t>,
    out: Option<&mut *mut breaker_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, name, options) =
            (cleared(out)?, unsafe { text("name", name) }?, Options::of(options));
        let engine = Engine::new(name, options.setup()?, Extras::new(options, None))?;
        *out = Arc::into_raw(engine).cast_mut();
        Ok(())
    })
}

/// Frees the handle. Its permits need not be settled first, unless they hold a slot of a registry's shared bulkhead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_free(breaker: *mut breaker_t) {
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
        let setup = Options::of(Some(given("options", options)?)).setup()?;
        if setup.time.is_some() || setup.custom_state || setup.storage {
            Err(ConfigError::new(
                "a clock, a state or a storage can be given only to a new breaker",
            ))?;
        }
        let (applied, effects) = engine.visit_to_configure(engine.time().now(), |breaker, turn| {
            breaker.configure(&setup.options, turn)
        });
        dispatch(engine, None, effects.events);
        Ok(applied?)
    })
}

/// Closes the circuit and empties its window.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_reset(breaker: Option<&breaker_t>) -> breaker_status_t {
    boundary(|| given("breaker", breaker).map(|engine| visit(engine, None, Breaker::reset)))
}

/// Opens the circuit now, for `duration_ms`, or for `open_for` if that is `BREAKER_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_trip(breaker: Option<&breaker_t>, duration_ms: f64) -> breaker_status_t {
    boundary(|| {
        let read = || {
            parse::duration(
                "duration_ms",
                Value::Number(&duration_ms.to_string()),
                Unit::Milliseconds,
            )
        };
        let period = (duration_ms != BREAKER_NONE).then(read).transpose()?;
        visit(given("breaker", breaker)?, None, |breaker, turn| breaker.trip(period, turn));
        Ok(())
    })
}
