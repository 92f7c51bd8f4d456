//! Named breakers under one configuration.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use libbreaker_core::Breaker;
use libbreaker_core::options::Key;
use libbreaker_core::registry::Draft;
use libbreaker_host::{Format, Hub, Listeners, Time, parse_config};

use crate::clock::breaker_clock_t;
use crate::constants::breaker_event_kind_t;
use crate::convert::{
    Context, boxed, breaker_context_fn, cleared, given, millis, optional_count, text,
};
use crate::engine::{Extras, RegistryAudience, breaker_t};
use crate::event::{Listener, breaker_listener_fn};
use crate::interpreter::{deliver, read};
use crate::options::{Options, breaker_options_t};
use crate::status::*;
use crate::subscription::{EventSource, breaker_subscription_t, subscribe};

/// The language of a config: a `BREAKER_FORMAT_` constant.
pub type breaker_format_t = i32;
pub const BREAKER_FORMAT_TOML: breaker_format_t = 0;
pub const BREAKER_FORMAT_JSON: breaker_format_t = 1;
pub const BREAKER_FORMAT_YAML: breaker_format_t = 2;

/// Breakers by name, under one configuration.
pub struct breaker_registry_t(Arc<Registry>);

struct Registry {
    hub: Hub<Extras>,
    audience: Arc<RegistryAudience>,
}

/// One of a registry's breakers.
#[repr(C)]
pub struct breaker_member_t {
    pub size: usize,
    pub name: *const c_char,
    /// Lent: do not free it.
    pub breaker: *const breaker_t,
}

/// A reading of a shared bulkhead. A limit that is off is -1.
#[repr(C)]
pub struct breaker_bulkhead_t {
    pub size: usize,
    pub name: *const c_char,
    pub in_flight: u64,
    pub queued: u64,
    pub max_concurrent: i64,
    pub max_queue: i64,
    pub shed_above: i64,
    pub max_wait_ms: f64,
    /// The limit that `adaptive_limit` has found, while it has one.
    pub concurrency_limit: i64,
    pub adaptive_limit: bool,
}

/// Takes one breaker.
pub type breaker_member_fn =
    Option<extern "C" fn(context: *mut c_void, member: *const breaker_member_t)>;

/// Takes one shared bulkhead.
pub type breaker_bulkhead_fn =
    Option<extern "C" fn(context: *mut c_void, bulkhead: *const breaker_bulkhead_t)>;

impl EventSource for Registry {
    fn listeners(&self) -> &Listeners<Listener> {
        &self.audience.listeners
    }

    fn audience_changed(&self) {
        self.hub.alive().iter().for_each(|engine| engine.update_audience());
    }
}

fn handle(hub: Hub<Extras>) -> *mut breaker_registry_t {
    boxed(breaker_registry_t(Arc::new(Registry { hub, audience: Arc::default() })))
}

fn hub(registry: Option<&breaker_registry_t>) -> Result<&Hub<Extras>> {
    Ok(&given("registry", registry)?.0.hub)
}

fn time(clock: Option<&breaker_clock_t>) -> Time {
    clock.map(|clock| clock.0.clone()).unwrap_or_default()
}

fn draft(config: &str, format: breaker_format_t) -> Result<Draft> {
    let format = match format {
        BREAKER_FORMAT_TOML => Format::Toml,
        BREAKER_FORMAT_JSON => Format::Json,
        BREAKER_FORMAT_YAML => Format::Yaml,
        _ => return Err(Error::unknown("format", format, "FORMAT")),
    };
    Ok(parse_config(config.trim_start_matches('\u{feff}'), format)?)
}

fn announce(changed: Vec<Arc<breaker_t>>) {
    changed.iter().for_each(|engine| deliver(engine));
}

/// Makes a registry from the text of a config. `config` and `clock` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_registry_create(
    config: *const c_char,
    format: breaker_format_t,
    clock: Option<&breaker_clock_t>,
    out: Option<&mut *mut breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        let config = if config.is_null() {
            Draft::default()
        } else {
            // SAFETY: the caller's text is NULL or ends with a NUL.
            draft(unsafe { text("config", config) }?, format)?
        };
        *out = handle(Hub::new(config, time(clock))?);
        Ok(())
    })
}

/// Makes a registry from the text of a config and from the `BREAKER__` variables of the environment, which also go
/// over each later config. `clock` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_registry_create_with_environment(
    config: *const c_char,
    format: breaker_format_t,
    clock: Option<&breaker_clock_t>,
    out: Option<&mut *mut breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let config = draft(unsafe { text("config", config) }?, format)?;
        *out = handle(Hub::with_environment(config, time(clock))?);
        Ok(())
    })
}

/// Makes a registry from a file and from the `BREAKER__` variables of the environment. The file is JSON if its name
/// ends in .json, YAML if in .yaml or .yml, and else TOML. `clock` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_registry_load(
    path: *const c_char,
    clock: Option<&breaker_clock_t>,
    out: Option<&mut *mut breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        // SAFETY: the caller's text is NULL or ends with a NUL.
        *out = handle(Hub::load(unsafe { text("path", path) }?.as_ref(), time(clock))?);
        Ok(())
    })
}

/// Gives the one breaker of that name. `options`, which may be NULL, count only if it has to be made.
/// Each call gives a handle to be freed with `breaker_free`, though the pointer is the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_registry_get(
    registry: Option<&breaker_registry_t>,
    name: *const c_char,
    options: Option<&breaker_options_t>,
    out: Option<&mut *mut breaker_t>,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let (out, name) = (cleared(out)?, unsafe { text("name", name) }?);
        let Registry { hub, audience } = &*given("registry", registry)?.0;
        let engine = match hub.get(name) {
            Some(found) => found.engine,
            None => {
                let options = Options::of(options);
                hub.add(name, options.setup()?, options.extras(Some(audience.clone())))?.engine
            }
        };
        // A listener may have come while the breaker was being made, by this thread or another.
        engine.update_audience();
        *out = Arc::into_raw(engine).cast_mut();
        Ok(())
    })
}

/// Replaces the configuration. Breakers keep their state, and on an error nothing changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_registry_configure(
    registry: Option<&breaker_registry_t>,
    config: *const c_char,
    format: breaker_format_t,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let (hub, config) = (hub(registry)?, unsafe { text("config", config) }?);
        Ok(hub.configure(draft(config, format)?).map(announce)?)
    })
}

/// Reads the file and the environment again. Breakers keep their state, and on an error nothing changes.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_reload(
    registry: Option<&breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| Ok(hub(registry)?.reload().map(announce)?))
}

/// Forgets every breaker. Those that you hold go on working.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_clear(
    registry: Option<&breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| hub(registry).map(Hub::clear))
}

/// As `breaker_events_subscribe`, for all of the registry's breakers, present and future.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_subscribe(
    registry: Option<&breaker_registry_t>,
    kinds: breaker_event_kind_t,
    listener: breaker_listener_fn,
    release: breaker_context_fn,
    context: *mut c_void,
    out: Option<&mut *mut breaker_subscription_t>,
) -> breaker_status_t {
    boundary(|| {
        let registry = given("registry", registry).map(|registry| registry.0.clone());
        subscribe(registry, kinds, listener, Context(context, release), out)
    })
}

/// As `breaker_events_hear`, for those of the registry's breakers that have a binding, present and future. Each hears
/// these kinds and its own.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_hear(
    registry: Option<&breaker_registry_t>,
    kinds: u64,
) -> breaker_status_t {
    boundary(|| {
        let registry = &given("registry", registry)?.0;
        registry.audience.kinds.store(kinds, Relaxed);
        registry.audience_changed();
        Ok(())
    })
}

/// Hands each breaker to `visitor`, in order of name.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_visit_breakers(
    registry: Option<&breaker_registry_t>,
    visitor: breaker_member_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let visitor = given("visitor", visitor)?;
        for engine in hub(registry)?.listed() {
            let (size, name) = (size_of::<breaker_member_t>(), c_text(&**engine.name()));
            visitor(
                context,
                &breaker_member_t { size, name: name.as_ptr(), breaker: Arc::as_ptr(&engine) },
            );
        }
        Ok(())
    })
}

/// Hands each shared bulkhead to `visitor`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_visit_bulkheads(
    registry: Option<&breaker_registry_t>,
    visitor: breaker_bulkhead_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let visitor = given("visitor", visitor)?;
        for (name, read) in hub(registry)?.bulkheads() {
            let name = c_text(name);
            let limit = |key| optional_count(read.options.get(key));
            let bulkhead = breaker_bulkhead_t {
                size: size_of::<breaker_bulkhead_t>(),
                name: name.as_ptr(),
                in_flight: read.in_flight,
                queued: read.queued,
                max_concurrent: limit(Key::MaxConcurrent),
                max_queue: limit(Key::MaxQueue),
                shed_above: limit(Key::ShedAbove),
                max_wait_ms: millis(read.options.get(Key::MaxWait)),
                concurrency_limit: optional_count(read.concurrency_limit),
                adaptive_limit: read.options[Key::AdaptiveLimit] != 0,
            };
            visitor(context, &bulkhead);
        }
        Ok(())
    })
}

/// Gives the metrics in Prometheus's text format. Free them with `breaker_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_prometheus(
    registry: Option<&breaker_registry_t>,
    out: Option<&mut *mut c_char>,
) -> breaker_status_t {
    boundary(|| {
        let (out, hub) = (cleared(out)?, hub(registry)?);
        let snapshots: Vec<_> =
            hub.listed().iter().map(|engine| read(engine, Breaker::snapshot)).collect();
        *out = c_text(hub.prometheus(&snapshots)).into_raw();
        Ok(())
    })
}

/// Waits, for a bounded time, until the fleet's state is known, also for breakers made later, and every earlier trip
/// and reset has reached the store. Returns `BREAKER_TIMED_OUT` if that is not so yet, and the breakers then decide by
/// themselves. With no store it returns at once.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_ready(
    registry: Option<&breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| {
        let ready = hub(registry)?.ready();
        ready
            .then_some(())
            .ok_or_else(|| Error::new(BREAKER_TIMED_OUT, "the store has not answered"))
    })
}

/// Waits, for a bounded time, for a last exchange with the store, and leaves the fleet. The breakers go on working.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_close(
    registry: Option<&breaker_registry_t>,
) -> breaker_status_t {
    boundary(|| hub(registry).map(Hub::close))
}

/// Frees the registry. The breakers that you hold go on working.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_registry_free(registry: Option<Box<breaker_registry_t>>) {
    free(registry);
}
