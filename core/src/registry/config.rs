//! A registry's configuration, and the order of its layers.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use hashbrown::HashMap;

use crate::field::{Field, Quoted};
use crate::hash::NameHasher;
use crate::options::{ConfigError, KEYS, Key, Layer, OFF, Settings, Value, parse};

const MAX_BREAKERS: u64 = 10_000;

/// A registry's checked configuration. A [`Draft`](super::Draft) makes one.
#[derive(Debug, Default)]
pub struct Config {
    pub(super) store: Option<Secret>,
    pub(super) max_breakers: Option<u64>,
    pub(super) defaults: Layer,
    pub(super) sections: Vec<Section>,
    /// The positions of the sections whose names share a [`loosely`] written form.
    pub(super) index: HashMap<String, Vec<usize>, NameHasher>,
    pub(super) bulkheads: Vec<(Box<str>, Settings)>,
    pub(super) env_defaults: Layer,
    pub(super) env: Vec<(Box<str>, Layer)>,
}

/// What `breakers.NAME` holds.
#[derive(Debug, Default)]
pub(super) struct Section {
    pub name: Box<str>,
    pub options: Layer,
    pub commands: Vec<(Box<str>, Layer)>,
}

/// Text that may hold a password.
pub(super) struct Secret(pub Box<str>);

impl core::fmt::Debug for Secret {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("…")
    }
}

impl Config {
    /// The URL of the fleet's store.
    pub fn store(&self) -> Option<&str> {
        self.store.as_ref().map(|secret| &*secret.0).filter(|url| !url.is_empty())
    }

    /// How many breakers the registry keeps.
    pub fn max_breakers(&self) -> usize {
        self.max_breakers.unwrap_or(MAX_BREAKERS) as usize
    }

    /// The shared bulkheads, with their limits.
    #[doc(hidden)]
    pub fn bulkheads(&self) -> impl Iterator<Item = (&str, &Settings)> {
        self.bulkheads.iter().map(|(name, limits)| (&**name, limits))
    }

    /// The effective options of the breaker called `name`.
    pub(crate) fn resolve(
        config: Option<&Self>,
        name: &str,
        code: &Layer,
        own: &Layer,
    ) -> Result<Settings, ConfigError> {
        Self::resolve_under(config, name, code, own, &Layer::default())
    }

    /// The same with a fleet's `overrides` on top.
    pub(crate) fn resolve_under(
        config: Option<&Self>,
        name: &str,
        code: &Layer,
        own: &Layer,
        overrides: &Layer,
    ) -> Result<Settings, ConfigError> {
        let none = Layer::default();
        let mut settings = match config {
            None => Settings::resolve(&[own, overrides])?,
            Some(config) => {
                let [defaults, section, env_defaults, env] = config.layers(name, &none);
                Settings::resolve(&[defaults, code, section, env_defaults, env, own, overrides])?
            }
        };
        let known = |wanted: &str| {
            config.is_some_and(|all| all.bulkheads().any(|(name, _)| name == wanted))
        };
        if let Some(wanted) = settings.bulkhead().filter(|wanted| !known(wanted)) {
            let wanted = Value::Text(wanted);
            if !parse::is_off(wanted) {
                let why = "is not defined; add it to the bulkheads of the breaker's registry";
                return Err(parse::refuse("bulkhead", wanted, format_args!("{why}")));
            }
            settings.leave_bulkhead();
        }
        Ok(settings)
    }

    /// What the file and the environment give the breaker called `name`, lowest first.
    fn layers<'a>(&'a self, name: &str, none: &'a Layer) -> [&'a Layer; 4] {
        let section = self.section(name).map_or(none, |section| &section.options);
        let loose = if self.env.is_empty() { String::new() } else { loosely(name) };
        let env = self.env.iter().find(|(other, _)| **other == *loose);
        [&self.defaults, section, &self.env_defaults, env.map_or(none, |(_, layer)| layer)]
    }

    /// The breakers that the file or the environment names.
    #[doc(hidden)]
    pub fn names(&self) -> Vec<&str> {
        let only_in_env = self.env.iter().map(|(name, _)| &**name);
        let only_in_env = only_in_env.filter(|name| !self.index.contains_key(*name));
        self.sections.iter().map(|section| &*section.name).chain(only_in_env).collect()
    }

    /// Each option of the breaker called `name`, with its value and the layer that gave it.
    #[doc(hidden)]
    pub fn explain(&self, name: &str) -> Result<Vec<(&'static str, Field, String)>, ConfigError> {
        let none = Layer::default();
        let (settings, layers) =
            (Self::resolve(Some(self), name, &none, &none)?, self.layers(name, &none));
        let labels = [
            String::from("defaults"),
            format!("breakers.{}", self.section(name).map_or(name, |section| &section.name)),
            String::from("environment, BREAKER__DEFAULTS"),
            format!("environment, BREAKER__{}", loosely(name)),
        ];
        let preset = layers.iter().rposition(|layer| layer.gives(Key::Preset));
        let source = |key: Key| {
            let given = layers.iter().rposition(|layer| layer.gives(key));
            let by_preset = preset.filter(|at| layers[*at].preset_gives(key) && given < Some(*at));
            // One kind of window turns the other off, whoever gave it.
            let displaced = matches!(key, Key::Window | Key::WindowCalls)
                && settings.get(key).is_none()
                && given.is_some_and(|at| layers[at].number(key) != Some(OFF));
            match (by_preset, given) {
                (Some(at), _) => format!("{}, by its preset", labels[at]),
                (_, Some(at)) if !displaced => labels[at].clone(),
                (_, None) if settings[key] == Settings::default()[key] => "built-in".into(),
                _ => "derived".into(),
            }
        };
        Ok(KEYS.iter().map(|key| (key.name(), settings.field(*key), source(*key))).collect())
    }

    /// The options of one of a breaker's commands.
    pub(crate) fn command(&self, breaker: &str, command: &str) -> Option<&Layer> {
        let commands = &self.section(breaker)?.commands;
        best_match(commands.iter().map(|(name, options)| (&**name, options)), command)
    }

    fn section(&self, name: &str) -> Option<&Section> {
        if self.sections.is_empty() {
            return None;
        }
        let alike = self.index.get(&loosely(name))?.iter().filter_map(|at| self.sections.get(*at));
        best_match(alike.map(|section| (&*section.name, section)), name)
    }

    /// Says in which section of a config the error lies.
    pub(crate) fn in_section(table: &str, name: &str, error: ConfigError) -> ConfigError {
        error.within(&format!("{table}.{}", Quoted(name)))
    }
}

/// The entry with exactly this name, or else the first that differs only in letter case.
fn best_match<'a, T>(entries: impl Iterator<Item = (&'a str, T)>, wanted: &str) -> Option<T> {
    let alike = entries.filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
    alike.min_by_key(|(name, _)| *name != wanted).map(|(_, entry)| entry)
}

/// A name as an environment variable can spell it: upper case, with no ASCII punctuation.
pub(super) fn loosely(name: &str) -> String {
    let kept = name.chars().filter(|letter| !letter.is_ascii() || letter.is_ascii_alphanumeric());
    kept.map(|letter| letter.to_ascii_uppercase()).collect()
}
