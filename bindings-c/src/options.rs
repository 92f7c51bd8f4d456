//! Options, kept as given until something is made of them.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use libbreaker_core::ConfigError;
use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_host::{Guarded, Rank, Setup, Time};

use crate::binding::{Binding, Bound, breaker_binding_t};
use crate::clock::breaker_clock_t;
use crate::convert::{Context, boxed, breaker_context_fn, cleared, given, text};
use crate::engine::{Extras, RegistryAudience};
use crate::status::{Result, boundary, breaker_status_t, free};
use crate::storage::{Storage, breaker_storage_fn};

/// Options for a breaker or a log guard. Those copy what they need, so one set can serve many.
pub struct breaker_options_t(Guarded<Options>);

#[derive(Clone, Default)]
pub(crate) struct Options {
    entries: Vec<Entry>,
    pub time: Option<Time>,
    custom_state: bool,
    storage: Option<Arc<Storage>>,
    pub binding: Option<Arc<Binding>>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    value: String,
    is_number: bool,
}

impl breaker_options_t {
    /// `edit` returns what it replaces, so that the user's `release` runs outside the lock.
    fn edit<R>(options: Option<&Self>, edit: impl FnOnce(&mut Options) -> R) -> Result<()> {
        drop(given("options", options)?.0.with(edit));
        Ok(())
    }
}

impl Options {
    pub(crate) fn of(options: Option<&breaker_options_t>) -> Self {
        options.map_or_else(Self::default, |options| options.0.with(|options| options.clone()))
    }

    pub(crate) fn feed(
        &self,
        mut set: impl FnMut(&str, Value, Unit) -> std::result::Result<(), ConfigError>,
    ) -> Result<()> {
        for Entry { key, value, is_number } in &self.entries {
            let value = if *is_number { Value::Number(value) } else { Value::Text(value) };
            set(key, value, Unit::Milliseconds)?;
        }
        Ok(())
    }

    pub(crate) fn setup(&self) -> Result<Setup> {
        let mut options = Layer::default();
        self.feed(|key, value, unit| options.set(key, value, unit))?;
        let binding = self.binding.as_deref();
        if binding.is_some() && self.storage.is_some() {
            Err(ConfigError::new("a binding serves its own storage; use BREAKER_FLAG_STORAGE"))?;
        }
        Ok(Setup {
            options,
            time: self.time.clone(),
            custom_state: self.custom_state || binding.is_some_and(|it| it.has_state),
            storage: self.storage.is_some() || binding.is_some_and(|it| it.has_storage),
        })
    }

    pub(crate) fn extras(self, registry: Option<Arc<RegistryAudience>>) -> Extras {
        let (storage, bound) = (self.storage, self.binding.map(Bound::new));
        Extras { registry, storage, bound, ..Extras::default() }
    }
}

/// Makes an empty set of options.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_create(
    out: Option<&mut *mut breaker_options_t>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        *out = boxed(breaker_options_t(Guarded::new(Rank::Leaf, Options::default())));
        Ok(())
    })
}

/// Adds an option as a config file spells it: `breaker_options_set(options, "open_for", "30s")`.
/// Keys and values are checked together, by the function that uses the options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_options_set(
    options: Option<&breaker_options_t>,
    key: *const c_char,
    value: *const c_char,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's texts are NULL or end with a NUL.
        let (key, value) = unsafe { (text("key", key)?.into(), text("value", value)?.into()) };
        let entry = Entry { key, value, is_number: false };
        breaker_options_t::edit(options, |options| options.entries.push(entry))
    })
}

/// Adds an option as a number: a count, a share from 0 to 1, or milliseconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_options_set_number(
    options: Option<&breaker_options_t>,
    key: *const c_char,
    value: f64,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let key = unsafe { text("key", key) }?.into();
        let value = value.to_string();
        let entry = Entry { key, value, is_number: true };
        breaker_options_t::edit(options, |options| options.entries.push(entry))
    })
}

/// Gives what is made from these options a clock other than the system's.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_set_clock(
    options: Option<&breaker_options_t>,
    clock: Option<&breaker_clock_t>,
) -> breaker_status_t {
    boundary(|| {
        let time = given("clock", clock)?.0.clone();
        breaker_options_t::edit(options, |options| options.time.replace(time))
    })
}

/// Hands a new breaker over to a binding, which drives it with `breaker_task_drive`. Functions that would call its
/// listeners themselves then refuse it, and a registry's subscriptions do not hear it. These go on working:
/// `breaker_configure`, `breaker_lane_enter`, `breaker_lane_leave`, those of a registry, and those that read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_options_set_binding(
    options: Option<&breaker_options_t>,
    binding: *const breaker_binding_t,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: the caller's struct is NULL, or as long as its `size` says.
        let binding = unsafe { Binding::new(binding) }?.shared();
        breaker_options_t::edit(options, |options| options.binding.replace(binding))
    })
}

/// For bindings that use no tasks: has a custom state decide in place of a new breaker's circuit.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_set_state(
    options: Option<&breaker_options_t>,
) -> breaker_status_t {
    boundary(|| breaker_options_t::edit(options, |options| options.custom_state = true))
}

/// For bindings that use no tasks: gives a new breaker a custom storage, which is first read when the breaker is used.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_set_storage(
    options: Option<&breaker_options_t>,
    storage: breaker_storage_fn,
    release: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let context = Context(context, release);
        let storage = Arc::new(Storage(given("storage", storage)?, context));
        breaker_options_t::edit(options, |options| options.storage.replace(storage))
    })
}

/// Frees the options.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_free(options: Option<Box<breaker_options_t>>) {
    free(options);
}
