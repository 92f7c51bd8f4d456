//! Adding and removing listeners.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker_core::EventKind;
use libbreaker_core::protocol::Audience;
use libbreaker_host::Listeners;

use crate::constants::breaker_event_kind_t;
use crate::convert::{Context, boxed, breaker_context_fn, given};
use crate::engine::{breaker_t, share, unbound};
use crate::event::{Listener, breaker_listener_fn};
use crate::status::{Error, Result, boundary, breaker_status_t};
use crate::words::{BREAKER_EVENT_ALL, kinds_heard};

/// A listener's place on a breaker or a registry.
pub struct breaker_subscription_t(Box<dyn FnOnce()>);

/// A breaker or a registry.
pub(crate) trait EventSource: 'static {
    fn listeners(&self) -> &Listeners<Listener>;

    /// Tells the core which kinds are now heard.
    fn audience_changed(&self);
}

impl EventSource for breaker_t {
    fn listeners(&self) -> &Listeners<Listener> {
        &self.host.listeners
    }

    fn audience_changed(&self) {
        self.update_audience();
    }
}

pub(crate) fn subscribe(
    source: Result<Arc<impl EventSource>>,
    kinds: breaker_event_kind_t,
    hear: breaker_listener_fn,
    context: Context,
    mut out: Option<&mut *mut breaker_subscription_t>,
) -> Result<()> {
    if let Some(out) = &mut out {
        **out = std::ptr::null_mut();
    }
    let source = source?;
    if kinds == 0 || kinds > BREAKER_EVENT_ALL && kinds.ilog2() as usize >= EventKind::ALL.len() {
        let mistake = format!("kinds must be one or more BREAKER_EVENT_ bits, not {kinds}");
        return Err(Error::argument(mistake));
    }
    let subscribed = Arc::new(AtomicBool::new(true));
    let listener =
        Listener { hear: given("listener", hear)?, context, subscribed: subscribed.clone() };
    let audience = Audience::from_bits(kinds_heard(kinds.into()), 0);
    let id = source.listeners().add(audience, listener, || source.audience_changed());
    let source = Arc::downgrade(&source);
    let unsubscribe = move || {
        subscribed.store(false, Relaxed);
        let Some(source) = source.upgrade() else { return };
        source.listeners().remove(id, || source.audience_changed());
    };
    if let Some(out) = out {
        *out = boxed(breaker_subscription_t(Box::new(unsubscribe)));
    }
    Ok(())
}

/// Calls `listener` for each event of these `kinds`. Kinds that nobody hears cost nothing.
/// With `out` NULL the listener stays for as long as the breaker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_events_subscribe(
    breaker: *const breaker_t,
    kinds: breaker_event_kind_t,
    listener: breaker_listener_fn,
    release: breaker_context_fn,
    context: *mut c_void,
    out: Option<&mut *mut breaker_subscription_t>,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's breaker is NULL or a handle, and is shared only if it is not NULL.
        let engine = unsafe { unbound(breaker.as_ref()).map(|_| share(breaker)) };
        subscribe(engine, kinds, listener, Context(context, release), out)
    })
}

/// Unsubscribes, and may be called from the listener itself. Another thread may still be inside the listener, so
/// free its context in `release`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_subscription_free(subscription: Option<Box<breaker_subscription_t>>) {
    boundary(|| {
        subscription.into_iter().for_each(|subscription| subscription.0());
        Ok(())
    });
}
