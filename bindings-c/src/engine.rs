//! What a `breaker_t` is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, Turn};
use libbreaker_host::{Engine, Listeners};

use crate::binding::Bound;
use crate::convert::given;
use crate::event::Listener;
use crate::status::{Error, Result};
use crate::storage::Storage;

/// A handle is one count of an `Arc`.
pub type breaker_t = Engine<Extras>;

/// What this crate keeps beside each breaker.
#[derive(Default)]
pub struct Extras {
    pub(crate) listeners: Listeners<Listener>,
    pub(crate) registry: Option<Arc<RegistryAudience>>,
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) bound: Option<Box<Bound>>,
    /// How many slots wait for `breaker_overrun_end`.
    pub(crate) overruns: AtomicU32,
}

/// Who hears all of a registry's breakers.
#[derive(Default)]
pub(crate) struct RegistryAudience {
    pub listeners: Listeners<Listener>,
    /// The kinds that a binding hears.
    pub kinds: AtomicU64,
}

/// Another handle to the same breaker. The reference must have come from a handle.
pub(crate) unsafe fn share(engine: *const breaker_t) -> Arc<breaker_t> {
    // SAFETY: every handle comes from an `Arc`, and the caller's keeps the count above 0.
    unsafe {
        Arc::increment_strong_count(engine);
        Arc::from_raw(engine)
    }
}

/// A breaker whose instructions this library carries out. A binding's events would go unheard.
#[inline]
pub(crate) fn unbound(breaker: Option<&breaker_t>) -> Result<&breaker_t> {
    let engine = given("breaker", breaker)?;
    match engine.host.bound {
        None => Ok(engine),
        Some(_) => Err(Error::argument("the breaker has a binding; use breaker_task_drive")),
    }
}

/// The binding's part of a breaker that must have one.
pub(crate) fn bound(engine: &breaker_t) -> Result<&Bound> {
    let missing = || Error::argument("the breaker has no binding; see breaker_options_set_binding");
    engine.host.bound.as_deref().ok_or_else(missing)
}

/// Where the lane's words are. It is even, and never 0.
#[inline]
pub(crate) fn lane_address(engine: &breaker_t) -> u64 {
    engine.lane_words().as_ptr().expose_provenance() as u64
}

/// As `Engine::drive`, for a caller that needs the turn. `drive` also gets the time of day.
#[inline]
pub(crate) fn visit<R>(
    engine: &breaker_t,
    now: Nanos,
    drive: impl FnOnce(&mut Breaker, u64, &mut Turn) -> R,
) -> R {
    let Extras { storage, bound, .. } = &engine.host;
    let stores = storage.is_some() || bound.as_ref().is_some_and(|it| it.binding.has_storage);
    let unix_ms = if stores { engine.time().unix_ms() } else { 0 };
    engine.visit_at(now, |breaker, turn| drive(breaker, unix_ms, turn))
}
