//! Reads a registry's configuration, one value at a time. A host only walks its objects or its file.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use super::config::{Config, Secret, Section, loosely};
use crate::bulkhead::Bulkheads;
use crate::options::{
    ConfigError, KEYS, Layer, Settings, Unit, Value, check_name, parse, same_word,
};

const TABLES: &[&str] = &["store", "max_breakers", "defaults", "breakers", "bulkheads"];

/// The most bulkheads, and the most commands of one breaker: both are searched in order.
const MOST_NAMED: usize = 1_000;

/// A configuration that is being read.
#[derive(Debug, Default)]
pub struct Draft {
    config: Config,
    bulkheads: Vec<(Box<str>, Layer)>,
}

impl Draft {
    /// The longest path: `breakers.NAME.commands.NAME.timeout`. A host passes a table that lies
    /// this deep as [`Value::Unsupported`], and so never follows a cycle far.
    pub const DEEPEST: usize = 5;

    /// Takes the value at `path`. An empty table is [`Value::Null`].
    pub fn set(&mut self, path: &[&str], value: Value<'_>) -> Result<(), ConfigError> {
        let Some((table, rest)) = path.split_first() else {
            return expect_table("a config", value);
        };
        let config = &mut self.config;
        match (TABLES.iter().position(|name| same_word(name, table)), rest) {
            (None, _) if KEYS.iter().any(|key| same_word(key.name(), table)) => {
                Err(ConfigError::new(format!("{table} belongs under defaults, or under a breaker")))
            }
            (None, _) => Err(ConfigError::unknown_key(table, TABLES)),
            (Some(_), []) if value == Value::Null => Ok(()),
            (Some(0), _) if config.store.is_some() => Err(ConfigError::given_twice(TABLES[0])),
            (Some(1), _) if config.max_breakers.is_some() => {
                Err(ConfigError::given_twice(TABLES[1]))
            }
            (Some(0), _) => self.set_store(leaf(rest, value)),
            (Some(1), _) => self.set_max_breakers(leaf(rest, value)),
            (_, []) => expect_table(table, value),
            (Some(2), _) => set(&mut config.defaults, rest, value).map_err(|e| e.within(TABLES[2])),
            (Some(3), [name, rest @ ..]) => {
                let set = self.set_breaker(name, rest, value);
                set.map_err(|error| Config::in_section(TABLES[3], name, error))
            }
            (_, [name, ..]) if same_word(name, "default") || same_word(name, "off") => {
                let error =
                    ConfigError::new("the bulkhead option takes this word otherwise; rename it");
                Err(Config::in_section(TABLES[4], name, error))
            }
            (_, [name, rest @ ..]) => {
                let keys = Bulkheads::KEYS.map(|key| key.name());
                let set = set_named(&mut self.bulkheads, name, &keys, rest, value);
                set.map_err(|error| Config::in_section(TABLES[4], name, error))
            }
        }
    }

    /// Takes an environment variable, after all else. Those that are not ours, or empty, are
    /// passed over.
    pub fn set_env(&mut self, variable: &str, text: &str) -> Result<(), ConfigError> {
        let ours = variable.split_at_checked(9).filter(|_| !text.trim_ascii().is_empty());
        let Some((_, path)) = ours.filter(|(start, _)| start.eq_ignore_ascii_case("BREAKER__"))
        else {
            return Ok(());
        };
        let value = Value::Text(text);
        // Tables of a file have no variables, and must not pass for the names of breakers.
        let nested = |name: &str| {
            let is_table =
                |part| ["breakers", "bulkheads", "commands"].iter().any(|t| same_word(t, part));
            name.contains("__") && name.split("__").any(is_table)
        };
        match path.rsplit_once("__").filter(|(name, _)| !nested(name)) {
            Some((name, key)) if same_word(name, "defaults") => {
                self.config.env_defaults.set(key, value, Unit::Refused)
            }
            Some((name, key)) => entry(&mut self.config.env, &loosely(name))
                .and_then(|layer| layer.set(key, value, Unit::Refused)),
            None if same_word(path, TABLES[0]) => self.set_store(value),
            None if same_word(path, TABLES[1]) => self.set_max_breakers(value),
            None => Err(ConfigError::new("write BREAKER__DEFAULTS__KEY or BREAKER__NAME__KEY")),
        }
        .map_err(|error| error.within(variable))
    }

    /// Checks the parts against each other.
    pub fn finish(self) -> Result<Config, ConfigError> {
        let Self { mut config, bulkheads } = self;
        for (name, options) in bulkheads {
            let limits = Settings::resolve(&[&options]);
            let limits = limits.map_err(|error| Config::in_section(TABLES[4], &name, error))?;
            config.bulkheads.push((name, limits));
        }
        let none = Layer::default();
        let check = |name| Config::resolve(Some(&config), name, &none, &none).map(drop);
        check("").map_err(|error| error.within(TABLES[2]))?;
        for name in config.names() {
            check(name).map_err(|error| Config::in_section(TABLES[3], name, error))?;
        }
        Ok(config)
    }

    fn set_store(&mut self, value: Value<'_>) -> Result<(), ConfigError> {
        let Value::Text(url) = value else {
            return Err(ConfigError::new("store must be a URL, such as \"redis://localhost\""));
        };
        let url = if parse::is_off(value) { "" } else { url.trim_ascii() };
        self.config.store = Some(Secret(url.into()));
        Ok(())
    }

    fn set_max_breakers(&mut self, value: Value<'_>) -> Result<(), ConfigError> {
        self.config.max_breakers = Some(parse::count(TABLES[1], value, 1, 1_000_000_000)?);
        Ok(())
    }

    fn set_breaker(
        &mut self,
        name: &str,
        path: &[&str],
        value: Value<'_>,
    ) -> Result<(), ConfigError> {
        check_name(name)?;
        let Config { sections, index, .. } = &mut self.config;
        let alike = index.entry(loosely(name)).or_default();
        if alike.len() == MOST_NAMED {
            return Err(ConfigError::new("too many names differ only in case and punctuation"));
        }
        let at =
            alike.iter().copied().find(|at| *sections[*at].name == *name).unwrap_or_else(|| {
                alike.push(sections.len());
                sections.push(Section { name: name.into(), ..Section::default() });
                sections.len() - 1
            });
        let section = &mut sections[at];
        match path {
            [table] if same_word(table, "commands") => expect_table(table, value),
            [table, command, rest @ ..] if same_word(table, "commands") => {
                let set =
                    set_named(&mut section.commands, command, &["timeout", "retries"], rest, value);
                set.map_err(|error| Config::in_section("commands", command, error))
            }
            _ => set(&mut section.options, path, value).map_err(|error| {
                let error = match path {
                    // Only `commands` holds a table, so no option was meant.
                    [key, _, ..] if error.message().starts_with("unknown") => {
                        ConfigError::unknown_key(key, &["commands"])
                    }
                    _ => error,
                };
                suggest_quotes(error, name, path, value)
            }),
        }
    }
}

fn set(options: &mut Layer, path: &[&str], value: Value<'_>) -> Result<(), ConfigError> {
    match path {
        [] => expect_table("the section", value),
        [key, rest @ ..] => options.set(key, leaf(rest, value), Unit::Refused),
    }
}

/// Sets an option of a bulkhead or command, which take only some `keys`.
fn set_named(
    entries: &mut Vec<(Box<str>, Layer)>,
    name: &str,
    keys: &[&str],
    path: &[&str],
    value: Value<'_>,
) -> Result<(), ConfigError> {
    check_name(name)?;
    if let Some(key) = path.first() {
        let known = parse::word("key", Value::Text(key), keys);
        known.map_err(|error| suggest_quotes(error, name, path, value))?;
    }
    set(entry(entries, name)?, path, value)
}

/// A table where an option belongs may be the rest of a name: TOML splits `orders.v2` at the dot.
fn suggest_quotes(error: ConfigError, name: &str, path: &[&str], value: Value<'_>) -> ConfigError {
    let tables = match path {
        [_] if matches!(value, Value::Null | Value::Unsupported("a table")) => path,
        [tables @ .., _] => tables,
        [] => path,
    };
    if tables.is_empty() || error.message().ends_with('?') {
        return error;
    }
    let mut whole = String::from(name);
    for part in tables.iter().take_while(|part| !same_word(part, "commands")) {
        whole.push('.');
        whole.push_str(part);
    }
    let (error, whole) = (error.message(), Value::Text(&whole));
    ConfigError::new(format!("{error}; if the name has dots, quote it: {whole}"))
}

fn entry<'a>(
    entries: &'a mut Vec<(Box<str>, Layer)>,
    name: &str,
) -> Result<&'a mut Layer, ConfigError> {
    let at = entries.iter().position(|(other, _)| **other == *name).unwrap_or(entries.len());
    if at == MOST_NAMED {
        return Err(ConfigError::new("there may be at most 1000 of these"));
    }
    if at == entries.len() {
        entries.push((name.into(), Layer::default()));
    }
    Ok(&mut entries[at].1)
}

/// The value, unless the path goes on below it.
fn leaf<'a>(below: &[&str], value: Value<'a>) -> Value<'a> {
    if below.is_empty() { value } else { Value::Unsupported("a table") }
}

fn expect_table(what: &str, value: Value<'_>) -> Result<(), ConfigError> {
    match value {
        Value::Null => Ok(()),
        // Not the value: a URL in the wrong place may hold a password.
        _ => Err(ConfigError::new(format!("{what} must be a table of keys and values"))),
    }
}
