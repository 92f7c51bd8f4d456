//! Options, kept as given until something is made of them.

use std::ffi::c_char;
use std::sync::Arc;

use libbreaker_core::ConfigError;
use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_host::{Guarded, Rank, Setup, Time};

use crate::bindings::Storage;
use crate::clock::breaker_clock_t;
use crate::convert::{boxed, cleared, given, text};
use crate::status::{Result, boundary, breaker_status_t, free};

/// Options for a breaker or a log guard. Those copy what they need, so one set can serve many.
pub struct breaker_options_t(Guarded<Options>);

#[derive(Clone, Default)]
pub(crate) struct Options {
    entries: Vec<Entry>,
    pub time: Option<Time>,
    pub custom_state: bool,
    pub storage: Option<Arc<Storage>>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    value: String,
    is_number: bool,
}

impl breaker_options_t {
    /// What `edit` displaces is returned, since dropping it may run the user's `release`.
    pub(crate) fn edit<R>(
        options: Option<&Self>,
        edit: impl FnOnce(&mut Options) -> R,
    ) -> Result<()> {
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
        let (time, storage) = (self.time.clone(), self.storage.is_some());
        Ok(Setup { options, time, custom_state: self.custom_state, storage })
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

/// Frees the options.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_free(options: Option<Box<breaker_options_t>>) {
    free(options);
}
