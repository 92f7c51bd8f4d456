//! The options from one source.

use alloc::{boxed::Box, format, vec::Vec};

use super::kind::Kind;
use super::table::{KEYS, NAMES, PRESET_NAMES, PRESETS};
use super::{ConfigError, Key, OFF, Unit, Value, check_name, parse, same_word};
use crate::time::Nanos;
use crate::words::Mode;

/// Options that hold host objects. Bindings take them out, so here they only improve messages.
const HOST_NAMES: &[&str] =
    &["fallback", "ignore", "fail_if", "retry_if", "clock", "monitor", "state", "storage"];

/// What other breakers call some options. Spelling alone would send `resetTimeout` to `timeout`.
const PEER_NAMES: &[(Key, &str)] = &[
    (Key::OpenFor, "resetTimeout recoveryTimeout halfOpenAfter waitDurationInOpenState retryAfter"),
    (Key::ConsecutiveFailures, "failMax failureThreshold"),
    (Key::FailureRate, "errorThresholdPercentage failureRateThreshold"),
    (Key::MinCalls, "volumeThreshold"),
    (Key::Window, "rollingCountTimeout"),
    (Key::CloseAfter, "successThreshold"),
    (Key::MaxConcurrent, "capacity concurrency"),
    (Key::Retries, "retry maxRetries"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Given {
    /// `"default"`: lower layers show through.
    Default,
    Number(u64),
    /// Thousandths of calls per period.
    Rate(u64, Nanos),
    Name(Box<str>),
}

/// The options from one source, each checked on its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layer(pub(super) Vec<(Key, Given)>);

impl Layer {
    /// Adds one option. On an error the layer is unchanged.
    pub fn set(&mut self, name: &str, value: Value<'_>, unit: Unit) -> Result<(), ConfigError> {
        let key = find_key(name)?;
        if value == Value::Null {
            return Ok(());
        }
        if self.0.iter().any(|(other, _)| *other == key) {
            return Err(ConfigError::given_twice(key.name()));
        }
        let given = read(key, name, value, unit).map_err(|error| suggest_off(error, key, value))?;
        if self.has_value(displaced_by(key, &given)) {
            return Err(ConfigError::new("window_calls replaces window; give only one of them"));
        }
        self.0.push((key, given));
        Ok(())
    }

    /// Whether the layer gives nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// This layer with the options of `patch` in place of its own.
    pub(crate) fn merged(&self, patch: &Self) -> Self {
        let mut merged = self.clone();
        for (key, given) in &patch.0 {
            let displaced = displaced_by(*key, given);
            merged.0.retain(|(other, _)| other != key && Some(*other) != displaced);
            merged.0.push((*key, given.clone()));
        }
        merged
    }

    pub(crate) fn number(&self, key: Key) -> Option<u64> {
        self.0.iter().find_map(|entry| match entry {
            (other, Given::Number(number)) if *other == key => Some(*number),
            _ => None,
        })
    }

    /// Whether the layer has a value for `key`.
    pub(crate) fn gives(&self, key: Key) -> bool {
        self.0.iter().any(|(other, given)| *other == key && *given != Given::Default)
    }

    /// Whether the preset that it names has one.
    pub(crate) fn preset_gives(&self, key: Key) -> bool {
        let preset = self.number(Key::Preset).and_then(|at| PRESETS.get(at as usize));
        preset.is_some_and(|preset| preset.iter().any(|(other, _)| *other == key))
    }

    fn has_value(&self, key: Option<Key>) -> bool {
        key.and_then(|key| self.number(key)).is_some_and(|number| number != OFF)
    }
}

/// The two kinds of window exclude each other.
fn displaced_by(key: Key, given: &Given) -> Option<Key> {
    match (key, given) {
        (_, Given::Default | Given::Number(OFF)) => None,
        (Key::Window, _) => Some(Key::WindowCalls),
        (Key::WindowCalls, _) => Some(Key::Window),
        _ => None,
    }
}

pub(crate) fn find_key(name: &str) -> Result<Key, ConfigError> {
    if let Some(key) = KEYS.iter().find(|key| same_word(key.name(), name)) {
        return Ok(*key);
    }
    if HOST_NAMES.iter().any(|host| same_word(host, name)) {
        return Err(ConfigError(format!("{name} can be given only in code, to a new breaker")));
    }
    if same_word(name, "store") {
        return Err(ConfigError::new("store belongs at the top of a registry's config"));
    }
    for (key, theirs) in PEER_NAMES {
        if theirs.split_ascii_whitespace().any(|their| same_word(their, name)) {
            return Err(ConfigError::suggesting(name, Some(key.name())));
        }
    }
    let mut known = NAMES.to_vec();
    known.extend_from_slice(HOST_NAMES);
    Err(ConfigError::unknown_key(name, &known))
}

/// Other libraries turn an option off with 0 or infinity.
fn suggest_off(mut error: ConfigError, key: Key, value: Value<'_>) -> ConfigError {
    if let Some(text) = parse::text_of(value)
        && key.may_be_off()
        && ["0", "inf", "infinity"].iter().any(|word| same_word(word, text))
    {
        error.0.push_str("; to turn it off write \"off\"");
    }
    error
}

fn read(key: Key, name: &str, value: Value<'_>, unit: Unit) -> Result<Given, ConfigError> {
    if parse::is_word(value, "default") {
        return Ok(Given::Default);
    }
    let none = key == Key::Preset && parse::is_word(value, "none");
    // A bulkhead may be called `false`, so `Config::resolve` decides about that.
    let off =
        if key == Key::Bulkhead { parse::is_word(value, "off") } else { parse::is_off(value) };
    if none || key.may_be_off() && off {
        return Ok(Given::Number(OFF));
    }
    Ok(Given::Number(match key.kind() {
        Kind::Duration => parse::duration(name, value, unit)?,
        Kind::Delay => parse::duration_from(0, name, value, unit)?,
        Kind::Share => parse::share(0, name, value)?,
        Kind::Threshold => parse::share(1, name, value)?,
        Kind::Count(least, most) => parse::count(name, value, least.into(), most.into())?,
        Kind::Factor => parse::factor(name, value)?,
        Kind::Seed => parse::count(name, value, 0, OFF - 1)?,
        Kind::Flag => parse::flag(name, value)?.into(),
        Kind::Mode => parse::word(name, value, Mode::NAMES)? as u64,
        Kind::Preset => parse::word(name, value, PRESET_NAMES)? as u64,
        Kind::Rate => return parse::rate(name, value).map(|(calls, per)| Given::Rate(calls, per)),
        Kind::Name => {
            let Value::Text(text) = value else {
                return Err(parse::refuse(name, value, format_args!("must be a name, as text")));
            };
            check_name(text).map_err(|error| error.within(name))?;
            return Ok(Given::Name(text.into()));
        }
    }))
}
